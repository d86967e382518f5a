//! Whose budget each block counts against, in a heap that many subsystems share.
#![forbid(unsafe_code)]

use core::ops::Range;

use mem_alloc::AllocError;
use mem_alloc::internal::{Answer, Column, Need, Owner, Payer};

use crate::blocks::record::Index;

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

    /// Has this thread's payer pay for a new block. False if its budget refuses, or the OS does.
    #[inline(never)]
    pub(super) fn charge(&mut self, name: Index, bytes: usize) -> bool {
        let (name, payer) = (name as usize, Payer::current());
        if !self.by_name.grow_zeroed(name + 1) {
            return false;
        }
        let answer = payer.charge(bytes, Need::Bare);
        let is_paid = answer == Answer::Charged && payer != Payer::NOBODY;
        if answer != Answer::Refused {
            self.by_name[name] = if is_paid { payer.0 } else { Self::UNPAID };
        }
        answer != Answer::Refused
    }

    /// Marks a block that nobody was charged for. No payer has this number.
    const UNPAID: u64 = u64::MAX;

    #[inline(never)]
    pub(super) fn refund(&mut self, name: Index, bytes: usize) {
        match self.by_name.get_mut(name as usize).map_or(0, core::mem::take) {
            0 => self.earlier.refund(bytes),
            Self::UNPAID => {}
            payer => Payer(payer).refund(bytes),
        }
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
