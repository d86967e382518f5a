//! A pool that was saved and loaded plays on as the pool does. The formats, the stored shapes and
//! damaged saves are tested in `test-support/projects/saves`, which the sanitizers do not build.

use std::hash::{BuildHasher, RandomState};

use mem_alloc::api::Global;
use mem_alloc::pool::DisjointError;
use mem_alloc::{Key, Parent, Pool, Rollback};
use serde_json::{from_str, to_string};
use test_support::{Random, seed};

use crate::pool_twins::{CALLS, age, assert_twins};

#[test]
fn a_loaded_pool_plays_on_and_writes_the_same_text() {
    let (random, make) = (&mut Random::new(seed(1)), |number| Box::new(number));
    for round in 0..if cfg!(miri) { 2 } else { 12 } {
        let mut pool =
            if round % 2 == 0 { Pool::new() } else { Pool::with_capacity(random.below(99)) };
        let keys = &mut age(&mut pool, make, CALLS, random);
        let mut loaded: Pool<_> = from_str(&to_string(&pool).unwrap()).unwrap();
        assert_twins(&mut pool, &mut loaded, keys, make, random);

        let text = to_string(&pool).unwrap();
        assert_eq!(to_string(&loaded).unwrap(), text);
        let mut in_parent: Pool<_, Parent<Global>> = from_str(&text).unwrap();
        let keys = &mut from_str(&to_string(keys).unwrap()).unwrap();
        assert_twins(&mut pool, &mut in_parent, keys, make, random);
    }
}

#[test]
fn a_key_and_its_loaded_form_are_one_key_to_get_disjoint_mut() {
    let mut pool = Pool::with_capacity(1);
    let key = pool.insert(1);
    let loaded: Key<i32> = from_str(&to_string(&key).unwrap()).unwrap();
    assert_eq!(pool.get_disjoint_mut([key, loaded]), Err(DisjointError::Repeated(1)));
    assert_eq!((pool.remove(loaded), pool.get(key)), (Some(1), None));
}

#[test]
#[cfg_attr(miri, ignore = "slow, and comparing keys is safe code")]
fn keys_from_any_pool_or_save_compare_and_hash_as_their_index_and_generation() {
    let mut keys = Vec::new();
    for count in [1, 1023, 1025, (1 << 18) + 1, i32::MAX] {
        let text = format!(
            r#"{{"version":1,"capacity":2,"counts":[1,{count}],"free":[],"values":[5,6]}}"#
        );
        keys.extend(from_str::<Pool<u8>>(&text).unwrap().keys());
    }
    for mut pool in [(); 2].map(|()| Pool::with_capacity(2)) {
        for generation in 0..=512 {
            let both = [pool.insert(0), pool.insert(0)];
            keys.extend(both.into_iter().filter(|_| [0, 511, 512].contains(&generation)));
            pool.clear();
        }
    }
    keys.extend(from_str::<Vec<Key<u8>>>(&to_string(&keys).unwrap()).unwrap());

    let hasher = RandomState::new();
    let facts = |key: Key<u8>| (key, (key.index(), key.generation()), hasher.hash_one(key));
    let keys = Vec::from_iter(keys.into_iter().map(facts));
    for (key, name, hash) in &keys {
        for (other, others_name, others_hash) in &keys {
            assert_eq!(
                (key == other, key.cmp(other)),
                (name == others_name, name.cmp(others_name))
            );
            assert!(key != other || hash == others_hash);
        }
    }
}

#[test]
fn a_slot_that_retired_after_a_tick_is_in_use_again_after_going_back() {
    let text = r#"{"version":1,"capacity":2,"counts":[2147483647,1],"free":[],"values":[5,6]}"#;
    let mut pool = Rollback::new(from_str::<Pool<u8>>(text).unwrap(), 1);
    let last = pool.keys().next().unwrap();
    pool.save(0);
    assert_eq!((last.generation(), pool.remove(last)), ((1 << 30) - 1, Some(5)));
    assert!(pool.try_insert(7).is_err());

    let mut loaded: Pool<u8> = from_str(&to_string(&pool).unwrap()).unwrap();
    loaded.clear();
    assert_eq!((loaded.insert(7).index(), loaded.try_insert(8).ok()), (1, None));

    pool.restore(0).unwrap();
    assert_eq!(to_string(&pool).unwrap(), text);
}

#[test]
fn a_loaded_rollback_has_the_pool_and_an_empty_history_of_sixteen_saves() {
    let mut units = Rollback::new(Pool::with_capacity(4), 2);
    let orc = units.insert(10u8);
    units.save(99);
    let text = to_string(&units).unwrap();

    let mut loaded: Rollback<u8> = from_str(&text).unwrap();
    assert_eq!((loaded[orc], loaded.ticks().count()), (10, 0));
    for tick in 0..20 {
        loaded.save(tick);
        loaded[orc] += 1;
    }
    assert!(loaded.ticks().eq(4..20));
    loaded.restore(4).unwrap();
    assert_eq!(loaded[orc], 14);

    let in_parent: Rollback<u8, Parent<Global>> = from_str(&text).unwrap();
    assert_eq!(to_string(&in_parent).unwrap(), text);
    assert!(from_str::<Rollback<u8>>(&text.replace("[10]", "[]")).is_err());
}
