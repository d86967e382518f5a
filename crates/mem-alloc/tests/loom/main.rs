//! `SyncPool`, lanes, `GlobalHeap` and the process's chains under every interleaving that loom
//! finds. Run with `cargo xtask loom`.
#![cfg(all(loom, feature = "std"))]

mod chain;
mod global_heap;
mod sweeps;

use std::alloc::Layout;
use std::collections::{HashMap, HashSet};
use std::ptr::NonNull;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use loom::cell::UnsafeCell;
use loom::thread::{JoinHandle, spawn};
use mem_alloc::api::{Allocator, Global};
use mem_alloc::{FrameRing, Lanes, Parent, SyncPool};

const WORD: Layout = Layout::new::<u64>();

fn model(preemptions: usize, run: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(preemptions);
    builder.check(run);
}

/// loom's view of the blocks: one cell for each address. The lock is std's, which loom does not
/// see, so only the allocator can order two owners' writes.
#[derive(Default)]
struct Owners(Mutex<(HashSet<usize>, HashMap<usize, UnsafeCell<()>>)>);

impl Owners {
    /// Says whether the block had an earlier owner.
    fn acquire(&self, block: NonNull<u8>) -> bool {
        let (live, cells) = &mut *self.0.lock().unwrap();
        assert!(live.insert(block.addr().get()), "a block has two owners");
        let reused = cells.contains_key(&block.addr().get());
        cells.entry(block.addr().get()).or_default().with_mut(|_| ());
        // SAFETY: the block is ours. If it is not committed, this faults.
        unsafe { block.cast::<u64>().write_volatile(1) };
        reused
    }

    fn release(&self, block: NonNull<u8>) {
        let (live, cells) = &mut *self.0.lock().unwrap();
        cells[&block.addr().get()].with_mut(|_| ());
        assert!(live.remove(&block.addr().get()));
    }
}

/// Under loom a pool has two lists, which threads join in turn. Each has a ring with half as many
/// slots as the pool has blocks, and a stack.
struct Checked {
    pool: SyncPool,
    owners: Owners,
}

impl Checked {
    fn new(capacity: usize) -> Arc<Self> {
        Arc::new(Self { pool: SyncPool::with_capacity(WORD, capacity), owners: Owners::default() })
    }

    fn take(&self) -> Option<NonNull<u8>> {
        let block = (&self.pool).allocate(WORD).ok()?.cast();
        self.owners.acquire(block);
        Some(block)
    }

    fn take_all(&self) -> Vec<NonNull<u8>> {
        std::iter::from_fn(|| self.take()).collect()
    }

    fn free(&self, block: NonNull<u8>) {
        self.owners.release(block);
        // SAFETY: `release` checked that the block is live.
        unsafe { (&self.pool).deallocate(block, WORD) };
    }

    fn spawn(self: &Arc<Self>, work: impl FnOnce(&Arc<Self>) + 'static) -> JoinHandle<()> {
        let this = Arc::clone(self);
        spawn(move || work(&this))
    }

    fn assert_nothing_lost(&self) {
        let live = self.owners.0.lock().unwrap().0.len();
        assert_eq!(self.pool.len(), live);
        assert_eq!(self.take_all().len(), self.pool.capacity() - live);
    }
}

/// Each thread holds one block at a time, and is never refused if there are enough to go round.
fn churn(capacity: usize, threads: usize, rounds: usize, used_before: bool) {
    let pool = Checked::new(capacity);
    if used_before {
        pool.take_all().into_iter().for_each(|block| pool.free(block));
    }
    let work = move |pool: &Arc<Checked>| {
        for _ in 0..rounds {
            match pool.take() {
                Some(block) => pool.free(block),
                None => assert!(capacity < threads, "refused while a block was free"),
            }
        }
    };
    let others = Vec::from_iter((1..threads).map(|_| pool.spawn(work)));
    work(&pool);
    others.into_iter().for_each(|thread| thread.join().unwrap());
    pool.assert_nothing_lost();
}

#[test]
fn owners_of_a_block_from_a_stack_follow_each_other() {
    model(3, || churn(1, 2, 2, false));
}

#[test]
fn owners_of_a_block_from_a_ring_follow_each_other() {
    model(3, || churn(2, 2, 2, true));
}

#[test]
fn threads_that_race_to_commit_get_different_usable_blocks() {
    model(3, || churn(2, 2, 1, false));
}

#[test]
fn a_pop_sees_the_pushes_of_two_threads_to_one_ring() {
    model(2, || {
        let pool = Checked::new(4);
        let blocks = pool.take_all();
        let (ours, theirs) = (blocks[0], blocks[1]);
        // This takes the other list's turn, so that the next thread joins ours.
        pool.spawn(|pool| assert!(pool.take().is_none())).join().unwrap();
        let pusher = pool.spawn(move |pool| {
            let taken = pool.take();
            let taker = pool.spawn(|pool| _ = pool.take());
            pool.free(taken.unwrap_or(theirs));
            taker.join().unwrap();
        });
        pool.free(ours);
        pusher.join().unwrap();
        pool.assert_nothing_lost();
    });
}

#[test]
fn a_ring_that_wraps_under_a_slow_pop_loses_nothing() {
    model(3, || {
        let pool = Checked::new(3);
        let blocks = pool.take_all();
        let taker = pool.spawn(|pool| (0..2).for_each(|_| _ = pool.take()));
        blocks.into_iter().for_each(|block| pool.free(block));
        taker.join().unwrap();
        pool.assert_nothing_lost();
    });
}

#[test]
fn a_stack_top_that_leaves_and_returns_does_not_fool_a_slow_pop() {
    model(3, || {
        let pool = Checked::new(3);
        pool.take_all().into_iter().for_each(|block| pool.free(block));
        // This empties the ring, and leaves two blocks on the stack.
        pool.take().unwrap();
        let slow = pool.spawn(|pool| _ = pool.take());
        // The second block refills the ring, so the first is the stack's top again.
        [pool.take(), pool.take()].into_iter().rev().flatten().for_each(|block| pool.free(block));
        slow.join().unwrap();
        pool.assert_nothing_lost();
    });
}

#[test]
fn a_search_is_not_refused_when_the_free_block_moves_behind_it() {
    for through_rings in [false, true] {
        model(2, move || {
            let pool = Checked::new(2);
            let [ahead, behind] = pool.take_all()[..] else { panic!("the pool has two blocks") };
            // A thread's first call, if it is a free, goes to a stack.
            let free = move |pool: &Checked, block| {
                if through_rings {
                    pool.take().into_iter().for_each(|taken| pool.free(taken));
                }
                pool.free(block);
            };
            pool.spawn(move |pool| free(pool, ahead)).join().unwrap();
            let swap = pool.spawn(move |pool| {
                pool.free(behind);
                pool.spawn(|pool| assert!(pool.take().is_some())).join().unwrap();
            });
            assert!(pool.take().is_some(), "refused while a block was free");
            swap.join().unwrap();
        });
    }
}

/// Commits are system calls, which loom does not see. A write before the first one stands in.
#[test]
fn a_thread_that_sees_a_commit_sees_what_came_before_it() {
    model(3, || {
        let (pool, pages) = (Checked::new(1), Arc::new(UnsafeCell::new(())));
        let seen_pages = Arc::clone(&pages);
        let reader = pool.spawn(move |pool| {
            let stats = pool.pool.stats();
            if stats.used == 0 && stats.committed > 0 {
                seen_pages.with(|_| ());
            }
        });
        pages.with_mut(|_| ());
        pool.take().unwrap();
        reader.join().unwrap();
    });
}

/// Runs `work` on `threads` threads, each with the lanes of `ring`.
fn with_lanes<B: mem_alloc::Backing + 'static>(
    ring: FrameRing<1, B>,
    threads: usize,
    work: fn(Lanes<'_>, &Owners),
) {
    let (ring, owners) = (Box::into_raw(Box::new(ring)), Arc::new(Owners::default()));
    // SAFETY: loom has no scoped threads. The ring is freed only after they are joined.
    let lanes = unsafe { &mut *ring }.lanes();
    let others = Vec::from_iter((1..threads).map(|_| {
        let owners = Arc::clone(&owners);
        spawn(move || work(lanes, &owners))
    }));
    work(lanes, &owners);
    others.into_iter().for_each(|thread| thread.join().unwrap());
    // SAFETY: as above.
    drop(unsafe { Box::from_raw(ring) });
}

#[test]
fn room_that_a_lane_gives_back_goes_to_another_after_its_writes() {
    static REUSED: AtomicBool = AtomicBool::new(false);
    model(3, || {
        with_lanes(FrameRing::with_backing(Parent::new(Global, 4096)), 3, |lanes, owners| {
            let lane = &lanes.lane();
            let [kept, freed] = [(); 2].map(|()| lane.allocate(WORD).unwrap().cast());
            REUSED.fetch_or(owners.acquire(kept) | owners.acquire(freed), Relaxed);
            owners.release(freed);
            // SAFETY: it is this lane's block.
            unsafe { lane.deallocate(freed, WORD) };
        });
    });
    assert!(REUSED.load(Relaxed), "no interleaving reused a block");
}

#[test]
fn lanes_that_race_for_a_wrong_forecast_leave_half_of_the_frame() {
    model(2, || {
        let mut ring = FrameRing::with_backing(Parent::new(Global, 32 << 10));
        for lane in [(); 2].map(|()| ring.lanes().lane()) {
            (0..24).for_each(|_| _ = lane.alloc([0u8; 512]));
        }
        ring.flip();
        with_lanes(ring, 2, |lanes, _| {
            let lane = lanes.lane();
            (0..3).for_each(|_| _ = lane.alloc([0u8; 512]));
            assert!(lanes.lane().stats().used <= (16 + 2) << 10);
        });
    });
}

#[test]
fn lanes_that_race_to_commit_get_different_usable_blocks() {
    const LARGE: Layout = Layout::new::<[u64; 10_000]>();
    model(3, || {
        with_lanes(FrameRing::with_capacity(1 << 20), 2, |lanes, owners| {
            let lane = &lanes.lane();
            for layout in [WORD, LARGE] {
                let block = lane.allocate(layout).unwrap().cast::<u8>();
                // SAFETY: the last word is in the block.
                owners.acquire(unsafe { block.add(layout.size() - WORD.size()) });
            }
        });
    });
}
