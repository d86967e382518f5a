//! `LruCache`, beside two crates that are only that.

use std::num::NonZero;

use collections::{DefaultHashBuilder, LruCache};
use schnellru::{ByLength, LruMap};

use crate::board::{Case, Row, Timed, rng};

const CAPACITY: usize = 100_000;
const REQUESTS: usize = 1 << 19;

/// Keys are drawn evenly from this many, so that a full cache has nine in ten.
const KEYS: usize = CAPACITY * 10 / 9;

pub(super) fn rows() -> Vec<Row> {
    let case = Case::new("100,000 entries of u64, 90% hits")
        .keel("LruCache", keel)
        .peer("lru", lru)
        .peer("schnellru", schnellru);
    vec![Row::new("lru", 1.1).case(case)]
}

/// Times `get_or_load` on a cache that is full already.
fn serve(mut get_or_load: impl FnMut(u64) -> u64 + 'static) -> Timed {
    let mut rng = rng();
    let keys: Vec<u64> = (0..KEYS).map(|_| rng.u64(..)).collect();
    let requests: Vec<u64> = (0..REQUESTS).map(|_| keys[rng.usize(..KEYS)]).collect();
    let mut run = move || requests.iter().fold(0, |sum, &key| sum ^ get_or_load(key));
    run();
    Timed::new(REQUESTS, run)
}

fn load(key: u64) -> u64 {
    !key
}

fn keel() -> Timed {
    let mut cache = LruCache::with_capacity(CAPACITY);
    serve(move |key| *cache.get_or_insert_with(key, || load(key)))
}

fn lru() -> Timed {
    let capacity = NonZero::new(CAPACITY).expect("it is not 0");
    let mut cache = lru::LruCache::with_hasher(capacity, DefaultHashBuilder::default());
    serve(move |key| *cache.get_or_insert(key, || load(key)))
}

fn schnellru() -> Timed {
    let mut cache: LruMap<u64, u64, _, _> =
        LruMap::with_hasher(ByLength::new(CAPACITY as u32), DefaultHashBuilder::default());
    cache.reserve_or_panic(CAPACITY);
    serve(move |key| *cache.get_or_insert(key, || load(key)).expect("the limit is not 0"))
}
