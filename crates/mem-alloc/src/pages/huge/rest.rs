//! Keeps a load from meeting one slow huge page after another.
//!
//! Making a huge page takes far longer if the kernel has to find it, or a virtual machine's host to
//! supply it. The next would most likely be as slow, so the allocator then *rests*: it makes none within
//! a call for a while.

use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::pages::step::Moment;

/// A huge page that takes longer than this costs more than the faults that it spares. Measured in a
/// virtual machine: one that is at hand takes up to 0.7 ms, and one that the host supplies 4 ms.
pub(super) const SLOW_MILLIS: u32 = 2;
/// Longer than most loads, so that a load meets one slow page and no more.
pub(super) const REST_MILLIS: u32 = 10_000;

/// The moment at which a huge page was last slow, or 0 if none has been. This is only a hint, so threads
/// may race for it.
#[derive(Debug, Default)]
pub(crate) struct Rest(AtomicU32);

impl Rest {
    /// Runs `make`, which makes a huge page, and begins a rest if that was slow.
    pub(crate) fn measure(&self, now: fn() -> Moment, make: impl FnOnce()) {
        let began = now();
        make();
        self.note(began, now());
    }

    pub(crate) fn note(&self, began: Moment, ended: Moment) {
        if ended.since(began) > SLOW_MILLIS {
            self.0.store(ended.0.max(1), Relaxed);
        }
    }

    pub(crate) fn is_over(&self, now: Moment) -> bool {
        let was_slow = self.0.load(Relaxed);
        was_slow == 0 || now.since(Moment(was_slow)) >= REST_MILLIS
    }
}
