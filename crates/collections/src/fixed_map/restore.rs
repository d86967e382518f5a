//! Where each entry lies, for a save, and putting it there again.
//!
//! The order of iteration, now and after any further calls, follows from the entries' slots and
//! from the slot of the last removal, which is called the *hand*.

use core::hash::{BuildHasher, Hash};

use mem_alloc::api::Allocator;

use super::FixedMap;
use super::group::REACH;
use crate::Array;

impl<K, V, S, A: Allocator> FixedMap<K, V, S, A> {
    pub(crate) fn hand(&self) -> Option<usize> {
        self.table.hand()
    }

    /// The entries in the order of iteration, each after its slot.
    pub(crate) fn slots(&self) -> impl Iterator<Item = (usize, &K, &V)> {
        let mut cursor = self.table.cursor();
        self.iter().map(move |(key, value)| {
            (self.table.advance(&mut cursor).expect("both walks are the same"), key, value)
        })
    }
}

impl<K: Eq + Hash, V, S: BuildHasher, A: Allocator> FixedMap<K, V, S, A> {
    /// Fills an empty map that has room for `entries`. An error says what is wrong with them.
    ///
    /// If the keys no longer hash as they did, their slots are far from their homes, and lookups
    /// would be slow. They are then inserted afresh.
    pub(crate) fn restore(
        &mut self,
        hand: Option<u64>,
        entries: Array<(u64, K, V)>,
    ) -> Result<(), &'static str> {
        let slots = if self.capacity() == 0 { 0 } else { self.table.slots() };
        if entries.iter().map(|entry| entry.0).chain(hand).any(|slot| slot >= slots as u64) {
            return Err("a slot is beyond those of its capacity");
        }
        let keeps_slots = self.are_near_their_homes(&entries)?;
        self.clear();
        for (slot, key, value) in entries {
            let (hash, None) = self.find(&key) else { return Err("a key is listed twice") };
            if !keeps_slots {
                self.insert(key, value);
            } else if !self.table.insert_at(slot as usize, hash, (key, value)) {
                return Err("a slot is listed twice");
            }
        }
        if let Some(hand) = hand {
            self.table.set_hand(hand as usize);
        }
        Ok(())
    }

    /// Whether the entries pass no more full windows than this map's hasher could have made them.
    /// That is seldom one for an entry, and one more for each few others that have the same home.
    fn are_near_their_homes(&self, entries: &[(u64, K, V)]) -> Result<bool, &'static str> {
        let index = self.table.index();
        let places = entries
            .iter()
            .map(|(slot, key, _)| (index.home(self.hasher.hash_one(key)).slot, *slot as usize));
        let mut places = Array::try_from_iter_in(places, mem_alloc::api::Global)
            .map_err(|_| "there is no memory to check its slots")?;
        places.sort_unstable();
        let crowds = places.chunk_by(|one, other| one.0 == other.0).map(<[_]>::len);
        let allowed = |crowd: usize| crowd.saturating_mul(1 + crowd / (REACH / 2));
        let allowance = crowds.map(allowed).fold(REACH, usize::saturating_add);
        let mut passed = places.iter().flat_map(|&(home, slot)| index.passed_between(home, slot));
        Ok(passed.nth(allowance).is_none())
    }
}
