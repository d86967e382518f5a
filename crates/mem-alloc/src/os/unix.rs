//! Pages on Linux, Android, macOS and the BSDs. The invariant is the parent module's.

use core::ptr::{self, NonNull};
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use libc::{MAP_ANON, MAP_FAILED, MAP_PRIVATE, PROT_NONE, PROT_READ, PROT_WRITE, c_int};

pub(crate) const PAGED: bool = true;
pub(crate) const COMMIT_IS_CHARGED: bool = false;

pub(crate) fn page_size() -> usize {
    static CACHED: AtomicUsize = AtomicUsize::new(0);
    if CACHED.load(Relaxed) == 0 {
        // SAFETY: `sysconf` has no precondition, and POSIX requires this name.
        CACHED.store(unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize, Relaxed);
    }
    CACHED.load(Relaxed)
}

/// The huge page of x86-64, and of AArch64 with 4 KiB pages. A multiple of every page size.
const HUGE_PAGE: usize = 2 << 20;

/// On Linux a large reservation starts on a huge page, so that all of it but its tail can be such.
pub(crate) fn reserve(len: usize) -> Option<NonNull<u8>> {
    let is_huge = cfg!(any(target_os = "linux", target_os = "android")) && len >= HUGE_PAGE;
    is_huge.then(|| map_aligned(len, HUGE_PAGE)).flatten().or_else(|| map(len))
}

/// `align` is a power of two, and at least a page.
pub(crate) fn reserve_aligned(len: usize, align: usize) -> Option<NonNull<u8>> {
    if align == page_size() { reserve(len) } else { map_aligned(len, align) }
}

fn map_aligned(len: usize, align: usize) -> Option<NonNull<u8>> {
    // With 32-bit pointers the OS may grant more than a pointer's offset can span.
    let wider = map(len.checked_add(align).filter(|&padded| isize::try_from(padded).is_ok())?)?;
    let before = wider.addr().get().wrapping_neg() % align;
    // SAFETY: the ends are whole pages of the mapping just made, and nothing uses them.
    unsafe {
        if before != 0 {
            release(wider, before);
        }
        release(wider.add(before + len), align - before);
        Some(wider.add(before))
    }
}

fn map(len: usize) -> Option<NonNull<u8>> {
    // SAFETY: without `MAP_FIXED` the kernel picks addresses that nothing uses.
    let base =
        unsafe { libc::mmap(ptr::null_mut(), len, PROT_NONE, MAP_PRIVATE | MAP_ANON, -1, 0) };
    if base == MAP_FAILED { None } else { NonNull::new(base.cast()) }
}

/// # Safety
///
/// `base` and `len` are one whole reservation, which nothing uses again.
pub(crate) unsafe fn release(base: NonNull<u8>, len: usize) {
    // SAFETY: the caller's promise. A failure only leaks address space.
    unsafe { libc::munmap(base.as_ptr().cast(), len) };
}

/// # Safety
///
/// `start` is from `reserve_aligned(len, align)`, and nothing uses it again.
pub(crate) unsafe fn release_aligned(start: NonNull<u8>, len: usize, _align: usize) {
    // SAFETY: the caller's promise, and the padding is gone already.
    unsafe { release(start, len) }
}

/// Fails when memory or the limit on mappings runs out.
///
/// # Safety
///
/// Invariant 1.
pub(crate) unsafe fn commit(start: NonNull<u8>, len: usize) -> bool {
    // SAFETY: the pages are ours (1), and gaining access changes no contents.
    unsafe { libc::mprotect(start.as_ptr().cast(), len, PROT_READ | PROT_WRITE) == 0 }
}

/// # Safety
///
/// Invariant 1, and nothing in the range is live.
pub(crate) unsafe fn decommit(start: NonNull<u8>, len: usize) {
    // SAFETY: the caller's promise.
    unsafe { drop_pages(start, len, PROT_NONE) };
}

/// # Safety
///
/// Invariant 1, the range is committed, and nothing in it is live.
pub(crate) unsafe fn discard(start: NonNull<u8>, len: usize) {
    // SAFETY: the caller's promise.
    unsafe { drop_pages(start, len, PROT_READ | PROT_WRITE) };
}

/// False if the pages keep their contents, as locked ones do.
///
/// # Safety
///
/// Invariant 1, the range is committed, and nothing in it is live.
pub(crate) unsafe fn purge(start: NonNull<u8>, len: usize) -> bool {
    // SAFETY: the caller's promise.
    unsafe { drop_pages(start, len, PROT_READ | PROT_WRITE) }
}

/// # Safety
///
/// Invariant 1.
pub(crate) unsafe fn allow_huge_pages(start: NonNull<u8>, len: usize, allow: bool) {
    cfg_select! {
        any(target_os = "linux", target_os = "android") => {
            let advice = if allow { libc::MADV_HUGEPAGE } else { libc::MADV_NOHUGEPAGE };
            // SAFETY: the pages are ours (1), and this advice changes no contents.
            unsafe { libc::madvise(start.as_ptr().cast(), len, advice) };
        }
        _ => {
            let _ = (start, len, allow);
        }
    }
}

/// Huge pages spare the TLB, but one takes up to a millisecond to fault in. So they are asked for
/// only during `touch`. Afterwards they stay, but neither a later fault nor the kernel's
/// background merging makes a new one of pages that were given back.
///
/// # Safety
///
/// Invariant 1.
pub(crate) unsafe fn with_huge_pages(start: NonNull<u8>, len: usize, touch: impl FnOnce()) {
    if len < HUGE_PAGE {
        return touch();
    }
    // SAFETY: the caller's promise.
    unsafe {
        allow_huge_pages(start, len, true);
        touch();
        allow_huge_pages(start, len, false);
    }
}

/// Resizes a reservation, which may move it. On failure it is unchanged.
///
/// # Safety
///
/// `base` and `len` are one whole reservation, all committed. On success the result replaces it.
pub(crate) unsafe fn remap(base: NonNull<u8>, len: usize, new_len: usize) -> Option<NonNull<u8>> {
    // SAFETY: the caller's promise.
    unsafe { move_pages(base, len, new_len, false) }
}

/// Moves pages into a new reservation. Their old range stays committed, and is zero. On failure,
/// as before Linux 5.7, nothing has changed.
///
/// # Safety
///
/// Invariant 1, the range is committed, and nothing expects its contents to stay there.
pub(crate) unsafe fn detach(start: NonNull<u8>, len: usize) -> Option<NonNull<u8>> {
    // SAFETY: the caller's promise.
    unsafe { move_pages(start, len, len, true) }
}

/// # Safety
///
/// As for [`detach`] if `keep_mapped`, and otherwise as for [`remap`].
unsafe fn move_pages(
    start: NonNull<u8>,
    len: usize,
    new_len: usize,
    keep_mapped: bool,
) -> Option<NonNull<u8>> {
    cfg_select! {
        target_os = "linux" => {
            let flags = libc::MREMAP_MAYMOVE | if keep_mapped { libc::MREMAP_DONTUNMAP } else { 0 };
            let anywhere = ptr::null_mut::<libc::c_void>();
            // SAFETY: the caller's promise, and without `MREMAP_FIXED` the kernel picks addresses
            // that nothing uses.
            let base = unsafe { libc::mremap(start.as_ptr().cast(), len, new_len, flags, anywhere) };
            if base == MAP_FAILED { None } else { NonNull::new(base.cast()) }
        }
        _ => {
            let _ = (start, len, new_len, keep_mapped);
            None
        }
    }
}

/// A failure leaves the pages resident or accessible.
///
/// # Safety
///
/// Invariant 1, and nothing in the range is live.
unsafe fn drop_pages(start: NonNull<u8>, len: usize, access: c_int) -> bool {
    let start = start.as_ptr().cast();
    // SAFETY: the pages are ours (1) and their contents are dead.
    unsafe {
        if cfg!(any(target_os = "linux", target_os = "android")) {
            let dropped = libc::madvise(start, len, libc::MADV_DONTNEED) == 0;
            if access == PROT_NONE {
                libc::mprotect(start, len, PROT_NONE);
            }
            dropped
        } else {
            // Elsewhere `MADV_DONTNEED` is only a hint, but a new mapping replaces the pages.
            libc::mmap(start, len, access, MAP_PRIVATE | MAP_ANON | libc::MAP_FIXED, -1, 0) == start
        }
    }
}

/// A number above 0 that no other live thread has. The child of a `fork` keeps its parent's.
pub(crate) fn this_thread() -> usize {
    // SAFETY: the call has no precondition.
    unsafe { libc::pthread_self() as usize }
}

/// Has `before` called ahead of every `fork`, and one of the others in each process after it.
pub(crate) fn around_fork(
    before: extern "C" fn(),
    parent: extern "C" fn(),
    child: extern "C" fn(),
) {
    // SAFETY: the handlers are safe functions. The call fails only for lack of memory.
    unsafe { libc::pthread_atfork(Some(before), Some(parent), Some(child)) };
}
