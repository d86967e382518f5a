//! `Pool`'s promises, one at a time.

use std::cell::{Cell, RefCell};
use std::mem::{self, MaybeUninit};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;
use std::sync::MutexGuard;

use mem_alloc::pool::{DisjointError, Drain, IntoIter, Iter, IterMut, Values, ValuesMut};
use mem_alloc::{AllocErrorKind, Buffer, Key, Pool};
use static_assertions::{assert_impl_all, assert_not_impl_any};

assert_impl_all!(Pool<u8>: Send, Sync);
assert_impl_all!(Pool<Cell<u8>>: Send);
assert_impl_all!(Iter<'static, u8>: Send, Sync);
assert_impl_all!(IterMut<'static, Cell<u8>>: Send);
assert_not_impl_any!(Pool<Rc<u8>>: Send, Sync);
assert_not_impl_any!(Pool<Cell<u8>>: Sync);
assert_not_impl_any!(Iter<'static, Cell<u8>>: Send, Sync);
assert_not_impl_any!(Values<'static, Cell<u8>>: Send, Sync);
assert_not_impl_any!(ValuesMut<'static, MutexGuard<'static, u8>>: Send, Clone);
assert_not_impl_any!(Drain<'static, Rc<u8>>: Send, Sync);
assert_not_impl_any!(IntoIter<Rc<u8>>: Send, Sync);

type Log = RefCell<Vec<usize>>;

/// Logs its number when dropped, and then panics if that is `EXPLODES`.
struct Logged<'a>(usize, &'a Log);

const EXPLODES: usize = 2;

impl Drop for Logged<'_> {
    fn drop(&mut self) {
        self.1.borrow_mut().push(self.0);
        assert_ne!(self.0, EXPLODES);
    }
}

fn five_logged(log: &Log) -> Pool<Logged<'_>> {
    let mut pool = Pool::with_capacity(5);
    for number in 0..5 {
        pool.insert(Logged(number, log));
    }
    pool
}

fn panic_of<R>(action: impl FnOnce() -> R) -> String {
    *catch_unwind(AssertUnwindSafe(action)).err().expect("it should panic").downcast().unwrap()
}

#[test]
#[cfg_attr(panic = "abort", ignore = "needs unwinding")]
fn a_full_pool_names_itself_and_gives_the_value_back() {
    let mut pool = Pool::with_capacity(1).named("sparks");
    pool.insert(1u32);
    let error = pool.try_insert(2).unwrap_err();
    let message = r#"pool "sparks" is full: asked for 4 bytes aligned to 4, 0 of 4 left"#;
    assert_eq!((error.to_string().as_str(), error.into_value()), (message, 2));
    assert_eq!(panic_of(|| pool.insert(3)), message);
    let make = pool.try_insert_with(|_| 4).unwrap_err().into_value();
    pool.clear();
    let key = pool.insert_with(make);
    assert_eq!(pool[key], 4);
}

#[test]
#[cfg_attr(target_family = "wasm", ignore = "needs threads")]
fn with_capacity_holds_exactly_that_many() {
    #[derive(Default)]
    #[repr(align(131072))]
    struct AboveAPage(#[expect(dead_code)] u8);

    fn check<T: Default>(capacity: usize) {
        let mut pool = Pool::with_capacity(capacity);
        let insert = || pool.try_insert_with(|_| T::default()).ok();
        assert_eq!(std::iter::from_fn(insert).count(), capacity);
        assert!(pool.values().all(|value| std::ptr::from_ref(value).is_aligned()));
    }
    let capacities: &[usize] = if cfg!(miri) { &[0, 1, 65] } else { &[0, 1, 63, 64, 65, 70_001] };
    for &capacity in capacities {
        check::<()>(capacity);
        check::<[u8; 3]>(capacity);
        check::<[u128; 0]>(capacity);
    }
    std::thread::Builder::new()
        .stack_size(32 << 20)
        .spawn(|| check::<AboveAPage>(2))
        .unwrap()
        .join()
        .unwrap();
}

#[test]
fn a_capacity_that_overflows_is_an_error() {
    for capacity in [usize::MAX, usize::MAX / 8 + 1, isize::MAX as usize / 8] {
        let error = Pool::<u64>::try_with_capacity(capacity).unwrap_err();
        assert_eq!(error.kind(), AllocErrorKind::SizeOverflow);
    }
    assert_eq!(
        Pool::<()>::try_with_capacity(usize::MAX).unwrap_err().kind(),
        AllocErrorKind::SizeOverflow
    );
}

#[test]
fn a_backing_too_small_for_one_value_is_a_full_pool() {
    let mut bytes = [MaybeUninit::uninit(); 24];
    for len in 0..bytes.len() {
        let mut pool = Pool::with_backing(Buffer::new(&mut bytes[..len]));
        assert_eq!(pool.try_insert(0u128).unwrap_err().kind(), AllocErrorKind::Full);
        assert_eq!((pool.prefault(usize::MAX), pool.trim(usize::MAX)), (Ok(()), 0));
    }
}

#[test]
#[cfg_attr(target_family = "wasm", ignore = "needs threads")]
fn two_threads_fill_their_own_pools_of_nothing() {
    let fill = || {
        assert!(Pool::with_capacity(0).try_insert(()).is_err());
        let mut pool = Pool::new();
        let key = pool.insert(());
        assert_eq!(pool.remove(key), Some(()));
    };
    std::thread::scope(|scope| drop([scope.spawn(fill), scope.spawn(fill)]));
}

#[test]
#[cfg_attr(panic = "abort", ignore = "needs unwinding")]
fn stale_key_stays_dead_after_clear_and_trim() {
    let mut pool = Pool::new();
    let old = pool.insert(1);
    pool.clear();
    pool.trim(usize::MAX);
    let new = pool.insert(2);
    assert_eq!(old.index(), new.index());
    assert_eq!((pool.get(old).copied(), pool.remove(old), pool[new]), (None, None, 2));
    assert!(panic_of(|| pool[old]).contains("stale"));
}

#[test]
#[ignore = "a billion inserts: run it with --release"]
fn one_slot_reused_until_its_generations_end_never_revives_a_key() {
    let mut pool = Pool::with_capacity(1);
    let first = pool.insert(0u8);
    pool.remove(first);
    let mut uses = 1u64;
    while let Ok(key) = pool.try_insert(0) {
        assert!(!pool.contains(first));
        pool.remove(key);
        uses += 1;
    }
    assert_eq!(uses, 1 << 30);
}

#[test]
fn a_key_from_an_earlier_pool_finds_nothing() {
    let mut earlier = Vec::new();
    for level in 0..50 {
        let mut pool = Pool::with_capacity(1);
        let key = pool.insert(level);
        assert!(!earlier.iter().any(|&key| pool.contains(key)));
        earlier.push(key);
    }
}

#[test]
fn forged_keys_find_only_live_values() {
    let mut pool = Pool::with_capacity(1 << 12);
    let [gone, kept] = ["gone", "kept"].map(|name| pool.insert(name.to_owned()));
    pool.remove(gone);
    assert_eq!(Key::from_bits(kept.to_bits()), Some(kept));
    assert_eq!(Key::<String>::from_bits(0), None);
    let salt = u64::from(kept.to_bits() as u32) ^ kept.index() as u64;
    let origin = (kept.to_bits() >> 32) as u32;
    for generation in (-3..4).map(|step| origin.wrapping_add_signed(step)).chain([0, 1, u32::MAX]) {
        for index in [0, 1, 2, 64, (1 << 12) - 1, 1 << 12, u64::from(u32::MAX)] {
            let forged = Key::from_bits(u64::from(generation) << 32 | (salt ^ index));
            assert_eq!(forged.and_then(|key| pool.get(key)).is_some(), forged == Some(kept));
        }
    }
}

#[test]
fn several_keys_at_once_must_be_live_and_distinct() {
    let mut pool = Pool::with_capacity(3);
    let [a, b, stale] = [1, 2, 3].map(|value| pool.insert(value));
    pool.remove(stale);
    let beyond = Key::from_bits(a.to_bits() + 3).unwrap();
    assert_eq!(pool.get_disjoint_mut([a, b, a]), Err(DisjointError::Repeated(2)));
    assert_eq!(pool.get_disjoint_mut([a, stale]), Err(DisjointError::Dead(1)));
    assert_eq!(pool.get_disjoint_mut([beyond, a]), Err(DisjointError::Dead(0)));
    let [first, second] = pool.get_disjoint_mut([a, b]).unwrap();
    mem::swap(first, second);
    assert_eq!((pool[a], pool[b]), (2, 1));
}

#[test]
fn an_initialiser_is_given_its_key() {
    struct Node(Key<Node>);
    let mut pool = Pool::with_capacity(1);
    let key = pool.insert_with(Node);
    assert_eq!(pool[key].0, key);
}

#[test]
#[cfg_attr(panic = "abort", ignore = "needs unwinding")]
fn an_initialiser_that_keeps_panicking_costs_no_slot_and_leaves_stale_keys() {
    let mut pool = Pool::<String>::with_capacity(1);
    let mut seen = Vec::new();
    for attempt in 0..36 {
        panic_of(|| {
            pool.insert_with(|key| {
                seen.push(key);
                panic!("attempt {attempt}")
            })
        });
    }
    pool.insert("at last".to_owned());
    assert_eq!(seen.iter().filter(|&&key| !pool.contains(key)).count(), 36);
}

#[test]
#[cfg_attr(panic = "abort", ignore = "needs unwinding")]
fn a_panic_in_drop_leaves_the_rest_in_the_pool() {
    let ways: [fn(&mut Pool<Logged<'_>>); 3] =
        [|pool| pool.clear(), |pool| pool.retain(|_, _| false), |pool| drop(pool.drain())];
    for empty in ways {
        let log = Log::default();
        let mut pool = five_logged(&log);
        panic_of(|| empty(&mut pool));
        assert!(pool.values().map(|value| value.0).eq([3, 4]));
        drop(pool);
        assert_eq!(log.take(), [0, 1, 2, 3, 4]);
    }
}

#[test]
#[cfg_attr(panic = "abort", ignore = "needs unwinding")]
fn a_dropped_pool_or_owning_iterator_drops_each_value_once_despite_a_panic() {
    let log = Log::default();
    panic_of(|| drop(five_logged(&log)));
    assert_eq!(log.take(), [0, 1, 2, 3, 4]);
    panic_of(|| five_logged(&log).into_iter().skip(1).map(drop).next());
    assert_eq!(log.take(), [0, 1, 2, 3, 4]);
}

#[test]
#[cfg_attr(panic = "abort", ignore = "needs unwinding")]
fn a_panic_in_retain_or_a_forgotten_drain_keeps_the_unvisited() {
    let mut pool = Pool::with_capacity(5);
    for number in 0..5 {
        pool.insert(Box::new(number));
    }
    panic_of(|| pool.retain(|_, number| **number >= 2 && panic_at(**number)));
    let mut drain = pool.drain();
    assert_eq!((drain.next().map(|(_, number)| *number), drain.len()), (Some(2), 2));
    mem::forget(drain);
    assert!(pool.values().map(|number| **number).eq([3, 4]));

    fn panic_at(number: i32) -> bool {
        panic!("at {number}")
    }
}

#[test]
fn a_half_used_iterator_clones_and_folds_only_the_rest() {
    let mut pool = Pool::with_capacity(200);
    let keys: Vec<_> = (0..200).map(|number| pool.insert(number)).collect();
    pool.remove(keys[150]);
    pool.values_mut().for_each(|number| *number += 1);
    let mut values = pool.values();
    assert_eq!(values.nth(69), Some(&70));
    assert_eq!(values.clone().len(), 129);
    assert_eq!(values.sum::<i32>(), (71..=200).sum::<i32>() - 151);
}

#[test]
#[cfg_attr(any(miri, not(any(unix, windows))), ignore = "needs virtual memory")]
fn a_spike_is_given_back_in_slices_around_the_values_that_outlive_it() {
    const SPIKE: usize = 50 << 20;
    const SLICE: usize = 1 << 20;
    let mut pool = Pool::new();
    let mut keys: Vec<_> = (0..SPIKE / 1000).map(|_| pool.insert([7u8; 1000])).collect();
    let survivors = [keys.pop().unwrap(), keys.swap_remove(20_000), keys.swap_remove(0)];
    keys.sort_by_key(|key| key.index().reverse_bits());
    assert!(keys.iter().all(|&key| pool.remove(key).is_some()));

    for _quiet_frame in 0..1_000 {
        let key = pool.insert([9; 1000]);
        assert!(pool.trim(SLICE) <= SLICE);
        assert_eq!(pool.remove(key), Some([9; 1000]));
    }
    assert!(pool.stats().committed < SLICE, "{}", pool.stats());
    assert!(survivors.iter().all(|&key| pool[key] == [7; 1000]));

    keys.fill_with(|| pool.insert([8; 1000]));
    assert_eq!(pool.stats().peak, pool.stats().used);
    assert!(pool.stats().committed >= pool.stats().used);
}

#[test]
#[cfg_attr(any(miri, not(any(unix, windows))), ignore = "needs virtual memory")]
fn a_slot_larger_than_the_budget_is_given_back_over_several_calls() {
    const SLOT: usize = 200_000;
    const SLICE: usize = 64 << 10;
    let mut pool = Pool::with_capacity(9);
    let mut keys: Vec<_> = (0..9).map(|_| pool.insert([7u8; SLOT])).collect();
    let survivor = keys.pop().unwrap();
    assert!(keys.iter().all(|&key| pool.remove(key).is_some()));

    // Slots that are reused while partly given back keep what is then written to them.
    assert!((1..=SLICE).contains(&pool.trim(SLICE)));
    keys.fill_with(|| pool.insert([8; SLOT]));
    assert_eq!(pool.trim(usize::MAX), 0);
    assert!(pool.stats().committed >= pool.stats().used);
    assert!(keys.iter().all(|&key| pool.remove(key) == Some([8; SLOT])));

    assert!((0..40).all(|_| pool.trim(SLICE) <= SLICE));
    assert!(pool.stats().committed <= SLOT + 2 * SLICE, "{}", pool.stats());
    assert_eq!(pool[survivor], [7; SLOT]);
}

#[test]
fn a_fold_visits_what_stepping_does_at_any_density_and_from_any_start() {
    let slots = if cfg!(miri) { 270 } else { 3_001 };
    let densities: &[usize] = if cfg!(miri) { &[8] } else { &[1, 8, 15, 16] };
    for &kept_in_16 in densities {
        let mut pool = Pool::with_capacity(slots);
        let keys: Vec<_> = (0..slots).map(|number| pool.insert(number)).collect();
        let is_kept = |number: usize| (number * number / 7) % 16 < kept_in_16;
        for key in keys.into_iter().filter(|key| !is_kept(key.index())) {
            pool.remove(key);
        }
        let expected: Vec<_> = (0..slots).filter(|&number| is_kept(number)).collect();
        for skipped in 0..expected.len().min(if cfg!(miri) { 2 } else { 70 }) {
            let (mut entries, mut folded) = (pool.iter(), Vec::new());
            (0..skipped).for_each(|_| assert!(entries.next().is_some()));
            entries.for_each(|(key, &number)| folded.push((pool[key], number)));
            assert!(folded.into_iter().eq(expected[skipped..].iter().map(|&at| (at, at))));
        }
        pool.retain(|_, number| *number % 3 == 0);
        assert!(pool.values().eq(expected.iter().filter(|&number| number % 3 == 0)));
    }
}

#[test]
fn a_pool_in_another_allocator_holds_exactly_its_capacity() {
    let parent = mem_alloc::Stack::with_capacity(8192);
    for capacity in [0, 1, 32, 65] {
        let mut pool = Pool::with_capacity_in(capacity, &parent);
        (0..capacity).for_each(|index| _ = pool.insert([index; 3]));
        assert_eq!(pool.try_insert([0; 3]).unwrap_err().kind(), AllocErrorKind::Full);
    }
    let refusal = Pool::<u64, _>::try_with_capacity_in(2000, &parent).unwrap_err();
    assert_eq!(refusal.kind(), AllocErrorKind::BackingRefused);
}

#[test]
fn a_value_is_changed_and_shown_through_its_key() {
    let mut pool = Pool::with_capacity(1);
    let key = pool.insert(1);
    *pool.get_mut(key).unwrap() += 1;
    assert_eq!((format!("{pool:?}"), pool.is_empty()), (format!("{{{key:?}: 2}}"), false));
    assert_eq!((pool.remove(key), pool.is_empty()), (Some(2), true));
    assert_eq!(pool.get_mut(key), None);
}

#[test]
#[cfg_attr(any(miri, not(any(unix, windows))), ignore = "needs virtual memory")]
fn a_trim_spares_values_in_slots_that_were_trimmed_before_a_clear() {
    const SLICE: usize = 128 << 10;
    let mut pool = Pool::new();
    let keys = Vec::from_iter((0..1001).map(|_| pool.insert([7u8; 500])));
    pool.prefault(pool.stats().committed + 1).unwrap();
    pool.retain(|key, _| key == keys[1000]);
    // Some of these take pages both from above the last value and from below it.
    assert!((0..8).all(|_| pool.trim(SLICE) <= SLICE));
    assert!(pool.stats().committed <= SLICE, "{}", pool.stats());

    pool.clear();
    (0..1001).for_each(|_| _ = pool.insert([8; 500]));
    pool.retain(|key, _| key.index() % 2 == 0);
    pool.trim(usize::MAX);
    assert!(pool.values().all(|value| *value == [8; 500]));

    // An empty pool gives back even the page that its last slot only partly fills.
    pool.retain(|_, _| false);
    pool.trim(usize::MAX);
    assert_eq!(pool.stats().committed, 0);
}
