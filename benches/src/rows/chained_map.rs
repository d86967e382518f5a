//! `ChainedMap` against a map that also spreads its growth, and one that does not.

use std::hint::black_box;

use collections::hashbrown::HashMap;
use collections::{ChainedMap, DefaultHashBuilder};

use crate::board::{Case, Row, Timed, WorstOf, rng};

type Chained = ChainedMap<u64, u64>;
type Griddle = griddle::HashMap<u64, u64, DefaultHashBuilder>;
type Hashbrown = HashMap<u64, u64, DefaultHashBuilder>;

/// Too many for the branch predictor to learn.
const LOOKUPS: usize = 1 << 18;

pub(super) fn rows() -> Vec<Row> {
    let worst = Row::new("chained-map-worst", 250.0).case(
        Case::new("up to 1 million")
            .keel("ChainedMap", || worst_insert::<Chained>(1_000_000))
            .peer("griddle", || worst_insert::<Griddle>(1_000_000))
            .peer("hashbrown", || worst_insert::<Hashbrown>(1_000_000)),
    );
    let mut lookup = Row::new("chained-map-lookup", 0.8);
    for (name, entries) in [("1,000", 1_000), ("50,000", 50_000), ("1 million", 1_000_000)] {
        for (outcome, hit) in [("hits", true), ("misses", false)] {
            lookup = lookup.case(
                Case::new(format!("{outcome} in {name}"))
                    .keel("ChainedMap", move || lookups(Chained::default(), entries, hit))
                    .peer("griddle", move || lookups(Griddle::default(), entries, hit))
                    .peer("griddle, not resizing", move || lookups(presized(entries), entries, hit))
                    .shown("hashbrown", move || lookups(Hashbrown::default(), entries, hit)),
            );
        }
    }
    vec![worst, lookup]
}

trait Map: Default + 'static {
    fn put(&mut self, key: u64, value: u64) -> Option<u64>;
    fn find(&self, key: u64) -> Option<u64>;
}

macro_rules! impl_map {
    ($($map:ty),*) => {$(
        impl Map for $map {
            #[inline(always)]
            fn put(&mut self, key: u64, value: u64) -> Option<u64> {
                self.insert(key, value)
            }

            #[inline(always)]
            fn find(&self, key: u64) -> Option<u64> {
                self.get(&key).copied()
            }
        }
    )*};
}
impl_map!(Chained, Griddle, Hashbrown);

fn random_keys(count: usize) -> Vec<u64> {
    let mut rng = rng();
    (0..count).map(|_| rng.u64(..)).collect()
}

fn worst_insert<M: Map>(entries: usize) -> WorstOf {
    let keys = random_keys(entries);
    WorstOf::new(move |worst| {
        let mut map = M::default();
        for &key in &keys {
            worst.time(|| black_box(&mut map).put(key, key));
        }
    })
}

/// griddle searches two tables while it resizes, as it does for an eighth of its growth. Grown to
/// 1,000 or to 1 million entries it is caught doing so, and this one shows it the rest of the time.
fn presized(entries: usize) -> Griddle {
    Griddle::with_capacity_and_hasher(entries, DefaultHashBuilder::default())
}

fn lookups(mut map: impl Map, entries: usize, hit: bool) -> Timed {
    let keys = random_keys(entries + LOOKUPS);
    let (present, absent) = keys.split_at(entries);
    for &key in present {
        map.put(key, key);
    }
    let mut rng = rng();
    let mut any_present = || present[rng.usize(..entries)];
    let wanted: Vec<u64> =
        absent.iter().map(|&key| if hit { any_present() } else { key }).collect();
    Timed::new(LOOKUPS, move || {
        let map = black_box(&map);
        wanted.iter().filter_map(|&key| map.find(key)).fold(0, u64::wrapping_add)
    })
}
