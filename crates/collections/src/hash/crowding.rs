//! Notices that a table's keys crowd one part of it, and spreads them again.
//!
//! hashbrown iterates in the order of its hashes. Keys that come from another table in that order,
//! or that are left when a cache evicts in that order, are therefore close together, and inserts
//! among them probe ever further. std avoids the first with a random seed for each table, which
//! would make a replay differ. Here a table changes its seed only once crowding has cost about as
//! much as a rehash does, and the new seed follows from its own keys.
#![forbid(unsafe_code)]

use core::cell::Cell;
use core::hash::{BuildHasher, Hash, Hasher};

use hashbrown::Equivalent;

/// One insert in this many is measured. It is prime, so that it falls in step with few programs.
const PERIOD: u8 = 31;

/// hashbrown compares a key by chance with one in 128 of the entries that its probe passes, which
/// tells how long the probe is. A full table of random keys averages a quarter of a comparison, so
/// only what is beyond half of one counts as waste. Waste is therefore kept in halves.
const HALVES: usize = 2;

/// Waste that chance does not reach in a table of random keys.
const LEAST_WASTE: usize = 32;

/// Half a wasted comparison stands for `64 * PERIOD` entries passed, 16 at a time and mostly out of
/// the cache. That takes about as long as rehashing this many.
const ENTRIES_PER_WASTE: usize = 128;

/// What a table's inserts have lately wasted.
#[derive(Clone, Copy)]
pub(super) struct Crowding {
    inserts_to_sample: u8,
    /// A sample with no comparison lowers it.
    waste: u32,
    /// Part of the hash of the last key that was measured.
    last_hash: u16,
    /// The bits in the length at which the table was last rehashed.
    last_size: u8,
}

impl Crowding {
    pub(super) const NONE: Self =
        Self { inserts_to_sample: PERIOD, waste: 0, last_hash: 0, last_size: 0 };

    /// Counts an insert, and says whether it is to be measured.
    #[inline(always)]
    pub(super) fn is_sample_due(&mut self) -> bool {
        self.inserts_to_sample = self.inserts_to_sample.wrapping_sub(1);
        self.inserts_to_sample == 0
    }

    /// Takes a sample: a key's hash, and the `comparisons` with which a table of `len` entries
    /// found that the key is new, or `None` if it is not. Says whether to rehash.
    pub(super) fn record(&mut self, hash: u64, comparisons: Option<usize>, len: usize) -> bool {
        self.inserts_to_sample = PERIOD;
        // One unlucky key that comes again and again says nothing about the table.
        let is_repeat = core::mem::replace(&mut self.last_hash, hash as u16) == hash as u16;
        let Some(comparisons) = comparisons.filter(|_| !is_repeat) else { return false };
        let waste = (self.waste as usize + HALVES * comparisons).saturating_sub(1);
        let is_crowded = waste > LEAST_WASTE + len / ENTRIES_PER_WASTE;
        self.waste = if is_crowded { 0 } else { waste as u32 };
        is_crowded
    }

    /// Whether the table has had a new seed.
    pub(super) fn has_rehashed(&self) -> bool {
        self.last_size != 0
    }

    /// The room that a crowded table of `len` entries is to have after its rehash. One that crowds
    /// again at about the same size is a cache, and gets room for twice its entries so that it takes
    /// longer to. hashbrown does the same for a table that tombstones fill.
    pub(super) fn room_for(&mut self, len: usize) -> usize {
        let size = (usize::BITS - len.leading_zeros()) as u8;
        if core::mem::replace(&mut self.last_size, size) == size {
            len.saturating_mul(2)
        } else {
            len
        }
    }
}

/// A key that counts how often a lookup compares it.
pub(super) struct Probe<'a, Q: ?Sized, S> {
    key: &'a Q,
    hasher: &'a S,
    hash: u64,
    comparisons: Cell<usize>,
    /// Whether it has met a *twin*, which is another key with the very same hash.
    has_twin: Cell<bool>,
}

impl<'a, Q: ?Sized + Hash, S: BuildHasher> Probe<'a, Q, S> {
    pub(super) fn new(key: &'a Q, hasher: &'a S) -> Self {
        let hash = hasher.hash_one(key);
        Self { key, hasher, hash, comparisons: Cell::new(0), has_twin: Cell::new(false) }
    }

    /// The key's hash, and the comparisons that a new seed may spare. Twins that are still there
    /// after one new seed come from a `Hash` that leaves part of the key out, which no seed mends.
    pub(super) fn finish(self, crowding: &Crowding) -> (u64, usize) {
        let is_in_vain = self.has_twin.get() && crowding.has_rehashed();
        (self.hash, if is_in_vain { 0 } else { self.comparisons.get() })
    }
}

impl<Q: ?Sized + Hash, S> Hash for Probe<'_, Q, S> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.key.hash(state);
    }
}

impl<K: Hash, Q: ?Sized + Equivalent<K>, S: BuildHasher> Equivalent<K> for Probe<'_, Q, S> {
    fn equivalent(&self, other: &K) -> bool {
        self.comparisons.update(|count| count + 1);
        let is_same = self.key.equivalent(other);
        self.has_twin.update(|had| had || !is_same && self.hasher.hash_one(other) == self.hash);
        is_same
    }
}
