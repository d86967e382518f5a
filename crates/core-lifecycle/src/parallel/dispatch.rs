//! Hands out each start when it is ready, together with the subsystems that it needs. It has no
//! threads or locks of its own: `crew` supplies those.

use alloc::collections::BinaryHeap;
use alloc::vec::Vec;
use core::cmp::Reverse;

use super::job::{Attempt, Fault, Job};
use super::schedule::Schedule;
use crate::parcel::{Parcel, Passport};
use crate::plan::Step;
use crate::start::SendStart;

/// The vectors are indexed by slot, except for `attempts`.
pub(super) struct Dispatcher<'p> {
    pub(super) steps: &'p [Step],
    pub(super) passports: &'p [Option<Passport>],
    pub(super) schedule: Schedule,
    /// The closures of the parallel starts that have not been handed out.
    pub(super) starts: Vec<Option<&'p mut SendStart>>,
    /// The subsystems that workers made or need.
    pub(super) parcels: Vec<Option<Parcel>>,
    pub(super) is_up: Vec<bool>,
    pub(super) attempts: Vec<Attempt>,
    pub(super) for_caller: Queue,
    pub(super) for_workers: Queue,
}

/// The starts that one kind of thread has yet to begin.
#[derive(Default)]
pub(super) struct Queue {
    ready: BinaryHeap<Reverse<usize>>,
    /// Ready or not.
    left: usize,
}

impl Queue {
    pub(super) fn expecting(starts: usize) -> Self {
        Self { ready: BinaryHeap::new(), left: starts }
    }

    fn pop(&mut self) -> Option<usize> {
        let Reverse(slot) = self.ready.pop()?;
        self.left -= 1;
        Some(slot)
    }
}

impl<'p> Dispatcher<'p> {
    pub(super) fn take_for_caller(&mut self) -> Option<Job<'p>> {
        self.for_caller.pop().map(|slot| self.pack(slot))
    }

    pub(super) fn take_for_worker(&mut self) -> Option<(Job<'p>, &'p mut SendStart)> {
        let slot = self.for_workers.pop()?;
        Some((self.pack(slot), self.starts[slot].take().expect("a slot is ready only once")))
    }

    /// Whether the calling thread has starts left, and none is ready.
    pub(super) fn caller_must_wait(&self) -> bool {
        self.for_caller.left != 0 && self.for_caller.ready.is_empty()
    }

    pub(super) fn ready_for_workers(&self) -> usize {
        self.for_workers.ready.len()
    }

    pub(super) fn left_for_workers(&self) -> usize {
        self.for_workers.left
    }

    /// Queues the starts that wait for nothing more, and skips those that lack a need.
    pub(super) fn queue_ready(&mut self) {
        while self.for_caller.left + self.for_workers.left != 0
            && let Some(slot) = self.schedule.take_ready()
        {
            let is_parallel = self.starts[slot].is_some();
            let queue = if is_parallel { &mut self.for_workers } else { &mut self.for_caller };
            if let Some(need) = self.steps[slot].unmet_need(|need| self.is_up[need]) {
                queue.left -= 1;
                self.record(Attempt { slot, fault: Some(Fault::Unmet(need)), time: None });
            } else {
                queue.ready.push(Reverse(slot));
            }
        }
    }

    fn pack(&mut self, slot: usize) -> Job<'p> {
        let mut job = Job::new(slot);
        for links in self.steps[slot].links_by_need() {
            let need = links[0].slot;
            // What cannot be shared has readers only on the calling thread, which take turns.
            let share = self.passports[need].and_then(|it| it.share).filter(|_| !links[0].mutable);
            let parcel = Parcel::borrow(&mut self.parcels[need], share);
            job.parcels.extend(parcel.map(|parcel| (links, parcel)));
        }
        job
    }

    /// Takes back what a job borrowed and made.
    pub(super) fn finish(&mut self, job: Job<'p>) {
        for (links, parcel) in job.parcels {
            // A share finds its home taken, and is dropped.
            self.parcels[links[0].slot].get_or_insert(parcel);
        }
        self.parcels[job.attempt.slot] = job.made.map(Parcel::Whole);
        self.record(job.attempt);
        self.queue_ready();
    }

    fn record(&mut self, attempt: Attempt) {
        let is_fatal = match attempt.fault {
            None => false,
            Some(Fault::Panic(_)) => true,
            Some(_) => !self.steps[attempt.slot].optional,
        };
        if is_fatal {
            // No more starts begin.
            (self.for_caller, self.for_workers) = Default::default();
        }
        self.is_up[attempt.slot] = attempt.fault.is_none();
        self.schedule.finished(attempt.slot);
        self.attempts.push(attempt);
    }
}
