//! What shows only in the number of buckets that a walk visits, and of nodes in a bucket.

use alloc::vec::Vec;

use super::Table;
use crate::{ChainedMap, FixedMap, HashMap};

type Map = ChainedMap<usize, ()>;

const LEN: usize = if cfg!(miri) { 72 } else { 4_000 };

fn pairs(first: usize, len: usize) -> impl Iterator<Item = (usize, ())> {
    (first..first + len).map(|key| (key, ()))
}

fn table(map: &Map) -> &Table {
    map.raw.table()
}

/// How many nodes share a node's bucket on average, itself included. Random keys give 4 to 4.4.
fn company(map: &Map) -> f64 {
    let table = table(map);
    let nodes_in = |index| {
        // SAFETY: the bucket is in use, and does not change.
        let mut walk = unsafe { table.buckets.get(index) }.walk();
        // SAFETY: as above.
        core::iter::from_fn(|| unsafe { walk.next() }).count()
    };
    (0..table.used).map(|index| nodes_in(index).pow(2)).sum::<usize>() as f64 / table.len as f64
}

#[test]
fn a_walk_visits_no_more_buckets_than_there_are_entries_however_the_rest_left() {
    let ways: [fn(&mut Map); 5] = [
        Map::clear,
        |map| _ = map.drain().next(),
        |map| map.retain(|&key, ()| key < 3),
        |map| (3..LEN).for_each(|key| _ = map.remove(&key)),
        |map| (map.clear(), map.reserve(LEN)).1,
    ];
    for empty in ways {
        let mut map = Map::from_iter(pairs(0, LEN));
        let capacity = map.capacity();
        empty(&mut map);
        map.extend(pairs(0, 4));
        assert!(table(&map).used <= 4 && map.clone().capacity() <= 12);
        assert_eq!(map.capacity(), capacity);
        map.extend(pairs(0, LEN));
        assert!(map.len() == LEN && (0..LEN).all(|key| map.contains_key(&key)));
    }
}

#[test]
fn removals_merge_two_buckets_at_most_and_catch_up_after_a_forgotten_drain() {
    let mut map = Map::from_iter(pairs(0, LEN));
    let mut drain = map.drain();
    drain.nth(LEN - LEN / 4);
    core::mem::forget(drain);
    while let Some(&key) = map.keys().next().filter(|_| map.len() > LEN / 8) {
        let used = table(&map).used;
        map.remove(&key);
        assert!(used - table(&map).used <= 2);
    }
    assert!(table(&map).used <= map.len() && map.keys().all(|key| map.contains_key(key)));
}

#[test]
#[cfg_attr(miri, ignore = "crowding shows only among thousands of keys")]
fn no_order_of_eviction_crowds_the_buckets() {
    for (skipped, batch) in [(0, 1), (0, LEN / 4), (LEN / 3, LEN / 4), (LEN - LEN / 10, LEN / 10)] {
        let mut map = Map::from_iter(pairs(0, LEN));
        for first in (LEN..5 * LEN).step_by(batch) {
            let evicted = Vec::from_iter(map.keys().skip(skipped).take(batch).copied());
            evicted.iter().for_each(|key| _ = map.remove(key));
            map.extend(pairs(first, batch));
        }
        assert!(company(&map) < 11.0, "{skipped} {batch}: {}", company(&map));
    }
}

#[test]
#[cfg_attr(miri, ignore = "crowding shows only among thousands of keys")]
fn no_other_map_s_order_crowds_the_buckets() {
    let orders: [fn(usize) -> Vec<usize>; 3] = [
        |first| Map::from_iter(pairs(first, LEN)).into_keys().collect(),
        |first| HashMap::<_, _>::from_iter(pairs(first, LEN)).into_keys().collect(),
        |first| FixedMap::<_, _>::from_iter(pairs(first, LEN)).into_keys().collect(),
    ];
    for order in orders {
        let mut map = Map::new();
        for part in order(0).chunks(LEN / 10) {
            map.extend(part.iter().map(|&key| (key, ())));
            assert!(company(&map) < 6.0, "{}", company(&map));
        }
    }
    let heads = (0..8).flat_map(|nth| orders[0](nth * LEN).into_iter().take(LEN / 8));
    assert!(company(&heads.map(|key| (key, ())).collect()) < 10.0);
}
