//! `FixedMap` against hashbrown and heapless, all with Keel's default hasher.

use std::cell::LazyCell;
use std::hint::black_box;
use std::rc::Rc;

use collections::hashbrown::HashMap;
use collections::{DefaultHashBuilder, FixedMap};
use heapless::IndexMap;

use crate::board::{Case, Rng, Row, Timed, WorstOf, rng};

/// Too many for the branch predictor to learn.
const MIN_OPERATIONS: usize = 200_000;

pub(super) fn rows() -> Vec<Row> {
    let mut lookups = Row::new("fixed-map-lookup", 1.0);
    for query in [Query::Hits, Query::Misses] {
        let case = |len| {
            Case::new(format!("{query:?} in {len}").to_lowercase())
                .keel("FixedMap", move || lookup::<Keel>(len, query))
                .peer("hashbrown", move || lookup::<Hashbrown>(len, query))
        };
        lookups = lookups
            .case(case(1_000).peer("heapless", move || lookup::<Small>(1_000, query)))
            .case(case(50_000).peer("heapless", move || lookup::<Large>(50_000, query)))
            .case(case(1_000_000));
    }

    let case = |len| {
        Case::new(format!("remove and insert in {len}"))
            .keel("FixedMap", move || churn::<Keel>(len))
            .peer("hashbrown", move || churn::<Hashbrown>(len))
    };
    let in_order = |len| {
        Case::new(format!("evict in order of iteration in {len}"))
            .keel("FixedMap", move || churn_in_order::<Keel>(len))
            .peer("hashbrown", move || churn_in_order::<Hashbrown>(len))
    };
    let churns = Row::new("fixed-map-churn", 1.7)
        .case(case(1_000).peer("heapless", || churn::<Small>(1_000)))
        .case(case(50_000).peer("heapless", || churn::<Large>(50_000)))
        .case(case(1_000_000))
        .case(in_order(1_000).peer("heapless", || churn_in_order::<Small>(1_000)))
        .case(in_order(50_000).peer("heapless", || churn_in_order::<Large>(50_000)))
        .case(in_order(1_000_000));

    let worsts = Row::new("fixed-map-worst", 3000.0).case(
        Case::new("remove or insert in 100000")
            .keel("FixedMap", worst::<Keel>)
            .peer("hashbrown", worst::<Hashbrown>),
    );
    vec![lookups, churns, worsts, decay()]
}

/// Lookups after 100 million removals and inserts, with a fresh map as the peer.
fn decay() -> Row {
    // Ageing takes seconds, so the cases share it. A clone has the same slots and counters.
    let aged = Rc::new(LazyCell::new(|| {
        let mut full = Full::<Keel>::new(50_000);
        for _ in 0..100_000_000 {
            let keys = full.next_swap();
            swap(&mut *full.map, keys);
        }
        full
    }));
    let case = |query| {
        let aged = Rc::clone(&aged);
        Case::new(format!("{query:?} in 50000").to_lowercase())
            .keel("aged", move || look_up_in(Full::clone(&aged), query))
            .peer("fresh", move || lookup::<Keel>(50_000, query))
    };
    Row::guard("fixed-map-decay", 0.9).case(case(Query::Hits)).case(case(Query::Misses))
}

trait Map: 'static {
    fn with_capacity(capacity: usize) -> Box<Self>;
    fn get(&self, key: u64) -> Option<u64>;
    fn insert(&mut self, key: u64);
    fn remove(&mut self, key: u64) -> Option<u64>;
    fn keys(&self) -> impl Iterator<Item = u64>;
}

type Keel = FixedMap<u64, u64>;
type Hashbrown = HashMap<u64, u64, DefaultHashBuilder>;
// heapless holds at most 65,536 entries. Each size is half full or as near as that allows.
type Small = IndexMap<u64, u64, DefaultHashBuilder, 2_048>;
type Large = IndexMap<u64, u64, DefaultHashBuilder, 65_536>;

macro_rules! impl_map {
    ($($map:ty: $new:expr, $remove:ident;)*) => {$(
        impl Map for $map {
            fn with_capacity(capacity: usize) -> Box<Self> {
                $new(capacity)
            }

            #[inline(always)]
            fn get(&self, key: u64) -> Option<u64> {
                self.get(&key).copied()
            }

            #[inline(always)]
            fn insert(&mut self, key: u64) {
                let _ = self.insert(key, key);
            }

            #[inline(always)]
            fn remove(&mut self, key: u64) -> Option<u64> {
                self.$remove(&key)
            }

            #[inline(always)]
            fn keys(&self) -> impl Iterator<Item = u64> {
                self.keys().copied()
            }
        }
    )*};
}

impl_map! {
    Keel: |capacity| Box::new(Keel::with_capacity(capacity)), remove;
    Hashbrown: |n| Box::new(Hashbrown::with_capacity_and_hasher(n, Default::default())), remove;
    Small: |_| on_a_large_stack(), swap_remove;
    Large: |_| on_a_large_stack(), swap_remove;
}

/// heapless builds its map on the stack, and a main thread's may be too small.
fn on_a_large_stack<M: Default + Send + 'static>() -> Box<M> {
    let thread = std::thread::Builder::new().stack_size(32 << 20).spawn(Box::default);
    thread.expect("a thread should start").join().expect("making a map does not panic")
}

/// A full map, and its keys.
#[derive(Clone)]
struct Full<M> {
    map: Box<M>,
    keys: Vec<u64>,
    rng: Rng,
}

impl<M: Map> Full<M> {
    fn new(len: usize) -> Self {
        let mut rng = rng();
        let keys: Vec<_> = (0..len).map(|_| rng.u64(..)).collect();
        let mut map = M::with_capacity(len);
        keys.iter().for_each(|&key| map.insert(key));
        Self { map, keys, rng }
    }

    /// A random key to remove, and a new one to take its place.
    fn next_swap(&mut self) -> (u64, u64) {
        let (victim, new) = (self.rng.usize(..self.keys.len()), self.rng.u64(..));
        (std::mem::replace(&mut self.keys[victim], new), new)
    }
}

#[inline(always)]
fn swap(map: &mut impl Map, (old, new): (u64, u64)) -> u64 {
    let value = map.remove(old).expect("the key was inserted");
    map.insert(new);
    value
}

#[derive(Clone, Copy, Debug)]
enum Query {
    Hits,
    Misses,
}

fn lookup<M: Map>(len: usize, query: Query) -> Timed {
    look_up_in(Full::<M>::new(len), query)
}

fn look_up_in<M: Map>(Full { map, keys, mut rng }: Full<M>, query: Query) -> Timed {
    let len = keys.len();
    let next = |_| match query {
        Query::Hits => keys[rng.usize(..len)],
        Query::Misses => rng.u64(..),
    };
    let queries: Vec<_> = (0..len.max(MIN_OPERATIONS)).map(next).collect();
    Timed::new(queries.len(), move || sum_values(black_box(&*map), &queries))
}

#[inline(never)]
fn sum_values(map: &impl Map, keys: &[u64]) -> u64 {
    keys.iter().filter_map(|&key| map.get(key)).fold(0, u64::wrapping_add)
}

fn churn<M: Map>(len: usize) -> Timed {
    let plan = |(full, swaps): &mut (Full<M>, Vec<_>)| swaps.fill_with(|| full.next_swap());
    let state = (Full::new(len), vec![(0, 0); MIN_OPERATIONS]);
    Timed::with_set_up(MIN_OPERATIONS, state, plan, |(full, swaps)| swap_all(&mut *full.map, swaps))
}

#[inline(never)]
fn swap_all(map: &mut impl Map, swaps: &[(u64, u64)]) -> u64 {
    swaps.iter().map(|&keys| swap(map, keys)).fold(0, u64::wrapping_add)
}

/// A cache that, whenever it is full, evicts the first quarter of its keys in its own order. The
/// walk that finds them is timed too, since a scattered order makes it slower.
fn churn_in_order<M: Map>(len: usize) -> Timed {
    let batch = len / 4;
    let operations = MIN_OPERATIONS.next_multiple_of(batch);
    let plan = |(full, keys, _): &mut (Full<M>, Vec<_>, _)| keys.fill_with(|| full.rng.u64(..));
    let state = (Full::new(len), vec![0; operations], Vec::with_capacity(batch));
    Timed::with_set_up(operations, state, plan, move |(full, keys, evicted)| {
        let rounds = keys.chunks(batch).map(|keys| replace_first(&mut *full.map, keys, evicted));
        rounds.fold(0, u64::wrapping_add)
    })
}

#[inline(never)]
fn replace_first(map: &mut impl Map, keys: &[u64], evicted: &mut Vec<u64>) -> u64 {
    evicted.extend(map.keys().take(keys.len()));
    let sum = evicted.drain(..).filter_map(|key| map.remove(key)).fold(0, u64::wrapping_add);
    keys.iter().for_each(|&key| map.insert(key));
    sum
}

fn worst<M: Map>() -> WorstOf {
    const LEN: usize = 100_000;
    WorstOf::new(|worst| {
        let mut full = Full::<M>::new(LEN);
        for _ in 0..5 * LEN {
            let (old, new) = full.next_swap();
            worst.time(|| full.map.remove(old));
            worst.time(|| black_box(&mut full.map).insert(new));
        }
    })
}
