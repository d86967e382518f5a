//! Bringing pages into memory before they are used, in slices that keep a deadline.
//!
//! A page that Keel has touched no longer shows whether the program would have. So where that is
//! still to be learnt, one page in [`SAMPLE_STRIDE`] is left alone, as a *sample*.

use crate::debug_checks::Record;
use crate::os::{self, DeadPages};

/// A prime, so that blocks of a power of two do not all have their sample in the same place. The pages
/// between two samples are one slice, which takes 25 to 60 µs if they are of 4 KiB.
pub(crate) const SAMPLE_STRIDE: usize = 17;

/// Makes committed pages resident. Those that are zero stay so.
pub(crate) fn touch(pages: DeadPages<'_>) {
    if os::populate(*pages) {
        return;
    }
    for offset in (0..pages.len()).step_by(os::page_size()) {
        // SAFETY: the byte lies in pages that are committed and that nothing uses.
        unsafe { Record::at(pages.start().add(offset)).access(|byte| byte.write_volatile(0u8)) };
    }
}
