//! The calls that only Unix has a use for, where pages can neither move nor be made huge.

use core::ptr::NonNull;

/// # Safety
///
/// None here; the signature is that of Unix.
pub(crate) unsafe fn remap(
    _base: NonNull<u8>,
    _len: usize,
    _new_len: usize,
) -> Option<NonNull<u8>> {
    None
}

/// # Safety
///
/// As for [`remap`].
pub(crate) unsafe fn detach(_start: NonNull<u8>, _len: usize) -> Option<NonNull<u8>> {
    None
}

/// Windows' large pages need a privilege and cannot be committed piece by piece.
///
/// # Safety
///
/// As for [`remap`].
pub(crate) unsafe fn allow_huge_pages(_start: NonNull<u8>, _len: usize, _allow: bool) {}

/// # Safety
///
/// As for [`remap`].
pub(crate) unsafe fn with_huge_pages(_start: NonNull<u8>, _len: usize, touch: impl FnOnce()) {
    touch();
}
