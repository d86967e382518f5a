#![doc = include_str!("../README.md")]
#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;
#[cfg(feature = "std")]
extern crate std;

mod around;
mod builder;
mod dot;
mod entry;
mod error;
mod lend;
mod name;
mod needs;
#[cfg(feature = "std")]
mod parallel;
mod plan;
mod quit;
#[cfg(feature = "registry")]
mod registry;
mod running;
mod subsystem;
#[cfg(all(test, feature = "std"))]
mod tests;
mod timing;
mod unwind;

pub use builder::{Builder, Options};
pub use error::{BoxedError, Failure, PlanError, RestartError, StartError, StopError, UnmetNeed};
pub use name::name_of;
pub use needs::{Need, Needs};
#[cfg(feature = "std")]
pub use parallel::SendNeeds;
pub use quit::Quit;
pub use running::Running;
pub use subsystem::Subsystem;
pub use timing::Timing;

/// For `engine-facade`, and for what [`register!`] expands to. Not part of the API.
#[cfg(feature = "registry")]
#[doc(hidden)]
pub mod internal {
    pub use inventory::submit;

    pub use crate::registry::{Registration, Site, add_registered};
}

#[cfg(test)]
test_support::install!();
