//! The end of a frame.
#![forbid(unsafe_code)]

use std::sync::atomic::Ordering::Relaxed;

use crate::owners::owners;
use crate::sites::store::store;
use crate::warning::Warning;
use crate::{current, fork, ledger, observers, outputs, tracy};

/// Ends a frame for the tracking tools, in time that grows with the running threads and the tags
/// that they use. Threads that have ended and tags that are at rest cost nothing.
///
/// It sets each tag's [`last_frame`](crate::Tag::last_frame), calls `warn` for each budget that the
/// frame broke, and marks the frame in any recording, and in the report of `KEEL_REPORT`.
/// It makes no heap call. After much has been freed, it also gives back a slice of the tracker's tables.
///
/// An `Engine` calls this. Without one, call it from your own loop.
pub fn end_frame(warn: impl FnMut(&Warning)) {
    end_engine_frame(warn);
    outputs::add_plain_frame();
}

/// As [`end_frame`], for a caller that adds the frame to the report of `KEEL_REPORT` itself.
pub fn end_engine_frame(mut warn: impl FnMut(&Warning)) {
    outputs::stop_unmarked_frames(&mut warn);
    store().frames.fetch_add(1, Relaxed);
    observers::end_frame();
    tracy::end_frame();
    current::settle_ended_threads();
    owners().end_frame(|| current::as_tools(fork::prepare));
    ledger::end_frame(warn);
    outputs::note_frame();
}

#[cfg(test)]
mod tests {
    use collections::Array;
    use mem_alloc::api::Global;

    use super::*;
    use crate::{OwnedTag, Tag, Tagged};

    #[test]
    fn a_report_passes_over_a_tag_once_it_is_idle() {
        let owned = OwnedTag::new("at rest");
        let (tag, close) = (*owned, || current::with_tallies(|own| own.map(ledger::close_all)));
        // Other tests end frames too, and may be in the middle of one.
        let is_in_use = || (end_frame(|_| ()), Tag::in_use().any(|other| other == tag)).1;

        let bytes = Array::from_elem_in(0u8, 5, Tagged::new(tag, Global));
        drop(owned);
        close();
        assert!((0..10).all(|_| is_in_use()));
        drop(bytes);
        close();
        while is_in_use() {}
    }
}
