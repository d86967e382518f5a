//! The order in which the hash maps iterate. Replays and lockstep peers rely on the pinned values,
//! so a change that alters one is wrong.

use collections::{ChainedMap, FixedMap, HashMap, Interner};
use mem_alloc::Stack;

/// A number that depends on the order of `keys`, and not on the hasher that is being tested.
fn digest<'a>(keys: impl Iterator<Item = &'a u32>) -> u64 {
    keys.fold(0, |sum, &key| (sum ^ u64::from(key)).wrapping_mul(0x0100_0000_01b3).rotate_left(5))
}

/// The number of inserts behind the pinned orders.
const PINNED: u32 = 600;

/// Inserts and removes scattered keys, enough to make entries hop, split and go on chains.
macro_rules! churned {
    ($map:expr) => {
        churned!($map, if cfg!(miri) { 30 } else { PINNED })
    };
    ($map:expr, $count:expr) => {{
        let mut map = $map;
        let key = |number: u32| number.wrapping_mul(number).wrapping_mul(0x9e37_79b1) ^ number;
        for number in 0..$count {
            map.insert(key(number), ());
            if number % 3 == 2 {
                map.remove(&key(number / 2));
            }
        }
        map
    }};
}

#[test]
fn order_of_a_fixed_map_is_pinned() {
    assert_eq!(
        digest(churned!(FixedMap::with_capacity(401), PINNED).keys()),
        0xdbdc_4c94_1eff_8430
    );
}

#[test]
fn order_of_a_fixed_map_that_has_had_no_removal_is_pinned() {
    assert_eq!(
        digest(FixedMap::<_, _>::from_iter((0..200).map(|key| (key, ()))).keys()),
        0xa27a_b7fa_f7aa_e473
    );
}

#[test]
fn order_of_a_chained_map_is_pinned() {
    let mut map = churned!(ChainedMap::new(), PINNED);
    let grown = digest(map.keys());
    map.retain(|key, ()| key % 4 == 0);
    map.shrink_to_fit();
    assert_eq!([grown, digest(map.keys())], [0x413e_4cb7_f831_61d2, 0xe52b_b3d0_cacb_9b45]);
}

#[test]
fn order_of_an_interner_is_pinned() {
    let mut names = Interner::new();
    "a b c d e f g h i j".split(' ').for_each(|name| _ = names.intern(name));
    assert_eq!(String::from_iter(names.iter().map(|(_, name)| name)), "agfjbidehc");
}

#[test]
fn order_does_not_depend_on_the_allocator() {
    let stack = Stack::with_capacity(1 << 20);
    let fixed = churned!(FixedMap::with_capacity_in(401, &stack));
    assert!(fixed.keys().eq(churned!(FixedMap::with_capacity(401)).keys()));
    assert!(churned!(ChainedMap::new_in(&stack)).keys().eq(churned!(ChainedMap::new()).keys()));
    assert!(churned!(HashMap::new_in(&stack)).keys().eq(churned!(HashMap::new()).keys()));
}

#[test]
fn order_of_a_chained_map_does_not_depend_on_its_capacity() {
    let mut roomy = churned!(ChainedMap::with_capacity(2_000));
    let mut tight = churned!(ChainedMap::new());
    assert!(roomy.keys().eq(tight.keys()));
    [&mut roomy, &mut tight].into_iter().for_each(|map| map.shrink_to(1_000));
    assert!(roomy.keys().eq(tight.keys()));
}

#[test]
fn clone_has_the_order_of_its_original_also_after_the_same_calls() {
    macro_rules! check {
        ($map:expr) => {{
            let mut map = churned!($map);
            map.retain(|key, ()| key % 8 != 0);
            let (clone, mut reused) = (map.clone(), $map);
            reused.insert(1, ());
            reused.clone_from(&map);
            assert!(clone.keys().eq(map.keys()) && reused.keys().eq(map.keys()));
            let later = [map, clone, reused].map(|map| digest(churned!(map).keys()));
            assert_eq!(later, [later[0]; 3]);
        }};
    }
    check!(FixedMap::with_capacity(600));
    check!(ChainedMap::new());
    check!(HashMap::new());
}
