//! A pool's clone plays on as the pool does.

use std::cell::Cell;
use std::fmt::Debug;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;

use mem_alloc::api::Global;
use mem_alloc::{AllocErrorKind, Buffer, Parent, Pool, Stack};
use static_assertions::{assert_impl_all, assert_not_impl_any};
use test_support::{Random, heap_calls, seed};

use crate::pool_twins::{CALLS, age, assert_twins};

assert_impl_all!(Pool<String>: Clone);
assert_impl_all!(Pool<String, Parent<Global>>: Clone);
// Two threads that share such a pool would use the stack at once.
assert_not_impl_any!(Pool<u8, Parent<&'static Stack>>: Clone);

fn every_copy_plays_on<T: Clone + PartialEq + Debug>(make: fn(usize) -> T) {
    let random = &mut Random::new(seed(1));
    for _ in 0..if cfg!(miri) { 1 } else { 6 } {
        let capacity = random.below(CALLS / 3);
        let mut pool = Pool::with_capacity(capacity);
        let keys = &mut age(&mut pool, make, CALLS, random);

        let mut clone = pool.clone();
        assert_eq!(clone.capacity(), capacity);
        assert_twins(&mut pool, &mut clone, keys, make, random);

        for other_capacity in [capacity, capacity / 2, capacity + 9] {
            let mut other = Pool::with_capacity(other_capacity);
            age(&mut other, make, CALLS, random);
            other.clone_from(&pool);
            assert_eq!(other.capacity(), capacity);
            assert_twins(&mut pool, &mut other, keys, make, random);
        }

        let mut in_parent = pool.clone_in(Global).clone();
        assert_twins(&mut pool, &mut in_parent, keys, make, random);
    }
}

#[test]
fn copies_of_values_that_own_memory_play_on() {
    every_copy_plays_on(|number| (Box::new(number), [number; 40]));
}

#[test]
fn copies_of_plain_values_play_on() {
    every_copy_plays_on(|number| [number as u8; 333]);
}

#[test]
fn copies_of_zero_sized_values_play_on() {
    every_copy_plays_on(|_| ());
}

#[test]
fn a_pool_with_no_set_capacity_has_copies_that_grow() {
    let (random, make) = (&mut Random::new(seed(2)), |number| number);
    let mut pool = Pool::new();
    let keys = &mut age(&mut pool, make, CALLS, random);
    let mut clone = pool.clone();
    assert_eq!(clone.capacity(), pool.capacity());
    assert_twins(&mut pool, &mut clone, keys, make, random);

    let mut growing = pool.clone_in(Global);
    assert!(growing.capacity() <= 2 * keys.len().max(2));
    assert_twins(&mut pool, &mut growing, keys, make, random);

    let mut smaller = Pool::new_in(Global);
    smaller.clone_from(&growing);
    assert_twins(&mut pool, &mut smaller, keys, make, random);
}

#[test]
fn clone_from_allocates_nothing_and_lets_values_keep_their_memory() {
    let mut pool = Pool::with_capacity_in(8, Global);
    let key = pool.insert("first".to_owned());
    let mut copy = pool.clone();
    let (slot, text) = (&raw const copy[key], copy[key].as_ptr());
    pool[key].replace_range(.., "later");
    let before = heap_calls();
    copy.clone_from(&pool);
    assert_eq!((heap_calls(), &raw const copy[key], copy[key].as_ptr()), (before, slot, text));
    assert_eq!(copy[key], "later");
}

#[test]
fn a_clone_refuses_the_keys_that_its_original_refuses_and_those_of_what_it_replaced() {
    let [mut pool, mut other] = [(); 2].map(|()| Pool::with_capacity(1));
    let (own, foreign) = (pool.insert(1), other.insert(2));
    other.clone_from(&pool);
    assert_eq!([own, foreign].map(|key| other.get(key)), [Some(&1), None]);
    assert_eq!(pool.clone().get(foreign), None);
}

#[test]
fn a_pool_on_a_buffer_takes_a_copy_that_fits_and_refuses_one_that_does_not() {
    let mut bytes = test_support::filled(256, 0xFF);
    let (mut small, mut pool) =
        (Pool::with_backing(Buffer::new(&mut bytes)), Pool::with_capacity(99));
    let key = pool.insert(7u64);
    small.try_clone_from(&pool).unwrap();
    (0..98).for_each(|number| _ = pool.insert(number));
    assert_eq!(small.try_clone_from(&pool).unwrap_err().kind(), AllocErrorKind::Full);
    assert!(small.iter().eq([(key, &7)]));
}

/// Panics when the count of clones and drops that is left runs out.
struct Fragile(Rc<Cell<usize>>);

impl Fragile {
    fn wear(&self) {
        assert_ne!(self.0.replace(self.0.get().wrapping_sub(1)), 0, "worn out");
    }
}

impl Clone for Fragile {
    fn clone(&self) -> Self {
        self.wear();
        Self(Rc::clone(&self.0))
    }
}

impl Drop for Fragile {
    fn drop(&mut self) {
        self.wear();
    }
}

#[test]
#[cfg_attr(panic = "abort", ignore = "needs unwinding")]
fn a_panic_in_any_clone_or_drop_of_a_copy_drops_each_value_once() {
    let left = Rc::new(Cell::new(usize::MAX));
    let pool_of = |is_kept: fn(usize) -> bool| {
        let mut pool = Pool::with_capacity(8);
        (0..8).for_each(|_| _ = pool.insert(Fragile(Rc::clone(&left))));
        pool.retain(|key, _| is_kept(key.index()));
        pool
    };
    let source = pool_of(|slot| slot % 2 == 0);
    // Two drops, two clones into vacant slots, and two clones that each replace a value.
    for calls in 0..=8 {
        let mut copy = pool_of(|slot| slot % 4 > 1);
        copy.insert(Fragile(Rc::clone(&left)));
        copy.retain(|key, _| key.index() != 5);
        left.set(calls);
        let outcome = catch_unwind(AssertUnwindSafe(|| copy.clone_from(&source)));
        left.set(usize::MAX);
        assert_eq!(outcome.is_ok(), calls == 8);
        assert_eq!(Rc::strong_count(&left), 1 + source.len() + copy.iter().count());
    }
    left.set(2);
    assert!(catch_unwind(AssertUnwindSafe(|| source.clone())).is_err());
    assert_eq!(Rc::strong_count(&left), 1 + source.len());
}
