//! Random calls that are made alike on two pools, and the check that no call tells the two apart.

use std::fmt::Debug;

use mem_alloc::{Backing, Key, Pool};
use test_support::Random;

/// One call. A number picks among the keys that have been given out, live or not.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Call {
    Insert(usize),
    Remove(usize),
    Change(usize),
    Retain(usize),
    Clear,
    Trim,
}

impl Call {
    pub(crate) fn any(random: &mut Random) -> Self {
        let number = random.below(1 << 16);
        match random.below(300) {
            0 => Self::Clear,
            1..4 => Self::Retain(2 + number % 5),
            4..10 => Self::Trim,
            10..70 => Self::Change(number),
            70..170 => Self::Remove(number),
            _ => Self::Insert(number),
        }
    }
}

/// Mostly one of the latest keys, which are likely to be live.
pub(crate) fn pick<T>(keys: &[Key<T>], number: usize) -> Option<Key<T>> {
    keys.iter().rev().nth(number % keys.len().clamp(1, 100)).copied()
}

/// Makes a call, and notes any key that it gives.
pub(crate) fn play<T, B: Backing>(
    pool: &mut Pool<T, B>,
    keys: &mut Vec<Key<T>>,
    make: fn(usize) -> T,
    call: Call,
) {
    match call {
        Call::Insert(number) => keys.extend(pool.try_insert(make(number)).ok()),
        Call::Remove(number) => drop(pick(keys, number).and_then(|key| pool.remove(key))),
        Call::Change(number) => {
            if let Some(value) = pick(keys, number).and_then(|key| pool.get_mut(key)) {
                *value = make(number);
            }
        }
        Call::Retain(every) => pool.retain(|key, _| key.index() % every != 0),
        Call::Clear => pool.clear(),
        Call::Trim => _ = pool.trim(usize::MAX),
    }
}

/// Makes up to `most` random calls, and gives the keys.
pub(crate) fn age<T, B: Backing>(
    pool: &mut Pool<T, B>,
    make: fn(usize) -> T,
    most: usize,
    random: &mut Random,
) -> Vec<Key<T>> {
    let mut keys = Vec::new();
    (0..random.below(most)).for_each(|_| play(pool, &mut keys, make, Call::any(random)));
    keys
}

pub(crate) const CALLS: usize = if cfg!(miri) { 30 } else { 400 };

#[track_caller]
pub(crate) fn assert_same<T: PartialEq + Debug>(
    one: &Pool<T, impl Backing>,
    other: &Pool<T, impl Backing>,
    keys: &[Key<T>],
) {
    assert_eq!(Vec::from_iter(one), Vec::from_iter(other));
    assert_eq!(one.len(), other.len());
    for key in keys.iter().copied().chain(one.keys()).chain(other.keys()) {
        assert_eq!(one.get(key), other.get(key), "{key:?}");
    }
}

/// Checks that `copy` plays on as `original` does, which has given out `keys`.
pub(crate) fn assert_twins<T: PartialEq + Debug>(
    original: &mut Pool<T, impl Backing>,
    copy: &mut Pool<T, impl Backing>,
    keys: &mut Vec<Key<T>>,
    make: fn(usize) -> T,
    random: &mut Random,
) {
    assert_same(original, copy, keys);
    let mut copys_keys = keys.clone();
    for _ in 0..CALLS / 2 {
        let call = Call::any(random);
        play(original, keys, make, call);
        play(copy, &mut copys_keys, make, call);
    }
    assert_eq!(*keys, copys_keys);
    assert_same(original, copy, keys);
}
