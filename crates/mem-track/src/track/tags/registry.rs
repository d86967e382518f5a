//! From a name to its tag: making tags, and forgetting idle ones to make room.
//!
//! Invariants:
//! 1. A slot's name cell is set only while the slot is vacant, and then leads to a key of
//!    [`Registry::names`]. That key is removed only after the slot has become vacant again, which
//!    no [`Hold`] outlives. One from [`Hold::existing`] lives no longer than the hold that it
//!    stands for.
//! 2. A key that is marked as lasting is never removed, and the process's registry is never dropped.

use std::alloc::{Layout, System, handle_alloc_error};
use std::mem::ManuallyDrop;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{MutexGuard, PoisonError};

use collections::{ChainedMap, DefaultHashBuilder};

use super::name::Name;
use super::table::{Hold, SLOTS, Slot, Table};
use super::{Tag, TagError};
use crate::track::thread::as_tools;
use crate::track::{fork, state};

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

pub(in crate::track) struct Registry {
    /// It never pauses to rehash.
    names: ChainedMap<Name, Known, DefaultHashBuilder, System>,
    made_in_epoch: usize,
    /// Tags become stale only when an epoch ends, so the search for one goes on from here.
    next_stale: usize,
}

impl Registry {
    pub(in crate::track) fn with_fixed_tags(table: &Table) -> Self {
        let names = ChainedMap::new_in(System);
        let mut registry = Self { names, made_in_epoch: 0, next_stale: 0 };
        for name in super::FIXED {
            // This can run inside the allocator, which must not unwind.
            table.keep_for_good(
                registry.make(table, name).unwrap_or_else(|_| std::process::abort()),
            );
        }
        registry
    }

    fn find_or_make(&mut self, table: &Table, name: &str) -> Result<Hold, TagError> {
        let hold = match self.names.get(name).and_then(|known| known.tag) {
            Some(tag) => Hold::new(tag),
            None => Some(ManuallyDrop::into_inner(Hold::existing(self.make(table, name)?))),
        };
        Ok(hold.expect("tags are forgotten only under the lock"))
    }

    /// The tag has one hold.
    fn make(&mut self, table: &Table, name: &str) -> Result<Tag, TagError> {
        self.add_name(name).ok_or(TagError::OutOfMemory)?;
        let slot = self.vacant_slot(table).inspect_err(|_| self.drop_name(name))?;
        let (key, _) = self.names.get_key_value(name).expect("it was added");
        let tag = table.fill(slot, |cell| cell.set(key));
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
        self.next_stale = stale.map_or(SLOTS, Slot::index);
        stale
            .or_else(|| table.grow())
            .or_else(|| table.idle_from(0, false).find(|&slot| self.forget(table, slot)))
            .ok_or(if table.len() == SLOTS { TagError::TooMany } else { TagError::OutOfMemory })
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

/// Must be called as the tools. The holder calls neither the global allocator nor a user's code.
pub(in crate::track) fn lock() -> MutexGuard<'static, Registry> {
    state::get().registry.lock().unwrap_or_else(PoisonError::into_inner)
}

fn with<R>(work: impl FnOnce(&mut Registry) -> R) -> R {
    as_tools(|| {
        fork::prepare();
        work(&mut lock())
    })
}

/// Holds the tag that has this name, which is made if there is none.
pub(super) fn hold(name: &str) -> Result<Hold, TagError> {
    let attempt = || with(|registry| registry.find_or_make(&state::get().table, name));
    attempt().or_else(|_| {
        state::get().threads.release_tags();
        attempt()
    })
}

/// A copy of `text` that lasts as long as the process. Equal texts share one.
pub fn lasting_text(text: &str) -> &'static str {
    let copy = with(|registry| {
        registry.add_name(text)?.is_lasting = true;
        // SAFETY: invariant 2.
        registry.names.get_key_value(text).map(|(key, _)| unsafe { key.text() })
    });
    copy.unwrap_or_else(|| handle_alloc_error(Layout::for_value(text)))
}

impl Hold {
    pub(crate) fn name(&self) -> &str {
        // SAFETY: the result borrows the hold (1).
        unsafe { self.name_cell().text() }
    }

    /// The name, whose text is from now on kept even if the tag is forgotten.
    pub(crate) fn lasting_name(&self) -> &'static str {
        let cell = self.name_cell();
        if !cell.is_lasting.load(Relaxed) {
            lasting_text(self.name());
            cell.is_lasting.store(true, Relaxed);
        }
        // SAFETY: the cell leads to this tag's key (1), which is marked as lasting (2).
        unsafe { cell.text() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::OwnedTag;

    #[test]
    fn a_forgotten_tags_name_is_freed_unless_it_was_handed_out_for_good() {
        let owned = ["passing name", "lasting name"].map(OwnedTag::new);
        let (tags, lasting) = (owned.each_ref().map(|owned| **owned), (*owned[1]).name());
        let forget = |tag: Tag| with(|registry| registry.forget(&state::get().table, tag.slot()));
        assert_eq!(tags.map(forget), [false; 2], "they are held");
        drop(owned);
        // Another test's report may hold one for a moment.
        tags.into_iter().for_each(|tag| while !forget(tag) {});
        let is_known = |name| with(|registry| registry.names.contains_key(name));
        assert_eq!(["passing name", lasting].map(is_known), [false, true]);
        assert_eq!(tags.map(Tag::name), ["(forgotten)"; 2]);
    }
}
