//! Tells a stack that is filled in every frame from one that a load has filled once.
//!
//! The first keeps its pages through a reset, and so takes no lock. The second may not be called again for a
//! whole level, so each of its resets must leave them to the page layer.
#![forbid(unsafe_code)]

/// So many bytes are too few to be worth leaving.
#[cfg(page_layer)]
const LEAST: usize = 2 << 20;

#[derive(Debug)]
pub(super) struct Habit {
    /// How many committed bytes the stack has shown that it needs again and again.
    bytes: usize,
    /// How many resets have lately found more, and when the last did.
    #[cfg(page_layer)]
    spikes: (u32, crate::pages::step::Moment),
}

impl Habit {
    #[inline(always)]
    pub(super) fn covers(&self, committed: usize) -> bool {
        committed <= self.bytes
    }
}

#[cfg(page_layer)]
impl Habit {
    /// This many spikes in a row are a habit. It is half a second of frames.
    const PROOF: u32 = 32;
    /// A pause of this many milliseconds ends a row. The pages of the last spike are about to go by then.
    const PAUSE: u32 = 1000;

    pub(super) const NEW: Self = Self { bytes: LEAST, spikes: (0, crate::pages::step::Moment(0)) };

    /// Notes a reset that finds more bytes `committed` than it covers, and says whether they are a spike.
    pub(super) fn is_spike(&mut self, committed: usize) -> bool {
        let (now, (count, last)) = (crate::pages::now(), self.spikes);
        let count = if now.since(last) < Self::PAUSE { count.saturating_add(1) } else { 1 };
        self.spikes = (count, now);
        if count > Self::PROOF {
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
