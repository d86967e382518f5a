//! The ways into the code that writes the files, which only a program with a `Tracked` has.
//!
//! That code names symbols, compresses, and holds the report's page, which is half a megabyte in all.
//! Every program reaches it only through these pointers, and only `Tracked` sets them, so the linker
//! drops it from a program that has none.

use std::sync::OnceLock;

use super::process::BeforeMain;
use crate::warning::Warning;

pub(super) struct Linked {
    pub(super) start: fn(&BeforeMain),
    pub(super) stop_unmarked_frames: fn() -> Vec<Warning>,
    pub(super) add_frame: fn(),
}

static LINKED: OnceLock<Linked> = OnceLock::new();

/// `Tracked` calls this in its first heap call, at the latest.
#[inline]
pub(crate) fn link() {
    LINKED.get_or_init(|| Linked {
        start: super::start,
        stop_unmarked_frames: super::stop_own_unmarked_frames,
        add_frame: || super::with_asked_report(|report| report.add_frame(None)),
    });
}

/// `None` if no `Tracked` has been called, and so there are no files.
pub(super) fn linked() -> Option<&'static Linked> {
    LINKED.get()
}
