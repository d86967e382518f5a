//! `SyncPool`'s promises. Its methods are `BlockPool`'s, so these tests aim at its blocks.
#![cfg(target_has_atomic = "64")]

use std::alloc::Layout;
use std::collections::HashSet;
use std::rc::Rc;
use std::sync::mpsc::{TryRecvError, TrySendError, sync_channel};
use std::{iter, thread};

use mem_alloc::api::{self, Allocator, Global};
use mem_alloc::{AllocErrorKind, Backing, Buffer, Parent, SyncPool};
use proptest::prelude::*;

type Boxed<'p, T> = api::Box<T, &'p SyncPool>;

static_assertions::assert_impl_all!(Boxed<'static, u8>: Send, Sync);
static_assertions::assert_not_impl_any!(Boxed<'static, Rc<u8>>: Send, Sync);
static_assertions::assert_not_impl_any!(SyncPool<Parent<&'static mem_alloc::Stack>>: Send);

/// More than the pool has lists.
const THREADS: usize = if cfg!(miri) { 3 } else { 24 };

fn layout(size: usize, align: usize) -> Layout {
    Layout::from_size_align(size, align).unwrap()
}

/// Joins each handle, because ThreadSanitizer may not see the end of a scope.
fn on_threads<I: Send, T: Send>(
    inputs: impl IntoIterator<Item = I>,
    work: impl Fn(I) -> T + Sync,
) -> Vec<T> {
    thread::scope(|scope| {
        let handles = Vec::from_iter(inputs.into_iter().map(|input| scope.spawn(|| work(input))));
        handles.into_iter().map(|handle| handle.join().unwrap()).collect()
    })
}

fn take_all(pool: &SyncPool) -> Vec<Boxed<'_, u8>> {
    iter::from_fn(|| pool.try_alloc_box(7).ok()).collect()
}

#[test]
#[cfg_attr(target_family = "wasm", ignore = "needs threads")]
fn any_thread_can_have_exactly_the_capacity_whoever_freed_it() {
    for (size, align) in [(1, 1), (9, 2), (1024, 32), (1, 1 << 17)] {
        let many = if align > 32 { 20 } else { 9_001 };
        for capacity in [0, 1, 7, many].into_iter().filter(|&count| !cfg!(miri) || count == 7) {
            let pool = SyncPool::with_capacity(layout(size, align), capacity);
            let shares = on_threads(0..THREADS, |_| take_all(&pool));
            assert_eq!([shares.iter().map(Vec::len).sum(), pool.len()], [capacity; 2]);
            on_threads(shares, drop);
            assert!(pool.is_empty());

            let all = take_all(&pool);
            let addresses = HashSet::<_>::from_iter(all.iter().map(|b| (&raw const **b).addr()));
            assert_eq!([addresses.len(), all.len(), pool.capacity()], [capacity; 3]);
            assert!(addresses.iter().all(|address| address.is_multiple_of(align)));
        }
    }
}

/// The capacity is the most that the threads and their channels can hold.
#[test]
#[cfg_attr(target_family = "wasm", ignore = "needs threads")]
fn blocks_passed_round_many_threads_keep_their_contents_and_are_never_refused() {
    const ROUNDS: usize = if cfg!(miri) { 3 } else { 60 };
    for batch in [1, if cfg!(miri) { 4 } else { 200 }] {
        let pool = SyncPool::with_capacity(Layout::new::<[usize; 5]>(), THREADS * 2 * batch);
        let fill = |thread, round| {
            Vec::from_iter((0..batch).map(|at| pool.alloc_box([thread, round, at, round, thread])))
        };
        let check = |blocks: Vec<Boxed<'_, [usize; 5]>>, thread, round| {
            for (at, block) in blocks.into_iter().enumerate() {
                assert_eq!(*block, [thread, round, at, round, thread]);
            }
        };
        let (mut outboxes, mut inboxes): (Vec<_>, Vec<_>) =
            (0..THREADS).map(|_| sync_channel(1)).unzip();
        outboxes.rotate_left(1);
        on_threads(outboxes.iter().zip(&mut inboxes).enumerate(), |(thread, (outbox, inbox))| {
            for round in 0..ROUNDS {
                check(fill(thread, round), thread, round);
                let mut unsent = fill(thread, round);
                // Polling, because ThreadSanitizer may not see the lock of a channel that blocks.
                while let Err(TrySendError::Full(blocks)) = outbox.try_send(unsent) {
                    unsent = blocks;
                    thread::yield_now();
                }
                let received = loop {
                    match inbox.try_recv() {
                        Err(TryRecvError::Empty) => thread::yield_now(),
                        result => break result.unwrap(),
                    }
                };
                check(received, (thread + THREADS - 1) % THREADS, round);
                let stats = pool.stats();
                assert!(stats.used <= stats.peak.min(stats.committed));
            }
        });
        assert_eq!(take_all(&pool).len(), pool.capacity());
    }
}

/// Nothing but the pool orders these threads, so ThreadSanitizer sees a missing edge.
#[test]
#[cfg_attr(target_family = "wasm", ignore = "needs threads")]
fn threads_with_two_blocks_each_are_never_refused() {
    let pool = SyncPool::with_capacity(Layout::new::<[usize; 8]>(), 2 * THREADS);
    on_threads(0..THREADS, |thread| {
        for round in 0..if cfg!(miri) { 8 } else { 5_000 } {
            let values = [0, 1].map(|which| [(round * THREADS + thread) * 2 + which; 8]);
            let blocks = std::hint::black_box(values.map(|value| pool.alloc_box(value)));
            assert_eq!(blocks.map(|block| *block), values);
        }
    });
    assert_eq!(take_all(&pool).len(), pool.capacity());
}

#[test]
#[cfg_attr(target_family = "wasm", ignore = "needs threads")]
fn memory_stays_near_the_live_size_when_one_thread_only_frees() {
    let pool = SyncPool::new(layout(64, 8));
    for _ in 0..if cfg!(miri) { 3 } else { 10 } {
        let made = on_threads(0..THREADS, |_| [0u8; 10].map(|value| pool.alloc_box(value)));
        drop(made);
    }
    assert_eq!(pool.stats().peak, THREADS * 10 * 64);
}

#[test]
#[cfg_attr(target_family = "wasm", ignore = "needs threads")]
fn a_free_from_the_destructor_of_a_thread_local_works() {
    static POOL: std::sync::OnceLock<SyncPool> = std::sync::OnceLock::new();
    thread_local!(static HELD: std::cell::Cell<Option<Boxed<'static, u8>>> = const { std::cell::Cell::new(None) });
    let pool = POOL.get_or_init(|| SyncPool::with_capacity(layout(1, 1), 4));
    on_threads(0..4, |value| HELD.set(Some(pool.alloc_box(value))));
    assert_eq!(take_all(pool).len(), 4);
}

#[test]
fn a_refusal_names_its_cause_and_gives_the_value_back() {
    let pool = SyncPool::with_capacity(layout(8, 4), 1).named("jobs");
    assert_eq!(pool.try_alloc_box([0u8; 9]).unwrap_err().kind(), AllocErrorKind::DoesNotFit);
    assert!((&pool).allocate(layout(isize::MAX as usize, 1)).is_err());
    let _only = pool.alloc_box(1u32);
    let error = pool.try_alloc_box(2u32).unwrap_err();
    let message = r#"sync pool "jobs" is full: asked for 4 bytes aligned to 4, 0 of 8 left"#;
    assert_eq!((error.to_string().as_str(), error.into_value()), (message, 2));
}

#[test]
fn a_capacity_that_overflows_is_an_error() {
    let too_many = (u32::MAX as usize).saturating_add(1);
    for (size, capacity) in [(8, usize::MAX), (1, too_many), (isize::MAX as usize, 1)] {
        let error = SyncPool::try_with_capacity(layout(size, 1), capacity).unwrap_err();
        assert_eq!(error.kind(), AllocErrorKind::SizeOverflow);
    }
}

#[test]
#[cfg_attr(target_family = "wasm", ignore = "needs threads")]
fn zero_sized_values_take_no_block_on_any_thread() {
    let pool = SyncPool::with_capacity(Layout::new::<()>(), 0);
    let nothings = on_threads(0..2, |_| pool.alloc_box([0u128; 0]));
    assert!(nothings.iter().all(|nothing| nothing.as_ptr().is_aligned()) && pool.is_empty());
}

#[test]
#[cfg_attr(any(miri, not(any(unix, windows))), ignore = "needs virtual memory")]
fn a_spike_is_committed_as_used_and_given_back_in_slices() {
    const SLICE: usize = 1 << 20;
    let mut pool = SyncPool::new(layout(1024, 8));
    assert_eq!(pool.stats().committed, 0);
    drop(Vec::from_iter((0..50 << 10).map(|_| pool.alloc_box(1u8))));
    assert!(pool.stats().committed < 60 << 20);
    for _quiet_frame in 0..1_000 {
        assert_eq!(*pool.alloc_box(2u8), 2);
        assert!(pool.trim(SLICE) <= SLICE);
    }
    assert_eq!((pool.stats().committed, pool.stats().peak), (0, 50 << 20));
    pool.prefault(SLICE).unwrap();
    assert!(pool.stats().committed >= SLICE);
}

/// Each block is filled with a byte of its own, so that an overlap, also with the lists, shows.
fn run<B: Backing>(mut pool: SyncPool<B>, steps: &[(u8, usize)]) {
    let block = pool.layout();
    let mut live = Vec::new();
    for (&(step, number), fill) in steps.iter().zip(1..=u8::MAX) {
        match step {
            0 => assert!(pool.trim(number) <= number),
            1 => pool.prefault(number).unwrap(),
            2..6 => {
                let result = (&pool).allocate(block);
                assert_eq!(result.is_ok(), live.len() < pool.capacity());
                // SAFETY: the allocation is ours.
                result
                    .iter()
                    .for_each(|new| unsafe { new.cast::<u8>().write_bytes(fill, new.len()) });
                live.extend(result.map(|bytes| (bytes, fill)));
            }
            _ if live.is_empty() => {}
            // SAFETY: it was live, with this layout.
            _ => unsafe {
                (&pool).deallocate(live.swap_remove(number % live.len()).0.cast(), block);
            },
        }
        for (bytes, fill) in &live {
            // SAFETY: it is live, and was written.
            assert!(unsafe { bytes.as_ref() } == vec![*fill; bytes.len()]);
            assert!(bytes.addr().get().is_multiple_of(block.align()));
        }
        assert_eq!(pool.len(), live.len());
    }
}

proptest! {
    #![proptest_config(test_support::config(128))]

    #[test]
    fn blocks_match_the_model_on_every_backing(
        (size, shift, count) in (1..200usize, 0..14u32, 0..20usize),
        steps in prop::collection::vec((0..10u8, 0..20_000usize), 1..if cfg!(miri) { 30 } else { 250 }),
    ) {
        let block = layout(size, 1 << shift);
        let bytes = block.pad_to_align().size() * count;
        let mut buffer = test_support::filled(bytes + 3, 0xFF);
        run(SyncPool::with_capacity(block, count), &steps);
        run(SyncPool::with_backing(block, Buffer::new(&mut buffer[3..])), &steps);
        run(SyncPool::with_backing(block, Parent::new(Global, bytes)), &steps);
    }
}
