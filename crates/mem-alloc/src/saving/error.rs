//! What can be wrong with a save.

use core::fmt;

use crate::{AllocError, AllocErrorKind};

/// Why a save that was read could not be loaded.
#[derive(Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum LoadError {
    /// Its capacity takes more memory than the caller allows.
    OverLimit {
        /// What it takes.
        bytes: u64,
        /// What is allowed.
        limit: usize,
    },
    /// It has more slots than its capacity.
    OverCapacity {
        /// How many it has.
        slots: usize,
        /// How many it may have.
        capacity: u64,
    },
    /// A slot has been used more often than it can be.
    Count {
        /// The slot's index.
        slot: usize,
        /// Its number of inserts and removes.
        count: u32,
    },
    /// It does not have one value for each live slot.
    Values {
        /// How many slots are live.
        live: usize,
        /// How many values there are.
        values: usize,
    },
    /// The free list names a slot that is retired or was never used.
    FreeSlotUnknown {
        /// The slot's index.
        slot: usize,
    },
    /// The free list names a slot that is live.
    FreeSlotLive {
        /// The slot's index.
        slot: usize,
    },
    /// The free list names a slot twice.
    FreeSlotRepeated {
        /// The slot's index.
        slot: usize,
    },
    /// The free list leaves out a slot that is vacant.
    FreeSlotMissing {
        /// The slot's index.
        slot: usize,
    },
    /// There is no memory for it, or its contents do not fit its own capacity.
    NoRoom(AllocError),
}

impl LoadError {
    pub(crate) fn no_memory(bytes: usize) -> Self {
        Self::NoRoom(AllocError::new(
            "the check of a save",
            AllocErrorKind::BackingRefused,
            bytes,
            1,
        ))
    }
}

impl From<AllocError> for LoadError {
    fn from(error: AllocError) -> Self {
        Self::NoRoom(error)
    }
}

impl fmt::Display for LoadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const FREE: &str = "the save's free list";
        match self {
            Self::OverLimit { bytes, limit } => {
                write!(f, "the save's capacity takes {bytes} bytes, and the limit is {limit}")
            }
            Self::OverCapacity { slots, capacity } => {
                write!(f, "the save has {slots} slots, and a capacity of {capacity}")
            }
            Self::Count { slot, count } => {
                write!(f, "the save gives slot {slot} a count of {count}, which it cannot reach")
            }
            Self::Values { live, values } => {
                write!(f, "the save has {values} values for {live} live slots")
            }
            Self::FreeSlotUnknown { slot } => {
                write!(f, "{FREE} names slot {slot}, which is retired or was never used")
            }
            Self::FreeSlotLive { slot } => write!(f, "{FREE} names slot {slot}, which is live"),
            Self::FreeSlotRepeated { slot } => write!(f, "{FREE} names slot {slot} twice"),
            Self::FreeSlotMissing { slot } => write!(f, "{FREE} leaves out the vacant slot {slot}"),
            Self::NoRoom(error) => write!(f, "the save does not fit: {error}"),
        }
    }
}

crate::error::debug_as_display!(LoadError);

impl core::error::Error for LoadError {}
