//! The evictions that are under way, and whether a request should wait for them.
//!
//! A loader can find nothing to evict only because another thread is just freeing a large asset, of
//! which it needs a part. It then waits for that thread. But that thread is running user code, which
//! may in turn be waiting for the loader, so the wait has a limit.

use std::vec::Vec;

use mem_alloc::internal::Backoff;

use super::AssetCache;
use crate::Stored;
use crate::shared::held::thread_name;

/// For how many [pauses](Backoff) a request waits. That is about half a second on Linux: many frames,
/// so that a thread which has only lost its core comes back in time.
const PATIENCE: u32 = 8192;
/// How often a request tries. One further try is enough unless other threads keep taking the room
/// that it has waited for, or reports keep putting assets back.
const MOST_TRIES: u32 = 16;

#[derive(Default)]
pub(super) struct Evictors {
    /// The thread of each eviction that has taken an asset and has not ended.
    threads: Vec<Option<usize>>,
    /// How many such evictions have ended.
    ended: u64,
    /// The bytes of the budget that they have.
    pub(super) bytes: usize,
}

impl Evictors {
    pub(super) fn begin(&mut self, thread: Option<usize>) {
        self.threads.push(thread);
    }

    pub(super) fn end(&mut self, thread: Option<usize>, bytes: usize) {
        let at = self.threads.iter().position(|&other| other == thread);
        self.threads.swap_remove(at.expect("the eviction has begun"));
        self.ended += 1;
        self.bytes -= bytes;
    }

    /// A thread that is inside an eviction does not wait, since others may be waiting for it.
    fn are_worth_waiting_for(&self, waiter: Option<usize>) -> bool {
        !self.threads.is_empty() && !self.threads.contains(&waiter)
    }
}

impl<K, T: Stored + ?Sized> AssetCache<K, T> {
    /// Repeats `attempt` while it fails and an eviction has ended since it began, or soon does.
    pub(super) fn patiently<R>(&self, mut attempt: impl FnMut() -> Option<R>) -> Option<R> {
        let (thread, mut backoff, mut pauses) = (thread_name(), Backoff::new(), 0..PATIENCE);
        for _ in 0..MOST_TRIES {
            let ended = self.with(|state| state.evictors.ended);
            if let Some(result) = attempt() {
                return Some(result);
            }
            while let Some(may_wait) = self.with(|state| {
                let evictors = &state.evictors;
                (evictors.ended == ended).then(|| evictors.are_worth_waiting_for(thread))
            }) {
                pauses.next().filter(|_| may_wait)?;
                backoff.wait();
            }
        }
        None
    }
}
