// These come first, so in rustdoc they take the place of the README's own links into the repository.
//! [guide]: guide
//! [the frame loop]: guide::frame_loop
//! [tracking]: guide::tracking
//!
#![doc = include_str!("../README.md")]

mod engine;
mod events;
// The pages' examples are run from `docs/` itself, some by packages that have their other dependencies.
#[cfg(all(doc, not(doctest)))]
pub mod guide;
#[cfg(all(feature = "malloc", target_os = "linux", target_env = "gnu", not(miri)))]
mod malloc;
mod mem;
mod report;
mod time;

#[cfg(feature = "registry")]
pub use core_lifecycle::register;
pub use core_lifecycle::{BoxedError, Options, Subsystem};
pub use engine::{
    Engine, EngineBuilder, EngineError, Frame, FrameMap, FrameSet, FrameString, FrameTimes,
    FrameVec,
};
pub use events::{Event, EventReader, Events};
pub use mem::{Level, Mem, UnloadError};
pub use mem_alloc::{GlobalHeap, StaticBuffer, StaticHeap, set_huge_pages, unsize};
#[cfg(feature = "call-sites")]
pub use mem_track::FrameLimit;
#[cfg(feature = "tracy")]
pub use mem_track::wait_for_tracy;
pub use mem_track::{
    Breakdown, CallSite, CodeLine, HeapCalls, LeakSite, Limit, LiveSample, Mark, NoAlloc,
    NotTracked, OwnedTag, RecordError, Recorder, Recording, Site, SiteId, Sites, Symbols, Tag,
    TagError, TagScope, Tagged, TimeSpent, Tracked, Usage, Warning, allow_alloc, end_frame,
    live_samples, set_sample_interval, write_files,
};
pub use report::Report;
pub use time::{Clock, ManualClock, RateError, SystemClock};
pub use {collections, core_lifecycle, mem_alloc, mem_defrag, mem_track};

#[cfg(test)]
test_support::install!();

#[cfg(all(doctest, feature = "call-sites"))]
#[doc = include_str!("../../../docs/tracking.md")]
struct TrackingPage;

#[cfg(doctest)]
#[doc = include_str!("../../../README.md")]
struct FrontPage;
