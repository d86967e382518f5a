//! What shows only in the number of windows that a lookup probes.

use alloc::collections::BTreeSet;
use alloc::vec::Vec;
use core::hash::BuildHasher;

use super::*;
use crate::{DefaultHashBuilder, FixedMap};

fn windows_probed(index: &Index, hash: u64, slot: Option<usize>) -> usize {
    let lacks_it = |start: &usize| slot.is_none_or(|slot| !(*start..start + REACH).contains(&slot));
    index.path(index.home(hash)).take_while(lacks_it).count() + usize::from(slot.is_some())
}

/// The mean for a hit, and for a miss.
fn mean_probes(map: &FixedMap<u64, ()>) -> [f64; 2] {
    let mean = |keys: &mut dyn Iterator<Item = u64>| {
        let probes = keys.map(|key| {
            let (hash, slot) = map.find(&key);
            windows_probed(map.table.index(), hash, slot)
        });
        probes.sum::<usize>() as f64 / map.len() as f64
    };
    [mean(&mut map.keys().copied()), mean(&mut map.keys().map(|key| !key))]
}

#[test]
fn lookups_do_not_decay_under_churn_at_full_capacity() {
    let capacity = if cfg!(miri) { 9 } else { 4_500 };
    let mut keys = Vec::from_iter(0..capacity);
    let mut map = FixedMap::from_iter(keys.iter().map(|&key| (key, ())));
    let fresh = mean_probes(&map);
    for key in capacity..if cfg!(miri) { 4 } else { 100 } * capacity {
        let victim = DefaultHashBuilder::with_seed(1).hash_one(key) % capacity;
        assert!(map.remove(&core::mem::replace(&mut keys[victim as usize], key)).is_some());
        map.insert(key, ());
    }
    let aged = mean_probes(&map);
    // With random keys, chance alone puts a miss anywhere from 1.004 to 1.025.
    assert!(cfg!(miri) || aged[0] < 1.03 && aged[1] < 1.03, "{fresh:?} {aged:?}");
}

#[test]
#[cfg_attr(miri, ignore = "a counter saturates only after hundreds of long probes")]
fn saturated_counters_recover_once_the_crowd_has_left() {
    let mut map = FixedMap::<u16, ()>::with_capacity(400);
    (0..400).for_each(|key| _ = map.table.try_insert(7, (key, ())).unwrap());
    assert_eq!(windows_probed(map.table.index(), 7, None), 400 / REACH);
    for key in 1..400 {
        let slot = map.table.find(7, |entry| entry.0 == key).unwrap();
        // SAFETY: the slot was just found.
        unsafe { map.table.remove(slot, 7) };
    }
    assert_eq!((map.len(), windows_probed(map.table.index(), 7, None)), (1, 1));
}

#[test]
fn a_miss_ends_when_every_counter_says_to_go_on() {
    let mut map = FixedMap::<u8, ()>::with_capacity(5 * LOAD);
    // SAFETY: the map has a capacity, and counts that are too high break no invariant.
    let (counters, passed) = unsafe { map.table.index_mut().overflow_mut() };
    for (counters, passed) in counters.iter_mut().zip(passed) {
        (0..8).for_each(|start| counters.add(start, passed));
    }
    assert_eq!(windows_probed(map.table.index(), 7, None), 5 * WIDTH / REACH + 1);
    assert_eq!(map.get(&1), None);
}

#[test]
fn the_path_from_every_home_covers_every_slot() {
    for groups in 1..if cfg!(miri) { 3 } else { 5 } {
        let mut map = FixedMap::<u8, ()>::with_capacity(groups * LOAD);
        let index = map.table.index_mut();
        // SAFETY: the map has a capacity, and counts that are too high break no invariant.
        let (counters, passed) = unsafe { index.overflow_mut() };
        for (counters, passed) in counters.iter_mut().zip(passed) {
            (0..8).for_each(|start| counters.add(start, passed));
        }
        for slot in 0..index.starts {
            let path = index.path(Home { slot, pattern: Pattern(0) });
            let slots = BTreeSet::from_iter(path.flat_map(|start| start..start + REACH));
            assert!(slots.into_iter().eq(0..groups * WIDTH));
        }
    }
}

#[test]
fn every_count_is_taken_back_whatever_hopped_meanwhile() {
    let mut overflowed = false;
    for capacity in [LOAD, 2 * LOAD, 5 * LOAD] {
        let mut map = FixedMap::<u64, ()>::with_capacity(capacity);
        let (mut random, mut hashes) = (1_u64, Vec::new());
        let remove = |map: &mut FixedMap<u64, ()>, hash: u64| {
            let slot = map.table.find(hash, |entry| entry.0 == hash).unwrap();
            // SAFETY: the slot was just found.
            unsafe { map.table.remove(slot, hash) };
        };
        for _ in 0..if cfg!(miri) { 50 } else { 20_000 } {
            random = DefaultHashBuilder::default().hash_one(random);
            if map.is_full() {
                remove(&mut map, hashes.swap_remove(random as usize % capacity));
            }
            // Few hashes, so that windows fill.
            let hash = random >> 40 & 15;
            hashes.push(hash);
            map.table.try_insert(hash, (hash, ())).unwrap();
            overflowed |= is_any_passed(map.table.index());
        }
        hashes.into_iter().for_each(|hash| remove(&mut map, hash));
        assert!(!is_any_passed(map.table.index()));
    }
    assert!(cfg!(miri) || overflowed);
}

fn is_any_passed(index: &Index) -> bool {
    (0..index.starts).any(|start| index.passed()[start / WIDTH].may_include(start))
}

#[test]
fn hashes_that_are_small_numbers_do_not_crowd() {
    const KEYS: u64 = if cfg!(miri) { 50 } else { 500 };
    let mut map = FixedMap::<u64, ()>::with_capacity(KEYS as usize);
    for key in 0..KEYS {
        map.table.try_insert(key, (key, ())).unwrap();
    }
    assert!((0..KEYS).all(|hash| windows_probed(map.table.index(), hash, None) <= 2));
}

#[test]
#[cfg_attr(miri, ignore = "crowding shows only among thousands of keys")]
fn the_first_keys_of_a_larger_map_do_not_crowd() {
    let large = FixedMap::<u64, ()>::from_iter((0..20_000).map(|key| (key, ())));
    let [hit, _] = mean_probes(&large.into_iter().take(1_000).collect());
    assert!(hit < 1.1, "{hit}");
}
