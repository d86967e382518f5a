#![doc = include_str!("../README.md")]
#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;
#[cfg(feature = "std")]
extern crate std;

mod builder;
mod entry;
mod error;
mod lend;
mod name;
mod needs;
mod plan;
mod quit;
mod running;
mod subsystem;
mod unwind;

pub use builder::{Builder, Options};
pub use error::{BoxedError, Failure, PlanError, StartError, StopError};
pub use name::name_of;
pub use needs::{Need, Needs};
pub use quit::Quit;
pub use running::Running;
pub use subsystem::Subsystem;
