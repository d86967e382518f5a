//! Decides whether steps should keep large holes ready, which is wasted if every request clears its
//! own.
//!
//! While blocks are being allocated, steps widen holes so that no later request is refused. That
//! moves up to one byte for each byte allocated. A cache's load is never refused: it clears a hole
//! when it finds none, and so moves only what it must. In a heap that is 8/9 full, that is about 30
//! times less. So steps move nothing while such loads are the only requests.
#![forbid(unsafe_code)]

use mem_alloc::internal::Payer;

use crate::DefragStats;

/// For how many steps a request counts as recent: about a second of frames.
const RECENT: u8 = 64;
/// Steps go on if the holes between the blocks exceed one part in this many of the live bytes, so
/// that memory still follows the live data. It is the share at which the planner lowers the top.
const SPREAD_SHARE: u64 = 4;

/// How a handle to the heap allocates.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Manner {
    /// It needs a hole.
    Plain,
    /// It clears a hole if there is none, as a last resort.
    MakingRoom,
    /// It clears a hole if there is none, and wants no step to spare it that. On a thread that has
    /// named no payer, this one pays.
    Loading(Payer),
}

impl Manner {
    /// Who pays for a block that this thread allocates now.
    pub(super) fn payer(self) -> Payer {
        match self {
            Self::Loading(cache) => Payer::current().or(cache),
            Self::Plain | Self::MakingRoom => Payer::current(),
        }
    }
}

/// For how many more steps each kind of request is recent.
#[derive(Default)]
pub(super) struct Requests {
    loads: u8,
    others: u8,
}

impl Requests {
    #[inline]
    pub(super) fn note(&mut self, manner: Manner) {
        *if matches!(manner, Manner::Loading(_)) { &mut self.loads } else { &mut self.others } =
            RECENT;
    }

    /// Counts a step, and says whether all the recent requests are loads.
    pub(super) fn are_only_loads(&mut self) -> bool {
        let only_loads = self.loads != 0 && self.others == 0;
        (self.loads, self.others) = (self.loads.saturating_sub(1), self.others.saturating_sub(1));
        only_loads
    }
}

pub(super) fn is_spread_out(DefragStats { top, used, .. }: DefragStats) -> bool {
    top.saturating_sub(used) > used / SPREAD_SHARE
}
