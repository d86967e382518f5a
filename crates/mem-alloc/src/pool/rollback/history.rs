//! The last few ticks of a pool, and which slots have changed in the present one.
//!
//! Invariants, on which restoring relies:
//! 1. `past` and then `present` are ticks that follow each other with no gap.
//! 2. The marked slots are those in `present`, and every slot that has been used has a mark.
//! 3. The ticks in `unused` hold no changes.
#![forbid(unsafe_code)]

use alloc::collections::{TryReserveError, VecDeque};
use alloc::vec::Vec;
use core::{fmt, mem};

use super::marks::Marks;
use super::tick::{OldSlot, Tick};
use crate::pool::key::RawKey;
use crate::pool::slots::Bounds;
use crate::prefetch::prefetch_for_write;
use crate::{AllocError, AllocErrorKind};

/// A tick's list was last used a whole history ago, so it has left the cache. It is fetched this
/// far ahead. On Zen 5, when every value changes, 1 KiB takes nearly a tenth longer and 16 KiB no less.
const PREFETCH_BYTES: usize = 4096;

pub(super) struct History<T> {
    pub(super) present: Tick<T>,
    pub(super) marks: Marks,
    pub(super) past: VecDeque<Tick<T>>,
    /// Ticks that a restore has undone, which are kept for their room.
    unused: Vec<Tick<T>>,
    /// How many saves are kept. The last is that of `present`.
    most: usize,
    /// How many changes each tick keeps room for.
    reserved: usize,
}

impl<T> History<T> {
    pub(super) fn new(most: usize, bounds: Bounds, slots: usize) -> Self {
        let (present, marks) = (Tick::new(bounds), Marks::new(slots));
        Self { present, marks, past: VecDeque::new(), unused: Vec::new(), most, reserved: 0 }
    }

    pub(super) fn numbers(&self) -> impl DoubleEndedIterator<Item = u64> {
        self.past.iter().chain([&self.present]).filter_map(|tick| tick.number)
    }

    /// How many ticks come before the latest one with this number.
    pub(super) fn position(&self, number: u64) -> Result<usize, TickError> {
        let later = self.numbers().rev().position(|saved| saved == number);
        later.map(|later| self.past.len() - later).ok_or_else(|| TickError {
            tick: number,
            kept: self.numbers().next().zip(self.present.number),
        })
    }

    /// Ends the present tick, and begins one at these bounds.
    pub(super) fn begin(&mut self, number: u64, bounds: Bounds) {
        if self.present.number == Some(number) {
            return self.begin_again(bounds);
        }
        self.past.reserve(usize::from(self.past.len() + 1 < self.most));
        self.marks.clear(self.present.indices());
        let latest = self.present.lens();
        if self.present.number.is_some() && self.most > 1 {
            let is_full = self.past.len() + 1 == self.most;
            let reused = if is_full { self.past.pop_front() } else { self.unused.pop() };
            let next = reused.unwrap_or_else(|| Tick::new(bounds));
            self.past.push_back(mem::replace(&mut self.present, next));
        }
        let oldest = self.present.lens();
        (self.present.number, self.present.bounds) = (Some(number), bounds);
        self.present.clear();
        self.shrink_present(latest, oldest);
    }

    /// Nothing can go back to a save whose number is used again at once, so it gives up its place.
    fn begin_again(&mut self, bounds: Bounds) {
        let latest = self.present.lens();
        let earlier = self.past.back().map_or(latest, Tick::lens);
        match self.past.back_mut() {
            Some(earlier) => earlier.absorb(&mut self.present, &mut self.marks),
            None => self.marks.clear(self.present.indices()),
        }
        self.present.bounds = bounds;
        self.present.clear();
        // A save that follows a restore has no changes, and says nothing about the room that ticks need.
        if latest != [0; 3] {
            self.shrink_present(latest, earlier);
        }
    }

    /// Keeps the room that either of two ticks has needed.
    fn shrink_present(&mut self, one: [usize; 3], other: [usize; 3]) {
        self.present.shrink(core::array::from_fn(|at| one[at].max(other[at]).max(self.reserved)));
    }

    /// Makes sure that [`go_back`](Self::go_back) needs no memory.
    pub(super) fn prepare_to_go_back(&mut self, position: usize) {
        self.unused.reserve(self.past.len() - position);
    }

    /// Makes the tick at `position` the present one, with no changes. Those from there on have no
    /// values left that need dropping, and no slot is marked.
    pub(super) fn go_back(&mut self, position: usize) {
        self.present.clear();
        while self.past.len() > position
            && let Some(earlier) = self.past.pop_back()
        {
            self.unused.push(mem::replace(&mut self.present, earlier));
            self.present.clear();
        }
    }

    pub(super) fn try_reserve(&mut self, changes: usize, slots: usize) -> Result<(), AllocError> {
        self.try_reserve_lists(changes, slots).map_err(|_| {
            let bytes = changes.saturating_mul(self.most).saturating_mul(size_of::<(T, OldSlot)>());
            AllocError::new(
                "a pool's history",
                AllocErrorKind::BackingRefused,
                bytes,
                align_of::<T>(),
            )
        })
    }

    fn try_reserve_lists(&mut self, changes: usize, slots: usize) -> Result<(), TryReserveError> {
        let others = self.most - 1;
        self.marks.try_reserve(slots.saturating_add(1))?;
        self.past.try_reserve_exact(others - self.past.len())?;
        self.unused.try_reserve_exact(others - self.unused.len())?;
        self.unused.resize_with(others - self.past.len(), || Tick::new(Bounds::default()));
        let mut ticks = self.past.iter_mut().chain(&mut self.unused).chain([&mut self.present]);
        // An insert asks for room before it knows whether it needs any.
        ticks.try_for_each(|tick| tick.try_reserve(changes.saturating_add(1)))?;
        self.reserved = changes;
        Ok(())
    }

    /// Makes sure that [`note_insert`](Self::note_insert) needs no memory, in a pool that has `seen`
    /// so many slots.
    #[inline]
    pub(super) fn make_room_for_insert(&mut self, seen: usize) -> Result<(), AllocErrorKind> {
        let Tick { slots, taken, .. } = &mut self.present;
        let room = self.marks.cover(seen + 1).and(slots.try_reserve(1)).and(taken.try_reserve(1));
        room.map_err(|_| AllocErrorKind::BackingRefused)
    }

    /// A slot has just become live, when so many were `free`.
    #[inline]
    pub(super) fn note_insert(&mut self, key: RawKey, free: usize) {
        let index = key.index() as u32;
        if free != 0 && free == self.present.untaken() {
            self.present.taken.push(index);
        }
        let vacant = OldSlot { index, word: key.generation() - 1 };
        self.marks.set_after(key.index(), || self.present.slots.push(vacant));
    }

    /// The whole free `stack` is about to be forgotten.
    pub(super) fn note_all_taken(&mut self, stack: &[u32]) {
        let untaken = &stack[..self.present.untaken()];
        self.present.taken.extend(untaken.iter().rev());
    }

    /// A live value is about to be changed or removed. If its clone panics, nothing is noted.
    #[inline(always)]
    pub(super) fn note_value(&mut self, key: RawKey, value: &T)
    where
        T: Clone,
    {
        self.marks.set_after(key.index(), || {
            let Tick { slots, values, .. } = &mut self.present;
            slots.reserve(1);
            prefetch_for_write(values.as_ptr_range().end.wrapping_byte_add(PREFETCH_BYTES));
            values.extend_from_slice(core::slice::from_ref(value));
            slots.push(OldSlot { index: key.index() as u32, word: key.generation() });
        });
    }
}

/// The tick was never saved, was undone by a restore, or is too old for the history. Nothing changed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct TickError {
    tick: u64,
    /// The oldest and the latest that there are.
    kept: Option<(u64, u64)>,
}

impl fmt::Display for TickError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "tick {} is not in the history, which ", self.tick)?;
        match self.kept {
            Some((oldest, latest)) => write!(f, "goes from tick {oldest} to tick {latest}"),
            None => f.write_str("is empty"),
        }
    }
}

crate::error::debug_as_display!(TickError);

impl core::error::Error for TickError {}

#[cfg(test)]
mod tests {
    use crate::{Pool, Rollback};

    #[test]
    fn the_room_that_a_spike_took_goes_back_once_it_has_left_the_history() {
        const SPIKE: usize = if cfg!(miri) { 300 } else { 5000 };
        let room = |pool: &Rollback<u64>| {
            let super::History { present, past, unused, .. } = &pool.history;
            let ticks = past.iter().chain(unused).chain([present]);
            ticks.map(|tick| tick.slots.capacity().max(tick.values.capacity())).max().unwrap()
        };
        // A checkpoint is saved under one number each time.
        for tick_step in [1, 0] {
            let mut pool = Rollback::new(Pool::with_capacity(SPIKE), 3);
            let key = (0..SPIKE).map(|_| pool.insert(0)).last().unwrap();
            pool.save(0);
            pool.values_mut().for_each(|value| *value += 1);
            assert!(room(&pool) >= SPIKE);
            for tick in 1..=6 {
                pool.save(tick * tick_step);
                pool[key] += 1;
            }
            assert!(room(&pool) <= 128, "{}", room(&pool));
        }
    }
}
