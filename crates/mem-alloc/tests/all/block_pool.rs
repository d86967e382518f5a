//! `BlockPool`'s promises, and a model of its blocks on every backing.

use std::alloc::Layout;
use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::NonNull;
use std::rc::Rc;

use mem_alloc::api::{self, Allocator, Global};
use mem_alloc::{AllocErrorKind, Backing, BlockPool, Buffer, Parent};
use proptest::prelude::*;
use test_support::{Random, cases, seed};

static_assertions::assert_not_impl_any!(api::Box<u8, &'static BlockPool>: Send);

fn layout(size: usize, align: usize) -> Layout {
    Layout::from_size_align(size, align).unwrap()
}

#[test]
fn with_capacity_holds_exactly_that_many_aligned_blocks() {
    for (size, align) in [(1, 1), (3, 1), (9, 2), (1024, 32), (1, 1 << 17)] {
        for capacity in [0, 1, 7] {
            let block = layout(size, align);
            let pool = &BlockPool::with_capacity(block, capacity);
            let blocks = Vec::from_iter(std::iter::from_fn(|| pool.allocate(block).ok()));
            assert_eq!([blocks.len(), pool.len(), pool.capacity()], [capacity; 3]);
            assert!(blocks.iter().all(|block| block.addr().get().is_multiple_of(align)));
        }
    }
}

#[test]
#[cfg_attr(panic = "abort", ignore = "needs unwinding")]
fn a_refusal_names_its_cause_and_gives_the_value_back() {
    let pool = BlockPool::with_capacity(layout(8, 4), 1).named("nodes");
    assert_eq!(pool.try_alloc_box([0u8; 9]).unwrap_err().kind(), AllocErrorKind::DoesNotFit);
    assert!((&pool).allocate(layout(8, 8)).is_err());
    assert!((&pool).allocate(layout(isize::MAX as usize, 1)).is_err());

    let _only = pool.alloc_box(1u32);
    let error = pool.try_alloc_box(2u32).unwrap_err();
    let message = r#"block pool "nodes" is full: asked for 4 bytes aligned to 4, 0 of 8 left"#;
    assert_eq!((error.to_string().as_str(), error.into_value()), (message, 2));
    let panic = catch_unwind(AssertUnwindSafe(|| pool.alloc_box(3u32))).unwrap_err();
    assert_eq!(panic.downcast_ref::<String>().unwrap(), message);
}

#[test]
fn a_capacity_that_overflows_is_an_error() {
    for (size, capacity) in [(8, usize::MAX), (16, usize::MAX / 16), (isize::MAX as usize, 1)] {
        let error = BlockPool::try_with_capacity(layout(size, 1), capacity).unwrap_err();
        assert_eq!(error.kind(), AllocErrorKind::SizeOverflow);
    }
}

#[test]
#[cfg_attr(target_family = "wasm", ignore = "needs threads")]
fn zero_sized_values_take_no_block_on_any_thread() {
    let fill = || {
        let pool = BlockPool::with_capacity(Layout::new::<()>(), 0);
        let nothing = pool.alloc_box([0u128; 0]);
        assert!(nothing.as_ptr().is_aligned() && pool.is_empty());
    };
    std::thread::scope(|scope| drop([scope.spawn(fill), scope.spawn(fill)]));
}

#[test]
fn a_box_rebuilt_from_its_pointer_drops_its_value_and_frees_its_block() {
    let (pool, counted) = (BlockPool::new(layout(64, 8)), Rc::new(()));
    let raw = api::Box::into_raw(pool.alloc_box(Rc::clone(&counted)));
    assert_eq!((pool.len(), Rc::strong_count(&counted)), (1, 2));
    // SAFETY: `raw` came from a box of this pool.
    drop(unsafe { api::Box::from_raw_in(raw, &pool) });
    assert_eq!((pool.len(), Rc::strong_count(&counted)), (0, 1));
    assert_eq!((&raw const *pool.alloc_box(1u8)).addr(), raw.addr());
}

#[test]
#[cfg_attr(any(miri, not(any(unix, windows))), ignore = "needs virtual memory")]
fn a_spike_is_given_back_in_slices_once_the_pool_is_empty() {
    const SLICE: usize = 1 << 20;
    let mut pool = BlockPool::new(layout(1024, 8));
    drop(Vec::from_iter((0..50 << 10).map(|_| pool.alloc_box(1u8))));
    for _quiet_frame in 0..1_000 {
        assert_eq!(*pool.alloc_box(2u8), 2);
        assert!(pool.trim(SLICE) <= SLICE);
    }
    assert_eq!((pool.stats().committed, pool.stats().peak), (0, 50 << 20));
}

/// Takes so many blocks of the pool, each of which holds its own address.
fn take<B: Backing>(pool: &BlockPool<B>, count: usize) -> Vec<NonNull<usize>> {
    let take_one = |_| {
        let block = pool.allocate(pool.layout()).ok()?.cast::<usize>();
        // SAFETY: the block is new, and these tests' blocks hold a word.
        unsafe { block.write(block.addr().get()) };
        Some(block)
    };
    (0..count).map_while(take_one).collect()
}

fn free<B: Backing>(pool: &BlockPool<B>, blocks: impl IntoIterator<Item = NonNull<usize>>) {
    for block in blocks {
        // SAFETY: the block is from `take`, and this is its last use.
        unsafe {
            assert_eq!(block.read(), block.addr().get());
            pool.deallocate(block.cast(), pool.layout());
        }
    }
}

fn shuffle<T>(values: &mut [T], random: &mut Random) {
    (1..values.len()).for_each(|at| values.swap(at, random.below(at + 1)));
}

#[test]
#[cfg_attr(miri, ignore = "the model below has the same paths")]
fn blocks_that_are_freed_by_the_thousand_come_back_beside_each_other() {
    // The second pool is so large that its frees also look for pages to give back.
    for (size, count) in [(24, 10_000), (200, 20_000)] {
        let block = layout(size, 8);
        for pool in [BlockPool::new(block), BlockPool::with_capacity(block, count + 1)] {
            let (_stays, mut blocks) = (take(&pool, 1), take(&pool, count));
            shuffle(&mut blocks, &mut Random::new(seed(1)));
            free(&pool, blocks);
            let addresses = Vec::from_iter(take(&pool, count).iter().map(|it| it.addr().get()));
            let is_near = |pair: &&[usize]| (pair[0]..pair[0] + 4 * size).contains(&pair[1]);
            let near = addresses.windows(2).filter(is_near).count();
            assert!(near > count * 9 / 10, "{near} of {count}");
        }
    }
}

#[test]
fn the_block_that_was_freed_last_is_used_first_also_after_a_long_run_of_frees() {
    let pool = BlockPool::with_capacity(layout(16, 8), 700);
    let (_stays, blocks) = (take(&pool, 1), take(&pool, 699));
    free(&pool, blocks);
    let blocks = take(&pool, 400);
    free(&pool, [blocks[7], blocks[399]]);
    assert_eq!(take(&pool, 2), [blocks[399], blocks[7]]);
}

#[test]
fn no_fresh_block_is_used_while_another_is_free() {
    let pool = BlockPool::with_capacity(layout(16, 8), 700);
    let (_stays, blocks) = (take(&pool, 1), take(&pool, 448));
    free(&pool, blocks);
    take(&pool, 448);
    assert_eq!(pool.stats().peak, 449 * 16);
}

/// Runs of allocations and frees that are long enough to pass through every place that keeps free blocks.
fn play_runs<B: Backing>(mut pool: BlockPool<B>, random: &mut Random) {
    let (capacity, mut live, mut peak) = (pool.capacity(), Vec::new(), 0);
    let stride = pool.stats().capacity / capacity;
    for _ in 0..if cfg!(miri) { 8 } else { 60 } {
        let count =
            [random.below(4), random.below(100), random.below(2 * capacity)][random.below(3)];
        match random.below(8) {
            0 => assert!(pool.trim(count * stride) <= count * stride),
            1 => pool.prefault(count * stride).unwrap(),
            2..5 => {
                let taken = take(&pool, count);
                assert_eq!(taken.len(), count.min(capacity - live.len()));
                live.extend(taken);
                assert_eq!(BTreeSet::from_iter(&live).len(), live.len());
            }
            _ => {
                shuffle(&mut live, random);
                free(&pool, live.split_off(live.len().saturating_sub(count)));
            }
        }
        peak = live.len().max(peak);
        assert_eq!((pool.len(), pool.stats().peak), (live.len(), peak * stride));
    }
    free(&pool, live);
    assert_eq!(take(&pool, capacity + 1).len(), capacity);
}

#[test]
fn long_runs_lose_no_block_and_hand_none_out_twice() {
    for case in 0..cases(40) {
        let mut random = Random::new(seed(case as u64));
        // The largest blocks make a pool that has pages to give back.
        let block = layout([8, 24, 40, 5000][random.below(if cfg!(miri) { 3 } else { 4 })], 8);
        let count = 250 + random.below(if cfg!(miri) { 150 } else { 1000 });
        play_runs(BlockPool::with_capacity(block, count), &mut random);
        play_runs(
            BlockPool::with_backing(block, Parent::new(Global, block.size() * count)),
            &mut random,
        );
    }
}

#[derive(Clone, Debug)]
enum Step {
    Allocate(usize),
    Free(usize),
    Resize { which: usize, size: usize, zeroed: bool },
    Trim(usize),
    Prefault(usize),
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let size = || prop_oneof![0..3usize, 0..70usize];
    let step = prop_oneof![
        5 => size().prop_map(Step::Allocate),
        4 => (0..99usize).prop_map(Step::Free),
        4 => (0..99usize, size(), any::<bool>())
            .prop_map(|(which, size, zeroed)| Step::Resize { which, size, zeroed }),
        1 => (0..20_000usize).prop_map(Step::Trim),
        1 => (0..20_000usize).prop_map(Step::Prefault),
    ];
    prop::collection::vec(step, 1..if cfg!(miri) { 30 } else { 200 })
}

/// Each allocation is filled with a byte of its own, so that an overlap shows.
fn run<B: Backing>(mut pool: BlockPool<B>, steps: &[Step]) {
    let block = pool.layout();
    let sized = |size| layout(size, block.align());
    let mut live: Vec<(NonNull<[u8]>, u8)> = Vec::new();
    // SAFETY: it is called only on live allocations, for bytes that were written.
    let holds = |bytes: NonNull<[u8]>, range, fill| unsafe {
        let part: &[u8] = &bytes.as_ref()[range];
        *part == vec![fill; part.len()]
    };
    for (step, fill) in steps.iter().zip(1..=u8::MAX) {
        let has_room = pool.len() < pool.capacity();
        let fits = |size, has_block| size == 0 || size <= block.size() && (has_block || has_room);
        match *step {
            Step::Allocate(size) => {
                let result = (&pool).allocate(sized(size));
                assert_eq!(result.is_ok(), fits(size, false));
                live.extend(result.map(|bytes| (bytes, fill)));
                // SAFETY: the allocation is ours.
                result.iter().for_each(|new| unsafe { new.cast::<u8>().write_bytes(fill, size) });
            }
            Step::Free(which) if !live.is_empty() => {
                let (bytes, _) = live.swap_remove(which % live.len());
                // SAFETY: it was live, with this layout.
                unsafe { (&pool).deallocate(bytes.cast(), sized(bytes.len())) };
            }
            Step::Resize { which, size, zeroed } if !live.is_empty() => {
                let which = which % live.len();
                let (old, fill) = live[which];
                let resize = match (size < old.len(), zeroed) {
                    (true, _) => Allocator::shrink,
                    (false, true) => Allocator::grow_zeroed,
                    (false, false) => Allocator::grow,
                };
                // SAFETY: it is live with this layout, and the direction suits the sizes.
                let result = unsafe { resize(&&pool, old.cast(), sized(old.len()), sized(size)) };
                assert_eq!(result.is_ok(), fits(size, !old.is_empty()));
                if let Ok(new) = result {
                    let kept = old.len().min(size);
                    assert!(kept == 0 || new.addr() == old.addr());
                    assert!(!zeroed || holds(new, kept..size, 0));
                    // SAFETY: the allocation is ours.
                    unsafe { new.cast::<u8>().add(kept).write_bytes(fill, size - kept) };
                    live[which].0 = new;
                }
            }
            Step::Trim(bytes) => assert!(pool.trim(bytes) <= bytes),
            Step::Prefault(bytes) => pool.prefault(bytes).unwrap(),
            Step::Free(_) | Step::Resize { .. } => {}
        }
        assert!(live.iter().all(|&(bytes, fill)| holds(bytes, 0..bytes.len(), fill)));
        assert!(live.iter().all(|(bytes, _)| bytes.addr().get().is_multiple_of(block.align())));
        assert_eq!(pool.len(), live.iter().filter(|(bytes, _)| !bytes.is_empty()).count());
        let stats = pool.stats();
        assert!(stats.used <= stats.peak.min(stats.committed));
        assert!(stats.peak.max(stats.committed) <= stats.capacity);
    }
}

proptest! {
    #![proptest_config(test_support::config(128))]

    #[test]
    fn blocks_match_the_model_on_every_backing(
        (size, shift, count) in (0..80usize, 0..14u32, 0..20usize),
        steps in steps(),
    ) {
        let block = layout(size, 1 << shift);
        let bytes = block.pad_to_align().size() * count;
        let mut buffer = test_support::filled(bytes + 3, 0xFF);
        run(BlockPool::with_capacity(block, count), &steps);
        run(BlockPool::with_backing(block, Buffer::new(&mut buffer[3..])), &steps);
        run(BlockPool::with_backing(block, Parent::new(Global, bytes)), &steps);
    }
}
