//! Keys, handles and their like hash, order and print alike whenever the calls are alike.

use std::fmt::Debug;
use std::hash::{BuildHasher, Hash};

use engine_facade::Engine;
use engine_facade::collections::DefaultHashBuilder;
use engine_facade::mem_alloc::api::Global;
use engine_facade::mem_alloc::{Backing, FrameRing, Key, Pool, Stack};
use engine_facade::mem_defrag::{Heap, RangeAllocator};

/// Plays several times, each on allocators of its own, and gives what all the plays gave.
fn replayed<T: PartialEq + Debug>(play: impl Fn() -> T) -> T {
    let first = play();
    (0..if cfg!(miri) { 1 } else { 3 }).for_each(|_| assert_eq!(play(), first));
    first
}

fn hash<K: Hash>(key: K) -> u64 {
    DefaultHashBuilder::default().hash_one(key)
}

/// The positions of `keys`, from that of the least to that of the greatest.
fn ranking<K: Ord>(keys: &[K]) -> Vec<usize> {
    let mut positions = Vec::from_iter(0..keys.len());
    positions.sort_by_key(|&at| &keys[at]);
    positions
}

/// The keys of so many values, each of which was removed before the next came.
fn keys_of_one_slot(pool: &mut Pool<u8>, count: usize) -> Vec<Key<u8>> {
    let keys = (0..count).map(|_| {
        let key = pool.insert(0);
        pool.remove(key);
        key
    });
    keys.collect()
}

#[test]
fn map_of_keys_iterates_alike_in_a_match_and_its_replay() {
    replayed(|| {
        let (engine, mut pool) = (Engine::builder().start().unwrap(), Pool::with_capacity(64));
        let mut damage = engine.frame().map();
        (0..if cfg!(miri) { 16 } else { 64 })
            .for_each(|value| _ = damage.insert(pool.insert(value), ()));
        Vec::from_iter(damage.keys().map(|&key| pool[key]))
    });
}

#[test]
fn keys_of_a_busy_slot_rise_with_age_and_hash_by_it() {
    // Enough for the salt to give up some of its bits.
    const COUNT: usize = if cfg!(miri) { 20 } else { 520 };
    let keys = keys_of_one_slot(&mut Pool::with_capacity(1), COUNT);
    assert!(keys.is_sorted_by(|older, newer| older < newer));
    for (key, age) in keys.into_iter().zip(0..) {
        assert_eq!((key.generation(), hash(key)), (age, hash(u64::from(age) << 32)));
        assert_eq!(Key::from_bits(key.to_bits()), Some(key));
    }
}

#[test]
fn key_of_another_pool_is_refused_and_compares_alike_at_any_age() {
    let mut pools = [(); 2].map(|()| Pool::with_capacity(1));
    for _ in 0..if cfg!(miri) { 10 } else { 600 } {
        let [one, other] = pools.each_mut().map(|pool| pool.insert(0));
        assert!(one == other && one.cmp(&other).is_eq() && hash(one) == hash(other));
        let through_bits = Key::from_bits(other.to_bits()).unwrap();
        assert_eq!([pools[0].get(other), pools[0].get(through_bits), pools[1].get(one)], [None; 3]);
        pools.iter_mut().for_each(Pool::clear);
    }
}

#[test]
fn names_from_two_allocators_are_ordered_alike_in_every_play() {
    let of_keys = replayed(|| {
        let mut pools = [(); 2].map(|()| Pool::with_capacity(1));
        ranking(&pools.each_mut().map(|pool| keys_of_one_slot(pool, 2)).concat())
    });
    let of_blocks = replayed(|| {
        let mut both = [(); 2].map(|()| RangeAllocator::with_capacity(8, 2));
        ranking(&both.each_mut().map(|ranges| [ranges.alloc(1, 1), ranges.alloc(1, 1)]).concat())
    });
    assert_eq!([of_keys, of_blocks], [[0, 2, 1, 3]; 2]);
}

/// Replays rely on these, so a change that alters one is wrong.
#[test]
fn keys_and_handles_that_are_given_out_are_pinned() {
    macro_rules! names {
        ($insert:expr, $remove:expr, $store:expr) => {{
            let mut store = $store;
            let old = [(); 3].map(|()| $insert(&mut store, 0u8));
            [0, 2].into_iter().for_each(|at| _ = $remove(&mut store, old[at]));
            let new = [(); 3].map(|()| $insert(&mut store, 0u8));
            (format!("{new:?}"), new.map(hash))
        }};
    }

    let keys = replayed(|| names!(Pool::insert, Pool::remove, Pool::<u8>::with_capacity(4)));
    assert_eq!(keys.0, "[Key(2v1), Key(0v1), Key(3v0)]");
    assert_eq!(keys.1, [(2, 1), (0, 1), (3, 0)].map(hash::<(u32, u32)>));

    let handles = replayed(|| names!(Heap::alloc, Heap::free, Heap::with_capacity(64)));
    assert_eq!(handles.0, "[Handle(4v1), Handle(2v1), Handle(5v0)]");
    assert_eq!(handles.1, [(4, 1), (2, 1), (5, 0)].map(hash::<(u32, u32)>));

    let take = |ranges: &mut RangeAllocator, _| ranges.alloc(1, 1);
    let blocks =
        replayed(|| names!(take, RangeAllocator::free, RangeAllocator::with_capacity(4, 4)));
    assert_eq!(blocks, (handles.0.replace("Handle", "BlockId"), handles.1));
}

#[test]
fn keys_after_a_trim_do_not_depend_on_whether_the_backing_has_pages() {
    fn play<B: Backing>(mut pool: Pool<[u8; 1024], B>) -> Vec<String> {
        let mut names = Vec::new();
        for trims_between in [false, true, false] {
            let keys = [(); if cfg!(miri) { 9 } else { 40 }].map(|()| pool.insert([0; 1024]));
            for key in keys {
                pool.remove(key);
                pool.trim(if trims_between { usize::MAX } else { 0 });
            }
            pool.trim(usize::MAX);
            names.push(format!("{keys:?}"));
        }
        names
    }

    assert_eq!(play(Pool::with_capacity(40)), play(Pool::with_capacity_in(40, Global)));
}

#[test]
fn references_markers_and_split_blocks_show_no_address_or_serial_number() {
    replayed(|| {
        let (ring, stack) = (FrameRing::<2>::with_capacity(64), Stack::with_capacity(64));
        let split = Heap::with_capacity(256).alloc_split(64, 32, 1);
        (format!("{:?} {:?} {split:?}", ring.keep(1), stack.marker()), hash(split))
    });
}
