//! `HashMap` and `HashSet` stay fast in whatever order their keys come and go.
//!
//! hashbrown compares a key by chance with one in 128 of the entries that its probe passes, so the
//! number of comparisons measures the probes.

use std::cell::Cell;
use std::hash::{Hash, RandomState};

use collections::{ChainedMap, DefaultHashBuilder, FixedMap, HashMap, HashSet};
use test_support::Random;

use crate::support::{Counted, Element, TestAllocator, fuse, live, panics};

thread_local!(static COMPARISONS: Cell<usize> = const { Cell::new(0) });

#[derive(Clone, Copy, Debug, Eq, Hash)]
#[expect(clippy::derived_hash_with_manual_eq, reason = "it agrees with the derived one")]
struct Id(u32);

impl PartialEq for Id {
    fn eq(&self, other: &Self) -> bool {
        COMPARISONS.set(COMPARISONS.get() + 1);
        self.0 == other.0
    }
}

/// Fills three quarters of a table.
const LEN: usize = 12_500;

fn ids(first: usize) -> impl Iterator<Item = Id> {
    (first as u32..).map(Id)
}

fn comparisons_per_key(keys: usize, run: impl FnOnce()) -> f64 {
    COMPARISONS.set(0);
    run();
    COMPARISONS.get() as f64 / keys as f64
}

fn is_reseeded(hasher: &DefaultHashBuilder) -> bool {
    *hasher != DefaultHashBuilder::default()
}

/// Keys in an order that crowds a growing table: a `ChainedMap` has three or more to each value of
/// a hash's low bits.
fn crowding_order() -> Vec<Id> {
    ChainedMap::<_, _>::from_iter(ids(0).take(LEN).map(|id| (id, ()))).into_keys().collect()
}

#[test]
#[cfg_attr(miri, ignore = "crowding shows only among thousands of keys")]
fn filling_in_another_map_s_order_takes_few_comparisons() {
    let pairs = || ids(0).take(LEN).map(|id| (id, ()));
    // A table that is just over half full is the worst source.
    let hashed = Vec::from_iter(HashSet::<_>::from_iter(ids(0).take(37_000)));
    let fixed = Vec::from_iter(FixedMap::<_, _>::from_iter(pairs()).into_keys());
    for order in [hashed, fixed, crowding_order()] {
        for part in [&order[..], &order[LEN / 2..]] {
            let mut map = HashMap::new();
            let fill = || part.iter().for_each(|&id| _ = map.insert(id, ()));
            let comparisons = comparisons_per_key(part.len(), fill);
            assert!(comparisons < 0.6, "{comparisons}");
            assert!(part.iter().all(|id| map.contains_key(id)) && map.len() == part.len());
        }
    }
}

#[test]
#[cfg_attr(miri, ignore = "crowding shows only among thousands of keys")]
fn every_way_to_add_a_key_notices_crowding() {
    let order = &crowding_order()[..LEN / 4];
    let pairs = || order.iter().map(|&id| (id, ())).filter(|_| true);
    type Fill<'a, Table> = &'a dyn Fn(&mut Table);
    let maps: [Fill<'_, HashMap<Id, ()>>; 5] = [
        &|map| pairs().for_each(|(id, ())| *map.entry(id).or_default()),
        &|map| order.iter().for_each(|id| *map.entry_ref(id).or_default()),
        &|map| map.try_extend(pairs()).unwrap(),
        &|map| map.extend(order.iter().map(|id| (id, &()))),
        &|map| *map = pairs().collect(),
    ];
    for (nth, fill) in maps.into_iter().enumerate() {
        let mut map = HashMap::new();
        fill(&mut map);
        assert!(is_reseeded(map.hasher()) && map.len() == order.len(), "{nth}");
    }
    let sets: [Fill<'_, HashSet<Id>>; 5] = [
        &|set| set.extend(order),
        &|set| order.iter().for_each(|&id| _ = set.replace(id)),
        &|set| order.iter().for_each(|&id| _ = set.get_or_insert(id)),
        &|set| order.iter().for_each(|id| _ = set.get_or_insert_with(id, |&id| id)),
        &|set| order.iter().for_each(|&id| set.entry(id).or_insert()),
    ];
    for (nth, fill) in sets.into_iter().enumerate() {
        let mut set = HashSet::new();
        fill(&mut set);
        assert!(is_reseeded(set.hasher()) && set.len() == order.len(), "{nth}");
    }
}

#[test]
#[cfg_attr(miri, ignore = "crowding shows only among thousands of keys")]
fn merging_into_a_table_with_room_takes_few_comparisons() {
    let mut set = HashSet::<Id>::with_capacity(LEN);
    let comparisons = comparisons_per_key(LEN, || {
        for part in 0..4 {
            set.extend(HashSet::<_>::from_iter(ids(part * LEN).take(LEN)).iter().take(LEN / 4));
        }
    });
    assert!(comparisons < 0.6, "{comparisons}");
    assert_eq!(set.len(), LEN);
}

#[test]
#[cfg_attr(miri, ignore = "crowding shows only among thousands of keys")]
fn evicting_in_order_takes_few_comparisons_and_bounded_room() {
    for kept in [0, LEN - LEN / 4] {
        let (mut set, mut ids) = (HashSet::new(), ids(0));
        let comparisons = comparisons_per_key(4 * LEN, || {
            for _ in 0..16 {
                ids.by_ref().take(LEN - set.len()).for_each(|id| _ = set.insert(id));
                let mut nth = 0..;
                set.retain(|_| !(kept..kept + LEN / 4).contains(&nth.next().unwrap()));
            }
        });
        assert!(comparisons < 0.6, "{comparisons}");
        assert!(set.capacity() < 5 * LEN);
    }
}

#[test]
#[cfg_attr(miri, ignore = "crowding shows only among thousands of keys")]
fn random_keys_leave_the_seed_alone() {
    let (mut set, mut random) = (HashSet::new(), Random::new(1));
    let mut keys = Vec::from_iter(ids(0).take(LEN));
    set.extend(&keys);
    for id in ids(LEN).take(2 * LEN) {
        set.remove(&std::mem::replace(&mut keys[random.below(LEN)], id));
        set.insert(id);
    }
    assert!(!is_reseeded(set.hasher()));
}

#[test]
#[cfg_attr(miri, ignore = "crowding shows only among thousands of keys")]
fn a_hash_that_leaves_part_of_the_key_out_does_not_rehash_again_and_again() {
    thread_local!(static HASHES: Cell<usize> = const { Cell::new(0) });

    #[derive(PartialEq, Eq)]
    struct Item {
        cell: usize,
        serial: usize,
    }

    impl Hash for Item {
        fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
            HASHES.set(HASHES.get() + 1);
            self.cell.hash(state);
        }
    }

    const ITEMS: usize = 4000;
    for per_cell in [4, 16, 64] {
        let mut set = HashSet::with_capacity(ITEMS);
        HASHES.set(0);
        set.extend((0..ITEMS).map(|serial| Item { cell: serial / per_cell, serial }));
        assert!(HASHES.get() < 3 * ITEMS && set.len() == ITEMS, "{per_cell}: {}", HASHES.get());
    }
}

/// A key whose hash is that of all others, so that a few dozen crowd a table.
#[derive(Clone, Debug, PartialEq)]
struct Colliding(Counted);

impl Eq for Colliding {}

impl Hash for Colliding {
    fn hash<H: std::hash::Hasher>(&self, _: &mut H) {}
}

/// The insert of this key is the first that is measured, and so brings a new seed.
const MEASURED: u8 = 30;

fn about_to_reseed<S: std::hash::BuildHasher>(
    hasher: S,
    allocator: &TestAllocator,
) -> HashSet<Colliding, S, &TestAllocator> {
    let mut set = HashSet::with_capacity_and_hasher_in(50, hasher, allocator);
    set.extend((0..MEASURED).map(|key| Colliding(Counted::new(key))));
    set
}

#[test]
fn a_new_seed_needs_the_default_hasher_and_room_and_comes_alike_to_a_clone() {
    let allocator = &TestAllocator::fenced();
    let key = || Colliding(Counted::new(MEASURED));
    let mut set = about_to_reseed(DefaultHashBuilder::default(), allocator);
    let (mut clone, mut refused) = (set.clone(), set.clone());
    assert!(set.insert(key()) && clone.insert(key()));
    assert!(is_reseeded(set.hasher()) && set.hasher() == clone.hasher() && set.iter().eq(&clone));

    assert_eq!(set.capacity(), refused.capacity());

    allocator.fail_at(0);
    assert_eq!(refused.try_insert(key()), Ok(true));
    assert!(!is_reseeded(refused.hasher()) && refused == set);

    let mut other = about_to_reseed(RandomState::new(), allocator);
    let calls = allocator.calls();
    assert!(other.insert(key()) && allocator.calls() == calls);
}

#[test]
#[cfg_attr(panic = "abort", ignore = "needs unwinding")]
fn a_key_that_panics_during_a_rehash_leaves_a_valid_table_and_leaks_nothing() {
    let allocator = &TestAllocator::default();
    let mut set = about_to_reseed(DefaultHashBuilder::default(), allocator);
    let key = Colliding(Counted::new(MEASURED));
    fuse(Some(100));
    assert!(panics(|| set.insert(key)));
    assert!(is_reseeded(set.hasher()) && set.iter().all(|key| set.contains(key)));
    assert_eq!(live(), set.len());
}
