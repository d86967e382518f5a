//! Giving back the empty parts of a table that other threads write with plain stores.
//!
//! The danger is a write that lands after the sweeper has found its part empty, and before the
//! part's pages go. So a writer reads one word before its write and again after it, and writes again
//! if a sweep came between. The sweeper changes the word and then makes every thread pass a fence.
//! Either the sweeper then sees the write, or the writer sees the change.
//!
//! ```text
//! | how many sweeps have ended | the part that is being swept, or 0: 10 bits |
//! ```
#![forbid(unsafe_code)]

use crate::backoff::Backoff;
use crate::os::fence;
use crate::os::process_exit::is_process_exiting;
use crate::sync::AtomicUsize;
use crate::sync::Ordering::{Acquire, Relaxed, Release, SeqCst};

/// The word that one table's writers and its sweeper share. It starts as zeroes.
#[derive(Debug, Default)]
#[repr(transparent)]
pub struct Sweeps(AtomicUsize);

impl Sweeps {
    /// A table's parts are numbered from 1 to below this.
    pub const PARTS: usize = 1 << 10;

    /// Call this before the first sweep, and early: it can take milliseconds once the process has a
    /// second thread.
    pub fn prepare() {
        fence::prepare();
    }

    /// Runs `write`, and says whether what it wrote is sure to last. If not, call
    /// [`write`](Self::write). This adds two loads and no locked instruction.
    #[inline(always)]
    pub fn try_write(&self, write: impl FnOnce()) -> bool {
        let (before, after) = self.around(write);
        after == before & !(Self::PARTS - 1)
    }

    /// Runs `write` until what it wrote in `part` is sure to last. It waits only for a sweep of that
    /// very part, which had been found empty.
    #[inline]
    pub fn write(&self, part: usize, write: impl Fn()) {
        let mut backoff = Backoff::new();
        // The exit may have ended the sweeper's thread.
        while let (before, after) = self.around(&write)
            && (before != after || after % Self::PARTS == part)
            && !is_process_exiting()
        {
            backoff.wait();
        }
    }

    #[inline(always)]
    fn around(&self, write: impl FnOnce()) -> (usize, usize) {
        let before = self.0.load(Acquire);
        write();
        fence::light();
        (before, self.0.load(Relaxed))
    }

    /// Runs `discard` if `part` `is_empty`, and says whether it did. It never does on a system that
    /// cannot fence other threads. Only one thread may sweep at a time, and none across a `fork`.
    pub fn sweep(
        &self,
        part: usize,
        is_empty: impl FnOnce() -> bool,
        discard: impl FnOnce(),
    ) -> bool {
        debug_assert!((1..Self::PARTS).contains(&part));
        let before = self.0.fetch_add(part, SeqCst);
        let swept = (fence::heavy() && is_empty()).then(discard);
        self.0.store(before.wrapping_add(Self::PARTS), Release);
        swept.is_some()
    }
}
