//! What must hold for any bytes: they are refused, or they load as something that works. The fuzzer
//! includes this file too.

use std::collections::BTreeSet;

use mem_alloc::api::Global;
use mem_alloc::pool::SavedPool;
use mem_alloc::{Backing, Key, Pool, Rollback};
use mem_defrag::{Budget, PlainHeap, SavedHeap};
use serde::Serialize;
use serde::de::DeserializeOwned;

const LIMIT: usize = 1 << 20;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Format {
    Json,
    Postcard,
    Ron,
}

impl Format {
    pub(crate) const ALL: [Self; 3] = [Self::Json, Self::Postcard, Self::Ron];

    pub(crate) fn write(self, value: &impl Serialize) -> Vec<u8> {
        match self {
            Self::Json => serde_json::to_vec(value).unwrap(),
            Self::Postcard => postcard::to_allocvec(value).unwrap(),
            Self::Ron => ron::to_string(value).unwrap().into_bytes(),
        }
    }

    pub(crate) fn read<T: DeserializeOwned>(self, bytes: &[u8]) -> Result<T, String> {
        match self {
            Self::Json => serde_json::from_slice(bytes).map_err(|error| error.to_string()),
            Self::Postcard => postcard::from_bytes(bytes).map_err(|error| error.to_string()),
            Self::Ron => ron::de::from_bytes(bytes).map_err(|error| error.to_string()),
        }
    }
}

/// A value that owns memory, and links to another.
pub(crate) type Value = Box<Option<Key<()>>>;

/// Reads `bytes` as a pool of [`Value`], a pool of nothing and a heap, and says which loaded.
pub(crate) fn check(format: Format, bytes: &[u8]) -> [bool; 3] {
    [check_pool::<Value>(format, bytes), check_pool::<()>(format, bytes), check_heap(format, bytes)]
}

fn check_pool<T: Clone + Default + Serialize + DeserializeOwned>(
    format: Format,
    bytes: &[u8],
) -> bool {
    let load =
        |bytes: &[u8]| format.read::<SavedPool<T>>(bytes).ok().map(|saved| saved.limit(LIMIT));
    let Some(pool) = load(bytes).and_then(|saved| saved.load_in(Global).ok()) else { return false };
    let written = format.write(&pool);
    let mut again = load(&written).unwrap().load().unwrap();
    assert_eq!(format.write(&again), written);

    let mut pool = Rollback::new(pool, 1);
    pool.save(0);
    pool.clear();
    (0..3).for_each(|_| drop(pool.try_insert(T::default())));
    pool.restore(0).unwrap();
    assert_eq!(format.write(&pool), written);
    assert_eq!(fill(&mut pool.into_inner(), bytes.len()), fill(&mut again, bytes.len()));
    true
}

/// Inserts until the pool is full or has `most` more values, and checks that each has its own slot.
fn fill<T: Default>(pool: &mut Pool<T, impl Backing>, most: usize) -> Vec<Key<T>> {
    let mut slots = BTreeSet::from_iter(pool.keys().map(Key::index));
    let keys = Vec::from_iter((0..most).map_while(|_| pool.try_insert(T::default()).ok()));
    assert!(keys.iter().all(|&key| slots.insert(key.index()) && pool.contains(key)));
    assert!(pool.keys().map(Key::index).eq(slots) && pool.len() <= pool.capacity());
    keys
}

fn check_heap(format: Format, bytes: &[u8]) -> bool {
    let load = |bytes: &[u8]| format.read::<SavedHeap<u16>>(bytes).ok()?.limit(LIMIT).load().ok();
    let Some(mut heap): Option<PlainHeap<u16>> = load(bytes) else { return false };
    let mut again = load(&format.write(&heap)).unwrap();
    for (handle, _) in heap.clone().iter().step_by(2) {
        assert_eq!([heap.free(handle), again.free(handle)], [Ok(()); 2]);
    }
    heap.defragment(Budget::bytes(256));
    assert_eq!(heap.try_alloc_filled(9, 1).ok(), again.try_alloc_filled(9, 1).ok());
    assert_eq!(format.write(&heap), format.write(&again));
    true
}
