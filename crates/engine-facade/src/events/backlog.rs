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
        let unwanted = wanted.saturating_sub(self.end).min(events.len() as u64) as usize;
        let skipped = unwanted.max(events.len().saturating_sub(self.limit));
        if skipped != 0 {
            self.restart_at(self.end + skipped as u64);
        }
        let events = &events[skipped..];
        let (added, mut rest) = events.split_at(events.len().min(self.limit - self.ring.len()));
        if self.ring.try_extend_from_slice(added).is_err() {
            // The system gives no pages. Readers count the events as missed.
            return self.restart_at(self.end + events.len() as u64);
        }
        self.end += added.len() as u64;
        while !rest.is_empty() {
            let oldest = self.index_of(self.end);
            let (run, later) = rest.split_at(rest.len().min(self.limit - oldest));
            self.ring[oldest..][..run.len()].copy_from_slice(run);
            (self.end, rest) = (self.end + run.len() as u64, later);
        }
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

#[cfg(test)]
mod tests {
    use test_support::{Random, seed};

    use super::*;

    #[test]
    fn it_holds_the_newest_events_that_are_wanted_up_to_its_limit() {
        let mut random = Random::new(seed(1));
        for limit in [0, 1, 7] {
            let (mut backlog, mut model) = (Backlog::new(limit).unwrap(), 0..0);
            for _ in 0..if cfg!(miri) { 20 } else { 500 } {
                let events = model.end..model.end + random.below(10) as u64;
                let wanted =
                    if random.one_in(4) { events.start + random.below(12) as u64 } else { 0 };
                backlog.append(&Vec::from_iter(events.clone()), wanted);
                let first_wanted = Some(wanted.min(events.end)).filter(|&it| it > events.start);
                let start = first_wanted.unwrap_or(model.start);
                model = start.max(events.end.saturating_sub(limit as u64))..events.end;
                assert_eq!(backlog.start()..backlog.end(), model);
                assert!(model.clone().all(|number| backlog.run_from(number)[0] == number));
            }
        }
    }
}
