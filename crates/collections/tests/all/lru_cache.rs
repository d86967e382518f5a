//! `LruCache`, against a vector that is in the order of use.

use std::cell::Cell;
use std::hash::{BuildHasher, BuildHasherDefault, Hash, Hasher};
use std::ptr;

use collections::{DefaultHashBuilder, LruCache};
use mem_alloc::Stack;
use test_support::Random;

use crate::support::{Counted, Element, TestAllocator, burns, live, panics, steps};

/// Gives neighbouring keys one hash, so that windows fill and entries move.
#[derive(Default)]
struct Crowding(u64);

impl Hasher for Crowding {
    fn write(&mut self, bytes: &[u8]) {
        self.0 = u64::from(bytes[0] / 5);
    }

    fn finish(&self) -> u64 {
        self.0
    }
}

fn agrees(capacity: usize, hasher: impl BuildHasher + Clone) {
    let mut random = Random::new(capacity as u64);
    let mut cache = LruCache::with_capacity_and_hasher(capacity, hasher);
    let mut model = Vec::<(u8, usize)>::new();
    for step in 0..capacity + steps(1500) {
        let key = random.below(2 * capacity + 2) as u8;
        let place = model.iter().position(|entry| entry.0 == key);
        assert_eq!(cache.peek(&key), place.map(|place| &model[place].1));
        let old = place.map(|place| model.remove(place));
        match if step < capacity { 0 } else { random.below(8) } {
            0..=2 => {
                model.push((key, step));
                let evicted = (model.len() > capacity).then(|| model.remove(0));
                assert_eq!(cache.push(key, step), old.or(evicted));
            }
            3 | 4 if capacity != 0 => {
                model.push(old.unwrap_or((key, step)));
                model.drain(..model.len().saturating_sub(capacity));
                assert_eq!(*cache.get_or_insert_with(key, || step), model[model.len() - 1].1);
            }
            5 => {
                model.extend(old);
                assert_eq!(cache.get(&key), old.as_ref().map(|entry| &entry.1));
            }
            _ => assert_eq!(cache.remove(&key), old.map(|entry| entry.1)),
        }
        match step % 500 {
            29 | 229 => {
                assert_eq!(cache.pop_oldest(), (!model.is_empty()).then(|| model.remove(0)));
            }
            50 => cache = cache.clone(),
            499 => (cache.clear(), model.clear()).0,
            _ => {}
        }
        if !cfg!(miri) || step % 16 == 0 {
            let expected = model.iter().map(|(key, value)| (key, value));
            assert!(cache.iter().eq(expected.clone()) && cache.iter().rev().eq(expected.rev()));
        }
    }
}

#[test]
fn evicts_what_was_least_recently_used() {
    agrees(18, BuildHasherDefault::<Crowding>::default());
    for capacity in [0, 1, 2, 9, 72].into_iter().filter(|_| !cfg!(miri)) {
        agrees(capacity, DefaultHashBuilder::default());
        agrees(capacity, BuildHasherDefault::<Crowding>::default());
    }
}

#[test]
fn the_order_follows_an_oldest_or_newest_entry_that_moves() {
    // The hasher keeps the second part. The first three keys lie in the window of the others, so one
    // has to make way for the last.
    let key = |number: u8| (number, if number < 3 { 10u8 } else { 0 });
    let hasher = BuildHasherDefault::<Crowding>::default();
    let mut cache = LruCache::with_capacity_and_hasher(18, hasher);
    cache.extend((0..8).map(|number| (key(number), number)));
    let mut moved = [false; 2];
    for oldest in 0..8 {
        let addresses = |cache: &LruCache<_, u8, _>| {
            [oldest, (oldest + 7) % 8].map(|end| cache.peek(&key(end)).map(ptr::from_ref))
        };
        let mut copy = cache.clone();
        let before = addresses(&copy);
        copy.push(key(8), 8);
        let after = addresses(&copy);
        moved = [0, 1].map(|end| moved[end] || before[end] != after[end]);

        let expected = (oldest..8).chain(0..oldest).chain([8]);
        let numbers = copy.iter().map(|(_, &number)| number);
        assert!(numbers.clone().eq(expected.clone()) && numbers.rev().eq(expected.rev()));
        cache.get(&key(oldest));
    }
    assert_eq!(moved, [true; 2]);
}

#[test]
fn keys_that_panic_or_hash_at_random_leave_the_order_whole() {
    #[derive(Clone, PartialEq, Eq)]
    struct Fickle(Counted, Cell<u8>);

    impl Hash for Fickle {
        fn hash<H: Hasher>(&self, state: &mut H) {
            state.write_u8(self.0.clone().key() ^ self.1.replace(self.0.key() % 3));
        }
    }

    let mut random = Random::new(1);
    let [mut cache, mut other] = [9, 9].map(LruCache::with_capacity);
    for _ in 0..steps(2000) {
        let key = Fickle(Counted::new(random.below(16) as u8), Cell::new(0));
        burns(random.below(12), || match random.below(20) {
            0 => cache.clear(),
            1 => other.clone_from(&cache),
            4 => std::mem::swap(&mut cache, &mut other),
            2 => drop(cache.pop_oldest()),
            3 => drop(cache.remove(&key)),
            5..10 => drop(cache.push(key, Counted::new(0))),
            _ => _ = cache.get_or_insert_with(key, || Counted::new(0)),
        });
        let keys = Vec::from_iter(cache.iter().map(|(key, _)| key.0.key()));
        assert!(cache.iter().rev().map(|(key, _)| key.0.key()).eq(keys.into_iter().rev()));
    }
    drop((cache, other));
    assert_eq!(live(), 0);
}

#[test]
fn lack_of_room_is_reported() {
    let stack = Stack::with_capacity(1024);
    assert!(LruCache::<u64, u64, _, _>::try_with_capacity_in(100, &stack).is_err());
    assert!(LruCache::<(), ()>::try_with_capacity(1 << 31).is_err());
    assert!(panics(|| *LruCache::with_capacity(0).get_or_insert_with(1, || 2)));

    let mut cache = LruCache::with_capacity_in(2, &stack);
    cache.extend((0..100u8).zip(1u8..));
    assert_eq!(format!("{cache:?}"), "{98: 99, 99: 100}");
}

#[test]
fn rolling_back_allocates_nothing() {
    let allocator = TestAllocator::default();
    let mut cache = LruCache::with_capacity_in(3, &allocator);
    cache.extend([(1, 2), (3, 4)]);
    let saved = cache.clone();
    allocator.set_full(true);
    cache.extend([(1, 5), (6, 7), (8, 9)]);
    cache.clone_from(&saved);
    assert!(cache.iter().eq(&saved));
}
