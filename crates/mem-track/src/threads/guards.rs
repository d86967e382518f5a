//! What a thread's no-allocation guards have found.

use collections::Array;
use mem_alloc::internal::System;

use crate::sites::{Counts, Stacks};

/// One guard's findings so far.
pub(crate) struct Open {
    pub(crate) id: u64,
    pub(crate) counts: Counts,
    pub(crate) stacks: Option<Stacks>,
}

/// One thread's guards. Any copy of Keel may add to them, so they are in the system's memory.
#[derive(Default)]
pub(crate) struct Guards {
    /// Oldest first.
    pub(crate) open: Array<Open, System>,
    pub(crate) next_id: u64,
    /// Guards with lower IDs are lifted.
    pub(crate) first_in_force: u64,
    /// Whether the guards over all threads are lifted on this one.
    pub(crate) are_shared_lifted: bool,
}
