//! Pages on Windows. The invariants are those of `range`.

use core::ffi::c_void;
use core::ptr::{self, NonNull};
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use windows_sys::Win32::System::Memory::{
    MEM_COMMIT, MEM_DECOMMIT, MEM_RELEASE, MEM_RESERVE, MEM_RESET, MEMORY_BASIC_INFORMATION,
    PAGE_NOACCESS, PAGE_READWRITE, VirtualAlloc, VirtualFree, VirtualQuery, VirtualUnlock,
};
use windows_sys::Win32::System::SystemInformation::{GetSystemInfo, SYSTEM_INFO};

use super::range::{DeadPages, PageRange};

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
/// `start` is from `reserve` or `reserve_aligned`, and nothing uses it again.
pub(crate) unsafe fn release(start: NonNull<u8>, _len: usize, align: usize) {
    let start = start.as_ptr().cast::<c_void>();
    let base = if align > page_size() { reservation_of(start) } else { start };
    // SAFETY: the caller's promise. `MEM_RELEASE` demands a size of 0.
    unsafe { VirtualFree(base, 0, MEM_RELEASE) };
}

/// The base of the reservation that holds an address, or null.
pub(crate) fn reservation_of(address: *const c_void) -> *mut c_void {
    let mut info = MEMORY_BASIC_INFORMATION::default();
    // SAFETY: the call takes any address, and only fills `info`.
    unsafe { VirtualQuery(address, &raw mut info, size_of_val(&info)) };
    info.AllocationBase
}

/// Fails at the system's commit limit.
pub(crate) fn commit(pages: PageRange<'_>) -> bool {
    // SAFETY: the pages are ours (1), and committing a page twice keeps its contents.
    !unsafe { VirtualAlloc(pages.as_ptr(), pages.len(), MEM_COMMIT, PAGE_READWRITE) }.is_null()
}

pub(crate) fn decommit(pages: DeadPages<'_>) -> bool {
    purge(pages)
}

pub(crate) fn discard(pages: DeadPages<'_>) {
    // `MEM_RESET` neither zeroes nor evicts. Unlocking pages that are not locked evicts them.
    // SAFETY: the pages are ours (1) and their contents are dead (2).
    unsafe {
        VirtualAlloc(pages.as_ptr(), pages.len(), MEM_RESET, PAGE_READWRITE);
        VirtualUnlock(pages.as_ptr(), pages.len());
    }
}

pub(crate) fn purge(pages: DeadPages<'_>) -> bool {
    // SAFETY: the pages are ours (1) and their contents are dead (2).
    unsafe { VirtualFree(pages.as_ptr(), pages.len(), MEM_DECOMMIT) != 0 }
}
