//! Which pools accept which keys once there are saves.

use std::collections::{BTreeMap, HashMap};

use mem_alloc::{Key, Pool};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::any_input::Format;

fn reload<T: Serialize + DeserializeOwned>(value: &T) -> T {
    Format::Postcard.read(&Format::Postcard.write(value)).unwrap()
}

/// A pool whose one value is in a slot that has held `earlier` others.
fn aged(earlier: usize) -> (Pool<usize>, Key<usize>) {
    let mut pool = Pool::with_capacity(1);
    for _ in 0..earlier {
        let key = pool.insert(0);
        pool.remove(key);
    }
    let key = pool.insert(earlier);
    (pool, key)
}

#[test]
fn pools_refuse_each_others_keys_unless_a_save_may_have_made_one_from_the_other() {
    // These tests make far fewer than 2,046 pools, so no two share a serial number.
    for earlier in [0, 511, 512, 1 << 17] {
        let [(original, own), (peer, peers), (unsaved, foreign)] = [earlier; 3].map(aged);
        assert_eq!(Format::Postcard.write(&original), Format::Postcard.write(&peer));
        let loaded = reload(&original);
        let keys = [own, peers, foreign, loaded.keys().next().unwrap(), reload(&own)];
        let accepted = |pool: &Pool<usize>| keys.map(|key| pool.get(key) == Some(&earlier));
        assert_eq!(accepted(&original), [true, false, false, true, true]);
        assert_eq!(accepted(&unsaved), [false, false, true, false, true]);
        assert_eq!(accepted(&loaded), [true, true, false, true, true]);
        assert_eq!(accepted(&reload(&loaded)), accepted(&loaded));
        assert_eq!(keys, [own; 5]);
    }
}

#[test]
fn a_dead_key_stays_dead_in_every_form_and_in_every_copy() {
    let (mut pool, dead) = aged(511);
    pool.remove(dead);
    let mut loaded = reload(&pool);
    let live = pool.insert(1);
    assert_eq!(loaded.insert(1), live);
    for pool in [pool, loaded] {
        assert_eq!([dead, reload(&dead), live].map(|key| pool.contains(key)), [false, false, true]);
    }
    assert_ne!(reload(&dead), live);
}

#[test]
fn a_loaded_map_is_searched_by_the_keys_of_the_pool() {
    let (_, key) = aged(3);
    for format in Format::ALL {
        let saved = format.write(&BTreeMap::from([(key, 5)]));
        assert_eq!(format.read::<HashMap<Key<usize>, i32>>(&saved).unwrap()[&key], 5);
        assert_eq!(format.read::<BTreeMap<Key<usize>, i32>>(&saved).unwrap()[&key], 5);
    }
}
