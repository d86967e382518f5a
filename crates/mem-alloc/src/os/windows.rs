//! Pages on Windows. The invariant is the parent module's.

use core::ffi::c_void;
use core::ptr::{self, NonNull};
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use windows_sys::Win32::System::Memory::{
    MEM_COMMIT, MEM_DECOMMIT, MEM_RELEASE, MEM_RESERVE, MEM_RESET, MEMORY_BASIC_INFORMATION,
    PAGE_NOACCESS, PAGE_READWRITE, VirtualAlloc, VirtualFree, VirtualQuery, VirtualUnlock,
};
use windows_sys::Win32::System::SystemInformation::{GetSystemInfo, SYSTEM_INFO};

pub(crate) const PAGED: bool = true;
pub(crate) const PURGE_DECOMMITS: bool = true;

/// Asking is a system call, so the answer is kept.
pub(crate) fn page_size() -> usize {
    static CACHED: AtomicUsize = AtomicUsize::new(0);
    if CACHED.load(Relaxed) == 0 {
        let mut info = SYSTEM_INFO::default();
        // SAFETY: the call only fills `info`.
        unsafe { GetSystemInfo(&raw mut info) };
        CACHED.store(info.dwPageSize as usize, Relaxed);
    }
    CACHED.load(Relaxed)
}

/// The system starts every reservation on a 64 KiB boundary, so a small one costs that much.
pub(crate) fn reserve(len: usize) -> Option<NonNull<u8>> {
    // SAFETY: with a null address the system picks addresses that nothing uses.
    NonNull::new(unsafe { VirtualAlloc(ptr::null(), len, MEM_RESERVE, PAGE_NOACCESS) }.cast())
}

/// # Safety
///
/// `base` starts a reservation, which nothing uses again.
pub(crate) unsafe fn release(base: NonNull<u8>, _len: usize) {
    // SAFETY: the caller's promise. `MEM_RELEASE` demands a size of 0.
    unsafe { VirtualFree(base.as_ptr().cast(), 0, MEM_RELEASE) };
}

/// `align` is a power of two, and at least a page. Windows cannot release part of a reservation,
/// so the padding stays reserved.
pub(crate) fn reserve_aligned(len: usize, align: usize) -> Option<NonNull<u8>> {
    let padded =
        len.checked_add(align - page_size()).filter(|&all| isize::try_from(all).is_ok())?;
    let base = reserve(padded)?;
    // SAFETY: the base starts a page, so the offset is within the padding.
    Some(unsafe { base.add(base.addr().get().wrapping_neg() % align) })
}

/// # Safety
///
/// `start` is from `reserve_aligned(len, align)`, and nothing uses it again.
pub(crate) unsafe fn release_aligned(start: NonNull<u8>, _len: usize, _align: usize) {
    // SAFETY: the caller's promise.
    unsafe { VirtualFree(reservation_of(start.as_ptr().cast()), 0, MEM_RELEASE) };
}

/// The base of the reservation that holds an address, or null.
pub(crate) fn reservation_of(address: *const c_void) -> *mut c_void {
    let mut info = MEMORY_BASIC_INFORMATION::default();
    // SAFETY: the call takes any address, and only fills `info`.
    unsafe { VirtualQuery(address, &raw mut info, size_of_val(&info)) };
    info.AllocationBase
}

/// Fails at the system's commit limit.
///
/// # Safety
///
/// Invariant 1.
pub(crate) unsafe fn commit(start: NonNull<u8>, len: usize) -> bool {
    // SAFETY: the pages are ours (1), and committing a page twice keeps its contents.
    !unsafe { VirtualAlloc(start.as_ptr().cast(), len, MEM_COMMIT, PAGE_READWRITE) }.is_null()
}

/// # Safety
///
/// Invariant 1, and nothing in the range is live.
pub(crate) unsafe fn decommit(start: NonNull<u8>, len: usize) -> bool {
    // SAFETY: the caller's promise.
    unsafe { purge(start, len) }
}

/// # Safety
///
/// Invariant 1, the range is committed, and nothing in it is live.
pub(crate) unsafe fn discard(start: NonNull<u8>, len: usize) {
    // `MEM_RESET` neither zeroes nor evicts. Unlocking pages that are not locked evicts them.
    // SAFETY: the pages are ours (1) and their contents are dead.
    unsafe {
        VirtualAlloc(start.as_ptr().cast(), len, MEM_RESET, PAGE_READWRITE);
        VirtualUnlock(start.as_ptr().cast(), len);
    }
}

/// # Safety
///
/// Invariant 1, and nothing in the range is live.
pub(crate) unsafe fn purge(start: NonNull<u8>, len: usize) -> bool {
    // SAFETY: the pages are ours (1) and their contents are dead.
    unsafe { VirtualFree(start.as_ptr().cast(), len, MEM_DECOMMIT) != 0 }
}
