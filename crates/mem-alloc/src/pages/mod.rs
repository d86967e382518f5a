//! The one owner of pages. Every allocator and container on virtual memory gets its addresses here,
//! and leaves here the pages that it no longer needs.
//!
//! ```text
//! only reserved --commit--> in use --retire--> idle --upkeep--> only reserved
//!                             ^------commit------'
//! ```
//!
//! | Part | Job |
//! |---|---|
//! | `addresses` | How much a default reservation may take, and how it is mapped |
//! | `ledger` | The bytes in use, by owner |
//! | `payer` | Which tag they count under, and whether its budget allows more |
//! | `idle`, `queue` | The pages that wait to be used again or given back |
//! | `tiles` | The same for free pages between live blocks, which stay usable |
//! | `pace`, `step`, `ticker` | When upkeep runs, and how much it may do |
//! | `forecast`, `front`, `touch` | Bringing in, in spare time, the pages that the next frames will want |
//! | `sweeps` | Giving back the empty parts of a table while threads write to it |
//! | `huge` | Where huge pages are worth their memory |
//!
//! `GlobalHeap` frees pages in no order and by the million, so it notes its idle ones in the bitmaps
//! of `chunk`, which `decay` walks within the same steps.
//!
//! The layer needs std, a clock and virtual memory. Without them a reservation is `direct`: its
//! pages go back at once, and nothing is counted.

#[cfg(feature = "std")]
pub(crate) mod chunk;
#[cfg(feature = "std")]
pub(crate) mod decay;
#[cfg(feature = "std")]
pub(crate) mod forecast;
pub(crate) mod huge;
mod ledger;
mod payer;
#[cfg(feature = "std")]
pub(crate) mod step;
#[cfg(feature = "std")]
pub(crate) mod sweeps;
#[cfg(feature = "std")]
pub(crate) mod touch;

pub use ledger::Owner;
pub use payer::{Accountant, Answer, Need, Payer};

cfg_select! {
    page_layer => {
        mod addresses;
        mod front;
        mod idle;
        mod layer;
        mod pace;
        mod queue;
        mod record;
        mod reservation;
        mod ticker;
        mod tiles;
        pub use layer::{Driver, committed_by, fair_share, unforked, with_clock_stopped};
        pub(crate) use layer::{begin_step, count, exclusively, flush, give_back, make_way_for, now, release_abandoned, release_later, supply};
        #[cfg(all(test, not(miri)))]
        pub(crate) use layer::skip_time;
        pub(crate) use reservation::{Pages, Reservation};
        pub(crate) use ticker::Ticker;
    }
    _ => {
        mod direct;
        pub use direct::*;
    }
}

/// The bytes in which free pages between live blocks go back. It is a multiple of the page size on
/// every system that we run on.
pub(crate) const TILE: usize = 64 << 10;

/// How many of a pool's free blocks a trim of `max_bytes` pays to look at.
pub(crate) fn blocks_for_trim(max_bytes: usize, block_size: usize) -> usize {
    /// Setting a block aside costs about as much as giving back this many bytes.
    const LEAST_COST: usize = 64;
    max_bytes.div_ceil(block_size.max(LEAST_COST))
}

/// What a new reservation may hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Contents {
    /// Whatever its last owner left, so that it can be one whose pages are still warm.
    Any,
    Zeroes,
}

/// Whether the owner of pages that become idle will call the layer again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Return {
    /// The pages may wait in any case: the owner ticks until they are gone, or has a `trim`.
    Certain,
    Unknown,
    /// It is being dropped.
    Never,
}
