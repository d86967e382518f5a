//! The calls that only Linux and Android have. The invariants are those of `range`.

use core::ffi::{CStr, c_int};
use core::ptr::NonNull;
use core::sync::atomic::{AtomicU8, Ordering::Relaxed};

use super::fit::could_fit;
use super::range::PageRange;
use super::unix::{UNCHARGED, map, page_size, release, soft_limit};

pub(crate) const HAS_HUGE_PAGES: bool = true;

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
            release(base, len, page_size());
            return None;
        }
        allow_huge_pages(PageRange::new(base, len), false);
    }
    Some(base)
}

pub(crate) fn allow_huge_pages(pages: PageRange<'_>, allow: bool) {
    let advice = if allow { libc::MADV_HUGEPAGE } else { libc::MADV_NOHUGEPAGE };
    // SAFETY: the pages are ours (1), and this advice changes no contents.
    unsafe { libc::madvise(pages.as_ptr(), pages.len(), advice) };
}

/// Copies small pages into huge ones now. Before Linux 6.1 the kernel does that later by itself.
pub(crate) fn merge_into_huge_pages(pages: PageRange<'_>) {
    const MADV_COLLAPSE: c_int = 25;
    // SAFETY: the pages are ours (1), and this advice changes no contents.
    unsafe { libc::madvise(pages.as_ptr(), pages.len(), MADV_COLLAPSE) };
}

/// Faults pages in as a write would, but writes nothing. False if any of them is not committed, and
/// before Linux 5.14.
pub(crate) fn populate(pages: PageRange<'_>) -> bool {
    const MADV_POPULATE_WRITE: c_int = 23;
    // SAFETY: the pages are ours (1), and this advice changes no contents.
    unsafe { libc::madvise(pages.as_ptr(), pages.len(), MADV_POPULATE_WRITE) == 0 }
}

/// This makes no heap call, as std's way to read the environment does.
pub(crate) fn is_turned_off(variable: &CStr) -> bool {
    // SAFETY: the name ends in a zero, as does a value. Whoever changes the environment has promised
    // that no other thread reads it meanwhile.
    let value = unsafe {
        NonNull::new(libc::getenv(variable.as_ptr())).map(|it| CStr::from_ptr(it.as_ptr()))
    };
    let is =
        |word: &str| value.is_some_and(|it| it.to_bytes().eq_ignore_ascii_case(word.as_bytes()));
    ["0", "no", "off", "false"].into_iter().any(is)
}

/// Moves committed pages to a reservation of `new_len` bytes. On failure nothing has changed.
///
/// With `keep_mapped`, which needs Linux 5.7 and the same length, their old range stays committed and
/// is zero. Without, they are a whole reservation, which the result replaces.
///
/// # Safety
///
/// It is as above, and nothing expects the contents to stay where they are.
pub(crate) unsafe fn remap(
    pages: PageRange<'_>,
    new_len: usize,
    keep_mapped: bool,
) -> Option<NonNull<u8>> {
    could_fit(new_len).then_some(())?;
    cfg_select! {
        target_os = "linux" => {
            let flags = libc::MREMAP_MAYMOVE | if keep_mapped { libc::MREMAP_DONTUNMAP } else { 0 };
            let anywhere = core::ptr::null_mut::<libc::c_void>();
            // SAFETY: the caller's promise, and without `MREMAP_FIXED` the kernel picks addresses
            // that nothing uses.
            let base = unsafe { libc::mremap(pages.as_ptr(), pages.len(), new_len, flags, anywhere) };
            if base == libc::MAP_FAILED { None } else { NonNull::new(base.cast()) }
        }
        _ => {
            let _ = (pages, keep_mapped);
            None
        }
    }
}
