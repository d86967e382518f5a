//! `Pool` against a map, on every backing.

use std::collections::{BTreeMap, HashSet};
use std::fmt::Debug;

use mem_alloc::api::Global;
use mem_alloc::{AllocErrorKind, Backing, Buffer, Key, Parent, Pool};
use proptest::prelude::*;

#[derive(Clone, Debug)]
enum Step {
    Insert(usize),
    Remove { from: usize, count: usize },
    Retain(usize),
    Drain(usize),
    Clear,
    Trim(usize),
    Prefault(usize),
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let bytes = || prop_oneof![0..40_000usize, Just(usize::MAX)];
    let step = prop_oneof![
        6 => (1..if cfg!(miri) { 12 } else { 90usize }).prop_map(Step::Insert),
        5 => (0..999usize, 1..70usize).prop_map(|(from, count)| Step::Remove { from, count }),
        1 => (2..40usize).prop_map(Step::Retain),
        1 => (0..9usize).prop_map(Step::Drain),
        1 => Just(Step::Clear),
        4 => bytes().prop_map(Step::Trim),
        1 => bytes().prop_map(Step::Prefault),
    ];
    prop::collection::vec(step, if cfg!(miri) { 4..5 } else { 1..40 })
}

struct Model<T, B: Backing> {
    pool: Pool<T, B>,
    /// Each value, and the address that it was given.
    live: BTreeMap<Key<T>, (T, *const T)>,
    issued: HashSet<Key<T>>,
    peak: usize,
    make: fn(usize) -> T,
}

impl<T: PartialEq + Debug, B: Backing> Model<T, B> {
    fn run(pool: Pool<T, B>, make: fn(usize) -> T, steps: &[Step]) {
        let mut model = Self { pool, live: BTreeMap::new(), issued: HashSet::new(), peak: 0, make };
        for step in steps {
            model.apply(step);
            model.check();
        }
        let expected = model.live.into_iter().map(|(key, (value, _))| (key, value));
        assert!(model.pool.into_iter().eq(expected));
    }

    fn apply(&mut self, step: &Step) {
        let Self { pool, live, .. } = self;
        match *step {
            Step::Insert(count) => (0..count).for_each(|_| self.insert()),
            Step::Remove { from, count } => {
                let keys = live.keys().copied().skip(from % live.len().max(1)).take(count);
                for key in Vec::from_iter(keys) {
                    assert_eq!(pool.remove(key), live.remove(&key).map(|(value, _)| value));
                    assert_eq!(pool.remove(key), None);
                }
            }
            Step::Retain(every) => {
                pool.retain(|key, value| *value == live[&key].0 && key.index() % every == 0);
                live.retain(|key, _| key.index() % every == 0);
            }
            Step::Drain(count) => {
                let expected = std::mem::take(live).into_iter().map(|(key, entry)| (key, entry.0));
                assert!(pool.drain().take(count).eq(expected.take(count)));
            }
            Step::Clear => {
                pool.clear();
                live.clear();
            }
            Step::Trim(bytes) => {
                let before = pool.stats().committed;
                let given_back = pool.trim(bytes);
                assert!(given_back <= bytes);
                assert!(pool.stats().committed <= before - given_back);
            }
            Step::Prefault(bytes) => {
                pool.prefault(bytes).unwrap();
                assert!(pool.stats().committed >= bytes.min(pool.stats().capacity));
            }
        }
    }

    fn insert(&mut self) {
        let number = self.issued.len();
        match self.pool.try_insert((self.make)(number)) {
            Ok(key) => {
                assert!(self.issued.insert(key), "{key:?} was given out twice");
                self.live.insert(key, ((self.make)(number), &raw const self.pool[key]));
                self.peak = self.peak.max(self.live.len());
            }
            Err(error) => {
                assert_eq!(
                    (error.kind(), self.live.len()),
                    (AllocErrorKind::Full, self.pool.capacity())
                );
                assert_eq!(error.into_value(), (self.make)(number));
            }
        }
    }

    fn check(&mut self) {
        let Self { pool, live, .. } = self;
        for key in &self.issued {
            assert_eq!(pool.get(*key).map(std::ptr::from_ref), live.get(key).map(|entry| entry.1));
        }
        assert!(live.values().all(|(_, address)| address.is_aligned()));
        assert!(pool.iter().eq(live.iter().map(|(key, (value, _))| (*key, value))));
        let mut folded = Vec::new();
        pool.iter_mut().for_each(|(key, _)| folded.push(key));
        assert!(folded.iter().eq(live.keys()));
        assert_eq!((pool.len(), pool.keys().len()), (live.len(), live.len()));

        let stats = pool.stats();
        let bytes = [live.len(), self.peak, pool.capacity()].map(|count| count * size_of::<T>());
        assert_eq!([stats.used, stats.peak, stats.capacity], bytes);
        assert!(stats.used <= stats.committed && stats.committed <= stats.capacity);
    }
}

fn on_every_backing<T: PartialEq + Debug>(make: fn(usize) -> T, slots: usize, steps: &[Step]) {
    let bytes = slots * (size_of::<T>() + 8);
    let mut buffer = test_support::filled(bytes + 3, 0xFF);
    Model::run(Pool::with_capacity(slots), make, steps);
    Model::run(Pool::with_backing(Buffer::new(&mut buffer[3..])), make, steps);
    Model::run(Pool::with_backing(Parent::new(Global, bytes)), make, steps);
}

#[derive(Debug, PartialEq)]
#[repr(align(256))]
struct OverAligned(usize);

proptest! {
    #![proptest_config(test_support::config(24))]

    #[test]
    fn values_that_own_memory_match_the_model(slots in 0..400usize, steps in steps()) {
        on_every_backing(|number| (Box::new(number), [number; 40]), slots, &steps);
    }

    #[test]
    fn values_of_an_odd_size_match_the_model(slots in 0..400usize, steps in steps()) {
        on_every_backing(|number| [number as u8; 3], slots, &steps);
    }

    #[test]
    fn values_larger_than_a_page_match_the_model(slots in 0..40usize, steps in steps()) {
        on_every_backing(|number| [number as u8 | 1; 9001], slots, &steps);
    }

    #[test]
    fn over_aligned_values_match_the_model(slots in 0..400usize, steps in steps()) {
        on_every_backing(OverAligned, slots, &steps);
    }

    #[test]
    fn zero_sized_values_match_the_model(slots in 0..400usize, steps in steps()) {
        on_every_backing(|_| (), slots, &steps);
    }
}
