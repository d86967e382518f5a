//! How much to move while blocks are being allocated, and when to call that over.

use super::age;
use crate::blocks::Blocks;
use crate::blocks::record::END;

/// A pause in allocation counts once it is this many times as long as any recent one,
const PAUSE_FACTOR: u32 = 4;
/// and in any case after this many steps: about a second of frames.
const LONGEST_WAIT: u32 = 64;
/// A pause is forgotten by one part in this many in each step that follows an allocation.
const MEMORY: u32 = 256;

/// What has been allocated since the last step.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Demand {
    bytes: u64,
    largest: u64,
}

impl Demand {
    /// Notes a request for `size` bytes, of which `added` are new.
    #[inline(always)]
    pub(crate) fn note(&mut self, size: u64, added: u64) {
        self.bytes = self.bytes.wrapping_add(added);
        self.largest = self.largest.max(size);
    }
}

#[derive(Debug, Default)]
pub(super) struct Pace {
    /// The largest request so far, which may well come again.
    largest_request: u64,
    /// Each byte allocated pays for one byte moved. A move may leave a debt.
    credit: i64,
    /// The bytes allocated so far. It wraps.
    allocated: u64,
    /// Steps since the last allocation.
    pause: u32,
    /// How long a pause has to be, in steps times `MEMORY`.
    patience: u32,
}

impl Pace {
    /// True if allocation has paused.
    pub(super) fn begin_step(&mut self, blocks: &mut Blocks, demand: Demand) -> bool {
        // Before the first step there is no sign that allocation will go on.
        let (is_first, earned) = (self.largest_request == 0, demand.bytes);
        self.largest_request = self.largest_request.max(demand.largest);
        if earned == 0 {
            self.pause = self.pause.saturating_add(1);
            return self.pause > self.patience / MEMORY;
        }
        self.allocated = self.allocated.wrapping_add(earned);
        blocks.clock = age::clock(self.allocated, blocks.capacity());
        let wait = core::mem::take(&mut self.pause).saturating_mul(PAUSE_FACTOR).min(LONGEST_WAIT);
        self.patience = (self.patience - self.patience / MEMORY).max(wait * MEMORY);
        self.credit = self.credit.saturating_add_unsigned(earned).min(most_credit(blocks));
        is_first
    }

    /// Whether anything was allocated since the last step.
    pub(super) fn has_just_allocated(&self) -> bool {
        self.pause == 0
    }

    /// The size beyond which one hole is hardly better than two: it holds any request seen so far
    /// twice, and a good part of any other that could succeed.
    pub(super) fn ample_hole(&self, blocks: &Blocks) -> u64 {
        self.largest_request.saturating_mul(2).max(blocks.free_bytes() / 4)
    }

    pub(super) fn has_credit(&self) -> bool {
        self.credit > 0
    }

    /// Whether the largest request so far would fail now, or after a few small ones, though the
    /// bytes for it are free. That allows moves on debt, up to a limit.
    pub(super) fn is_at_risk(&self, blocks: &Blocks) -> bool {
        let (request, free) = (self.largest_request, blocks.free_bytes());
        let needed = request + (request / 4).min(free.saturating_sub(request) / 2);
        self.credit > -most_debt(blocks) && request <= free && blocks.largest_hole() < needed
    }

    /// Whether the holes between blocks are over a quarter of the live bytes. Widening is content
    /// with one large hole anywhere, but only the top one gives pages back.
    pub(super) fn is_spread_out(&self, blocks: &Blocks) -> bool {
        blocks.free_bytes() - blocks[END].hole > blocks.used() / 4 && !self.is_at_risk(blocks)
    }

    pub(super) fn pay(&mut self, blocks: &Blocks, bytes: u64) {
        self.credit = self.credit.saturating_sub_unsigned(bytes).max(-most_debt(blocks));
    }
}

fn most_credit(blocks: &Blocks) -> i64 {
    blocks.capacity().try_into().unwrap_or(i64::MAX)
}

fn most_debt(blocks: &Blocks) -> i64 {
    most_credit(blocks) / 4
}
