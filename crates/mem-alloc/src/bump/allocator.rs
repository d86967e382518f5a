//! The `Allocator` calls, for any arena. The last block grows, shrinks and frees in place.
//!
//! Invariant:
//! 1. A zero-sized block may be dangling. It is never read or written.

use core::alloc::Layout;
use core::ptr::NonNull;

use super::{Arena, Bump, Step, grains, out_of_line};
use crate::{AllocErrorKind, debug_checks};

#[inline(always)]
pub(crate) fn allocate(arena: &impl Arena, layout: Layout) -> Result<NonNull<u8>, AllocErrorKind> {
    let cursor = arena.cursor();
    let step = match cursor.plan(layout) {
        Some(step) => step,
        None => {
            let block = out_of_line!(allocate_slow(arena, layout))?;
            Step::taken(block, cursor)
        }
    };
    // SAFETY: the step was just made.
    Ok(unsafe { step.take(cursor) })
}

#[cold]
#[inline(never)]
pub(crate) fn allocate_slow(
    arena: &impl Arena,
    layout: Layout,
) -> Result<NonNull<u8>, AllocErrorKind> {
    if layout.size() == 0 {
        return Ok(layout.dangling_ptr());
    }
    if let Some(block) = arena.cursor().bump_exact(layout) {
        return Ok(block);
    }
    arena.make_room(layout)?;
    arena.cursor().bump_exact(layout).ok_or(AllocErrorKind::Full)
}

#[inline(always)]
fn is_aligned(block: NonNull<u8>, layout: Layout) -> bool {
    block.addr().get() & (layout.align() - 1) == 0
}

/// # Safety
///
/// As for `Allocator::grow`.
#[inline(always)]
pub(crate) unsafe fn grow(
    arena: &impl Arena,
    block: NonNull<u8>,
    old: Layout,
    new: Layout,
) -> Result<NonNull<u8>, AllocErrorKind> {
    let cursor = arena.cursor();
    if cursor.is_last(block, old.size()) && (new.align() <= old.align() || is_aligned(block, new)) {
        // SAFETY: the block is the last, and the caller promises that it does not get shorter.
        if let Some(grown) = unsafe { cursor.grow_last(block, old.size(), new) } {
            return Ok(grown);
        }
        // SAFETY: the caller's promise, and the block is aligned.
        return unsafe { grow_last_slow(arena, block, old, new) };
    }
    // SAFETY: the caller's promise.
    unsafe { relocate(arena, block, old, old.size(), new) }
}

/// # Safety
///
/// As for `Allocator::grow`; `block` is the last block and is aligned for `new`.
#[cold]
#[inline(never)]
unsafe fn grow_last_slow(
    arena: &impl Arena,
    block: NonNull<u8>,
    old: Layout,
    new: Layout,
) -> Result<NonNull<u8>, AllocErrorKind> {
    let cursor = arena.cursor();
    let missing = new.size().saturating_sub(grains(old.size()));
    let missing = Layout::from_size_align(missing, 1).map_err(|_| AllocErrorKind::SizeOverflow)?;
    // The new room may be somewhere else, and then the block is no longer the last.
    if arena.make_room(missing).is_ok() && cursor.is_last(block, old.size()) {
        // SAFETY: the block is the last, and the caller promises that it does not get shorter.
        if let Some(grown) = unsafe { cursor.grow_last(block, old.size(), new) } {
            return Ok(grown);
        }
    }
    // SAFETY: the caller's promise.
    unsafe { relocate(arena, block, old, old.size(), new) }
}

/// # Safety
///
/// As for `Allocator::shrink`.
#[inline(always)]
pub(crate) unsafe fn shrink(
    arena: &impl Arena,
    block: NonNull<u8>,
    old: Layout,
    new: Layout,
) -> Result<NonNull<u8>, AllocErrorKind> {
    if !is_aligned(block, new) {
        // SAFETY: the block has at least `new.size()` bytes.
        return unsafe { relocate(arena, block, old, new.size(), new) };
    }
    // SAFETY: the caller gives up the bytes from `new.size()` on.
    unsafe { cut(arena, block, old.size(), new.size()) };
    Ok(block)
}

/// # Safety
///
/// As for [`Bump::cut`].
#[inline(always)]
pub(crate) unsafe fn cut(arena: &impl Arena, block: NonNull<u8>, size: usize, new_size: usize) {
    let cursor = arena.cursor();
    // SAFETY: the caller's promise.
    unsafe {
        if debug_checks::ENABLED {
            debug_checks::resize(cursor.whole(block), size, new_size);
        }
        cursor.cut(block, size, new_size);
    }
}

/// Copies `kept` bytes to a new block. The old one is not the last after that, so it is left.
///
/// # Safety
///
/// `block` is live with the layout `old`, and `kept` is at most either size.
#[inline(always)]
unsafe fn relocate(
    arena: &impl Arena,
    block: NonNull<u8>,
    old: Layout,
    kept: usize,
    new: Layout,
) -> Result<NonNull<u8>, AllocErrorKind> {
    let moved = allocate(arena, new)?;
    // SAFETY: both blocks have `kept` bytes, and two live blocks never overlap.
    unsafe { moved.copy_from_nonoverlapping(block, kept) };
    // SAFETY: the caller gives up the old block.
    unsafe { debug_checks::retire(arena.cursor().whole(block), old.size()) };
    Ok(moved)
}

/// Implements `Allocator` for a shared reference to a type that has `fn arena(&self)`.
macro_rules! impl_allocator {
    ([$($generics:tt)*] $arena:ty) => {
        const _: () = {
            use core::alloc::Layout;
            use core::ptr::NonNull;

            use $crate::api::{Refused, Allocator};
            use $crate::bump::allocator;

            #[inline(always)]
            fn sized(
                block: Result<NonNull<u8>, $crate::AllocErrorKind>,
                layout: Layout,
            ) -> Result<NonNull<[u8]>, Refused> {
                match block {
                    Ok(block) => Ok(NonNull::slice_from_raw_parts(block, layout.size())),
                    Err(_) => Err(Refused),
                }
            }

            /// A block is valid until it is freed, or the arena is rewound or dropped.
            // SAFETY: by `Arena`'s contract blocks stay valid while the arena is borrowed, and
            // every copy of the reference uses the same cursor.
            unsafe impl<$($generics)*> Allocator for &$arena {
                #[inline(always)]
                fn allocate(&self, layout: Layout) -> Result<NonNull<[u8]>, Refused> {
                    sized(allocator::allocate(self.arena(), layout), layout)
                }

                #[inline(always)]
                unsafe fn deallocate(&self, block: NonNull<u8>, layout: Layout) {
                    // SAFETY: the caller gives up the whole block.
                    unsafe { allocator::cut(self.arena(), block, layout.size(), 0) }
                }

                #[inline]
                unsafe fn grow(
                    &self,
                    block: NonNull<u8>,
                    old: Layout,
                    new: Layout,
                ) -> Result<NonNull<[u8]>, Refused> {
                    // SAFETY: the caller's promise.
                    sized(unsafe { allocator::grow(self.arena(), block, old, new) }, new)
                }

                #[inline]
                unsafe fn grow_zeroed(
                    &self,
                    block: NonNull<u8>,
                    old: Layout,
                    new: Layout,
                ) -> Result<NonNull<[u8]>, Refused> {
                    // SAFETY: the caller's promise; the grown block has `new.size()` bytes.
                    unsafe {
                        let grown = self.grow(block, old, new)?;
                        grown.cast::<u8>().add(old.size()).write_bytes(0, new.size() - old.size());
                        Ok(grown)
                    }
                }

                #[inline]
                unsafe fn shrink(
                    &self,
                    block: NonNull<u8>,
                    old: Layout,
                    new: Layout,
                ) -> Result<NonNull<[u8]>, Refused> {
                    // SAFETY: the caller's promise.
                    sized(unsafe { allocator::shrink(self.arena(), block, old, new) }, new)
                }
            }
        };
    };
}
pub(crate) use impl_allocator;
