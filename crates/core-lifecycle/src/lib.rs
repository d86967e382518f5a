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
mod options;
#[cfg(feature = "std")]
mod parallel;
#[cfg(feature = "std")]
mod parcel;
mod plan;
mod quit;
#[cfg(feature = "registry")]
mod registry;
mod round;
mod running;
mod start;
mod subsystem;
#[cfg(all(test, feature = "std"))]
mod tests;
mod timing;
mod unwind;

pub use builder::Builder;
pub use error::{BoxedError, Failure, PlanError, RestartError, StartError, StopError, UnmetNeed};
pub use name::name_of;
pub use needs::{Need, Needs};
pub use options::Options;
#[cfg(feature = "std")]
pub use parcel::SendNeeds;
pub use quit::Quit;
pub use running::Running;
pub use subsystem::Subsystem;
pub use timing::Timing;

/// For `engine-facade`, and for what [`register!`] expands to. Not part of the API.
#[cfg(feature = "registry")]
#[doc(hidden)]
pub mod internal {
    pub use crate::registry::{Registration, Site, add_registered, submit};
}

#[cfg(test)]
test_support::install!();
