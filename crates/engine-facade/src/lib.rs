#![doc = include_str!("../README.md")]

mod engine;
mod mem;
mod record;
mod report;
mod track;
// The tests run the feed into a checker.
#[cfg_attr(not(any(test, feature = "tracy")), path = "tracy/off.rs")]
mod tracy;

#[cfg(feature = "registry")]
pub use core_lifecycle::register;
pub use core_lifecycle::{BoxedError, Options, Subsystem};
pub use engine::{
    Engine, EngineBuilder, EngineError, Frame, FrameMap, FrameSet, FrameString, FrameVec, Warning,
};
pub use mem::{Level, Mem, UnloadError};
pub use mem_alloc::{GlobalHeap, StaticBuffer, StaticHeap};
pub use record::{RecordError, Recorder, Recording};
pub use report::Report;
pub use track::{
    CallSite, HeapCalls, Limit, NoAlloc, NotTracked, OwnedTag, Tag, TagError, TagScope, Tagged,
    Tracked, Usage, allow_alloc, end_frame,
};
#[cfg(feature = "tracy")]
pub use tracy::wait_for_tracy;
pub use {collections, core_lifecycle, mem_alloc, mem_defrag};

/// For `keel-replay`, which depends on this exact version. Not part of the API.
#[doc(hidden)]
pub mod internal {
    pub use crate::report::{TraceBlock, TraceReport};
}

#[cfg(test)]
test_support::install!();

#[cfg(all(doctest, feature = "call-sites"))]
#[doc = include_str!("../../../docs/tracking.md")]
struct TrackingPage;

#[cfg(doctest)]
#[doc = include_str!("../../../README.md")]
struct FrontPage;
