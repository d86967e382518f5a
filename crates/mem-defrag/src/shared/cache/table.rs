//! The cache's assets, by key and in the order of their use.
//!
//! ```text
//! by_key: key --> entry         oldest <--> entry <--> entry <--> newest
//! ```
//!
//! Comparing and cloning keys is user code, and may panic. So it never runs while the list is half
//! changed, and `by_key` may name an entry that is gone, which counts as no entry.

use core::borrow::Borrow;
use core::sync::atomic::Ordering::Relaxed;
use std::collections::BTreeMap;

use mem_alloc::{AllocError, Key, Pool};

use crate::Stored;
use crate::shared::pointer::{HeapArc, Last};

type Link<K, T> = Option<Key<Entry<K, T>>>;
type Removed<K, T> = ((K, Option<K>), Option<HeapArc<T>>);

struct Entry<K, T: Stored + ?Sized> {
    key: K,
    /// `None` only while [`Table::take_oldest`] tries for it.
    asset: Option<HeapArc<T>>,
    bytes: usize,
    older: Link<K, T>,
    newer: Link<K, T>,
}

/// An asset that has left the table, with what the caller is to drop outside the lock.
pub(super) struct Taken<K, T: Stored + ?Sized> {
    pub(super) key: K,
    pub(super) asset: Last<T>,
    pub(super) bytes: usize,
    at: Key<Entry<K, T>>,
}

pub(super) struct Table<K, T: Stored + ?Sized> {
    by_key: BTreeMap<K, Key<Entry<K, T>>>,
    entries: Pool<Entry<K, T>>,
    oldest: Link<K, T>,
    newest: Link<K, T>,
    /// The sum of the entries' bytes.
    bytes: usize,
}

impl<K, T: Stored + ?Sized> Table<K, T> {
    pub(super) fn try_new() -> Result<Self, AllocError> {
        let entries = Pool::try_new()?;
        Ok(Self { by_key: BTreeMap::new(), entries, oldest: None, newest: None, bytes: 0 })
    }

    pub(super) fn len(&self) -> usize {
        self.entries.len()
    }

    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }

    fn unlink(&mut self, at: Key<Entry<K, T>>) {
        let Entry { older, newer, .. } = self.entries[at];
        *older.map_or(&mut self.oldest, |older| &mut self.entries[older].newer) = newer;
        *newer.map_or(&mut self.newest, |newer| &mut self.entries[newer].older) = older;
    }

    fn link_as_newest(&mut self, at: Key<Entry<K, T>>) {
        let older = self.newest.replace(at);
        *older.map_or(&mut self.oldest, |older| &mut self.entries[older].newer) = Some(at);
        let entry = &mut self.entries[at];
        (entry.older, entry.newer) = (older, None);
    }

    fn make_newest(&mut self, at: Key<Entry<K, T>>) {
        self.unlink(at);
        self.link_as_newest(at);
    }

    fn take_entry(&mut self, at: Key<Entry<K, T>>) -> Entry<K, T> {
        self.unlink(at);
        let entry = self.entries.remove(at).expect("a linked entry is in the pool");
        self.bytes -= entry.bytes;
        entry
    }
}

impl<K: Ord + Clone, T: Stored + ?Sized> Table<K, T> {
    fn find<Q: Ord + ?Sized>(&self, key: &Q) -> Link<K, T>
    where
        K: Borrow<Q>,
    {
        self.by_key.get(key).copied().filter(|&at| self.entries.get(at).is_some())
    }

    pub(super) fn contains<Q: Ord + ?Sized>(&self, key: &Q) -> bool
    where
        K: Borrow<Q>,
    {
        self.find(key).is_some()
    }

    /// The asset, which is the newest from now on.
    pub(super) fn get<Q: Ord + ?Sized>(&mut self, key: &Q) -> Option<HeapArc<T>>
    where
        K: Borrow<Q>,
    {
        let at = self.find(key)?;
        self.make_newest(at);
        self.entries[at].asset.clone()
    }

    /// Adds the newest asset, under a key that has none.
    pub(super) fn insert(
        &mut self,
        key: &K,
        asset: &HeapArc<T>,
        bytes: usize,
    ) -> Result<(), AllocError> {
        let (slot, asset) = (asset.block().slot(), Some(asset.clone()));
        let entry = Entry { key: key.clone(), asset, bytes, older: None, newer: None };
        let at = self.entries.try_insert(entry).map_err(|error| error.without_value())?;
        slot.is_cached.store(true, Relaxed);
        self.link_as_newest(at);
        self.bytes += bytes;
        // If this panics, no key finds the entry, and it is evicted in its turn.
        match self.by_key.get_mut(key) {
            Some(gone) => *gone = at,
            None => _ = self.by_key.insert(key.clone(), at),
        }
        Ok(())
    }

    /// Gives the asset, and the copies of its key for the caller to drop outside the lock.
    pub(super) fn remove<Q: Ord + ?Sized>(&mut self, key: &Q) -> Option<Removed<K, T>>
    where
        K: Borrow<Q>,
    {
        let (key, at) = self.by_key.remove_entry(key)?;
        let entry = self.entries.get(at).is_some().then(|| self.take_entry(at));
        let (own_key, asset) = entry.map(|entry| (entry.key, entry.asset)).unzip();
        let asset = asset.flatten().inspect(|it| it.block().slot().is_cached.store(false, Relaxed));
        Some(((key, own_key), asset))
    }

    /// Follows [`take_oldest`](Self::take_oldest), once a panic here would no longer drop the asset
    /// under the lock. Gives the other copy of its key.
    pub(super) fn forget(&mut self, taken: &Taken<K, T>) -> Option<K> {
        self.by_key.get(&taken.key).filter(|&&at| at == taken.at)?;
        self.by_key.remove_entry(&taken.key).map(|(key, _)| key)
    }

    /// Takes the oldest asset out, unless it has another owner. It is then in use, so it becomes
    /// the newest.
    pub(super) fn take_oldest(&mut self) -> Option<Taken<K, T>> {
        let at = self.oldest?;
        match self.entries[at].asset.take()?.into_last() {
            Ok(asset) => {
                let Entry { key, bytes, .. } = self.take_entry(at);
                Some(Taken { key, asset, bytes, at })
            }
            Err(held) => {
                self.entries[at].asset = Some(held);
                self.make_newest(at);
                None
            }
        }
    }
}
