//! A pool's keys, copies and history are the same whether or not its pages go back.

use core::mem::MaybeUninit;
use std::vec::Vec;

use test_support::{Random, cases, seed};

use super::{FEW_PAGES, MIB, undisturbed};
use crate::pages::{flush, skip_time};
use crate::{Buffer, Key, Pool, Rollback};

type Value = [u32; 500];
const COUNT: usize = 12 * MIB / size_of::<Value>();

#[test]
fn a_pool_that_is_only_iterated_gives_its_pages_back() {
    undisturbed(|| {
        let mut pool = Pool::<Value>::new();
        let last = (0..2 * COUNT).map(|_| pool.insert([7; _])).last().unwrap();
        pool.retain(|key, _| key == last);
        let is_small = |_| {
            pool.values_mut().for_each(|value| value[0] += 1);
            skip_time(16);
            pool.stats().committed <= FEW_PAGES
        };
        assert!((0..100_000).any(is_small));
        assert_eq!(pool[last][1..], [7; 499]);
    });
}

#[test]
fn a_pool_that_becomes_a_copy_of_a_small_one_gives_its_pages_back() {
    undisturbed(|| {
        let mut small = Pool::<Value>::new();
        let key = small.insert([7; _]);
        for copies_each_frame in [false, true] {
            let mut pool = Pool::<Value>::new();
            (0..2 * COUNT).for_each(|_| _ = pool.insert([1; _]));
            let is_small = |frame| {
                match frame == 0 || copies_each_frame {
                    true => pool.clone_from(&small),
                    false => _ = pool.values_mut(),
                }
                skip_time(16);
                pool.stats().committed <= FEW_PAGES
            };
            assert!((0..100_000).any(is_small), "{copies_each_frame}");
            (0..2 * COUNT).for_each(|_| _ = pool.insert([2; _]));
            flush(usize::MAX);
            assert!(pool.iter().all(|(it, value)| *value == [if it == key { 7 } else { 2 }; _]));
        }
    });
}

#[test]
fn a_pool_that_goes_back_to_before_a_burst_gives_its_pages_back() {
    undisturbed(|| {
        let mut pool = Rollback::new(Pool::<Value>::new(), 4);
        let key = pool.insert([7; _]);
        pool.save(0);
        (0..2 * COUNT).for_each(|_| _ = pool.insert([1; _]));
        pool.restore(0).unwrap();
        let is_small = |tick| {
            pool.save(tick);
            skip_time(16);
            pool.stats().committed <= FEW_PAGES
        };
        assert!((1..100_000).any(is_small));
        assert_eq!(pool[key], [7; _]);
    });
}

#[test]
fn a_copy_into_a_pool_whose_pages_are_going_is_exact() {
    let check = |inserts: usize| {
        let (mut source, mut copy) = (Pool::<Value>::new(), Pool::<Value>::new());
        let keys = Vec::from_iter((0..COUNT).map(|nth| source.insert([1 + nth as u32; _])));
        copy.clone_from(&source);
        copy.retain(|key, _| key.index() == COUNT - 1);
        // Long enough for a search, and too briefly for upkeep, so the tiles still wait.
        (0..140).for_each(|_| (_ = copy.values_mut(), skip_time(16)).1);
        assert_ne!(flush(MIB), 0);
        // The source's spare and free slots lie where the copy has no pages.
        let (low, high) = keys[COUNT / 4..COUNT / 2].split_at(COUNT / 8);
        low.iter().chain(high.iter().rev()).for_each(|&key| _ = source.remove(key));
        copy.clone_from(&source);
        for _ in 0..inserts {
            assert_eq!(copy.insert([9; _]), source.insert([9; _]));
        }
        flush(usize::MAX);
        assert!(copy.iter().eq(source.iter()));
    };
    undisturbed(|| [1, COUNT / 8].into_iter().for_each(check));
}

/// The twin is on a buffer, and so keeps every page.
#[test]
fn a_history_plays_as_its_twin_does_while_its_pages_go() {
    undisturbed(|| {
        let mut bytes = std::vec![MaybeUninit::uninit(); 2 * COUNT * size_of::<Value>()];
        let mut twin = Rollback::new(Pool::<Value, _>::with_backing(Buffer::new(&mut bytes)), 4);
        let mut pool = Rollback::new(Pool::<Value>::new(), 4);
        let (mut random, mut tick, mut gone) = (Random::new(seed(1)), 0, 0);
        for turn in 0.. {
            // However few the cases are, pages must have gone in them.
            if turn >= cases(80) && gone > 8 * MIB {
                break;
            }
            assert!(turn < 5000, "{gone}");
            match random.below(12) {
                0 => (pool.clear(), twin.clear()).1,
                1..5 => {
                    for _ in 0..random.below(COUNT - pool.len() + 1) {
                        let value = [1 + random.below(1000) as u32; _];
                        assert_eq!(pool.insert(value), twin.insert(value));
                    }
                }
                5..9 => {
                    let start = random.below(COUNT / 2);
                    let freed = start..start + random.below(COUNT);
                    let keep = |key: Key<Value>, _: &Value| !freed.contains(&key.index());
                    pool.retain(keep);
                    twin.retain(keep);
                }
                _ if let Some(at) = random.pick(&Vec::from_iter(pool.ticks())) => {
                    tick = pool.ticks().nth(at).unwrap();
                    assert_eq!((pool.restore(tick), twin.restore(tick)), (Ok(()), Ok(())));
                }
                _ => {}
            }
            gone += flush(usize::MAX);
            assert!(pool.iter().eq(twin.iter()));
            tick += 1;
            twin.save(tick);
            // Too briefly for upkeep, so that the tiles still wait in the next turn.
            (0..90).for_each(|_| (pool.save(tick), skip_time(16)).1);
        }
    });
}
