//! `Rollback` against a pool that is cloned at every tick, and its promises one at a time.

use std::cell::Cell;
use std::collections::VecDeque;
use std::fmt::Debug;
use std::mem;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;

use mem_alloc::api::Global;
use mem_alloc::{Backing, Key, Pool, Rollback};
use static_assertions::{assert_impl_all, assert_not_impl_any};
use test_support::{Random, heap_calls, seed};

use crate::pool_twins::{CALLS, Call, age, assert_same, assert_twins, pick, play};

assert_impl_all!(Rollback<u8>: Send, Sync);
// It would lend values that the history never hears of.
assert_not_impl_any!(Rollback<u8>: std::ops::DerefMut);
assert_not_impl_any!(Rollback<Rc<u8>>: Send, Sync);

fn matches_clones<T: Clone + PartialEq + Debug, B: Backing>(
    mut pool: Pool<T, B>,
    make: fn(usize) -> T,
    random: &mut Random,
) where
    Pool<T, B>: Clone,
{
    let mut keys = age(&mut pool, make, CALLS, random);
    let (mut model, ticks) = (pool.clone(), 1 + random.below(6));
    let (mut pool, mut saves) = (Rollback::new(pool, ticks), VecDeque::new());
    for number in 0..CALLS as u64 / 8 {
        for _ in 0..random.size(5) {
            let call = Call::any(random);
            let known = keys.len();
            match call {
                Call::Trim => continue,
                Call::Insert(number) => {
                    let key = pool.try_insert(make(number)).ok();
                    play(&mut model, &mut keys, make, call);
                    assert_eq!(key, keys.get(known).copied());
                    continue;
                }
                Call::Remove(number) => drop(pick(&keys, number).and_then(|key| pool.remove(key))),
                Call::Change(number) => {
                    if let Some(value) = pick(&keys, number).and_then(|key| pool.get_mut(key)) {
                        *value = make(number);
                    }
                }
                Call::Retain(every) => pool.retain(|key, _| key.index() % every != 0),
                Call::Clear => pool.clear(),
            }
            play(&mut model, &mut keys, make, call);
        }
        if random.one_in(8) {
            let count = random.size(8);
            for value in pool.values_mut().take(count).chain(model.values_mut().take(count)) {
                *value = make(count);
            }
        }
        if random.one_in(20) {
            pool.clear();
            model.clear();
        }
        if random.one_in(3) && !saves.is_empty() {
            saves.truncate(1 + random.below(saves.len()));
            let (tick, saved) = saves.back().unwrap();
            pool.restore(*tick).unwrap();
            model = Pool::clone(saved);
            assert_same(&pool, &model, &keys);
        } else {
            let again = random.one_in(3).then(|| saves.pop_back()).flatten();
            let number = again.map_or(number, |(latest, _)| latest);
            pool.save(number);
            saves.push_back((number, model.clone()));
            saves.drain(..saves.len().saturating_sub(ticks));
        }
        assert!(pool.ticks().eq(saves.iter().map(|save| save.0)));
    }
    assert_twins(&mut model, &mut pool.into_inner(), &mut keys, make, random);
}

fn on_every_kind_of_pool<T: Clone + PartialEq + Debug>(make: fn(usize) -> T) {
    let random = &mut Random::new(seed(1));
    for _ in 0..if cfg!(miri) { 1 } else { 8 } {
        matches_clones(Pool::with_capacity(random.below(150)), make, random);
        matches_clones(Pool::new_in(Global), make, random);
    }
}

#[test]
fn values_that_own_memory_match_the_model() {
    on_every_kind_of_pool(Box::new);
}

#[test]
fn plain_values_match_the_model() {
    on_every_kind_of_pool(|number| [number as u8; 333]);
}

#[test]
fn zero_sized_values_match_the_model() {
    on_every_kind_of_pool(|_| ());
}

fn saved<T: Clone, const N: usize>(values: [T; N]) -> (Rollback<T>, [Key<T>; N]) {
    let mut pool = Rollback::new(Pool::with_capacity(N + 1), 4);
    let keys = values.map(|value| pool.insert(value));
    pool.save(0);
    (pool, keys)
}

#[test]
fn every_way_to_a_mutable_value_is_undone_also_if_its_iterator_is_forgotten() {
    type Way = fn(&mut Rollback<u8>, Key<u8>);
    let ways: [Way; 7] = [
        |pool, key| pool[key] = 9,
        |pool, key| *pool.get_mut(key).unwrap() = 9,
        |pool, key| *pool.get_disjoint_mut([key]).unwrap()[0] = 9,
        |pool, _| pool.iter_mut().for_each(|(_, value)| *value = 9),
        |pool, _| *pool.values_mut().last().unwrap() = 9,
        |pool, _| *pool.into_iter().nth(1).unwrap().1 = 9,
        |pool, _| {
            let mut values = mem::ManuallyDrop::new(pool.values_mut());
            *values.nth(1).unwrap() = 9;
        },
    ];
    for change in ways {
        let (mut pool, [_, key]) = saved([1, 2]);
        change(&mut pool, key);
        assert_eq!(pool[key], 9);
        pool.restore(0).unwrap();
        assert!(pool.values().eq(&[1, 2]));
    }
}

#[test]
fn a_change_through_a_cell_is_undone_only_if_the_value_was_lent_mutably_first() {
    let (mut pool, [unseen, lent]) = saved([Cell::new(1), Cell::new(2)]);
    pool[unseen].set(8);
    pool.get_mut(lent).unwrap().set(9);
    pool.restore(0).unwrap();
    assert_eq!([pool[unseen].get(), pool[lent].get()], [8, 2]);
}

#[test]
fn a_key_made_after_the_tick_finds_nothing_until_it_is_given_out_again() {
    let (mut pool, [old]) = saved(["old"]);
    pool.remove(old);
    let later = [pool.insert("reused"), pool.insert("new")];
    pool.restore(0).unwrap();
    assert_eq!(later.map(|key| (pool.contains(key), pool.remove(key))), [(false, None); 2]);
    assert_eq!(pool.remove(old), Some("old"));
    assert_eq!([pool.insert("again"), pool.insert("again")], later);
}

#[test]
fn a_tick_that_is_too_old_undone_or_unknown_is_refused_and_changes_nothing() {
    let mut pool = Rollback::new(Pool::with_capacity(1), 3);
    let key = pool.insert(0);
    assert_eq!(
        pool.restore(0).unwrap_err().to_string(),
        "tick 0 is not in the history, which is empty"
    );
    for tick in 0..5 {
        pool.save(tick);
        pool[key] += 1;
    }
    pool.restore(3).unwrap();
    pool[key] = 77;
    assert_eq!([1, 4, 5].map(|tick| pool.restore(tick).is_err()), [true; 3]);
    let message = "tick 1 is not in the history, which goes from tick 2 to tick 3";
    assert_eq!((pool.restore(1).unwrap_err().to_string().as_str(), pool[key]), (message, 77));

    pool.save(3);
    pool.restore(3).unwrap();
    assert_eq!(pool[key], 77);
}

#[test]
fn a_game_that_saves_a_restored_tick_again_keeps_its_whole_history() {
    let mut pool = Rollback::new(Pool::with_capacity(1), 9);
    let key = pool.insert(0);
    for now in 0..20u64 {
        let from = now.saturating_sub(1);
        assert_eq!(pool.restore(from).is_ok(), now != 0);
        for tick in from..=now {
            pool.save(tick);
            pool[key] += 1;
        }
    }
    assert_eq!(Vec::from_iter(pool.ticks()), Vec::from_iter(11..20));
    pool.save(19);
    assert_eq!(Vec::from_iter(pool.ticks()), Vec::from_iter(11..20));
    for (tick, value) in [(19, 20), (18, 18), (11, 11)] {
        pool.restore(tick).unwrap();
        assert_eq!(pool[key], value);
    }
}

/// Counts its clones, and panics in the clone or the drop that finds the count at `FATAL`.
struct Counted(Rc<Cell<usize>>);

const FATAL: usize = 1 << 20;

impl Clone for Counted {
    fn clone(&self) -> Self {
        assert_ne!(self.0.replace(self.0.get() + 1), FATAL);
        Self(Rc::clone(&self.0))
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        if self.0.get() == FATAL {
            self.0.set(0);
            panic!("fatal");
        }
    }
}

#[test]
fn only_what_changed_is_cloned_once_a_tick_and_the_history_is_bounded() {
    let clones = Rc::new(Cell::new(0));
    let (mut pool, keys) = saved([(); 50].map(|()| Counted(Rc::clone(&clones))));
    for (tick, key) in (1..=20).zip(keys) {
        (0..3).for_each(|_| assert!(pool.get_mut(key).is_some()));
        pool.retain(|_, _| true);
        pool.save(tick);
    }
    assert_eq!((clones.get(), Rc::strong_count(&clones)), (20, 1 + 50 + 3));
    pool.restore(17).unwrap();
    assert_eq!((clones.get(), Rc::strong_count(&clones)), (20, 1 + 50));
}

#[test]
#[cfg_attr(panic = "abort", ignore = "needs unwinding")]
fn a_panic_in_a_clone_a_drop_or_an_initialiser_leaves_a_history_that_works() {
    type Action = fn(&mut Rollback<Counted>, Key<Counted>);
    let actions: [Action; 6] = [
        |pool, key| _ = pool.get_mut(key),
        |pool, key| drop(pool.remove(key)),
        |pool, _| pool.clear(),
        |pool, _| _ = pool.insert_with(|_| panic!("fatal")),
        |pool, _| _ = pool.restore(0),
        |pool, _| (1..6).for_each(|_| pool.save(0)),
    ];
    for (at, action) in actions.into_iter().enumerate() {
        let count = Rc::new(Cell::new(0));
        let (mut pool, keys) = saved([(); 3].map(|()| Counted(Rc::clone(&count))));
        assert!(pool.get_disjoint_mut([keys[0], keys[1]]).is_ok());
        count.set(FATAL);
        assert!(catch_unwind(AssertUnwindSafe(|| action(&mut pool, keys[2]))).is_err(), "{at}");
        count.set(0);
        pool.restore(0).unwrap();
        assert!(pool.keys().eq(keys));
        assert_eq!(Rc::strong_count(&count), 1 + 3);
        assert_eq!(format!("{:?}", pool.insert(Counted(count))), "Key(3v0)");
    }
}

#[test]
fn ticks_within_what_was_reserved_make_no_heap_call() {
    let (mut pool, mut keys) = saved([0u64; 100]);
    assert!(pool.try_reserve_history(usize::MAX).is_err());
    pool.reserve_history(100);
    let before = heap_calls();
    for tick in 1..12 {
        let saved_keys = keys;
        pool.save(tick);
        for key in &mut keys[..if tick % 4 == 0 { 100 } else { 1 }] {
            pool.remove(*key).unwrap();
            *key = pool.insert(tick);
        }
        if tick % 3 == 0 {
            pool.save(100);
            pool.restore(tick).unwrap();
            keys = saved_keys;
        }
    }
    assert_eq!(heap_calls(), before);
}
