//! `tree-map`: random lookups and inserts, against `BTreeMap`.

use std::collections::BTreeMap;
use std::iter;

use collections::TreeMap;

use crate::board::{Case, Rng, Row, Timed, rng};

/// The least work in one timed call: too long a sequence for a branch predictor to learn.
const OPERATIONS: usize = 100_000;

pub(super) fn rows() -> Vec<Row> {
    // With keys that are slow to compare there is little to win, but the row must not lose.
    let by_name = |name, ours, peer| case(name, ours, peer, 1_000).detail(1.0);
    vec![
        Row::new("tree-map", 2.0)
            .case(case("lookup, 1,000", lookup::<Ours>, lookup::<Std>, 1_000))
            .case(case("lookup, 1 million", lookup::<Ours>, lookup::<Std>, 1_000_000))
            .case(case("insert, 1,000", insert::<Ours>, insert::<Std>, 1_000))
            .case(case("insert, 1 million", insert::<Ours>, insert::<Std>, 1_000_000))
            .case(by_name("lookup, 1,000 strings", lookup::<Ours<String>>, lookup::<Std<String>>))
            .case(by_name("insert, 1,000 strings", insert::<Ours<String>>, insert::<Std<String>>)),
    ]
}

type Ours<K = u64> = TreeMap<K, u64>;
type Std<K = u64> = BTreeMap<K, u64>;

fn case(name: &str, ours: fn(usize) -> Timed, peer: fn(usize) -> Timed, len: usize) -> Case {
    Case::new(name).keel("TreeMap", move || ours(len)).peer("BTreeMap", move || peer(len))
}

trait Key: Ord + Clone {
    fn random(rng: &mut Rng) -> Self;
}

impl Key for u64 {
    fn random(rng: &mut Rng) -> Self {
        rng.u64(..)
    }
}

impl Key for String {
    fn random(rng: &mut Rng) -> Self {
        format!("assets/textures/{:08x}.png", rng.u32(..))
    }
}

trait Map: Default + 'static {
    type Key: Key;

    fn add(&mut self, key: Self::Key);
    fn find(&self, key: &Self::Key) -> Option<&u64>;
}

macro_rules! impl_map {
    ($($map:ident),*) => {$(
        impl<K: Key + 'static> Map for $map<K, u64> {
            type Key = K;

            #[inline]
            fn add(&mut self, key: K) {
                self.insert(key, 1);
            }

            #[inline]
            fn find(&self, key: &K) -> Option<&u64> {
                self.get(key)
            }
        }
    )*};
}
impl_map!(TreeMap, BTreeMap);

fn random_keys<K: Key>(rng: &mut Rng, count: usize) -> Vec<K> {
    iter::repeat_with(|| K::random(rng)).take(count).collect()
}

/// Reads the values of random keys, in a map that grew by random inserts.
fn lookup<M: Map>(len: usize) -> Timed {
    let mut rng = rng();
    let keys: Vec<M::Key> = random_keys(&mut rng, len);
    let mut map = M::default();
    keys.iter().for_each(|key| map.add(key.clone()));
    let wanted: Vec<_> = (0..OPERATIONS).map(|_| keys[rng.usize(..len)].clone()).collect();
    Timed::new(OPERATIONS, move || wanted.iter().filter_map(|key| map.find(key)).sum::<u64>())
}

/// Fills empty maps to `len` entries, each with its own keys. Dropping them is not timed.
fn insert<M: Map>(len: usize) -> Timed {
    let operations = len.max(OPERATIONS);
    let keys: Vec<M::Key> = random_keys(&mut rng(), operations);
    Timed::with_set_up(
        operations,
        (Vec::new(), Vec::new()),
        move |(maps, fresh): &mut (Vec<M>, Vec<M::Key>)| {
            maps.clear();
            maps.resize_with(operations / len, M::default);
            fresh.clone_from(&keys);
        },
        move |(maps, fresh)| {
            let mut keys = fresh.drain(..);
            for map in maps {
                keys.by_ref().take(len).for_each(|key| map.add(key));
            }
        },
    )
}
