#![doc = include_str!("../README.md")]

// From the bottom up: no module uses one in a later group.
mod base;
mod budget;
mod slots;
mod tag;
mod usage;

mod owners;
mod sites;
mod table;

mod warning;

mod threads;

mod ledger;

mod current;

mod guard;
mod profile;
mod taps;

mod accountant;
mod observers;

mod fork;

mod names;

mod baseline;
mod breakdown;
mod leaks;
mod record;
mod report;
mod tracked;
// The tests run the feed into a checker.
#[cfg_attr(not(any(test, feature = "tracy")), path = "tracy/off.rs")]
mod tracy;

mod outputs;

mod frame;
mod tagged;

#[cfg(all(target_os = "linux", target_env = "gnu", not(any(miri, loom))))]
mod malloc;

pub use breakdown::Breakdown;
pub use budget::Limit;
pub use current::{NotTracked, TagScope};
pub use frame::end_frame;
#[cfg(feature = "call-sites")]
pub use guard::FrameLimit;
pub use guard::{NoAlloc, allow_alloc};
pub use names::OwnedTag;
pub use outputs::write_files;
pub use profile::{
    LiveSample, Mark, Site, SiteId, Sites, Symbols, live_samples, set_sample_interval,
};
pub use record::{RecordError, Recorder, Recording};
pub use report::{FrameFigures, Report, TimeSpent};
pub use sites::{CallSite, CodeLine, HeapCalls};
pub use table::TagError;
pub use tag::Tag;
pub use tagged::Tagged;
pub use tracked::Tracked;
#[cfg(feature = "tracy")]
pub use tracy::wait_for_tracy;
pub use usage::Usage;
pub use warning::{LeakSite, Warning};

/// For `engine-facade` and `keel-replay`, which depend on this exact version. Not part of the API.
#[doc(hidden)]
pub mod internal {
    pub use crate::accountant::is_global_uncounted;
    pub use crate::base::stderr::print as print_unlocked;
    pub use crate::baseline::{excuse_leaks, join_baseline, leave_baseline};
    pub use crate::current::with_scoped;
    pub use crate::frame::end_engine_frame;
    pub use crate::leaks::explain_leak;
    pub use crate::names::{lasting_text, number_of_tag, tag_from_number};
    pub use crate::outputs::with_asked_report;
    pub use crate::profile::sampling::{
        move_block, record_block, release_block, sample_block, sample_next,
    };
    pub use crate::record::limits as trace_limits;
    pub use crate::report::{FRAME_MEMORY, TraceBlock, TraceReport};
    pub use crate::tracy::EnginePools;
    pub use crate::usage::Counters;

    /// C's `malloc`, for the two crates that replace it.
    #[cfg(all(target_os = "linux", target_env = "gnu", not(any(miri, loom))))]
    pub mod malloc {
        pub use crate::malloc::*;
    }
}

#[cfg(test)]
test_support::install!();
