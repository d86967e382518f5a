//! The heap profile: what the samples say about each call stack.
#![forbid(unsafe_code)]

#[cfg(feature = "call-sites")]
mod pprof;
pub(crate) mod sampling;
mod snapshot;
mod symbols;

pub use sampling::set_sample_interval;
pub use snapshot::{LiveSample, Mark, Site, SiteId, Sites, live_samples};
pub use symbols::Symbols;
