//! The mark in the first word of a small block that C has freed.
//!
//! It follows the block's address, so no copy of another block's bytes has it. Each function here is
//! unsafe for one reason: `block` must be a small block that no other thread uses.

use core::ptr::NonNull;

use crate::debug_checks;
use crate::global::class::Class;

/// An arbitrary odd number that fits in an instruction. No pointer, count or text in a live block is likely
/// to be the block's own address times this.
const FACTOR: usize = 0x5D35_8DCD;

#[inline(always)]
fn of(block: NonNull<u8>) -> usize {
    block.addr().get().wrapping_mul(FACTOR)
}

/// # Safety
///
/// See the module.
#[inline(always)]
pub(super) unsafe fn is_on(block: NonNull<u8>) -> bool {
    // SAFETY: the caller's promise. The word has been written, by `hand_out` if not since.
    unsafe { block.cast::<usize>().read() == of(block) }
}

/// # Safety
///
/// See the module.
#[inline(always)]
pub(super) unsafe fn set(block: NonNull<u8>) {
    // SAFETY: the caller's promise.
    unsafe { block.cast().write(of(block)) };
}

/// Takes the mark off a block, and returns it.
///
/// # Safety
///
/// See the module.
#[inline(always)]
pub(super) unsafe fn hand_out(block: NonNull<u8>, class: Class) -> NonNull<u8> {
    debug_checks::hand_out(block, class.shape().size());
    // SAFETY: the caller's promise.
    unsafe { block.cast().write(0usize) };
    block
}
