//! Tracking: who holds memory, and who calls the heap.
//!
//! ```text
//! Tracked --> owners     which tag each block belongs to
//!         --> ledger     what each tag holds: a tally for each thread, over a shared account
//!         --> guard      the calls made where none should be
//!         --> observe    every call in order, for the recorder, the report and Tracy
//! ```
//!
//! All of it lies in one `state`, which every copy of Keel in the process shares.

mod arrays;
pub mod baseline;
mod budget;
mod fork;
mod frame;
mod guard;
mod lasting;
mod ledger;
pub(crate) mod observe;
mod owners;
mod slots;
mod state;
pub(crate) mod stderr;
mod tagged;
mod tags;
mod thread;
mod threads;
mod tracked;
pub(crate) mod unload;
mod usage;
mod warning;

pub use budget::Limit;
pub use frame::end_frame;
pub use guard::{CallSite, HeapCalls, NoAlloc, allow_alloc};
pub(crate) use slots::BySlot;
pub use tagged::Tagged;
pub use tags::{OwnedTag, Tag, TagError, TagScope};
pub use tags::{lasting_text, or_panic};
pub use thread::with_scoped;
pub use tracked::{NotTracked, Tracked};
pub use usage::Counters;
pub use usage::Usage;
pub use warning::Warning;
