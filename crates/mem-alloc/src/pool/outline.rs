//! What a save says about a pool's slots, once it has been checked.
//!
//! A slot's *count* is how many inserts and removes it has seen, so it is odd while the slot is live.
//! Every slot in a save has been used, which leaves 0 to stand for one that is retired.
//!
//! Invariants, on which the pool's unsafe code relies:
//! 1. Each count but 0 has a [generation word](generation) in its slot.
//! 2. The live slots are below `fresh`, and there are as many as the save has values.
//! 3. `free` names the slots below `fresh` that are neither live nor retired, once each.
#![forbid(unsafe_code)]

use alloc::vec::Vec;

use super::generation::{self, RETIRED};
use super::salt::LOADED_POOL;
use crate::LoadError;

pub(super) struct Outline<'a> {
    counts: &'a [u32],
    free: &'a [u32],
    fresh: usize,
}

fn is_live(count: u32) -> bool {
    !count.is_multiple_of(2)
}

impl<'a> Outline<'a> {
    /// Checks a save, in time and memory that grow with its length.
    pub(super) fn check(
        counts: &'a [u32],
        free: &'a [u32],
        values: usize,
    ) -> Result<Self, LoadError> {
        let (mut fresh, mut live) = (0, 0);
        for (slot, &count) in counts.iter().enumerate() {
            if count != 0 && generation::word(count, slot, LOADED_POOL) == RETIRED {
                return Err(LoadError::Count { slot, count });
            }
            if is_live(count) {
                (fresh, live) = (slot + 1, live + 1);
            }
        }
        if live != values {
            return Err(LoadError::Values { live, values });
        }
        let mut is_listed = Vec::new();
        is_listed
            .try_reserve_exact(counts.len())
            .map_err(|_| LoadError::no_memory(counts.len()))?;
        is_listed.resize(counts.len(), false);
        for slot in free.iter().map(|&slot| slot as usize) {
            match counts.get(slot) {
                None | Some(0) => return Err(LoadError::FreeSlotUnknown { slot }),
                Some(&count) if is_live(count) => return Err(LoadError::FreeSlotLive { slot }),
                Some(_) if is_listed[slot] => return Err(LoadError::FreeSlotRepeated { slot }),
                Some(_) => (is_listed[slot], fresh) = (true, fresh.max(slot + 1)),
            }
        }
        let is_lost =
            |&slot: &usize| counts[slot] != 0 && !is_live(counts[slot]) && !is_listed[slot];
        match (0..fresh).find(is_lost) {
            Some(slot) => Err(LoadError::FreeSlotMissing { slot }),
            None => Ok(Self { counts, free, fresh }),
        }
    }

    /// The generation word for one of the counts.
    pub(super) fn word(count: u32, index: usize, salt: u32) -> u32 {
        if count == 0 { RETIRED } else { generation::word(count, index, salt) }
    }

    pub(super) fn counts(&self) -> &[u32] {
        self.counts
    }

    pub(super) fn free(&self) -> &[u32] {
        self.free
    }

    /// The slots from here on were vacated all at once, and are used in rising order after the free.
    pub(super) fn fresh(&self) -> usize {
        self.fresh
    }

    /// How many slots below [`fresh`](Self::fresh) are retired.
    pub(super) fn retired(&self) -> usize {
        self.counts[..self.fresh].iter().filter(|&&count| count == 0).count()
    }

    pub(super) fn live_slots(&self) -> impl Iterator<Item = usize> {
        (0..self.fresh).filter(|&slot| is_live(self.counts[slot]))
    }
}
