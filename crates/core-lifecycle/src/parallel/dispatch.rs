//! The dispatcher: hands out each start when it is ready, and makes workers as they are needed.

use alloc::collections::BinaryHeap;
use alloc::vec::Vec;
use core::cmp::Reverse;
use std::sync::mpsc::{Receiver, channel};
use std::thread::{Scope, ScopedJoinHandle};

use super::job::{Attempt, Fault, Job};
use super::parcel::{Parcel, Passport};
use super::post::{Post, receive};
use super::schedule::Schedule;
use super::{Done, SendStart, join, thread_named};
use crate::lend::Loan;
use crate::plan::Step;

type Task<'p> = (Job<'p>, &'p mut SendStart);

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
    /// After a fatal fault, no more starts begin.
    pub(super) halted: bool,
}

impl<'p> Dispatcher<'p> {
    /// Returns when no start is under way and none is left to begin.
    pub(super) fn run<'scope>(
        &mut self,
        workers: &mut Workers<'scope, '_, 'p>,
        caller: &Post<Job<'p>>,
        done: &Receiver<Done<'p>>,
    ) where
        'p: 'scope,
    {
        let mut queued = BinaryHeap::new();
        let mut under_way = 0_usize;
        loop {
            while !self.halted
                && let Some(slot) = self.schedule.take_ready()
            {
                if let Some(need) = self.steps[slot].unmet_need(|need| self.is_up[need]) {
                    self.record(Attempt { slot, fault: Some(Fault::Unmet(need)), time: None });
                } else if self.starts[slot].is_some() {
                    queued.push(Reverse(slot));
                } else {
                    caller.send(self.pack(slot));
                    under_way += 1;
                }
            }
            while !self.halted
                && workers.has_room()
                && let Some(Reverse(slot)) = queued.pop()
            {
                let start = self.starts[slot].take().expect("a slot is ready only once");
                workers.give((self.pack(slot), start));
                under_way += 1;
            }
            if under_way == 0 {
                return;
            }
            let (job, worker) = receive(done).expect("the workers hold a sender");
            under_way -= 1;
            workers.idle.extend(worker);
            self.unpack(job);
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

    fn unpack(&mut self, job: Job<'p>) {
        for (links, parcel) in job.parcels {
            // A share finds its home taken, and is dropped.
            self.parcels[links[0].slot].get_or_insert(parcel);
        }
        self.parcels[job.attempt.slot] = job.made.map(Parcel::Whole);
        self.record(job.attempt);
    }

    fn record(&mut self, attempt: Attempt) {
        match attempt.fault {
            None => self.is_up[attempt.slot] = true,
            Some(Fault::Panic(_)) => self.halted = true,
            Some(_) => self.halted |= !self.steps[attempt.slot].optional,
        }
        self.schedule.finished(attempt.slot);
        self.attempts.push(attempt);
    }
}

pub(super) struct Workers<'scope, 'env, 'p> {
    scope: &'scope Scope<'scope, 'env>,
    limit: usize,
    done: Post<Done<'p>>,
    threads: Vec<(Post<Task<'p>>, ScopedJoinHandle<'scope, ()>)>,
    idle: Vec<usize>,
}

impl<'scope, 'env, 'p: 'scope> Workers<'scope, 'env, 'p> {
    /// Room for up to `limit` workers, which report to `done`.
    pub(super) fn new(
        scope: &'scope Scope<'scope, 'env>,
        limit: usize,
        done: Post<Done<'p>>,
    ) -> Self {
        Self { scope, limit, done, threads: Vec::new(), idle: Vec::new() }
    }

    pub(super) fn join(self) {
        // Dropping every sender first lets the workers end side by side.
        let threads: Vec<_> = self.threads.into_iter().map(|(_, thread)| thread).collect();
        threads.into_iter().for_each(join);
    }

    fn has_room(&self) -> bool {
        !self.idle.is_empty() || self.threads.len() < self.limit
    }

    fn spawn(&mut self) -> Option<usize> {
        let (worker, done) = (self.threads.len(), self.done.clone());
        let (sender, tasks) = channel();
        let work = move || {
            while let Some(task) = receive(&tasks) {
                perform(task, Some(worker), &done);
            }
        };
        let thread = thread_named("start worker").spawn_scoped(self.scope, work).ok()?;
        self.threads.push((Post::new(sender, thread.thread().clone()), thread));
        Some(worker)
    }

    fn give(&mut self, task: Task<'p>) {
        match self.idle.pop().or_else(|| self.spawn()) {
            Some(worker) => self.threads[worker].0.send(task),
            // The OS has no thread to spare: late is better than never.
            None => perform(task, None, &self.done),
        }
    }
}

fn perform<'p>((mut job, start): Task<'p>, worker: Option<usize>, done: &Post<Done<'p>>) {
    job.made = job.run([const { Loan::Absent }; _], start);
    done.send((job, worker));
}
