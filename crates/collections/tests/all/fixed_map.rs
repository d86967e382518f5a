//! `FixedMap` against std's maps, and at the limits of its capacity.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::hash::{BuildHasher, Hasher};
use std::rc::Rc;

use collections::fixed_map::{Drain, Entry, IntoIter, Iter, IterMut};
use collections::{FixedMap, ReserveErrorKind};
use mem_alloc::api::{Allocator, Layout};
use static_assertions::{assert_impl_all, assert_not_impl_any};
use test_support::Random;

use crate::support::{Counted, Element, Lying, TestAllocator, fuse, live, panic_message, panics};

assert_impl_all!(FixedMap<u8, Cell<u8>>: Send);
assert_impl_all!(IterMut<'static, u8, Cell<u8>>: Send);
assert_impl_all!(IntoIter<u8, u8>: Default);
assert_not_impl_any!(FixedMap<u8, Cell<u8>>: Sync);
assert_not_impl_any!(FixedMap<Rc<u8>, u8>: Send, Sync);
assert_not_impl_any!(FixedMap<u8, u8, (), &'static mem_alloc::Stack>: Send, Sync);
assert_not_impl_any!(Iter<'static, u8, Cell<u8>>: Send, Sync);
assert_not_impl_any!(IterMut<'static, u8, Rc<u8>>: Send, Sync);
assert_not_impl_any!(IntoIter<u8, Rc<u8>>: Send, Sync);
assert_not_impl_any!(Drain<'static, u8, Rc<u8>>: Send, Sync);

/// Gives only this many different hashes.
#[derive(Clone, Copy)]
struct FewHashes(u64);

struct Sum(u64, FewHashes);

impl BuildHasher for FewHashes {
    type Hasher = Sum;

    fn build_hasher(&self) -> Sum {
        Sum(0, *self)
    }
}

impl Hasher for Sum {
    fn write(&mut self, bytes: &[u8]) {
        self.0 += bytes.iter().copied().map(u64::from).sum::<u64>();
    }

    fn finish(&self) -> u64 {
        // Away from the first group, so that probes wrap around.
        self.0 % self.1.0 + 8
    }
}

map_model_tests!(|allocator| FixedMap::with_capacity_in(256, allocator));

mod colliding {
    use super::*;

    map_model_tests!(|heap| FixedMap::with_capacity_and_hasher_in(256, FewHashes(5), heap));
}

same_program_test!(
    std::collections::{HashMap, hash_map},
    collections::{FixedMap, fixed_map},
    Map::with_capacity(16)
);

#[test]
fn holds_exactly_its_capacity_even_if_every_key_has_the_same_hash() {
    let capacities: &[usize] =
        if cfg!(miri) { &[0, 1, 17] } else { &[0, 1, 9, 10, 16, 17, 33, 700] };
    for &capacity in capacities {
        let mut map = FixedMap::with_capacity_and_hasher(capacity, FewHashes(1));
        for _ in 0..2 {
            assert!((0..capacity).all(|key| map.insert(key, !key).is_none()));
            assert!(map.is_full() && map.capacity() == capacity);
            assert_eq!(map.try_insert(capacity, 5).unwrap_err().into_value(), (capacity, 5));
            assert!((0..capacity).all(|key| map.remove(&key) == Some(!key)));
        }
    }
}

#[test]
fn churn_at_full_capacity_agrees_with_std_and_never_allocates() {
    for hashes in [7, 1, 1_000].into_iter().take(if cfg!(miri) { 1 } else { 3 }) {
        let allocator = &TestAllocator::default();
        let mut map = FixedMap::with_capacity_and_hasher_in(45, FewHashes(hashes), allocator);
        let snapshot = map.clone();
        let (mut model, mut random) = (BTreeMap::new(), Random::new(1));
        for step in 0..if cfg!(miri) { 100 } else { 10_000 } {
            let key = random.below(128);
            if map.is_full() {
                let victim = *model.keys().nth(key % 45).unwrap();
                assert_eq!(map.remove(&victim), model.remove(&victim));
            }
            assert_eq!(map.insert(key, step), model.insert(key, step));
        }
        assert_eq!(BTreeMap::from_iter(map.drain()), model);
        map.clone_from(&snapshot);
        assert_eq!(allocator.calls(), 2);
    }
}

#[test]
#[cfg_attr(panic = "abort", ignore = "needs unwinding")]
fn a_full_map_replaces_values_and_refuses_new_keys_with_one_message() {
    let mut map = FixedMap::from([(1, 'a')]);
    assert_eq!(map.insert(1, 'b'), Some('a'));
    let error = map.try_insert(2, 'c').unwrap_err();
    assert_eq!(error.kind(), ReserveErrorKind::Fixed(Layout::new::<[(i32, char); 2]>()));
    assert_eq!(panic_message(|| map.insert(2, 'c')), error.to_string());
    assert_eq!(panic_message(|| *map.entry(2).or_default()), error.to_string());
    assert_eq!(panic_message(|| map.extend([(2, 'c')])), error.to_string());
    let Entry::Vacant(entry) = map.entry(2) else { panic!("2 was refused") };
    assert_eq!(entry.try_insert('c').unwrap_err().into_value(), (2, 'c'));
    assert_eq!(map, FixedMap::from([(1, 'b')]));

    let rest = map.try_extend([(1, 'd'), (2, 'e'), (1, 'f')]).unwrap_err().into_value();
    assert_eq!((Vec::from_iter(rest), map[&1]), (vec![(2, 'e'), (1, 'f')], 'd'));
}

#[test]
fn extending_past_the_capacity_is_reported_and_loses_no_pair() {
    let mut map = FixedMap::with_capacity(3);
    let mut pairs = (0..6).map(|key| (key, key));
    assert_eq!(map.try_extend(&mut pairs).unwrap_err().into_value().next(), Some((3, 3)));
    assert_eq!((map.len(), pairs.next()), (3, Some((4, 4))));
}

#[test]
fn collect_has_room_for_every_pair_whatever_the_hint() {
    for hint in [0, 70] {
        let map: FixedMap<u8, u8> = Lying((0..50).map(|key| (key, key)), hint).collect();
        assert_eq!((map.len(), map.capacity()), (50, 50));
    }
}

#[test]
fn construction_reports_why_it_failed_and_an_empty_map_does_not_allocate() {
    let allocator = &TestAllocator::default();
    let make = |capacity| FixedMap::<u64, u64, _, _>::try_with_capacity_in(capacity, allocator);
    for capacity in [usize::MAX, usize::MAX / 2, usize::MAX / 32] {
        assert_eq!(make(capacity).unwrap_err().kind(), ReserveErrorKind::Overflow);
    }
    assert!(FixedMap::<(), ()>::try_with_capacity(usize::MAX).is_err());
    let mut empty = make(0).unwrap();
    empty.clear();
    assert_eq!((empty.remove(&1), empty.clone().drain().count(), allocator.calls()), (None, 0, 0));
    allocator.fail_at(0);
    assert!(matches!(make(1).unwrap_err().kind(), ReserveErrorKind::Refused(_)));
}

#[test]
fn the_block_has_the_documented_size_and_is_not_overrun() {
    let allocator = &TestAllocator::fenced();
    let make = || FixedMap::<u32, u32, _, _>::try_with_capacity_in(90, allocator);
    allocator.fail_at(0);
    let bytes = make().unwrap_err().layout().unwrap().size();
    assert!(bytes <= 160 * (size_of::<(u32, u32)>() + 3), "{bytes}");
    make().unwrap().extend((0..90).map(|key| (key, key)));
}

#[test]
fn extract_if_may_yield_the_entries_that_it_has_not_seen() {
    let mut map = FixedMap::from([(1, 1), (2, 2), (3, 3)]);
    let mut all = map.extract_if(|_, _| true);
    all.next();
    assert_eq!(all.size_hint(), (0, Some(2)));
}

#[test]
fn partly_read_and_forgotten_iterators_drop_each_entry_once() {
    let mut map = FixedMap::with_capacity_and_hasher(60, FewHashes(2));
    map.extend((0..60).map(|key| (key, Counted::new(key))));
    assert_eq!(map.extract_if(|key, _| key % 2 == 0).take(10).count(), 10);
    assert_eq!((map.len(), map.keys().filter(|&key| key % 2 == 1).count()), (50, 30));

    let mut drain = map.drain();
    drain.nth(19);
    assert_eq!(format!("{drain:?}").matches("Counted {").count(), 30);
    std::mem::forget(drain);
    assert_eq!((map.len(), live()), (30, 30));
    assert!(map.iter().all(|(key, value)| map[key] == *value));

    map.drain().next();
    assert_eq!((map.len(), live(), map.capacity()), (0, 0, 60));
}

#[test]
#[cfg_attr(panic = "abort", ignore = "needs unwinding")]
fn a_drop_that_panics_does_not_stop_the_others() {
    type Map<'a> = FixedMap<u8, Counted, collections::DefaultHashBuilder, &'a TestAllocator>;
    let endings: [fn(Map<'_>); 2] = [|map| drop(map), |map| drop(map.into_iter())];
    let allocator = &TestAllocator::default();
    let full = || {
        let mut map = FixedMap::with_capacity_in(50, allocator);
        map.extend((0..50).map(|key| (key, Counted::new(key))));
        fuse(Some(20));
        map
    };
    for end in endings {
        let map = full();
        assert!(panics(|| end(map)));
        assert_eq!(live(), 0);
    }
    let emptyings: [fn(&mut Map<'_>); 2] = [|map| map.clear(), |map| drop(map.drain())];
    for empty in emptyings {
        let mut map = full();
        assert!(panics(|| empty(&mut map)));
        assert_eq!((map.len(), live()), (0, 0));
    }
}

#[test]
fn entries_that_hop_under_churn_keep_their_values() {
    let capacity = if cfg!(miri) { 27 } else { 450 };
    let mut map = FixedMap::<usize, (Box<usize>, usize)>::with_capacity(capacity);
    let mut moved = 0;
    for key in 0..capacity * if cfg!(miri) { 3 } else { 20 } {
        if let Some(oldest) = key.checked_sub(capacity) {
            let (value, place) = &map[&oldest];
            moved += usize::from(*place != std::ptr::from_ref(value).addr());
            assert_eq!(*map.remove(&oldest).unwrap().0, oldest);
        }
        let (value, place) = map.entry(key).or_insert((Box::new(key), 0));
        *place = std::ptr::from_ref(value).addr();
    }
    assert!(cfg!(miri) || moved > 0);
}

#[test]
fn clone_from_takes_the_capacity_of_its_source() {
    let (mut map, source) = (FixedMap::with_capacity(1), FixedMap::from([(1, 1), (2, 2)]));
    map.clone_from(&source);
    assert_eq!((map.capacity(), &map), (2, &source));
}

#[test]
fn works_on_every_keel_allocator() {
    const LEN: u32 = if cfg!(miri) { 20 } else { 100 };
    const SUM: u32 = LEN * (LEN - 1) / 2;
    fn sum_on(allocator: impl Allocator) -> u32 {
        let mut map = FixedMap::with_capacity_in(LEN as usize, allocator);
        map.extend((0..LEN).map(|key| (key, key)));
        (0..LEN).map(|key| map[&key]).sum()
    }
    assert_eq!(sum_on(&mem_alloc::Stack::with_capacity(1 << 16)), SUM);
    assert_eq!(sum_on(&mem_alloc::Tlsf::with_capacity(1 << 16)), SUM);
    assert_eq!(sum_on(&mem_alloc::FrameRing::<2>::with_capacity(1 << 16)), SUM);
}
