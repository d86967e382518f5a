//! `TreeMap` against `BTreeMap`, and under panics, lies and failed allocations.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::fmt::Debug;
use std::ops::Bound::{self, Excluded, Included, Unbounded};
use std::rc::Rc;
use std::sync::MutexGuard;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use collections::{ReserveErrorKind, TreeMap, tree_map};
use mem_alloc::api::Allocator;
use mem_alloc::{BlockPool, FrameRing, Stack, SyncPool, Tlsf};
use proptest::prelude::*;
use static_assertions::{assert_impl_all, assert_not_impl_any};

use crate::map_model::{Key, Step, lie, steps};
use crate::support::{
    Counted, Element, OverAligned, PanicsOnFree, TestAllocator, fuse, live, panic_message, panics,
    printed_by_child,
};

map_model_tests!(|allocator| TreeMap::new_in(allocator));
same_program_test!(std::collections::{BTreeMap, btree_map}, collections::{TreeMap, tree_map});

assert_impl_all!(TreeMap<u8, Cell<u8>>: Send);
assert_impl_all!(tree_map::RangeMut<'static, u8, Cell<u8>>: Send);
assert_not_impl_any!(TreeMap<u8, Cell<u8>>: Sync);
assert_not_impl_any!(TreeMap<Rc<u8>, u8>: Send, Sync);
assert_not_impl_any!(TreeMap<u8, u8, &'static Stack>: Send, Sync);
assert_not_impl_any!(tree_map::Iter<'static, Cell<u8>, u8>: Send, Sync);
assert_not_impl_any!(tree_map::Range<'static, u8, Cell<u8>>: Send, Sync);
assert_not_impl_any!(tree_map::IterMut<'static, u8, MutexGuard<'static, u8>>: Send);
assert_not_impl_any!(tree_map::IntoIter<u8, Rc<u8>>: Send, Sync);

/// A value so large that nodes are at their narrowest, and a few hundred entries make a deep tree.
type Wide = (Counted, OverAligned);

fn wide(number: u8) -> Wide {
    (Counted::new(number), OverAligned::new(number))
}

/// A length that gives a tree of `Wide` values several levels.
const DEEP: u8 = if cfg!(miri) { 40 } else { 100 };

fn deep_map(allocator: &TestAllocator, len: u8) -> TreeMap<Key<Counted>, Wide, &TestAllocator> {
    let mut map = TreeMap::new_in(allocator);
    map.extend((0..len).map(|n| (Key::new(n), wide(n))));
    map
}

fn bound<K>(kind: u8, key: K) -> Bound<K> {
    match kind % 5 {
        0 | 1 => Included(key),
        2 | 3 => Excluded(key),
        _ => Unbounded,
    }
}

/// Takes from either end, as the bits of `pattern` say.
fn from_both_ends<I: DoubleEndedIterator>(mut iter: I, pattern: u8) -> Vec<I::Item> {
    let take = |n: usize| if pattern >> (n % 8) & 1 == 0 { iter.next() } else { iter.next_back() };
    (0..).map_while(take).collect()
}

/// Does one step that depends on order, and gives copies of the entries that it saw.
/// `$key` spreads a number over the keys, and `$burst` scales the runs of inserts and removals.
macro_rules! ordered_step {
    ($map:ident, $step:expr, $key:expr, $value:expr, $burst:expr, $check:expr) => {{
        let (operation, a, b): Step = $step;
        let key = |number: u8| $key(usize::from(number) * 257);
        let run_len = usize::from(b) * $burst / if cfg!(miri) { 32 } else { 4 };
        let run = (0..run_len).map(|n| $key(usize::from(a) * 257 + n * 263));
        let range = || (bound(a, key(a.min(b) / 2 * 2)), bound(b, key(a.max(b) | 1)));
        match operation % 16 {
            0..=4 => {
                run.filter_map(|k| $map.insert(k.clone(), $value(b)).map(|v| (k, v))).collect()
            }
            5..=6 => run.filter_map(|k| $map.remove_entry(&k)).collect(),
            7 => (0..b / 4).filter_map(|_| $map.pop_first()).collect(),
            8 => (0..b / 4).filter_map(|_| $map.pop_last()).collect(),
            9 => {
                $map.first_entry().map(|mut entry| entry.insert($value(a)));
                $map.last_entry().map(|mut entry| entry.insert($value(b)));
                let ends = $map.first_key_value().into_iter().chain($map.last_key_value());
                ends.map(|(k, v)| (k.clone(), v.clone())).collect()
            }
            10 => {
                let seen = from_both_ends($map.range(range()), a);
                seen.into_iter().map(|(k, v)| (k.clone(), v.clone())).collect()
            }
            11 => {
                let seen = from_both_ends($map.range_mut(range()), a);
                seen.into_iter()
                    .map(|(k, v)| (k.clone(), std::mem::replace(v, $value(b))))
                    .collect()
            }
            12 => {
                let mut seen = Vec::new();
                $map.retain(|k, v| {
                    seen.push((k.clone(), v.clone()));
                    (a | b) >> (seen.len() % 8) & 1 == 1
                });
                seen
            }
            13 => {
                let back = $map.split_off(&key(a | 128));
                $check(&back);
                from_both_ends(back.into_iter(), b)
            }
            _ => {
                let mut back = $map.split_off(&key(a));
                $check(&back);
                $check(&$map);
                back.extend(run.take(8).map(|k| (k, $value(a))));
                if b % 2 == 0 {
                    std::mem::swap(&mut $map, &mut back);
                }
                $map.append(&mut back);
                Vec::from_iter(back)
            }
        }
    }};
}

fn agrees_in_order<K, V>(steps: &[Step], key: fn(usize) -> K, value: fn(u8) -> V, burst: usize)
where
    K: Ord + Clone + Debug,
    V: PartialEq + Clone + Debug,
{
    let allocator = TestAllocator::default();
    let (mut map, mut model) = (TreeMap::new_in(&allocator), BTreeMap::new());
    for &step in steps {
        let seen = ordered_step!(map, step, key, value, burst, TreeMap::assert_invariants);
        assert_eq!(seen, ordered_step!(model, step, key, value, burst, |_| ()), "{step:?}");
        map.assert_invariants();
        assert_eq!(map.len(), model.len());
    }
    assert!(map.iter().eq(&model));
    assert!(map.iter().rev().eq(model.iter().rev()));
}

/// Calls `sabotage` before each step on a deep tree. `Counted` catches a double drop.
fn survives_in_order(steps: &[Step], sorted: bool, sabotage: impl Fn(&TestAllocator, u8)) {
    let allocator = TestAllocator::default();
    let mut map = deep_map(&allocator, DEEP);
    let key = |number: usize| Key::new((number / 257) as u8);
    for &step in steps.iter().take(if cfg!(miri) { 4 } else { usize::MAX }) {
        sabotage(&allocator, step.1 ^ step.2);
        panics(|| drop::<Vec<_>>(ordered_step!(map, step, key, wide, 1, |_| ())));
        fuse(None);
        lie(None);
        map.assert_invariants();
        assert_eq!(Vec::from_iter(map.values().map(|value| value.0.key())).len(), map.len());
        assert!(!sorted || map.keys().is_sorted_by(|a, b| a < b));
    }
}

proptest! {
    #![proptest_config(test_support::config(12))]

    #[test]
    fn ordered_calls_agree_with_std(steps in steps()) {
        // Both kinds of search, each in narrow and in wide nodes.
        agrees_in_order(&steps, |n| n as u16, wide, 2);
        agrees_in_order(&steps, |n| u128::from(n as u16), wide, 1);
        agrees_in_order(&steps, |n| u64::from(n as u16), |n| n, if cfg!(miri) { 1 } else { 12 });
        agrees_in_order(&steps, |n| Box::new(n as u16), |_| (), 1);
        assert_eq!(live(), 0);
    }

    #[test]
    fn shared_steps_keep_the_invariants(steps in steps()) {
        let mut map = TreeMap::new();
        for step in steps {
            apply_step!(map, OverAligned, step);
            map.assert_invariants();
        }
    }

    #[test]
    #[cfg_attr(panic = "abort", ignore = "needs unwinding")]
    fn a_deep_tree_stays_whole_when_elements_panic(steps in steps()) {
        survives_in_order(&steps, true, |_, nth| {
            fuse(Some(nth.into()));
        });
    }

    #[test]
    #[cfg_attr(panic = "abort", ignore = "needs unwinding")]
    fn a_deep_tree_stays_whole_when_keys_lie(steps in steps()) {
        survives_in_order(&steps, false, |_, seed| lie(Some(seed.into())));
        assert_eq!(live(), 0);
    }

    #[test]
    #[cfg_attr(panic = "abort", ignore = "needs unwinding")]
    fn a_deep_tree_stays_whole_when_the_allocator_fails(steps in steps()) {
        survives_in_order(&steps, true, |allocator, nth| allocator.fail_at((nth % 6).into()));
        assert_eq!(live(), 0);
    }
}

#[test]
fn a_split_that_fails_at_any_level_changes_nothing() {
    let allocator = TestAllocator::default();
    let mut map = deep_map(&allocator, 0);
    let mut most_nodes = 0;
    for number in 0..=if cfg!(miri) { 12 } else { u8::MAX } {
        for nth in 0.. {
            allocator.fail_at(nth);
            let Err(error) = map.try_insert(Key::new(number), wide(number)) else { break };
            assert!(matches!(error.kind(), ReserveErrorKind::Refused(_)));
            assert_eq!(error.into_value(), (Key::new(number), wide(number)));
            map.assert_invariants();
            assert!(map.keys().map(|key| key.0.key()).eq(0..number));
            most_nodes = most_nodes.max(nth + 1);
        }
    }
    assert_eq!(most_nodes, if cfg!(miri) { 2 } else { 4 }, "a split at each level, and a new root");
}

#[test]
fn split_off_works_at_every_key_and_changes_nothing_if_it_fails() {
    let allocator = TestAllocator::default();
    let len = if cfg!(miri) { 20 } else { 120 };
    for at in (0..=len).step_by(if cfg!(miri) { 10 } else { 1 }) {
        let mut map = deep_map(&allocator, len);
        let back = (0..).find_map(|nth| {
            assert!(map.keys().map(|key| key.0.key()).eq(0..len));
            allocator.fail_at(nth);
            map.try_split_off(&Key::new(at)).ok()
        });
        // Calls off the refusal that is still to come.
        allocator.fail_at(usize::MAX / 2);
        for (half, keys) in [(map, 0..at), (back.unwrap(), at..len)] {
            half.assert_invariants();
            assert!(half.into_keys().map(|key| key.0.key()).eq(keys));
        }
    }
}

#[test]
fn an_append_that_fails_leaves_the_rest_in_the_other_map() {
    let allocator = TestAllocator::default();
    let (mut map, mut other) = (deep_map(&allocator, 0), deep_map(&allocator, DEEP));
    allocator.fail_at(5);
    assert!(map.try_append(&mut other).is_err());
    assert!(!map.is_empty() && !other.is_empty());
    assert!(map.keys().chain(other.keys()).map(|key| key.0.key()).eq(0..DEEP));
}

#[test]
#[cfg_attr(panic = "abort", ignore = "needs unwinding")]
fn a_lying_order_never_makes_a_range_repeat_an_entry() {
    let mut map: TreeMap<Key<u8>, [u32; 64]> = (0..2 * DEEP).map(|n| (Key(n), [0; 64])).collect();
    let mut longest = 0;
    for seed in 1..if cfg!(miri) { 5 } else { 2_000 } {
        lie(Some(seed));
        let mut repeated = false;
        panics(|| {
            let values = from_both_ends(map.range_mut(Key(0)..Key(9)), seed as u8);
            longest = longest.max(values.len());
            for (_, value) in values {
                repeated |= std::mem::replace(&mut value[0], seed) == seed;
            }
        });
        assert!(!repeated);
    }
    assert!(cfg!(miri) || longest > 100);
}

#[test]
fn the_least_and_greatest_are_found_without_comparing() {
    let mut map: TreeMap<_, _> =
        (0..100).map(|n| (Key::<Counted>::new(n), (n + 50) % 100)).collect();
    let (least, greatest) = (&Key::new(0), &Key::new(99));
    let tail = map.range(Key::new(10)..);
    fuse(Some(0));
    let found = [
        map.keys().min(),
        map.keys().max(),
        map.keys().last(),
        map.iter().min().map(|entry| entry.0),
        tail.max().map(|entry| entry.0),
    ];
    fuse(None);
    assert_eq!(found, [least, greatest, greatest, least, greatest].map(Some));
    assert_eq!((map.values().min(), map.values().max()), (Some(&0), Some(&99)));
    assert_eq!(map.values_mut().last(), Some(&mut 49));
}

#[test]
#[cfg_attr(panic = "abort", ignore = "needs unwinding")]
fn a_backward_range_panics() {
    let map = TreeMap::from([(1, ())]);
    assert!(panics(|| map.range((Included(2), Included(1))).count()));
    assert!(panics(|| map.range((Excluded(1), Excluded(1))).count()));
    assert_eq!(map.range((Excluded(1), Included(1))).count(), 0);
    assert_eq!(map.range(1..1).count(), 0);
}

#[test]
#[cfg_attr(panic = "abort", ignore = "needs unwinding")]
fn the_rest_are_dropped_when_one_drop_panics() {
    let allocator = TestAllocator::default();
    let mut iter = deep_map(&allocator, DEEP).into_iter();
    drop((iter.next(), iter.next_back()));
    let map = deep_map(&allocator, DEEP);
    fuse(Some(usize::from(DEEP / 2)));
    assert!(panics(|| drop(iter)));
    fuse(Some(usize::from(DEEP / 2 + 1)));
    assert!(panics(|| drop(map)));
    assert_eq!(live(), 0);
}

#[test]
fn an_empty_map_never_allocates() {
    let allocator = TestAllocator::default();
    let mut map = deep_map(&allocator, 0);
    map.entry(Key::new(1)).and_modify(|_| ());
    let mut back = map.clone().split_off(&Key::new(1));
    map.append(&mut back);
    assert_eq!((map.pop_first(), map.range(..).next(), allocator.calls()), (None, None, 0));
}

#[test]
fn an_emptied_map_does_not_find_the_keys_left_in_its_root() {
    let mut map = TreeMap::new();
    for key in 0..3_u32 {
        assert_eq!((map.insert(key, 'a'), map.remove(&key)), (None, Some('a')));
        assert_eq!((map.get(&key), map.range(key..).next()), (None, None));
    }
}

#[test]
fn removing_and_inserting_one_key_does_not_merge_and_split_a_node() {
    let allocator = TestAllocator::default();
    let mut map = deep_map(&allocator, 0);
    for number in 0..20 {
        map.insert(Key::new(number), wide(number));
        let calls = allocator.calls();
        let (first, value) = map.pop_first().unwrap();
        map.insert(first, value);
        assert_eq!(allocator.calls(), calls, "{number}");
    }
}

#[test]
#[cfg_attr(any(miri, panic = "abort"), ignore = "starts a process, and needs unwinding")]
fn an_allocator_that_panics_during_a_merge_never_leaves_a_half_repaired_tree() {
    let Some(printed) = printed_by_child(|| {
        let (allocator, armed) = (TestAllocator::default(), Cell::new(true));
        let mut map = TreeMap::new_in(PanicsOnFree(&allocator, &armed));
        map.extend((0..20).map(|number| (number, wide(number))));
        // A second panic during the first aborts. Exiting just before that dumps no core.
        let has_panicked = AtomicBool::new(false);
        std::panic::set_hook(Box::new(move |panic| {
            if has_panicked.swap(true, Relaxed) {
                println!("{panic}");
                std::process::exit(0);
            }
        }));
        panics(|| map.retain(|_, _| false));
    }) else {
        return;
    };
    assert!(printed.contains("while a tree was being rebalanced"), "{printed}");
}

#[test]
#[cfg_attr(panic = "abort", ignore = "needs unwinding")]
fn a_full_pool_is_reported_with_the_layout() {
    let pool = BlockPool::with_capacity(TreeMap::<u64, u64>::NODE_LAYOUT, 1);
    let mut map = TreeMap::new_in(&pool);
    let message = panic_message(|| map.extend((0..100_u64).map(|n| (n, n))));
    assert!(message.contains("out of memory: asked for"), "{message}");
    assert_eq!(map.len(), 59);
}

/// A program for what only an ordered map has.
macro_rules! ordered_program {
    ($map:ident) => {{
        use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
        let mut names = $map::from(["ant", "bee", "cat"].map(|name| (name.to_owned(), 1)));
        let before = names.clone();
        names.range_mut::<str, _>((Excluded("ant"), Unbounded)).for_each(|(_, n)| *n += 1);
        let hash = |map| BuildHasherDefault::<DefaultHasher>::default().hash_one(map);
        format!(
            "{:?} {:?} {:?} {:?} {} {}",
            names.range("b".to_owned()..).clone(),
            names.values().rev().collect::<Vec<_>>(),
            names.cmp(&before),
            before.partial_cmp(&names),
            hash(&names) == hash(&before),
            hash(&names) == hash(&names.clone()),
        )
    }};
}

#[test]
fn an_ordered_program_for_std_runs_after_a_change_of_import() {
    assert_eq!(ordered_program!(TreeMap), ordered_program!(BTreeMap));
}

#[test]
fn works_on_every_allocator() {
    fn fill_and_thin(allocator: impl Allocator) {
        let mut map = TreeMap::new_in(allocator);
        const LEN: u32 = if cfg!(miri) { 20 } else { 300 };
        map.extend((0..LEN).map(|n| (n * 7 % LEN, n)));
        map.retain(|key, _| key % 3 == 0);
        map.assert_invariants();
        assert!(map.into_keys().eq((0..LEN).step_by(3)));
    }
    let node = TreeMap::<u32, u32>::NODE_LAYOUT;
    fill_and_thin(&Stack::with_capacity(1 << 16));
    fill_and_thin(&FrameRing::<2>::with_capacity(1 << 16));
    fill_and_thin(&Tlsf::with_capacity(1 << 16));
    fill_and_thin(&BlockPool::with_capacity(node, 16));
    fill_and_thin(&SyncPool::with_capacity(node, 16));
}
