//! Time for the frame loop. It is counted in whole nanoseconds, and every remainder is carried, so
//! nothing drifts and every platform gets the same ticks.
//!
//! ```text
//! Clock --> Pacer --------------> Timeline
//! now       deadline, real delta  pause, scale, ticks
//! ```
#![forbid(unsafe_code)]

mod clock;
mod margin;
mod pacer;
mod rate;
mod system_clock;
mod timeline;

pub use clock::{Clock, ManualClock};
pub(crate) use pacer::Pacer;
pub use rate::RateError;
pub use system_clock::SystemClock;
pub(crate) use timeline::Timeline;
