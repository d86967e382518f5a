//! Where heap calls come from: stacks of return addresses, and the lines that they stand for.
#![deny(unsafe_code)]

mod calls;
mod stacks;
#[allow(unsafe_code)]
mod walk;

pub use calls::{CallSite, HeapCalls};
pub(crate) use stacks::{Stack, Stacks};
