//! Whose budget each block counts against, in a heap that many subsystems share.
#![forbid(unsafe_code)]

use core::ops::Range;

use mem_alloc::AllocError;
use mem_alloc::internal::{Answer, Column, Need, Owner, Payer};

use super::requests::Manner;
use crate::blocks::record::Index;

/// Set in the entry of a block that the profiler has sampled. No payer's number has this bit.
const SAMPLED: u64 = 1 << 63;
/// The entry of a block that nobody was charged for.
const UNPAID: u64 = u64::MAX;

pub(super) struct Payers {
    /// By the index of a block's name. It is 0 where there is no block, or one that is `earlier`'s.
    by_name: Column<u64>,
    /// Who pays for the blocks from before this table.
    earlier: Payer,
}

impl Payers {
    /// For a heap that has `live` bytes already. `stop_charging` says who has paid for its pages.
    pub(super) fn try_new(
        names: usize,
        live: usize,
        stop_charging: impl FnOnce() -> Payer,
    ) -> Result<Self, AllocError> {
        let (by_name, earlier) = (Column::try_new(names, Owner::MOVING_HEAPS)?, stop_charging());
        earlier.charge(live, Need::Past);
        Ok(Self { by_name, earlier })
    }

    /// Has a new block paid for. False if its payer's budget refuses, or the OS does.
    #[inline(never)]
    pub(super) fn charge(&mut self, name: Index, bytes: usize, manner: Manner) -> bool {
        let (name, payer) = (name as usize, manner.payer());
        if !self.by_name.grow_zeroed(name + 1) {
            return false;
        }
        let answer = payer.charge(bytes, Need::Bare);
        self.by_name[name] = match answer {
            Answer::Refused => return false,
            Answer::Charged if payer != Payer::NOBODY => {
                payer.0 | if payer.sample(self.key(name), bytes) { SAMPLED } else { 0 }
            }
            _ => UNPAID,
        };
        true
    }

    /// What the profiler knows a block by, since that stays the same when it moves.
    fn key(&self, name: usize) -> usize {
        self.by_name.as_ptr().addr().get() + name * size_of::<u64>()
    }

    /// Who pays for a live block.
    pub(super) fn of(&self, name: Index) -> Payer {
        match self.by_name.get(name as usize).copied().unwrap_or(0) {
            0 => self.earlier,
            UNPAID => Payer::NOBODY,
            entry => Payer(entry & !SAMPLED),
        }
    }

    /// Has a block's payer pay for `bytes` that it is about to grow by. False if its budget refuses.
    pub(super) fn charge_more(&self, name: Index, bytes: usize) -> bool {
        let charge = |need| self.of(name).charge(bytes, need);
        bytes == 0
            || match charge(Need::Bare) {
                // The rest of the block was charged, and all of it will be refunded.
                Answer::CountedByBlock => charge(Need::Past) == Answer::Charged,
                answer => answer == Answer::Charged,
            }
    }

    /// Refunds what a block has lost, and shows it to the profiler as a new one.
    pub(super) fn resized(&mut self, name: Index, old: usize, new: usize) {
        let (payer, key) = (self.of(name), self.key(name as usize));
        payer.refund(old.saturating_sub(new));
        let entry = self.by_name.get_mut(name as usize);
        let Some(entry) = entry.filter(|entry| ![0, UNPAID].contains(entry)) else { return };
        if *entry & SAMPLED != 0 {
            payer.end_sample(key);
        }
        *entry = payer.0 | if new != 0 && payer.sample(key, new) { SAMPLED } else { 0 };
    }

    /// The block is being freed.
    #[inline(never)]
    pub(super) fn refund(&mut self, name: Index, bytes: usize) {
        self.resized(name, bytes, 0);
        self.by_name.get_mut(name as usize).map(core::mem::take);
    }

    /// These names have no block.
    pub(super) fn discard(&mut self, names: Range<usize>) {
        self.by_name.give_back(names);
    }

    /// No name from `len` on has a block.
    pub(super) fn truncate(&mut self, len: usize) {
        self.by_name.truncate(len);
    }
}
