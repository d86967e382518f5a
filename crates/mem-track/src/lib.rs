#![doc = include_str!("../README.md")]

mod record;
mod report;
mod track;
// The tests run the feed into a checker.
#[cfg_attr(not(any(test, feature = "tracy")), path = "tracy/off.rs")]
mod tracy;

pub use record::{RecordError, Recorder, Recording};
pub use report::{FrameFigures, Report};
pub use track::{
    CallSite, HeapCalls, Limit, NoAlloc, NotTracked, OwnedTag, Tag, TagError, TagScope, Tagged,
    Tracked, Usage, Warning, allow_alloc, end_frame,
};
#[cfg(feature = "tracy")]
pub use tracy::wait_for_tracy;

/// For `engine-facade` and `keel-replay`, which depend on this exact version. Not part of the API.
#[doc(hidden)]
pub mod internal {
    pub use crate::report::{TraceBlock, TraceReport};
    pub use crate::track::stderr::print as print_unlocked;
    pub use crate::track::{Counters, baseline, lasting_text, or_panic, with_scoped};
    pub use crate::tracy::EnginePools;
}

#[cfg(test)]
test_support::install!();
