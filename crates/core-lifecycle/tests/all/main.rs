//! The crate's behaviour, through its public API.

mod compile_fail;
mod failure;
mod heap_calls;
mod lending;
mod model;
mod optional;
mod order;
#[cfg(feature = "std")]
mod parallel;
mod probe;
mod quit;
mod registration;
mod reports;
mod restart;

test_support::install!();
