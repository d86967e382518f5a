//! The code that all arenas share: stacks, scopes, the ends of a double stack, rings and lanes.
//!
//! An arena hands out blocks by moving a *cursor* through its *room*, the free bytes that the cursor
//! may use without asking. Sizes are rounded up to a *grain* of 8 bytes. An arena implements
//! [`Arena`] to say where more room comes from, and gets the rest from here:
//!
//! | File | Has |
//! |---|---|
//! | `cursor`, `down_cursor` | The address arithmetic, for each direction |
//! | `allocator` | The calls of the `Allocator` trait |
//! | `values` | Writing values, slices and text into new blocks |
//!
//! Each arena has the public `alloc` methods as its own, so that users import no trait. They are in its
//! `methods.rs`, and only call `values`.

pub(crate) mod allocator;
mod arena_box;
mod cursor;
mod down_cursor;
pub(crate) mod foreign;
pub(crate) mod no_drop;
pub(crate) mod values;

use core::alloc::Layout;
use core::cell::Cell;
use core::mem::MaybeUninit;
use core::ops::Range;
use core::ptr::NonNull;

pub(crate) use allocator::impl_allocator;
pub use arena_box::ArenaBox;
pub(crate) use cursor::Cursor;
pub(crate) use down_cursor::DownCursor;

use crate::backing::Span;
use crate::{AllocError, AllocErrorKind};

/// Blocks start at multiples of this, so the usual alignments need no arithmetic.
const GRAIN: usize = Span::ALIGN;

/// `size` is at most `isize::MAX`, as in a `Layout`.
#[inline(always)]
const fn grains(size: usize) -> usize {
    (size + (GRAIN - 1)) & !(GRAIN - 1)
}

/// How far ahead of a cursor its room is fetched into the cache. Small blocks take longer to fill these 8
/// lines than one needs to come from the second cache.
const AHEAD: usize = 512;

/// Starts to load a line of the room, after a `T` has been allocated. A store that misses holds up all
/// later ones, the cursor's among them. Smaller values fill a line too slowly to repay the instruction.
#[inline(always)]
fn fetch_ahead<T>(line: *mut u8) {
    if const { size_of::<T>() >= 32 } {
        crate::prefetch::prefetch(line);
    }
}

/// A block, and where its cursor goes when the block is taken.
///
/// A slow path ends in a step too, so that one store serves both paths. That lets a caller's loop
/// carry the position in a register.
#[must_use]
pub(crate) struct Step {
    block: NonNull<u8>,
    position: *mut u8,
}

impl Step {
    /// For a block that `cursor` has already passed.
    #[inline(always)]
    fn taken(block: NonNull<u8>, cursor: &impl Bump) -> Self {
        Self { block, position: cursor.position().get() }
    }

    /// # Safety
    ///
    /// The step is `cursor`'s, which has not changed since.
    #[inline(always)]
    unsafe fn take(self, cursor: &impl Bump) -> NonNull<u8> {
        cursor.position().set(self.position);
        self.block
    }
}

/// A position that moves through a span, in either direction, and the room ahead of it.
pub(crate) trait Bump {
    /// Whether [`grow_last`](Self::grow_last) copies nothing.
    const GROWS_IN_PLACE: bool;

    /// The fast path. It needs room for whole grains; [`bump_exact`](Self::bump_exact) does not.
    fn plan(&self, layout: Layout) -> Option<Step>;

    /// [`plan`](Self::plan) for one `T`.
    fn plan_for<T>(&self) -> Option<Step>;

    /// What a [`Step`] changes.
    fn position(&self) -> &Cell<*mut u8>;

    /// The whole grains of the room.
    fn free_grains(&self) -> Range<*mut u8>;

    /// Serves any request that fits, also in a last grain that the limit cuts short.
    fn bump_exact(&self, layout: Layout) -> Option<NonNull<u8>>;

    /// Whether nothing lies between this block and the cursor.
    fn is_last(&self, block: NonNull<u8>, size: usize) -> bool;

    /// A pointer that a user hands back may cover only part of its block. This covers the span.
    fn whole(&self, block: NonNull<u8>) -> NonNull<u8>;

    /// Grows the last block into the room, if that is enough. The result has the provenance of
    /// the whole span, which a pointer from a user may lack.
    ///
    /// # Safety
    ///
    /// `block` is this cursor's [last](Self::is_last) block, has `size` bytes, which is at most
    /// `new.size()`, and is aligned for `new`.
    unsafe fn grow_last(&self, block: NonNull<u8>, size: usize, new: Layout)
    -> Option<NonNull<u8>>;

    /// Cuts a block to `new_size` bytes, and frees the rest if it lies next to the cursor.
    ///
    /// # Safety
    ///
    /// `block` is a live block of `size` bytes from this cursor, dead from `new_size` on.
    unsafe fn cut(&self, block: NonNull<u8>, size: usize, new_size: usize);
}

/// A cursor and a source of room for it.
///
/// # Safety
///
/// `cursor` always gives the same cursor. Bytes that it has handed out stay valid, and are handed
/// out again only after they are freed through it or every borrow that could reach them has ended.
pub(crate) unsafe trait Arena: Sized {
    type Cursor: Bump;

    fn cursor(&self) -> &Self::Cursor;

    /// The arena as a slow path gets it, which may be a copy in `place`.
    ///
    /// # Safety
    ///
    /// If the result hands out a block, it goes to [`reattach`](Self::reattach) before the arena
    /// is used again. It is not used once the arena has been.
    #[inline(always)]
    unsafe fn detach<'a>(&'a self, _place: &'a mut MaybeUninit<Self>) -> &'a Self {
        self
    }

    /// # Safety
    ///
    /// `detached` is from [`detach`](Self::detach), and the arena has not been used since.
    #[inline(always)]
    unsafe fn reattach(&self, _detached: &Self) {}

    /// Gives the cursor room for `layout`, where possible right after the room that it has.
    fn make_room(&self, layout: Layout) -> Result<(), AllocErrorKind>;

    fn error(&self, cause: AllocErrorKind, size: usize, align: usize) -> AllocError;
}

/// Calls a slow path with the arena [detached](Arena::detach). It is a macro because a closure
/// would hide the caller from `track_caller`.
///
/// The slow path runs no user code, but may panic if it has handed out nothing. The panic hook may
/// then use the arena, so unwinding must not reattach.
macro_rules! out_of_line {
    ($slow:ident$(::<$type:ty>)?($arena:ident, $($argument:expr),*)) => {{
        let mut place = core::mem::MaybeUninit::uninit();
        // SAFETY: the slow path reaches the arena only through this, or never returns.
        let detached = unsafe { $arena.detach(&mut place) };
        let result = $slow$(::<$type>)?(detached, $($argument),*);
        // SAFETY: as above.
        unsafe { $arena.reattach(detached) };
        result
    }};
}
use out_of_line;

/// A borrow of an arena, whose blocks may be lent for `'a`.
///
/// # Safety
///
/// For all of `'a`, a block that is not freed through the cursor stays valid and is not handed
/// out again.
pub(crate) unsafe trait Lend<'a>: Copy {
    type Arena: Arena;

    fn source(&self) -> &Self::Arena;
}

// SAFETY: by `Arena`'s contract, blocks last as long as a borrow of it.
unsafe impl<'a, A: Arena> Lend<'a> for &'a A {
    type Arena = A;

    #[inline(always)]
    fn source(&self) -> &A {
        self
    }
}
