//! Images on Windows.
//!
//! Invariant:
//! 1. A `Page` is a reservation of its own, which nothing else releases.

use core::ffi::c_void;
use core::mem::ManuallyDrop;
use core::ptr::{self, NonNull};

use windows_sys::Win32::System::Diagnostics::Debug::ReadProcessMemory;
use windows_sys::Win32::System::LibraryLoader::GetModuleHandleW;
use windows_sys::Win32::System::Memory::{
    MEM_COMMIT, MEM_RELEASE, MEM_RESERVE, PAGE_READWRITE, VirtualAlloc, VirtualFree,
};
use windows_sys::Win32::System::Threading::GetCurrentProcess;

pub(crate) fn executable() -> *const c_void {
    // SAFETY: a null name means the executable.
    unsafe { GetModuleHandleW(ptr::null()) }
}

/// An image is one reservation.
pub(crate) fn image_of(address: *const c_void) -> usize {
    crate::os::reservation_of(address).addr()
}

/// Windows has no names that all images share.
#[cfg(feature = "std")]
pub(crate) fn is_exported_to_all(_function: *const c_void) -> bool {
    false
}

/// Has `handler` called when the caller's image is unloaded, or else when the process exits.
#[cfg(feature = "std")]
#[inline(always)]
pub(crate) fn at_unload(handler: extern "C" fn()) {
    // SAFETY: this is C's signature. Each library's C runtime keeps its own list of handlers.
    unsafe extern "C" {
        safe fn atexit(handler: extern "C" fn()) -> core::ffi::c_int;
    }
    atexit(handler);
}

pub(crate) struct Page(NonNull<u8>);

impl Page {
    pub(crate) fn map_at(address: usize) -> Option<Self> {
        let address = ptr::without_provenance(address);
        // SAFETY: reserving fails unless the address is vacant.
        let start = unsafe { VirtualAlloc(address, 1, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE) };
        NonNull::new(start.cast()).map(Self)
    }

    pub(crate) fn leak(self) -> NonNull<u8> {
        ManuallyDrop::new(self).0
    }
}

impl Drop for Page {
    fn drop(&mut self) {
        // SAFETY: invariant 1.
        unsafe { VirtualFree(self.0.as_ptr().cast(), 0, MEM_RELEASE) };
    }
}

pub(crate) fn peek(address: usize) -> Option<[u64; 2]> {
    let mut words = [0u64; 2];
    let (from, to) = (ptr::without_provenance(address), words.as_mut_ptr().cast());
    let len = size_of::<[u64; 2]>();
    // SAFETY: the system checks the address, and `to` covers what is written to it.
    let is_copied =
        unsafe { ReadProcessMemory(GetCurrentProcess(), from, to, len, ptr::null_mut()) };
    (is_copied != 0).then_some(words)
}
