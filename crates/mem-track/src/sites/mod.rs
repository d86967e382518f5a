//! Where heap calls come from: which are sampled, their stacks of return addresses, and the lines
//! that those stand for.
#![deny(unsafe_code)]

mod calls;
mod counters;
mod counts;
#[cfg(all(feature = "call-sites", target_os = "linux", target_env = "gnu", not(miri)))]
#[allow(unsafe_code)]
mod foreign;
mod lines;
mod sampler;
mod stacks;
pub(crate) mod store;
#[allow(unsafe_code)]
mod walk;

use std::sync::atomic;

pub use calls::{CallSite, CodeLine, HeapCalls};
pub(crate) use counts::Counts;
pub(crate) use lines::Lines;
pub(crate) use sampler::Sampler;
pub(crate) use stacks::{Stack, Stacks};
