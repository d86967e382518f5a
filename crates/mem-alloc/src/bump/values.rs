//! Putting values, slices and text into any arena.
//!
//! User code (an initialiser, an iterator, a `Display`) may allocate from the same arena or panic
//! at any point, so each function claims its block first and keeps no copy of the cursor's state.
//!
//! Invariants:
//! 1. A result lasts for `'a`, for which `Lend`'s contract keeps its block valid.
//! 2. A [`Filling`] owns a block for `capacity` values, of which the first `len` are built.

use core::alloc::Layout;
use core::fmt;
use core::mem::ManuallyDrop;
use core::ptr::NonNull;

use super::allocator::{self, allocate_slow};
use super::{Arena, ArenaBox, Bump, Lend, Step, out_of_line};
use crate::{AllocError, AllocErrorKind};

#[inline(always)]
fn claim<T>(arena: &impl Arena) -> Result<NonNull<T>, AllocError> {
    if size_of::<T>() == 0 {
        return Ok(NonNull::dangling());
    }
    let cursor = arena.cursor();
    let step = match cursor.plan_for::<T>() {
        Some(step) => step,
        None => {
            let block = out_of_line!(allocate_slow(arena, Layout::new::<T>()));
            match block {
                Ok(block) => Step::taken(block, cursor),
                Err(cause) => return Err(out_of_line!(error::<T>(arena, cause, 1))),
            }
        }
    };
    // SAFETY: the step was just made.
    Ok(unsafe { step.take(cursor) }.cast())
}

/// [`claim`] for the plain forms, whose slow path is one call that keeps no error alive.
#[inline(always)]
#[track_caller]
fn claim_or_panic<T>(arena: &impl Arena) -> NonNull<T> {
    #[cold]
    #[inline(never)]
    #[track_caller]
    fn slow(arena: &impl Arena, layout: Layout) -> NonNull<u8> {
        match allocate_slow(arena, layout) {
            Ok(block) => block,
            Err(cause) => crate::error::fail(arena.error(cause, layout.size(), layout.align())),
        }
    }

    if size_of::<T>() == 0 {
        return NonNull::dangling();
    }
    let cursor = arena.cursor();
    let step = match cursor.plan_for::<T>() {
        Some(step) => step,
        None => {
            let block = out_of_line!(slow(arena, Layout::new::<T>()));
            Step::taken(block, cursor)
        }
    };
    // SAFETY: the step was just made.
    unsafe { step.take(cursor) }.cast()
}

#[inline(always)]
pub(crate) fn claim_array<T>(arena: &impl Arena, len: usize) -> Result<NonNull<T>, AllocError> {
    let layout = Layout::array::<T>(len).map_err(|_| AllocErrorKind::SizeOverflow);
    match layout.and_then(|layout| allocator::allocate(arena, layout)) {
        Ok(block) => Ok(block.cast()),
        Err(cause) => Err(out_of_line!(error::<T>(arena, cause, len))),
    }
}

#[cold]
fn error<T>(arena: &impl Arena, cause: AllocErrorKind, len: usize) -> AllocError {
    arena.error(cause, size_of::<T>().saturating_mul(len), align_of::<T>())
}

/// A block whose values are being built. Dropping it drops them and frees the block.
struct Filling<'a, A: Arena, T> {
    arena: &'a A,
    start: NonNull<T>,
    len: usize,
    capacity: usize,
}

impl<'a, A: Arena, T> Filling<'a, A, T> {
    #[inline(always)]
    fn for_one(arena: &'a A) -> Result<Self, AllocError> {
        Ok(Self { arena, start: claim(arena)?, len: 0, capacity: 1 })
    }

    #[inline(always)]
    fn with_capacity(arena: &'a A, capacity: usize) -> Result<Self, AllocError> {
        Ok(Self { arena, start: claim_array(arena, capacity)?, len: 0, capacity })
    }

    /// # Safety
    ///
    /// `len < capacity`.
    #[inline(always)]
    unsafe fn push(&mut self, value: T) {
        // SAFETY: the slot is in the block and is not built yet (2).
        unsafe { self.start.add(self.len).write(value) };
        self.len += 1;
    }

    /// Frees the part of the block that holds no value.
    #[inline(always)]
    fn cut(&self) {
        let size = size_of::<T>();
        // SAFETY: the block is ours and is dead after its first `len` values (2).
        unsafe {
            allocator::cut(self.arena, self.start.cast(), self.capacity * size, self.len * size);
        }
    }

    #[inline(always)]
    fn finish(self) -> NonNull<[T]> {
        let this = ManuallyDrop::new(self);
        if this.len < this.capacity {
            this.cut();
        }
        NonNull::slice_from_raw_parts(this.start, this.len)
    }
}

impl<A: Arena, T> Drop for Filling<'_, A, T> {
    /// The work is done on a copy. If a call could see the filling's address, `len` would stay in
    /// memory, and the loop that fills it would not be vectorised.
    #[inline(always)]
    fn drop(&mut self) {
        #[cold]
        #[inline(never)]
        fn abandon<A: Arena, T>(arena: &A, start: NonNull<T>, len: usize, capacity: usize) {
            // SAFETY: exactly these values are built, and they are the filling's (2).
            unsafe { NonNull::slice_from_raw_parts(start, len).drop_in_place() };
            ManuallyDrop::new(Filling { arena, start, len: 0, capacity }).cut();
        }
        abandon(self.arena, self.start, self.len, self.capacity);
    }
}

#[inline(always)]
#[track_caller]
pub(crate) fn value<'a, T>(lender: impl Lend<'a>, value: T) -> &'a mut T {
    let arena = lender.source();
    let mut block = claim_or_panic::<T>(arena);
    // SAFETY: the block is new, fits a `T` and lasts for `'a` (1).
    unsafe {
        block.write(value);
        block.as_mut()
    }
}

#[inline(always)]
pub(crate) fn try_place<T>(arena: &impl Arena, value: T) -> Result<NonNull<T>, AllocError<T>> {
    match claim::<T>(arena) {
        Ok(block) => {
            // SAFETY: the block is new and fits a `T`.
            unsafe { block.write(value) };
            Ok(block)
        }
        Err(error) => Err(error.with_value(value)),
    }
}

#[inline(always)]
pub(crate) fn try_value<'a, T>(
    lender: impl Lend<'a>,
    value: T,
) -> Result<&'a mut T, AllocError<T>> {
    let arena = lender.source();
    // SAFETY: the value is built, has no other owner and lasts for `'a` (1).
    try_place(arena, value).map(|mut block| unsafe { block.as_mut() })
}

#[inline(always)]
pub(crate) fn try_box<'a, T>(
    lender: impl Lend<'a>,
    value: T,
) -> Result<ArenaBox<'a, T>, AllocError<T>> {
    let arena = lender.source();
    // SAFETY: the value is built, has no other owner and lasts for `'a` (1).
    try_place(arena, value).map(|block| unsafe { ArenaBox::new(block) })
}

#[inline(always)]
pub(crate) fn try_with<'a, T, E: From<AllocError>>(
    lender: impl Lend<'a>,
    make: impl FnOnce() -> Result<T, E>,
) -> Result<&'a mut T, E> {
    let arena = lender.source();
    let mut filling = Filling::for_one(arena)?;
    // SAFETY: the block holds one value, which is pushed once and lasts for `'a` (1).
    unsafe {
        filling.push(make()?);
        Ok(filling.finish().cast().as_mut())
    }
}

#[inline(always)]
pub(crate) fn try_slice<'a, T: Copy>(
    lender: impl Lend<'a>,
    source: &[T],
) -> Result<&'a mut [T], AllocError> {
    let arena = lender.source();
    let start = claim_array::<T>(arena, source.len())?;
    // SAFETY: the block is new, so it is apart from `source`, and it lasts for `'a` (1).
    unsafe {
        start.as_ptr().copy_from_nonoverlapping(source.as_ptr(), source.len());
        Ok(NonNull::slice_from_raw_parts(start, source.len()).as_mut())
    }
}

#[inline(always)]
pub(crate) fn try_str<'a>(lender: impl Lend<'a>, text: &str) -> Result<&'a mut str, AllocError> {
    // SAFETY: the bytes are a copy of a `str`.
    try_slice(lender, text.as_bytes()).map(|bytes| unsafe { str::from_utf8_unchecked_mut(bytes) })
}

#[inline]
#[track_caller]
fn try_collect<I: ExactSizeIterator>(
    arena: &impl Arena,
    mut values: I,
) -> Result<NonNull<[I::Item]>, AllocError<I>> {
    let len = values.len();
    let mut filling = match Filling::with_capacity(arena, len) {
        Ok(filling) => filling,
        Err(error) => return Err(error.with_value(values)),
    };
    while filling.len < len {
        let Some(value) = values.next() else { break };
        // SAFETY: the loop's condition.
        unsafe { filling.push(value) };
    }
    assert!(filling.len < len || values.next().is_none(), "the iterator is longer than its `len`");
    // If its destructor panics, the values must still have an owner.
    drop(values);
    Ok(filling.finish())
}

#[inline]
#[track_caller]
pub(crate) fn try_iter<'a, I: ExactSizeIterator>(
    lender: impl Lend<'a>,
    values: I,
) -> Result<&'a mut [I::Item], AllocError<I>> {
    let arena = lender.source();
    // SAFETY: the values are built, have no other owner and last for `'a` (1).
    try_collect(arena, values).map(|mut slice| unsafe { slice.as_mut() })
}

#[inline]
#[track_caller]
pub(crate) fn try_box_iter<'a, I: ExactSizeIterator>(
    lender: impl Lend<'a>,
    values: I,
) -> Result<ArenaBox<'a, [I::Item]>, AllocError<I>> {
    let arena = lender.source();
    // SAFETY: the values are built, have no other owner and last for `'a` (1).
    try_collect(arena, values).map(|slice| unsafe { ArenaBox::new(slice) })
}

/// Text being formatted: whole `str`s, one after another.
struct Text<'a, A: Arena> {
    bytes: Filling<'a, A, u8>,
    refusal: Option<AllocError>,
}

impl<A: Arena> Text<'_, A> {
    fn grow_to(&mut self, capacity: usize) -> Result<(), AllocErrorKind> {
        let bytes = &mut self.bytes;
        let layout = |len| Layout::array::<u8>(len).map_err(|_| AllocErrorKind::SizeOverflow);
        let (old, new) = (layout(bytes.capacity)?, layout(capacity)?);
        // SAFETY: the block is ours and has the old layout (2); callers only ever enlarge it.
        bytes.start = unsafe { allocator::grow(bytes.arena, bytes.start, old, new) }?;
        bytes.capacity = capacity;
        Ok(())
    }

    fn reserve(&mut self, needed: usize) -> Result<(), AllocErrorKind> {
        let Filling { arena, start, capacity, .. } = self.bytes;
        if needed <= capacity {
            return Ok(());
        }
        // Growth in place is free. Moves, as when a `Display` allocates, must be rare.
        let must_move = !(A::Cursor::GROWS_IN_PLACE && arena.cursor().is_last(start, capacity));
        if must_move && self.grow_to(needed.max(capacity * 2)).is_ok() {
            return Ok(());
        }
        self.grow_to(needed)
    }
}

impl<A: Arena> fmt::Write for Text<'_, A> {
    fn write_str(&mut self, piece: &str) -> fmt::Result {
        let needed = self.bytes.len + piece.len();
        if let Err(cause) = self.reserve(needed) {
            self.refusal = Some(error::<u8>(self.bytes.arena, cause, needed));
            return Err(fmt::Error);
        }
        // SAFETY: the block has room up to `needed`, and `piece` cannot borrow from it (2).
        unsafe {
            let end = self.bytes.start.add(self.bytes.len).as_ptr();
            end.copy_from_nonoverlapping(piece.as_ptr(), piece.len());
        }
        self.bytes.len = needed;
        Ok(())
    }
}

#[track_caller]
pub(crate) fn try_fmt<'a>(
    lender: impl Lend<'a>,
    arguments: fmt::Arguments<'_>,
) -> Result<&'a mut str, AllocError> {
    let arena = lender.source();
    let mut text = Text { bytes: Filling::with_capacity(arena, 0)?, refusal: None };
    let written = fmt::write(&mut text, arguments);
    // A `Display` may swallow the writer's error, so the refusal decides.
    if let Some(refusal) = text.refusal {
        return Err(refusal);
    }
    assert!(written.is_ok(), "a formatting trait returned an error of its own");
    // SAFETY: the bytes are whole `str`s, have no other owner and last for `'a` (1).
    Ok(unsafe { str::from_utf8_unchecked_mut(text.bytes.finish().as_mut()) })
}
