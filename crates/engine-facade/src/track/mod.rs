//! Tracking: who holds memory, and who calls the heap.
//!
//! ```text
//! Tracked --> owners     which tag each block belongs to
//!         --> ledger     what each tag holds: a tally for each thread, over a shared account
//!         --> guard      the calls made where none should be
//!         --> observe    every call in order, for the recorder, the report and Tracy
//! ```

mod budget;
mod frame;
mod guard;
mod ledger;
pub(crate) mod observe;
mod owners;
mod slots;
pub(crate) mod stderr;
mod tag;
mod tagged;
mod tallies;
mod thread;
mod tracked;
mod usage;

pub use budget::Limit;
pub(crate) use frame::broke_budget;
pub use frame::end_frame;
pub use guard::{CallSite, HeapCalls, NoAlloc, allow_alloc};
pub(crate) use slots::BySlot;
pub use tag::{Tag, TagScope};
pub use tagged::Tagged;
pub use tracked::{NotTracked, Tracked};
pub(crate) use usage::Counters;
pub use usage::Usage;
