//! What the OS says is in memory.

use std::{fs, ptr};

pub(crate) fn page_size() -> usize {
    // SAFETY: `sysconf` has no precondition.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

/// The resident bytes in the pages that `bytes` lies on, as a query that outlives them.
pub(crate) fn residency(bytes: *const [u8]) -> impl Fn() -> usize + use<> {
    let page = page_size();
    let (start, count) = (bytes.addr() / page * page, bytes.len() / page);
    move || {
        let (start, mut pages) = (ptr::without_provenance_mut(start), vec![0u8; count]);
        // SAFETY: the call reads no memory, and writes one byte for each page of the range.
        assert_eq!(unsafe { libc::mincore(start, count * page, pages.as_mut_ptr()) }, 0);
        pages.iter().filter(|&page| page & 1 == 1).count() * page
    }
}

/// The most bytes that this process has had resident.
pub(crate) fn peak_resident() -> usize {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    line.trim_end_matches("kB").trim().parse::<usize>().unwrap() << 10
}
