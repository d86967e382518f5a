//! Where a program is one image, and loads no other: wasm, bare metal and Miri.

use core::ffi::c_void;
use core::ptr::{self, NonNull};

pub(crate) fn executable() -> *const c_void {
    ptr::null()
}

pub(crate) fn image_of(_address: *const c_void) -> usize {
    0
}

#[cfg(feature = "std")]
pub(crate) fn is_exported_to_all(_function: *const c_void) -> bool {
    false
}

/// Nothing is unloaded here.
#[cfg(feature = "std")]
pub(crate) fn at_unload(_handler: extern "C" fn()) {}

pub(crate) enum Page {}

impl Page {
    pub(crate) fn map_at(_address: usize) -> Option<Self> {
        None
    }

    pub(crate) fn leak(self) -> NonNull<u8> {
        match self {}
    }
}

pub(crate) fn peek(_address: usize) -> Option<[u64; 2]> {
    None
}
