//! How much to move while blocks are being allocated, and when to call that over.

use crate::range::blocks::Blocks;

/// A pause in allocation counts once it is this many times as long as any recent one,
const PAUSE_FACTOR: u32 = 4;
/// and in any case after this many steps: about a second of frames.
const LONGEST_WAIT: u32 = 64;
/// A pause is forgotten by one part in this many in each step that follows an allocation.
const MEMORY: u32 = 256;

#[derive(Debug, Default)]
pub(super) struct Pace {
    allocated: u64,
    /// Each byte allocated pays for one byte moved. A move may leave a debt.
    credit: i64,
    /// Steps since the last allocation.
    pause: u32,
    /// How long a pause has to be, in steps times `MEMORY`.
    patience: u32,
}

impl Pace {
    /// True if allocation has paused.
    pub(super) fn begin_step(&mut self, blocks: &Blocks, allocated: u64) -> bool {
        // Before the first step there is no sign that allocation will go on.
        let is_first = self.allocated == 0;
        let earned = allocated.wrapping_sub(core::mem::replace(&mut self.allocated, allocated));
        if earned == 0 {
            self.pause = self.pause.saturating_add(1);
            return self.pause > self.patience / MEMORY;
        }
        let wait = core::mem::take(&mut self.pause).saturating_mul(PAUSE_FACTOR).min(LONGEST_WAIT);
        self.patience = (self.patience - self.patience / MEMORY).max(wait * MEMORY);
        let most = i64::try_from(blocks.capacity()).unwrap_or(i64::MAX);
        self.credit = self.credit.saturating_add_unsigned(earned).min(most);
        is_first
    }

    /// Whether anything was allocated since the last step.
    pub(super) fn has_just_allocated(&self) -> bool {
        self.pause == 0
    }

    pub(super) fn credit(&self) -> i64 {
        self.credit
    }

    pub(super) fn pay(&mut self, bytes: u64) {
        self.credit = self.credit.saturating_sub_unsigned(bytes);
    }
}
