//! The calls that only Linux has a use for, where pages can neither move nor be made huge.

use core::ffi::CStr;
use core::ptr::NonNull;

use super::range::PageRange;

pub(crate) const HAS_HUGE_PAGES: bool = false;

/// Apple's systems have no limit on what is committed.
pub(crate) fn is_commit_charged() -> bool {
    !cfg!(target_vendor = "apple")
}

/// No other system has so low a limit on mappings.
pub(crate) fn reserve_open(_len: usize) -> Option<NonNull<u8>> {
    None
}

pub(crate) fn merge_into_huge_pages(_pages: PageRange<'_>) {}

pub(crate) fn populate(_pages: PageRange<'_>) -> bool {
    false
}

pub(crate) fn is_turned_off(_variable: &CStr) -> bool {
    false
}

#[cfg(not(all(unix, not(miri), not(target_family = "wasm"), not(target_os = "espidf"))))]
pub(crate) fn address_limit() -> usize {
    super::ADDRESS_SPACE
}

/// Without a `fork`, no thread needs to be told from another.
#[cfg(not(all(unix, not(miri), not(target_family = "wasm"), not(target_os = "espidf"))))]
pub(crate) fn this_thread() -> usize {
    1
}

/// # Safety
///
/// None here; the signature is that of Linux.
pub(crate) unsafe fn remap(_: PageRange<'_>, _: usize, _: bool) -> Option<NonNull<u8>> {
    None
}

/// Windows' large pages need a privilege and cannot be committed piece by piece.
pub(crate) fn allow_huge_pages(_pages: PageRange<'_>, _allow: bool) {}
