//! The hooks of the `debug-checks` feature. Without it each is empty.
//!
//! A byte is *hidden* while AddressSanitizer and valgrind report any access to it.
//!
//! | When an allocator | It calls |
//! |---|---|
//! | Takes committed bytes into use | [`hide`] |
//! | Gives a block to its user | [`hand_out`] |
//! | Changes a block's size in place | [`resize`] |
//! | Gets a block back | [`retire`] |
//! | Keeps a link or a tag in hidden bytes | [`Record`] |
//! | Spaces equal blocks | [`RedZone`] |
//!
//! Invariants:
//! 1. No byte of a live block is hidden.
//! 2. Hidden bytes are committed, and are [revealed](reveal) before they are decommitted or go back
//!    to their backing. An [`Extent`](crate::backing::Extent) sees to that for its own.
//! 3. Only the thread that owns a block calls a hook on it. Blocks of different threads start at
//!    multiples of 8, since AddressSanitizer keeps one state for 8 bytes.

mod asan;
mod record;
mod red_zone;
mod valgrind;

use core::ops::Range;
use core::ptr::NonNull;

pub(crate) use record::Record;
pub(crate) use red_zone::RedZone;
use valgrind::State;

pub(crate) const ENABLED: bool = cfg!(feature = "debug-checks");

/// What freed bytes hold. A word of these is no valid `bool`, `char` or aligned pointer.
const FREED: u8 = 0xDD;

/// Makes the `size` bytes of `block` accessible but uninitialised, and returns it.
#[inline(always)]
pub(crate) fn hand_out(block: NonNull<u8>, size: usize) -> NonNull<u8> {
    mark(block, size, State::Undefined);
    block
}

/// Hides `size` bytes that no block uses, and leaves their contents.
#[inline(always)]
pub(crate) fn hide(start: NonNull<u8>, size: usize) {
    mark(start, size, State::Hidden);
}

/// Fills `size` freed bytes and hides them.
///
/// # Safety
///
/// They are committed and dead, and `start` may write all of them.
#[inline(always)]
pub(crate) unsafe fn retire(start: NonNull<u8>, size: usize) {
    if ENABLED {
        // Some may be hidden already: padding, blocks freed earlier, a nested allocator's room.
        hand_out(start, size);
        // SAFETY: the caller's promise.
        unsafe { start.write_bytes(FREED, size) };
        hide(start, size);
    }
}

/// Hands out what `block` gains, or retires what it loses, and returns it.
///
/// # Safety
///
/// `block` may write the greater of the sizes, and is dead from `new` on.
#[inline(always)]
pub(crate) unsafe fn resize(block: NonNull<u8>, old: usize, new: usize) -> NonNull<u8> {
    // SAFETY: the caller's promise.
    unsafe {
        if ENABLED && new > old {
            hand_out(block.add(old), new - old);
        } else if ENABLED && new < old {
            retire(block.add(new), old - new);
        }
    }
    block
}

/// [`hide`] for a part of a span. What lies beyond the span is ignored.
#[inline(always)]
pub(crate) fn hide_in(span: impl Into<NonNull<[u8]>>, range: Range<usize>) {
    if let Some((start, size)) = locate(span, range) {
        hide(start, size);
    }
}

/// [`retire`] for a part of a span. What lies beyond the span is ignored.
///
/// # Safety
///
/// The rest is committed and dead.
#[inline(always)]
pub(crate) unsafe fn retire_in(span: impl Into<NonNull<[u8]>>, range: Range<usize>) {
    if let Some((start, size)) = locate(span, range) {
        // SAFETY: the caller's promise, and the pointer has the span's provenance.
        unsafe { retire(start, size) }
    }
}

/// Makes a part of a span plain memory again, of which the tools suspect nothing.
#[inline(always)]
pub(crate) fn reveal(span: impl Into<NonNull<[u8]>>, range: Range<usize>) {
    if let Some((start, size)) = locate(span, range) {
        mark(start, size, State::Defined);
    }
}

#[inline(always)]
fn locate(span: impl Into<NonNull<[u8]>>, range: Range<usize>) -> Option<(NonNull<u8>, usize)> {
    if !ENABLED {
        return None;
    }
    let span = span.into();
    let size = range.end.min(span.len()).checked_sub(range.start)?;
    // SAFETY: the start is at most the span's length.
    Some((unsafe { span.cast::<u8>().add(range.start) }, size))
}

#[inline(always)]
fn mark(start: NonNull<u8>, size: usize, state: State) {
    if ENABLED && size != 0 {
        asan::set_poisoned(start.as_ptr(), size, state == State::Hidden);
        valgrind::mark(start.as_ptr(), size, state);
    }
}
