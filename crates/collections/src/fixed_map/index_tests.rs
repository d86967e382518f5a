//! What shows only in the number of groups that a lookup probes.

use alloc::vec::Vec;
use core::hash::BuildHasher;

use super::*;
use crate::{DefaultHashBuilder, FixedMap};

fn groups_probed(index: &Index, hash: u64, last: Option<usize>) -> usize {
    let home = index.home(hash);
    let step = |&group: &usize| {
        index.probe_after(group, home).filter(|_| Some(group) != last).map(|(next, _)| next)
    };
    core::iter::successors(Some(home.group()), step).count()
}

/// The mean for a hit, and for a miss.
fn mean_probes(map: &FixedMap<u64, ()>) -> [f64; 2] {
    let mean = |keys: &mut dyn Iterator<Item = u64>| {
        let probes = keys.map(|key| {
            let (hash, slot) = map.find(&key);
            groups_probed(map.table.index(), hash, slot.map(|slot| slot / WIDTH))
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
    for key in capacity..100 * capacity {
        let victim = DefaultHashBuilder::with_seed(1).hash_one(key) % capacity;
        assert!(map.remove(&core::mem::replace(&mut keys[victim as usize], key)).is_some());
        map.insert(key, ());
    }
    let aged = mean_probes(&map);
    assert!(aged[0] < fresh[0] * 1.05 && aged[1] < fresh[1] * 1.05, "{fresh:?} {aged:?}");
}

#[test]
fn saturated_counters_recover_once_the_crowd_has_left() {
    let mut map = FixedMap::<u16, ()>::with_capacity(400);
    let slots = Vec::from_iter((0..400).map(|key| map.table.try_insert(7, (key, ())).unwrap()));
    assert_eq!(groups_probed(map.table.index(), 7, None), 400 / WIDTH);
    for (key, &slot) in slots.iter().enumerate().skip(1) {
        assert_eq!(map.table.find(7, |entry| usize::from(entry.0) == key), Some(slot));
        // SAFETY: the slot was just found.
        unsafe { map.table.remove(slot, 7) };
    }
    assert_eq!((map.len(), groups_probed(map.table.index(), 7, None)), (1, 1));
}

#[test]
fn a_miss_ends_when_every_counter_says_to_go_on() {
    let mut map = FixedMap::<u8, ()>::with_capacity(5 * LOAD);
    // SAFETY: the map has a capacity, and counts that are too high break no invariant.
    let (counters, passed) = unsafe { map.table.index_mut().overflow_mut() };
    for (counters, passed) in counters.iter_mut().zip(passed) {
        (0..8).for_each(|tag| counters.add(tag, passed));
    }
    assert_eq!(groups_probed(map.table.index(), 7, None), 5);
    assert_eq!(map.get(&1), None);
}

#[test]
fn hashes_that_are_small_numbers_do_not_crowd() {
    let mut map = FixedMap::<u64, ()>::with_capacity(500);
    for key in 0..500 {
        map.table.try_insert(key, (key, ())).unwrap();
    }
    assert!((0..500).all(|hash| groups_probed(map.table.index(), hash, None) <= 2));
}

#[test]
#[cfg_attr(miri, ignore = "slow")]
fn the_first_keys_of_a_larger_map_do_not_crowd() {
    let large = FixedMap::<u64, ()>::from_iter((0..20_000).map(|key| (key, ())));
    let [hit, _] = mean_probes(&large.into_iter().take(1_000).collect());
    assert!(hit < 1.1, "{hit}");
}
