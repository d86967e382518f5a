//! Which blocks are live: checks each line against the earlier ones, and turns IDs into slots.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};

use super::syntax::Line;
use super::{Cause, Event, Limits, room};

/// Totals of the part of a trace that has been read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Summary {
    /// Allocations, resizes and frees.
    pub operations: u64,
    /// Ends of frames.
    pub frames: u64,
    /// Threads that were named, or that ran an operation.
    pub threads: u64,
    /// The largest sum of live blocks' sizes.
    pub peak_bytes: u64,
    /// The most blocks live at once, which is also the number of slots.
    pub peak_blocks: u32,
}

#[derive(Default)]
pub(super) struct Ledger {
    pub(super) summary: Summary,
    /// Each live ID's slot and size.
    live: HashMap<u64, (u32, u64)>,
    live_bytes: u64,
    empty_slots: Vec<u32>,
    threads: HashSet<u64>,
}

impl Ledger {
    pub(super) fn enter(&mut self, line: Line, limits: &Limits) -> Result<Event, Cause> {
        let (event, old_size, new_size) = match line {
            Line::Thread(thread) => return self.enter_thread(thread, limits),
            Line::FrameEnd => {
                count(&mut self.summary.frames, limits.frames, "frames")?;
                return Ok(Event::FrameEnd);
            }
            Line::Allocate { id, size, align, zeroed } => {
                let slot = self.occupy(id, size, limits)?;
                (Event::Allocate { slot, size, align, zeroed }, 0, size)
            }
            Line::Resize { id, size } => {
                let (slot, held) = self.live.get_mut(&id).ok_or(Cause::DeadId(id))?;
                (Event::Resize { slot: *slot, size }, std::mem::replace(held, size), size)
            }
            Line::Free { id } => {
                let (slot, size) = self.live.remove(&id).ok_or(Cause::DeadId(id))?;
                room::push(&mut self.empty_slots, slot)?;
                (Event::Free { slot }, size, 0)
            }
        };
        if self.threads.is_empty() {
            self.enter_thread(0, limits)?;
        }
        count(&mut self.summary.operations, limits.operations, "operations")?;
        self.live_bytes = (self.live_bytes - old_size)
            .checked_add(new_size)
            .filter(|&bytes| bytes <= limits.live_bytes)
            .ok_or(Cause::OverLimit("live bytes: the size is too large", limits.live_bytes))?;
        self.summary.peak_bytes = self.summary.peak_bytes.max(self.live_bytes);
        Ok(event)
    }

    fn enter_thread(&mut self, thread: u64, limits: &Limits) -> Result<Event, Cause> {
        if self.threads.insert(thread) {
            count(&mut self.summary.threads, limits.threads, "threads")?;
        }
        Ok(Event::Thread(thread))
    }

    fn occupy(&mut self, id: u64, size: u64, limits: &Limits) -> Result<u32, Cause> {
        if self.live.len() == self.live.capacity() {
            room::ask(|| self.live.try_reserve(1))?;
        }
        let Entry::Vacant(entry) = self.live.entry(id) else { return Err(Cause::LiveId(id)) };
        let slot = match self.empty_slots.pop() {
            Some(slot) => slot,
            None if self.summary.peak_blocks < limits.live_blocks => {
                self.summary.peak_blocks += 1;
                self.summary.peak_blocks - 1
            }
            None => return Err(Cause::OverLimit("live blocks", limits.live_blocks.into())),
        };
        entry.insert((slot, size));
        Ok(slot)
    }
}

fn count(total: &mut u64, limit: u64, what: &'static str) -> Result<(), Cause> {
    if *total == limit {
        return Err(Cause::OverLimit(what, limit));
    }
    *total += 1;
    Ok(())
}
