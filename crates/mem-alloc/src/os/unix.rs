//! Pages on Linux, Android, macOS and the BSDs. The invariants are those of `range`.

use core::ptr::{self, NonNull};
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::HUGE_PAGE;
use super::fit::could_fit;
use super::range::{DeadPages, PageRange};
use libc::{MAP_ANON, MAP_FAILED, MAP_PRIVATE, PROT_NONE, PROT_READ, PROT_WRITE, c_int};

pub(crate) const PAGED: bool = true;
pub(crate) const PURGE_DECOMMITS: bool = false;
const IS_LINUX: bool = cfg!(any(target_os = "linux", target_os = "android"));

/// Keeps a reservation from counting as if it were used. On Linux all that was ever committed would,
/// so a `fork` could be refused long after the memory was freed. Solaris would set swap aside.
pub(super) const UNCHARGED: c_int = cfg_select! {
    any(target_os = "linux", target_os = "android", target_os = "illumos", target_os = "solaris") => {
        libc::MAP_NORESERVE
    }
    _ => { 0 }
};

pub(crate) fn page_size() -> usize {
    static CACHED: AtomicUsize = AtomicUsize::new(0);
    if CACHED.load(Relaxed) == 0 {
        // SAFETY: `sysconf` has no precondition, and POSIX requires this name.
        CACHED.store(unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize, Relaxed);
    }
    CACHED.load(Relaxed)
}

/// On Linux a large reservation starts on a huge page, so that all of it but its tail can be such.
pub(crate) fn reserve(len: usize) -> Option<NonNull<u8>> {
    map_on_huge_page(len, UNCHARGED)
}

/// `align` is a power of two, and at least a page. This is for one block that is committed whole,
/// so the system charges it, and refuses what it would refuse to `malloc`.
pub(crate) fn reserve_aligned(len: usize, align: usize) -> Option<NonNull<u8>> {
    if align == page_size() { map_on_huge_page(len, 0) } else { map_aligned(len, align, 0) }
}

fn map_on_huge_page(len: usize, flags: c_int) -> Option<NonNull<u8>> {
    let aligned = (IS_LINUX && len >= HUGE_PAGE).then(|| map_aligned(len, HUGE_PAGE, flags));
    aligned.flatten().or_else(|| map(len, flags))
}

fn map_aligned(len: usize, align: usize, flags: c_int) -> Option<NonNull<u8>> {
    // With 32-bit pointers the OS may grant more than a pointer's offset can span.
    let padded = len.checked_add(align).filter(|&padded| isize::try_from(padded).is_ok())?;
    let wider = map(padded, flags)?;
    let before = wider.addr().get().wrapping_neg() % align;
    // SAFETY: the ends are whole pages of the mapping just made, and nothing uses them.
    unsafe {
        if before != 0 {
            release(wider, before, align);
        }
        release(wider.add(before + len), align - before, align);
        Some(wider.add(before))
    }
}

pub(super) fn map(len: usize, flags: c_int) -> Option<NonNull<u8>> {
    mmap(None, len, PROT_NONE, flags)
}

/// Maps `len` bytes anywhere, or in place of pages of that length.
fn mmap(
    over: Option<DeadPages<'_>>,
    len: usize,
    access: c_int,
    flags: c_int,
) -> Option<NonNull<u8>> {
    let (start, len, flags) = match over {
        Some(pages) => (pages.as_ptr(), pages.len(), flags | libc::MAP_FIXED),
        None => (ptr::null_mut(), len, flags),
    };
    // SAFETY: the kernel picks addresses that nothing uses, or replaces dead pages of ours (1, 2).
    let base = unsafe {
        // NetBSD lets no later call grant more than a mapping's first rights, unless it names them.
        #[cfg(target_os = "netbsd")]
        let access = access | libc::PROT_MPROTECT(PROT_READ | PROT_WRITE);
        libc::mmap(start, len, access, MAP_PRIVATE | MAP_ANON | flags, -1, 0)
    };
    if base == MAP_FAILED { None } else { NonNull::new(base.cast()) }
}

/// # Safety
///
/// `base` and `len` are whole pages of a reservation, which nothing uses again.
pub(crate) unsafe fn release(base: NonNull<u8>, len: usize, _align: usize) {
    // SAFETY: the caller's promise. A failure only leaks address space.
    unsafe { libc::munmap(base.as_ptr().cast(), len) };
}

/// Fails when memory or the limit on mappings runs out.
pub(crate) fn commit(pages: PageRange<'_>) -> bool {
    // SAFETY: the pages are ours (1), and gaining access changes no contents.
    could_fit(pages.len())
        && unsafe { libc::mprotect(pages.as_ptr(), pages.len(), PROT_READ | PROT_WRITE) == 0 }
}

/// False if the pages keep their contents. They may stay accessible, at the limit on mappings.
pub(crate) fn decommit(pages: DeadPages<'_>) -> bool {
    // Only a new mapping returns the charge on every system.
    replace(pages, PROT_NONE, UNCHARGED) || purge(pages)
}

pub(crate) fn discard(pages: DeadPages<'_>) {
    purge(pages);
}

/// False if the pages keep their contents, as locked ones do.
pub(crate) fn purge(pages: DeadPages<'_>) -> bool {
    if IS_LINUX {
        // SAFETY: the pages are ours (1) and their contents are dead (2).
        unsafe { libc::madvise(pages.as_ptr(), pages.len(), libc::MADV_DONTNEED) == 0 }
    } else {
        // Elsewhere `MADV_DONTNEED` is only a hint.
        replace(pages, PROT_READ | PROT_WRITE, 0)
    }
}

fn replace(pages: DeadPages<'_>, access: c_int, flags: c_int) -> bool {
    mmap(Some(pages), pages.len(), access, flags).is_some()
}

pub(crate) fn address_limit() -> usize {
    cfg_select! {
        // It has no such limit.
        target_os = "openbsd" => { super::ADDRESS_SPACE }
        _ => { soft_limit(libc::RLIMIT_AS as c_int).unwrap_or(usize::MAX).min(super::ADDRESS_SPACE) }
    }
}

/// `None` if the resource has no limit.
#[cfg(not(target_os = "openbsd"))]
pub(super) fn soft_limit(resource: c_int) -> Option<usize> {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: the call only fills `limit`.
    unsafe { libc::getrlimit(resource as _, &raw mut limit) };
    usize::try_from(limit.rlim_cur).ok().filter(|_| limit.rlim_cur != libc::RLIM_INFINITY)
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
