//! From a name to its tag: making tags, and forgetting idle ones to make room.
//!
//! Invariants:
//! 1. A slot's name cell is set only while the slot is vacant, and then leads to a key of
//!    [`Registry::names`]. That key is removed only after the slot has become vacant again, which
//!    no [`Hold`] outlives. One from [`Hold::existing`] lives no longer than the hold that it
//!    stands for.
//! 2. A key that is marked as lasting is never removed, and the process's registry is never dropped.
//!    The fixed tags' cells lead to names that the process's table keeps for good in the same way.

use std::mem::ManuallyDrop;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard, PoisonError};

use collections::{ChainedMap, DefaultHashBuilder};
use mem_alloc::internal::ProcessWide;
use mem_alloc::internal::System;

use super::error::TagError;
use super::name::Name;
use super::{FIXED, Hold, Table, table};
use crate::base::process_wide;
use crate::tag::{Slot, Tag};

/// The table's length when it has a slot for as many names as can be in use.
const FULL: usize = 1 + FIXED.len() + Tag::MAX_NAMES;

/// How many tags are made in an epoch. An idle tag is remembered for the rest of its epoch and all
/// of the next, so a program with fewer names than this never sees one forgotten. Twice this many
/// idle tags take about 300 KiB.
const EPOCH: usize = 512;

#[derive(Default)]
struct Known {
    /// `None` for a name that is kept only because it is lasting.
    tag: Option<Tag>,
    /// Whether the text has been handed out as a `&'static str`.
    is_lasting: bool,
}

pub(crate) struct Registry {
    /// It never pauses to rehash.
    names: ChainedMap<Name, Known, DefaultHashBuilder, System>,
    made_in_epoch: usize,
    /// Tags become stale only when an epoch ends, so the search for one goes on from here.
    next_stale: usize,
    /// Where a full table with no stale tag looks for an idle one. It goes round the table, so a new
    /// tag is not the next to be forgotten.
    next_idle: usize,
    /// Once the table is [`FULL`], at least this many more names can come into use.
    room: usize,
}

impl Registry {
    /// Must be called as the tools. The holder calls neither the global allocator nor a user's code.
    pub(crate) fn lock() -> MutexGuard<'static, Self> {
        static REGISTRY: ProcessWide<Mutex<Registry>> = process_wide(|| {
            let names = ChainedMap::new_in(System);
            Mutex::new(Registry { names, made_in_epoch: 0, next_stale: 0, next_idle: 0, room: 0 })
        });
        REGISTRY.get().lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Holds the tag that has this name, which is made if there is none.
    ///
    /// `only_tallied` counts the tags that nobody uses, and that threads' tallies still hold. Those
    /// cannot be forgotten yet, so new names get further slots in their place.
    pub(crate) fn find_or_make(
        &mut self,
        name: &str,
        only_tallied: impl FnOnce() -> Option<usize>,
    ) -> Result<Hold, TagError> {
        let fixed = FIXED.iter().find(|fixed| fixed.1 == name).map(|fixed| fixed.0);
        let hold = match fixed.or_else(|| self.names.get(name)?.tag) {
            Some(tag) => Hold::new(tag).expect("tags are forgotten only under the lock"),
            None => {
                if table().len() >= FULL && self.room == 0 {
                    self.room = room_for_names(only_tallied)?;
                }
                ManuallyDrop::into_inner(Hold::existing(self.make(table(), name)?))
            }
        };
        // A known name may have been idle, so it counts too.
        self.room = self.room.saturating_sub(1);
        Ok(hold)
    }

    /// A copy of `text` that lasts as long as the process. `None` if there is no memory.
    pub(crate) fn lasting_text(&mut self, text: &str) -> Option<&'static str> {
        self.add_name(text)?.is_lasting = true;
        // SAFETY: invariant 2.
        self.names.get_key_value(text).map(|(key, _)| unsafe { key.text() })
    }

    /// The tag has one hold.
    fn make(&mut self, table: &Table, name: &str) -> Result<Tag, TagError> {
        self.add_name(name).ok_or(TagError::OutOfMemory)?;
        let slot = self.vacant_slot(table).inspect_err(|_| self.drop_name(name))?;
        let (key, _) = self.names.get_key_value(name).expect("it was added");
        let tag = table.fill(slot, |cell| cell.set(key, false));
        self.names.get_mut(name).expect("it was added").tag = Some(tag);
        self.made_in_epoch += 1;
        if self.made_in_epoch == EPOCH {
            table.next_epoch();
            (self.made_in_epoch, self.next_stale) = (0, 0);
        }
        Ok(tag)
    }

    fn add_name(&mut self, name: &str) -> Option<&mut Known> {
        if !self.names.contains_key(name) {
            self.names.try_insert(Name::new(name)?, Known::default()).ok()?;
        }
        self.names.get_mut(name)
    }

    /// No slot has this name.
    fn drop_name(&mut self, name: &str) {
        match self.names.get_mut(name) {
            Some(Known { tag, is_lasting: true }) => *tag = None,
            _ => drop(self.names.remove(name)),
        }
    }

    /// The lowest slots are used first, which keeps the table short.
    fn vacant_slot(&mut self, table: &Table) -> Result<Slot, TagError> {
        let stale = table.idle_from(self.next_stale, true).find(|&slot| self.forget(table, slot));
        self.next_stale = stale.map_or(usize::MAX, Slot::index);
        stale
            .or_else(|| (table.len() < FULL).then(|| table.grow())?)
            .or_else(|| self.forget_next_idle(table))
            .or_else(|| table.grow())
            .ok_or(TagError::OutOfMemory)
    }

    fn forget_next_idle(&mut self, table: &Table) -> Option<Slot> {
        let first = self.next_idle;
        let later = table.idle_from(first, false).filter(|slot| slot.index() >= first);
        let slot = later.chain(table.idle_from(0, false)).find(|&slot| self.forget(table, slot))?;
        self.next_idle = slot.index() + 1;
        Some(slot)
    }

    fn forget(&mut self, table: &Table, slot: Slot) -> bool {
        let Some(cell) = table.forget(slot) else { return false };
        // SAFETY: the slot had a tag, so its cell leads to a key (1), and that is dropped only
        // after the last use of `name`.
        let name = unsafe { cell.text() };
        let known = self.names.get_mut(name).expect("a tag's name is a key");
        known.tag = None;
        let removed = (!known.is_lasting).then(|| self.names.remove_entry(name));
        drop(removed);
        true
    }
}

/// How many more names can come into use, at least, if any can.
fn room_for_names(only_tallied: impl FnOnce() -> Option<usize>) -> Result<usize, TagError> {
    let mut in_use = table().count_busy();
    if in_use >= Tag::MAX_NAMES {
        in_use = in_use.saturating_sub(only_tallied().ok_or(TagError::OutOfMemory)?);
    }
    (in_use < Tag::MAX_NAMES).then(|| Tag::MAX_NAMES - in_use).ok_or(TagError::TooMany)
}

impl Hold {
    pub(crate) fn name(&self) -> &str {
        // SAFETY: the result borrows the hold (1).
        unsafe { self.name_cell().text() }
    }

    /// The name, if its text is known to be kept for good.
    pub(crate) fn lasting_name(&self) -> Option<&'static str> {
        let cell = self.name_cell();
        // SAFETY: the cell leads to this tag's key (1), which is marked as lasting (2).
        cell.is_lasting.load(Relaxed).then(|| unsafe { cell.text() })
    }

    /// The name, whose text is from now on kept even if the tag is forgotten.
    pub(crate) fn keep_name(&self, registry: &mut Registry) -> Option<&'static str> {
        let text = registry.lasting_text(self.name())?;
        self.name_cell().is_lasting.store(true, Relaxed);
        Some(text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_forgotten_tags_name_is_freed_unless_it_was_handed_out_for_good() {
        let make = |name| {
            let hold = Registry::lock().find_or_make(name, || Some(0)).unwrap();
            // So that no other test's new name takes its slot.
            hold.note_use();
            hold
        };
        let holds = ["passing name", "lasting name"].map(make);
        let tags = holds.each_ref().map(|hold| *hold.tag());
        let lasting = holds[1].keep_name(&mut Registry::lock()).unwrap();
        let forget = |tag: Tag| Registry::lock().forget(table(), tag.slot());
        assert_eq!(tags.map(forget), [false; 2], "they are held");
        drop(holds);
        // Another test's report may hold one for a moment.
        tags.into_iter().for_each(|tag| while !forget(tag) {});
        let is_known = |name| Registry::lock().names.contains_key(name);
        assert_eq!(["passing name", lasting].map(is_known), [false, true]);
    }
}
