//! Decides which starts may run now. It works on indices alone, in time that grows with the number
//! of subsystems and needs.
//!
//! A start waits for:
//! 1. its needs;
//! 2. each earlier user of one of its needs, if either of the two has it mutably;
//! 3. the previous start on the calling thread, if it runs there too.
//!
//! "Earlier" is by the plan, so every start is lent what it would be lent with no threads.

use alloc::vec;
use alloc::vec::Vec;

use crate::plan::{Step, count_work};

pub(super) struct Schedule {
    /// For each slot, how many starts it still waits for.
    waits: Vec<usize>,
    /// For each slot, those that wait for it.
    followers: Vec<Vec<usize>>,
    ready: Vec<usize>,
}

impl Schedule {
    /// `chosen` gives the slots to start, in order, and whether each runs on the calling thread.
    pub(super) fn new(steps: &[Step], chosen: impl Iterator<Item = (usize, bool)>) -> Self {
        let mut waits = vec![0; steps.len()];
        let mut followers = vec![Vec::new(); steps.len()];
        let mut ready = Vec::new();
        // A subsystem's own start counts as its first writer.
        let mut last_writer = vec![None; steps.len()];
        let mut readers_since = vec![Vec::new(); steps.len()];
        let mut last_local = None;
        for (slot, local) in chosen {
            let mut wait_for = |earlier: usize| {
                count_work();
                followers[earlier].push(slot);
                waits[slot] += 1;
            };
            for link in &steps[slot].links {
                last_writer[link.slot].into_iter().for_each(&mut wait_for);
                if link.mutable {
                    readers_since[link.slot].drain(..).for_each(&mut wait_for);
                    last_writer[link.slot] = Some(slot);
                } else {
                    readers_since[link.slot].push(slot);
                }
            }
            if local {
                last_local.replace(slot).into_iter().for_each(wait_for);
            }
            last_writer[slot] = Some(slot);
            if waits[slot] == 0 {
                ready.push(slot);
            }
        }
        Self { waits, followers, ready }
    }

    pub(super) fn take_ready(&mut self) -> Option<usize> {
        self.ready.pop()
    }

    pub(super) fn finished(&mut self, slot: usize) {
        for &follower in &self.followers[slot] {
            self.waits[follower] -= 1;
            if self.waits[follower] == 0 {
                self.ready.push(follower);
            }
        }
    }
}
