//! Going back to a tick. The invariants are the parent module's.
//!
//! A slot's state at a tick is in the first tick from there on that changed it. So the ticks are read
//! oldest first, and each value is copied once however often it changed. No code of the user's runs
//! until the pool is whole again.

use alloc::vec::Vec;
use core::mem;

use super::history::History;
use super::tick::OldSlot;
use super::{Rollback, TickError};
use crate::pool::Pool;
use crate::{Backing, debug_checks};

impl<T: Clone, B: Backing> Rollback<T, B> {
    /// Takes time in proportion to what changed since `tick` was last saved, and goes back to that
    /// state. The tick stays in the history, and those after it are forgotten.
    ///
    /// Values that were removed since then are back under their keys. Keys that were made since then
    /// find nothing, until the pool gives them out again: to the same values if the game plays on as
    /// before, and to others if not. So roll back whatever holds keys together with the pool.
    pub fn restore(&mut self, tick: u64) -> Result<(), TickError> {
        let position = self.history.position(tick)?;
        self.history.prepare_to_go_back(position);
        let History { present, marks, past, .. } = &mut self.history;
        let mut undone = Vec::new();
        if mem::needs_drop::<T>() {
            // Each change gives up one value at most: the slot's present one, or its own.
            undone.reserve(
                past.range(position..).chain([&*present]).map(|tick| tick.slots.len()).sum(),
            );
        }
        let mut discard =
            |value: Option<T>| undone.extend(value.filter(|_| mem::needs_drop::<T>()));

        self.pool.slots.push_spare();
        marks.clear(present.indices());
        let (mut left, mut ticks_read) = (self.pool.slots.seen(), 0);
        for tick in past.range_mut(position..).chain([&mut *present]) {
            if left == 0 && !mem::needs_drop::<T>() {
                break;
            }
            ticks_read += 1;
            let mut values = tick.values.drain(..);
            for &old in &tick.slots {
                let value = if old.word.is_multiple_of(2) { None } else { values.next() };
                if marks.set_after(old.index as usize, || ()) {
                    left -= 1;
                    // SAFETY: this is the slot's state at the tick, and the history is complete (1).
                    discard(unsafe { self.pool.put_back(old, value) });
                } else {
                    discard(value);
                }
            }
        }
        let ticks = || past.range(position..).chain([&*present]);
        ticks().take(ticks_read).for_each(|tick| marks.clear(tick.indices()));
        for tick in ticks().rev() {
            // SAFETY: the ticks after this one have been undone (1), and no slot is parked (2).
            unsafe { self.pool.slots.rewind_bounds(tick.bounds, &tick.taken) };
        }
        self.history.go_back(position);
        drop(undone);
        Ok(())
    }
}

impl<T, B: Backing> Pool<T, B> {
    /// Gives a slot its `old` state, and takes out the value that it had instead.
    ///
    /// # Safety
    ///
    /// There is a `value` exactly if the old word is live. The slot is as for `Slots::rewind_slot`, and
    /// neither it nor the bounds have been put back yet.
    #[inline(always)]
    unsafe fn put_back(&mut self, old: OldSlot, value: Option<T>) -> Option<T> {
        let index = old.index as usize;
        let word = self.slots.live_word(index);
        self.slots.retake(index);
        // SAFETY: the slot is committed, and holds a value exactly if it is live, before and after.
        unsafe {
            let slot = self.slots.values::<T>().add(index);
            let displaced = word.map(|_| slot.read());
            match value {
                Some(value) => {
                    debug_checks::hand_out(slot.cast(), size_of::<T>()).cast().write(value);
                }
                None => debug_checks::retire(slot.cast(), size_of::<T>()),
            }
            // A value that only changed keeps its word. Its bit is set, as it is for any live slot.
            if word != Some(old.word) {
                self.slots.rewind_slot(index, old.word);
            }
            displaced
        }
    }
}
