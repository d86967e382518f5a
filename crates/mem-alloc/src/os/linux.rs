//! The calls that only Linux and Android have. The invariant is the parent module's.

use core::ffi::{CStr, c_int};
use core::ptr::NonNull;
use core::sync::atomic::{AtomicU8, Ordering::Relaxed};

use super::HUGE_PAGE;
use super::unix::{UNCHARGED, could_fit, map, page_size, release, soft_limit};

/// With strict overcommit the kernel ignores `MAP_NORESERVE`, and `ulimit -d` counts every
/// writable mapping.
pub(crate) fn is_commit_charged() -> bool {
    const STRICT: u8 = b'2';
    static MODE: AtomicU8 = AtomicU8::new(0);
    if MODE.load(Relaxed) == 0 {
        let (path, mut mode) = (c"/proc/sys/vm/overcommit_memory", b'0');
        // SAFETY: the path ends in a zero, one byte is read into `mode`, and the file is ours.
        unsafe {
            let file = libc::open(path.as_ptr(), libc::O_RDONLY | libc::O_CLOEXEC);
            if file >= 0 {
                libc::read(file, (&raw mut mode).cast(), 1);
                libc::close(file);
            }
        }
        MODE.store(mode, Relaxed);
    }
    MODE.load(Relaxed) == STRICT || soft_limit(libc::RLIMIT_DATA as c_int).is_some()
}

/// A reservation that is accessible from end to end. `None` if that would cost memory.
pub(crate) fn reserve_open(len: usize) -> Option<NonNull<u8>> {
    let base = (!is_commit_charged()).then(|| map(len, UNCHARGED))??;
    // SAFETY: this is the new reservation, whole, and nothing else uses it.
    unsafe {
        // The first call fails after `mlockall`, under which the second would fill every page.
        if libc::madvise(base.as_ptr().cast(), len, libc::MADV_DONTNEED) != 0
            || libc::mprotect(base.as_ptr().cast(), len, libc::PROT_READ | libc::PROT_WRITE) != 0
        {
            release(base, len);
            return None;
        }
        allow_huge_pages(base, len, false);
    }
    Some(base)
}

/// # Safety
///
/// Invariant 1.
pub(crate) unsafe fn allow_huge_pages(start: NonNull<u8>, len: usize, allow: bool) {
    let advice = if allow { libc::MADV_HUGEPAGE } else { libc::MADV_NOHUGEPAGE };
    // SAFETY: the pages are ours (1), and this advice changes no contents.
    unsafe { libc::madvise(start.as_ptr().cast(), len, advice) };
}

/// `start` begins a page, and `len` is at most a huge page.
pub(crate) fn resident_bytes(start: NonNull<u8>, len: usize) -> Option<usize> {
    let mut states = [0u8; HUGE_PAGE / 4096];
    let states = states.get_mut(..len.div_ceil(page_size()))?;
    // SAFETY: the call reads no memory, and writes one byte for each page of the range.
    let is_known = unsafe { libc::mincore(start.as_ptr().cast(), len, states.as_mut_ptr()) } == 0;
    is_known.then(|| states.iter().filter(|&state| state & 1 != 0).count() * page_size())
}

/// This makes no heap call, as std's way to read the environment does.
pub(crate) fn is_turned_off(variable: &CStr) -> bool {
    // SAFETY: the name ends in a zero, as does a value. Whoever changes the environment has promised
    // that no other thread reads it meanwhile.
    let value = unsafe { NonNull::new(libc::getenv(variable.as_ptr())).map(|it| CStr::from_ptr(it.as_ptr())) };
    let is = |word: &str| value.is_some_and(|it| it.to_bytes().eq_ignore_ascii_case(word.as_bytes()));
    ["0", "no", "off", "false"].into_iter().any(is)
}

/// Resizes a reservation, which may move it. On failure it is unchanged.
///
/// # Safety
///
/// `base` and `len` are one whole reservation, all committed. On success the result replaces it.
pub(crate) unsafe fn remap(base: NonNull<u8>, len: usize, new_len: usize) -> Option<NonNull<u8>> {
    // SAFETY: the caller's promise.
    could_fit(new_len).then(|| unsafe { move_pages(base, len, new_len, false) })?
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
            let anywhere = core::ptr::null_mut::<libc::c_void>();
            // SAFETY: the caller's promise, and without `MREMAP_FIXED` the kernel picks addresses
            // that nothing uses.
            let base = unsafe { libc::mremap(start.as_ptr().cast(), len, new_len, flags, anywhere) };
            if base == libc::MAP_FAILED { None } else { NonNull::new(base.cast()) }
        }
        _ => {
            let _ = (start, len, new_len, keep_mapped);
            None
        }
    }
}
