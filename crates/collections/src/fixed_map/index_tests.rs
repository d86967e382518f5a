//! What shows only in the number of windows that a lookup probes.

use alloc::collections::BTreeSet;
use alloc::vec::Vec;

use test_support::Random;

use super::*;
use crate::{ChainedMap, FixedMap, HashMap};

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

fn pairs(first: u64, len: usize) -> impl Iterator<Item = (u64, ())> {
    (first..).take(len).map(|key| (key, ()))
}

#[test]
#[cfg_attr(miri, ignore = "decay shows only among thousands of keys")]
fn lookups_do_not_decay_under_churn_at_full_capacity() {
    const LEN: usize = 4_500;
    let (mut keys, mut random) = (Vec::from_iter(0..LEN as u64), Random::new(1));
    let mut map = FixedMap::from_iter(pairs(0, LEN));
    // Only a few entries are displaced at any time, so one look at the map says little.
    let (mut sums, looks) = ([0.0; 2], 20);
    for look in 1..=looks {
        for (key, ()) in pairs(look * 2 * LEN as u64, 2 * LEN) {
            assert!(map.remove(&core::mem::replace(&mut keys[random.below(LEN)], key)).is_some());
            map.insert(key, ());
        }
        let [hit, miss] = mean_probes(&map);
        sums = [sums[0] + hit, sums[1] + miss];
    }
    let [hit, miss] = sums.map(|sum| sum / looks as f64);
    assert!(hit < 1.01 && miss < 1.015, "{hit} {miss}");
}

#[test]
#[cfg_attr(miri, ignore = "crowding shows only among thousands of keys")]
fn no_order_of_eviction_crowds_the_table() {
    const LEN: usize = 4_000;
    for (skipped, batch) in [(0, 1), (0, LEN / 4), (LEN / 3, LEN / 4), (LEN - LEN / 10, LEN / 10)] {
        let mut map = FixedMap::from_iter(pairs(0, LEN));
        for first in (LEN..5 * LEN).step_by(batch) {
            let evicted = Vec::from_iter(map.keys().skip(skipped).take(batch).copied());
            evicted.iter().for_each(|key| _ = map.remove(key));
            map.extend(pairs(first as u64, batch));
        }
        let [hit, miss] = mean_probes(&map);
        assert!(hit < 1.5 && miss < 1.75, "{skipped} {batch}: {hit} {miss}");
    }
}

#[test]
#[cfg_attr(miri, ignore = "crowding shows only among thousands of keys")]
fn taking_the_first_entry_again_and_again_passes_few_empty_groups() {
    const LEN: usize = 4_000;
    let (mut map, mut passed) = (FixedMap::<_, _>::from_iter(pairs(0, LEN)), 0);
    let groups = map.table.index().groups;
    let stride = crate::fixed_map::walk::stride(groups);
    while !map.is_empty() {
        // In a table where every group has an entry, a walk's first is in the group where it starts.
        let full = alloc::vec![Group([1; WIDTH]); groups];
        let start = map.table.cursor().next::<()>(&full, core::ptr::null()).unwrap() / WIDTH;
        let first = map.table.advance(&mut map.table.cursor()).unwrap() / WIDTH;
        passed += (0..groups).position(|turn| (start + turn * stride) % groups == first).unwrap();
        map.remove(&map.keys().next().copied().unwrap());
    }
    assert!(passed < 2 * groups, "{passed}");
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
    let (_, counters, passed) = map.table.index_mut().arrays_mut();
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
        let (_, counters, passed) = index.arrays_mut();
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
        let (mut random, mut hashes) = (Random::new(1), Vec::new());
        let remove = |map: &mut FixedMap<u64, ()>, hash: u64| {
            let slot = map.table.find(hash, |entry| entry.0 == hash).unwrap();
            // SAFETY: the slot was just found.
            unsafe { map.table.remove(slot, hash) };
        };
        for _ in 0..if cfg!(miri) { 50 } else { 20_000 } {
            if map.is_full() {
                remove(&mut map, hashes.swap_remove(random.below(capacity)));
            }
            // Few hashes, so that windows fill.
            let hash = random.below(16) as u64;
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
fn no_other_map_s_order_crowds_the_table() {
    const LEN: usize = 4_000;
    let orders: [fn(u64) -> Vec<u64>; 3] = [
        |first| FixedMap::<_, _>::from_iter(pairs(first, LEN)).into_keys().collect(),
        |first| HashMap::<_, _>::from_iter(pairs(first, LEN)).into_keys().collect(),
        |first| ChainedMap::<_, _>::from_iter(pairs(first, LEN)).into_keys().collect(),
    ];
    for order in orders {
        let whole = order(0);
        let heads = (0..10).flat_map(|nth| order(nth << 32).into_iter().take(LEN / 10)).collect();
        for keys in [whole[..LEN / 20].to_vec(), whole[LEN / 2..].to_vec(), whole, heads] {
            let [hit, miss] = mean_probes(&keys.into_iter().map(|key| (key, ())).collect());
            assert!(hit < 1.5 && miss < 1.75, "{hit} {miss}");
        }
    }
}
