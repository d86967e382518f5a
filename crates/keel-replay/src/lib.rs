//! The inside of the `keel-replay` program, which Keel's benchmarks share to add their peers.
//!
//! **This library is not part of Keel's API.** Any release may change any of it. Use the program.
#![doc(hidden)]
#![allow(missing_docs, missing_debug_implementations, reason = "no user sees these items")]

pub mod allocators;
pub mod cli;
mod html;
pub mod out_of_memory;
pub mod outputs;
pub mod progress;
pub mod replay;
pub mod trace;
