//! Tells a stack that is filled in every frame from one that a load has filled once.
//!
//! The first keeps its pages through a reset, and so takes no lock. The second may not be called again for a
//! whole level, so each of its resets must leave them to the page layer.
#![forbid(unsafe_code)]

#[cfg(page_layer)]
use crate::pages::step::Moment;

/// So many bytes are too few to be worth leaving.
#[cfg(page_layer)]
const LEAST: usize = 2 << 20;

#[derive(Debug)]
pub(super) struct Habit {
    /// How many committed bytes the stack has shown that it needs again and again.
    bytes: usize,
    /// How many resets in a row have found more, and when the first and the last did.
    #[cfg(page_layer)]
    row: (u32, Moment, Moment),
}

impl Habit {
    #[inline(always)]
    pub(super) fn covers(&self, committed: usize) -> bool {
        committed <= self.bytes
    }
}

#[cfg(page_layer)]
impl Habit {
    /// A row of this many spikes that lasts this many milliseconds is a habit. A game's frames make one.
    const PROOF: (u32, u32) = (32, 500);
    /// A pause of this many milliseconds ends a row. The pages of the last spike are about to go by then.
    const PAUSE: u32 = 1000;

    pub(super) const NEW: Self = Self { bytes: LEAST, row: (0, Moment(0), Moment(0)) };

    /// Notes a reset that finds more bytes `committed` than it covers, and says whether they are a spike.
    pub(super) fn is_spike(&mut self, committed: usize) -> bool {
        let (now, (count, first, last)) = (crate::pages::now(), self.row);
        let goes_on = count != 0 && now.since(last) < Self::PAUSE;
        self.row = if goes_on { (count.saturating_add(1), first, now) } else { (1, now, now) };
        if goes_on && count >= Self::PROOF.0 && now.since(first) >= Self::PROOF.1 {
            self.bytes = committed;
        }
        !self.covers(committed)
    }

    /// Forgets what the stack no longer has.
    pub(super) fn lower_to(&mut self, committed: usize) {
        self.bytes = self.bytes.min(committed.max(LEAST));
    }
}

/// Without the page layer, pages that are left go back at once, so a stack keeps what it last used.
#[cfg(not(page_layer))]
impl Habit {
    pub(super) const NEW: Self = Self { bytes: usize::MAX };

    pub(super) fn is_spike(&mut self, _: usize) -> bool {
        false
    }

    pub(super) fn lower_to(&mut self, _: usize) {}
}
