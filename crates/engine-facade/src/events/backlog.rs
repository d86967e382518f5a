//! Holds the events that were still unread when their frame's memory was reused. It is a ring that
//! grows in place up to its limit, and then overwrites its oldest. It is emptied whenever every
//! reader has caught up.

use collections::{ReserveError, VirtualVec};

pub(super) struct Backlog<E> {
    /// Event `n` is at `(n - base) % limit`.
    ring: VirtualVec<E>,
    base: u64,
    end: u64,
    limit: usize,
}

impl<E: Copy> Backlog<E> {
    pub(super) fn new(limit: usize) -> Result<Self, ReserveError> {
        Ok(Self { ring: VirtualVec::try_with_max_len(limit)?, base: 0, end: 0, limit })
    }

    /// The number of the oldest event.
    pub(super) fn start(&self) -> u64 {
        self.end - self.ring.len() as u64
    }

    /// The number after that of the newest.
    pub(super) fn end(&self) -> u64 {
        self.end
    }

    /// Empties the ring if all its events come before the number `wanted`.
    pub(super) fn forget_if_before(&mut self, wanted: u64) {
        if self.end <= wanted && !self.ring.is_empty() {
            self.restart_at(self.end);
        }
    }

    fn restart_at(&mut self, number: u64) {
        self.ring.clear();
        (self.base, self.end) = (number, number);
    }

    /// Takes the events that follow its newest, and keeps those from the number `wanted` on.
    pub(super) fn append(&mut self, events: &[E], wanted: u64) {
        let unwanted = wanted.saturating_sub(self.end).min(events.len() as u64);
        if unwanted != 0 {
            self.restart_at(self.end + unwanted);
        }
        events[unwanted as usize..].iter().for_each(|&event| self.push(event));
    }

    fn push(&mut self, event: E) {
        if self.ring.len() == self.limit && self.limit != 0 {
            let oldest = self.index_of(self.end);
            self.ring[oldest] = event;
        } else if self.ring.try_push(event).is_err() {
            // The limit is zero, or the system gives no pages. Readers count the events as missed.
            return self.restart_at(self.end + 1);
        }
        self.end += 1;
    }

    fn index_of(&self, number: u64) -> usize {
        ((number - self.base) % self.limit as u64) as usize
    }

    /// The events from `number`, which is in the ring, as far as they lie together.
    pub(super) fn run_from(&self, number: u64) -> &[E] {
        let run = &self.ring[self.index_of(number)..];
        &run[..run.len().min((self.end - number) as usize)]
    }
}
