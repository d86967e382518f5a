//! `Pool` beside slotmap and slab. Each is sized up front, and filled before the clock starts.

use std::hint::black_box;

use mem_alloc::Pool;
use slab::Slab;
use slotmap::{DefaultKey, SlotMap};

use crate::board::{Case, Row, Timed, rng};

const SLOTS: usize = 100_000;
const BATCH: usize = 1_000;

type Value = [u64; 8];
type Keel = Pool<Value>;
type Slots = SlotMap<DefaultKey, Value>;

pub(super) fn rows() -> Vec<Row> {
    // slab has no generations, so it is a peer only where no key is checked.
    macro_rules! keyed {
        ($name:literal, $work:ident $(, $batch:tt)?) => {
            Case::new($name)
                .keel("Pool", || $work::<_ $(, $batch)?>(Keel::with_capacity(SLOTS)))
                .peer("slotmap", || $work::<_ $(, $batch)?>(Slots::with_capacity(SLOTS)))
                .shown("slab", || $work::<_ $(, $batch)?>(Slab::with_capacity(SLOTS)))
                .shown("Pool, prefaulted", || $work::<_ $(, $batch)?>(prefaulted()))
        };
    }
    vec![
        Row::new("pool-churn", 1.2)
            .case(keyed!("100,000 live, replaced one at a time", churn, 1))
            .case(keyed!("100,000 live, replaced 1,000 at a time", churn, BATCH)),
        Row::new("pool-lookup", 1.0).case(keyed!("100,000 random keys", lookup)),
        Row::new("pool-iterate", 5.0).case(
            Case::new("a random half of 100,000 slots")
                .keel("Pool", || iterate(Keel::with_capacity(SLOTS)))
                .peer("slotmap", || iterate(Slots::with_capacity(SLOTS)))
                .peer("slab", || iterate(Slab::with_capacity(SLOTS)))
                .shown("Pool, prefaulted", || iterate(prefaulted())),
        ),
    ]
}

fn prefaulted() -> Keel {
    let mut pool = Keel::with_capacity(SLOTS);
    pool.prefault(usize::MAX).expect("the pool fits in memory");
    pool
}

/// Removes `N` values at random, then inserts as many.
fn churn<S: Store, const N: usize>(mut store: S) -> Timed {
    let mut keys = fill(&mut store);
    let victims = random_positions(N);
    Timed::new(victims.len(), move || {
        for batch in victims.as_chunks::<N>().0 {
            for &at in batch {
                black_box(store.remove(keys[at as usize]));
            }
            for &at in batch {
                keys[at as usize] = store.insert([u64::from(at); 8]);
            }
        }
    })
}

fn lookup<S: Store>(mut store: S) -> Timed {
    let keys = fill(&mut store);
    let keys: Vec<_> = random_positions(1).into_iter().map(|at| keys[at as usize]).collect();
    Timed::new(keys.len(), move || {
        keys.iter().filter_map(|&key| store.get(key)).map(|value| value[0]).sum::<u64>()
    })
}

fn iterate<S: Store>(mut store: S) -> Timed {
    let mut keys = fill(&mut store);
    rng().shuffle(&mut keys);
    for &key in &keys[SLOTS / 2..] {
        store.remove(key);
    }
    Timed::new(SLOTS / 2, move || black_box(&store).values().map(|value| value[0]).sum::<u64>())
}

fn fill<S: Store>(store: &mut S) -> Vec<S::Key> {
    (0..SLOTS as u64).map(|number| store.insert([number; 8])).collect()
}

/// `SLOTS` random positions, in runs of `batch` that have no repeats.
fn random_positions(batch: usize) -> Vec<u32> {
    let mut rng = rng();
    let mut all: Vec<_> = (0..SLOTS as u32).collect();
    let draw = |count| {
        let at = count % batch;
        all.swap(at, rng.usize(at..SLOTS));
        all[at]
    };
    (0..SLOTS).map(draw).collect()
}

trait Store: 'static {
    type Key: Copy;

    fn insert(&mut self, value: Value) -> Self::Key;
    fn remove(&mut self, key: Self::Key) -> Value;
    fn get(&self, key: Self::Key) -> Option<&Value>;
    fn values(&self) -> impl Iterator<Item = &Value>;
}

macro_rules! store {
    ($store:ty, $key:ty, $remove:ident, |$this:ident| $values:expr) => {
        impl Store for $store {
            type Key = $key;

            #[inline(always)]
            fn insert(&mut self, value: Value) -> $key {
                <$store>::insert(self, value)
            }

            #[inline(always)]
            fn remove(&mut self, key: $key) -> Value {
                <$store>::$remove(self, key).expect("the key is live")
            }

            #[inline(always)]
            fn get(&self, key: $key) -> Option<&Value> {
                <$store>::get(self, key)
            }

            #[inline(always)]
            fn values(&self) -> impl Iterator<Item = &Value> {
                let $this = self;
                $values
            }
        }
    };
}

store!(Keel, mem_alloc::Key<Value>, remove, |pool| Keel::values(pool));
store!(Slots, DefaultKey, remove, |map| Slots::values(map));
store!(Slab<Value>, usize, try_remove, |slab| slab.iter().map(|(_, value)| value));
