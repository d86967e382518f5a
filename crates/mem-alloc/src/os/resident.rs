//! How much of a range is in memory. The invariants are those of `range`.

use super::range::PageRange;

/// Of a huge page at most. `None` if the system does not tell.
pub(crate) fn resident_bytes(pages: PageRange<'_>) -> Option<usize> {
    let page = super::page_size();
    Some(resident_pages(pages, pages.len() / page)? * page)
}

cfg_select! {
    all(
        not(miri),
        any(target_os = "linux", target_os = "android", target_os = "freebsd", target_vendor = "apple")
    ) => {
        fn resident_pages(pages: PageRange<'_>, count: usize) -> Option<usize> {
            let mut states = [0u8; super::HUGE_PAGE / 4096];
            let states = states.get_mut(..count)?;
            // SAFETY: the call reads no memory, and writes one byte for each page of the range (1).
            let status = unsafe {
                libc::mincore(pages.as_ptr(), pages.len(), states.as_mut_ptr().cast())
            };
            (status == 0).then(|| states.iter().filter(|&state| state & 1 != 0).count())
        }
    }
    all(not(miri), windows) => {
        use windows_sys::Win32::System::ProcessStatus::K32QueryWorkingSetEx;
        use windows_sys::Win32::System::Threading::GetCurrentProcess;

        fn resident_pages(pages: PageRange<'_>, count: usize) -> Option<usize> {
            /// Few enough for a small stack.
            const AT_ONCE: usize = 64;
            let (start, page) = (pages.addresses().start, super::page_size());
            let count_from = |first: usize| {
                // Each is a page's address and then its attributes, whose lowest bit says "resident".
                let mut entries: [[usize; 2]; AT_ONCE] =
                    core::array::from_fn(|index| [start + (first + index) * page, 0]);
                let entries = &mut entries[..AT_ONCE.min(count - first)];
                let size = size_of_val(entries) as u32;
                // SAFETY: the call takes any addresses, and only fills the entries' attributes.
                let is_known = unsafe {
                    K32QueryWorkingSetEx(GetCurrentProcess(), entries.as_mut_ptr().cast(), size)
                };
                (is_known != 0).then(|| entries.iter().filter(|entry| entry[1] & 1 != 0).count())
            };
            (0..count).step_by(AT_ONCE).map(count_from).sum()
        }
    }
    _ => {
        fn resident_pages(_: PageRange<'_>, _: usize) -> Option<usize> {
            None
        }
    }
}
