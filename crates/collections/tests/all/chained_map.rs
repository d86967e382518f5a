//! `ChainedMap` against std's map, and its own promises: no pause, and no entry moves.

use std::cell::Cell;
use std::hash::{BuildHasher, BuildHasherDefault, Hasher};
use std::ptr::{self, NonNull};
use std::rc::Rc;

use collections::chained_map::{Drain, Entry, IntoIter, Iter, IterMut};
use collections::{ChainedMap, DefaultHashBuilder, ReserveErrorKind};
use mem_alloc::api::{Allocator, Global, Layout, Refused};
use mem_alloc::{BlockPool, FrameRing, Stack, SyncPool, Tlsf};
use proptest::prelude::*;
use static_assertions::{assert_impl_all, assert_not_impl_any};

use crate::map_model::{Key, contents, pair, steps};
use crate::support::{
    Counted, Element, PanicsOnFree, TestAllocator, fuse, live, panic_message, panics,
};

map_model_tests!(|allocator| ChainedMap::new_in(allocator));
same_program_test!(std::collections::{HashMap, hash_map}, collections::{ChainedMap, chained_map});

assert_impl_all!(ChainedMap<Cell<u8>, Cell<u8>>: Send);
assert_impl_all!(IterMut<'static, Cell<u8>, Cell<u8>>: Send);
assert_impl_all!(Drain<'static, u8, u8>: Send, Sync);
assert_not_impl_any!(ChainedMap<u8, Cell<u8>>: Sync);
assert_not_impl_any!(ChainedMap<Rc<u8>, u8>: Send, Sync);
assert_not_impl_any!(ChainedMap<u8, u8, DefaultHashBuilder, &'static Stack>: Send, Sync);
assert_not_impl_any!(Iter<'static, u8, Cell<u8>>: Send, Sync);
assert_not_impl_any!(IterMut<'static, u8, Rc<u8>>: Send, Sync);
assert_not_impl_any!(IntoIter<u8, Rc<u8>>: Send, Sync);
assert_not_impl_any!(Drain<'static, u8, Rc<u8>>: Send, Sync);
assert_not_impl_any!(Drain<'static, u8, u8, &'static Stack>: Send, Sync);
assert_not_impl_any!(Entry<'static, u8, Rc<u8>>: Send, Sync);

/// Enough entries to outgrow several directories.
const MANY: u32 = if cfg!(miri) { 100 } else { 30_000 };

/// Keeps only the `MASK` bits of a hash, so that keys collide.
#[derive(Default)]
struct Weak<const MASK: u64>(u64);

impl<const MASK: u64> Hasher for Weak<MASK> {
    fn write(&mut self, bytes: &[u8]) {
        self.0 = DefaultHashBuilder::default().hash_one((self.0, bytes));
    }

    fn finish(&self) -> u64 {
        self.0 & MASK
    }
}

fn agrees_on_chains<const MASK: u64>(steps: &[crate::map_model::Step]) {
    let allocator = &TestAllocator::default();
    let mut map = ChainedMap::with_hasher_in(BuildHasherDefault::<Weak<MASK>>::new(), allocator);
    let mut model = std::collections::HashMap::<Key<u8>, u8>::new();
    for &step in steps {
        assert_eq!(apply_step!(map, u8, step), apply_step!(model, u8, step));
        if step.1 % 16 == 0 {
            map.shrink_to_fit();
        }
    }
    assert!(model.iter().all(|(key, value)| map[key] == *value));
    assert_eq!(contents(map.iter()), contents(model.iter()));
}

proptest! {
    #![proptest_config(test_support::config(16))]

    #[test]
    fn agrees_with_std_when_keys_collide(steps in steps()) {
        agrees_on_chains::<0>(&steps);
        agrees_on_chains::<{ u64::MAX << 48 | 0b1_0001 }>(&steps);
    }
}

#[test]
fn entries_stay_in_place_as_the_table_grows_and_shrinks() {
    let mut map = ChainedMap::new();
    let places: Vec<*const u32> =
        (0..MANY).map(|key| ptr::from_ref(map.entry(key).or_insert(key))).collect();
    assert!((0..MANY).all(|key| ptr::eq(&map[&key], places[key as usize])));
    map.retain(|key, _| key % 5 == 0);
    map.shrink_to_fit();
    assert!((map.len()..map.len() + 3).contains(&map.capacity()));
    for key in 0..MANY {
        assert_eq!(map.get(&key).map(ptr::from_ref), (key % 5 == 0).then(|| places[key as usize]));
    }
}

/// Counts the bytes that it allocates and frees, and the keys that it hashes.
#[derive(Default)]
struct Meter {
    allocated: Cell<usize>,
    freed: Cell<usize>,
    hashes: Cell<usize>,
}

// SAFETY: every call goes to `Global`.
unsafe impl Allocator for &Meter {
    fn allocate(&self, layout: Layout) -> Result<NonNull<[u8]>, Refused> {
        self.allocated.update(|bytes| bytes + layout.size());
        Global.allocate(layout)
    }

    fn allocate_zeroed(&self, _: Layout) -> Result<NonNull<[u8]>, Refused> {
        panic!("zeroing a block takes time in proportion to its size")
    }

    unsafe fn deallocate(&self, block: NonNull<u8>, layout: Layout) {
        self.freed.update(|bytes| bytes + layout.size());
        // SAFETY: the block is `Global`'s.
        unsafe { Global.deallocate(block, layout) }
    }
}

impl BuildHasher for &Meter {
    type Hasher = <DefaultHashBuilder as BuildHasher>::Hasher;

    fn build_hasher(&self) -> Self::Hasher {
        self.hashes.update(|hashes| hashes + 1);
        DefaultHashBuilder::default().build_hasher()
    }
}

fn check_work_per_insert(entries: usize) {
    /// By this size the first segment is full, and nothing is copied or freed any more.
    const SETTLED: usize = 2_000;
    const SEGMENT_BYTES: usize = 20 << 10;

    let meter = &Meter::default();
    let mut map = ChainedMap::with_hasher_in(meter, meter);
    for key in 0..entries {
        let capacity = map.capacity();
        map.insert(key, ());
        assert!(map.capacity() - capacity <= 3, "insert {key} split more than one bucket");
        assert_eq!(meter.hashes.take(), 1, "insert {key} hashed another key");
        assert!(meter.freed.take() <= if key < SETTLED { SEGMENT_BYTES } else { 0 });
        // The directory is the one block that grows, and it is allocated without being filled.
        assert!(meter.allocated.take() <= SEGMENT_BYTES + key / 16, "insert {key}");
    }
    assert!((0..entries).step_by(97).all(|key| map.contains_key(&key)));
}

#[test]
fn work_per_insert_is_bounded() {
    check_work_per_insert(if cfg!(miri) { 1 } else { 10 } * MANY as usize);
}

#[test]
#[ignore = "slow in a debug build"]
fn work_per_insert_is_bounded_up_to_ten_million() {
    check_work_per_insert(10_000_000);
}

#[test]
fn the_table_grows_in_few_blocks_and_stays_inside_them() {
    let allocator = &TestAllocator::fenced();
    let mut map = ChainedMap::<u8, u8, _, _>::new_in(allocator);
    map.reserve(3 * 256);
    assert_eq!(allocator.calls(), 10, "a directory, and a segment that doubles from 1 to 256");
    map.reserve(MANY as usize);
}

#[test]
#[cfg_attr(panic = "abort", ignore = "needs unwinding")]
fn a_hasher_that_panics_during_growth_leaves_length_and_contents_matching() {
    let mut map = ChainedMap::new();
    let keys = 0..=if cfg!(miri) { 20 } else { u8::MAX };
    for key in keys.clone() {
        let (first, value) = pair::<Counted>(key, key);
        fuse(Some(0));
        assert!(panics(|| map.insert(first, value)));
        assert_eq!((map.len(), map.iter().count()), (key.into(), key.into()));
        map.insert(Key::new(key), Counted::new(key));
        fuse(Some(0));
        map.reserve(4);
        assert_eq!(fuse(None), Some(0), "growth must not call the hasher");
    }
    assert!(keys.into_iter().all(|key| map[&Key::new(key)].key() == key));
}

#[test]
fn a_refused_insert_gives_its_entry_back_at_every_stage_of_growth() {
    let allocator = &TestAllocator::default();
    let mut map = ChainedMap::new_in(allocator);
    let entries = MANY / 4;
    for key in 0..entries {
        // A retry keeps the blocks that it got, so this refuses each of the insert's in turn.
        for nth in [0, 1, 1, 1, 1] {
            allocator.fail_at(nth);
            let Err(error) = map.try_insert(key, !key) else { break };
            assert!(matches!(error.kind(), ReserveErrorKind::Refused(_)));
            assert_eq!((error.into_value(), map.len()), ((key, !key), key as usize));
            assert_eq!(map.get(&key), None);
        }
    }
    assert!((0..entries).all(|key| map[&key] == !key));
}

#[test]
fn a_refused_clone_or_shrink_leaks_nothing() {
    let allocator = &TestAllocator::default();
    let mut map = ChainedMap::with_capacity_in(100, allocator);
    map.extend((0..10).map(|key| pair::<Counted>(key, key)));
    allocator.fail_at(2);
    map.shrink_to_fit();
    assert!(map.capacity() >= 100);
    for nth in 0..12 {
        allocator.fail_at(nth);
        assert!(map.try_clone().is_err());
        assert_eq!(live(), 20);
    }
}

#[test]
#[cfg_attr(panic = "abort", ignore = "needs unwinding")]
fn an_impossible_reservation_fails_at_once() {
    // With 32-bit pointers, the system's allocator could grant any size that does not overflow.
    let allocator = &Stack::with_capacity(1 << 16);
    let mut map = ChainedMap::new_in(allocator);
    map.insert(1, 1);
    for additional in [usize::MAX, usize::MAX - 1, isize::MAX as usize] {
        assert_eq!(map.try_reserve(additional).unwrap_err().kind(), ReserveErrorKind::Overflow);
    }
    assert!(panic_message(|| map.reserve(usize::MAX / 80)).contains("out of memory"));
    assert_eq!((map.capacity(), map[&1]), (3, 1));
}

#[test]
fn an_empty_map_never_allocates_and_a_reserved_one_allocates_only_nodes() {
    let allocator = &TestAllocator::default();
    let mut map = ChainedMap::<u8, u8, _, _>::with_capacity_in(0, allocator).clone();
    assert_eq!((map.remove(&1), map.drain().next()), (None, None));
    map.shrink_to_fit();
    assert_eq!(allocator.calls(), 0);
    map.reserve(100);
    let calls = allocator.calls();
    map.reserve(map.capacity());
    map.extend((0..100).map(|key| (key, key)));
    assert_eq!(allocator.calls(), calls + 100);
}

#[test]
fn a_drain_empties_the_map_unless_it_is_forgotten() {
    let mut map: ChainedMap<_, _> = (0..50).map(|key| pair::<Counted>(key, key)).collect();
    let mut drain = map.drain();
    let taken = drain.next().unwrap().0;
    std::mem::forget(drain);
    assert_eq!((map.len(), map.iter().count(), map.contains_key(&taken)), (49, 49, false));
    assert_eq!(map.drain().take(3).count(), 3);
    assert_eq!((map.len(), live()), (0, 1));
}

#[test]
#[cfg_attr(panic = "abort", ignore = "needs unwinding")]
fn a_drop_that_panics_does_not_stop_the_others() {
    let allocator = &TestAllocator::default();
    let mut map = ChainedMap::new_in(allocator);
    map.extend((0..50).map(|key| pair::<Counted>(key, key)));
    fuse(Some(30));
    assert!(panics(|| drop(map)));
    assert_eq!(live(), 0);
}

#[test]
#[cfg_attr(panic = "abort", ignore = "needs unwinding")]
fn an_allocator_that_panics_on_freeing_an_outgrown_segment_leaves_the_map_whole() {
    let (allocator, armed) = (TestAllocator::default(), Cell::new(false));
    let mut map = ChainedMap::new_in(PanicsOnFree(&allocator, &armed));
    let mut interrupted = 0;
    for key in 0..if cfg!(miri) { 14 } else { 50_u32 } {
        armed.set(true);
        interrupted += usize::from(panics(|| map.insert(key, key)));
        armed.set(false);
        map.insert(key, key);
        assert!((0..=key).all(|key| map.get(&key) == Some(&key)));
    }
    assert!(interrupted > 0);
}

/// Takes nodes from a pool, and the table from `Global`.
struct PooledNodes<P>(P);

const NODE: Layout = ChainedMap::<u32, u32>::NODE_LAYOUT;

// SAFETY: a block's layout decides which of the two allocators both gives and takes it.
unsafe impl<P: Allocator> Allocator for PooledNodes<P> {
    fn allocate(&self, layout: Layout) -> Result<NonNull<[u8]>, Refused> {
        let block = if layout == NODE { self.0.allocate(layout) } else { Global.allocate(layout) };
        Ok(NonNull::slice_from_raw_parts(block?.cast(), layout.size()))
    }

    unsafe fn deallocate(&self, block: NonNull<u8>, layout: Layout) {
        let owner: &dyn Allocator = if layout == NODE { &self.0 } else { &Global };
        // SAFETY: that allocator gave the block.
        unsafe { owner.deallocate(block, layout) }
    }
}

#[test]
fn works_on_every_allocator() {
    fn check(allocator: impl Allocator) {
        let mut map = ChainedMap::new_in(allocator);
        let len: u32 = if cfg!(miri) { 20 } else { 100 };
        map.extend((0..len).map(|key| (key, key)));
        map.retain(|key, _| key % 2 == 0);
        assert_eq!(map.into_values().sum::<u32>(), (0..len).step_by(2).sum::<u32>());
    }
    check(&Stack::with_capacity(1 << 16));
    check(&FrameRing::<2>::with_capacity(1 << 16));
    check(&Tlsf::with_capacity(1 << 16));
    // Some to spare: with 32-bit pointers, a small part of the table has a node's layout.
    check(PooledNodes(&BlockPool::with_capacity(NODE, 104)));
    check(PooledNodes(&SyncPool::with_capacity(NODE, 104)));
}
