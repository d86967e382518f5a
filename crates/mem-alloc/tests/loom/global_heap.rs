//! `GlobalHeap`'s paths between threads. Each run of a model has a heap of its own.

use std::alloc::{GlobalAlloc, Layout};
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use loom::thread::{Builder, JoinHandle};
use mem_alloc::internal::{GlobalHeap, drain_caches, end_thread};

use crate::{Owners, model};

const HEAP: GlobalHeap = GlobalHeap::new();
/// A slab has two such blocks, so the slow paths come at once.
const SMALL: usize = 32 << 10;
const OTHER_CLASS: usize = 16 << 10;
const LARGE: usize = 64 << 10;

struct Block(NonNull<u8>, Layout);

impl Owners {
    fn allocate(&self, size: usize) -> Block {
        let layout = Layout::from_size_align(size, 8).unwrap();
        // SAFETY: the size is not 0.
        let start = NonNull::new(unsafe { HEAP.alloc_zeroed(layout) }).unwrap();
        // SAFETY: the block is ours, and initialised.
        assert_eq!(unsafe { start.read() }, 0);
        self.acquire(start);
        Block(start, layout)
    }

    fn free(&self, Block(start, layout): Block) {
        // SAFETY: the block is ours, and `acquire` wrote this word.
        assert_eq!(unsafe { start.cast::<u64>().read() }, 1);
        self.release(start);
        // SAFETY: the block is live, and is not used again.
        unsafe { HEAP.dealloc(start.as_ptr(), layout) };
    }
}

/// The heap is built on the stack, which loom's default is too small for.
fn spawn(work: impl FnOnce() + 'static) -> JoinHandle<()> {
    /// loom's threads all run on one of the system's.
    struct Local<F>(F);
    // SAFETY: as above.
    unsafe impl<F> Send for Local<F> {}

    let work = Local(work);
    Builder::new().stack_size(1 << 16).spawn(move || ({ work }.0)()).unwrap()
}

/// Runs `first` with what `prepare` made, beside `second`. Nothing may be lost, and in some run the
/// block that `second` allocates must be one that `prepare` had.
fn race(
    prepare: fn(&Owners) -> Vec<Block>,
    first: fn(&Owners, Vec<Block>),
    second: fn(&Owners) -> Block,
) {
    let reused = Arc::new(AtomicBool::new(false));
    let seen = reused.clone();
    model(3, move || {
        let seen = seen.clone();
        let main = spawn(move || {
            let owners = Arc::new(Owners::default());
            let blocks = prepare(&owners);
            let starts = Vec::from_iter(blocks.iter().map(|block| block.0));
            let theirs = owners.clone();
            let other = spawn(move || {
                first(&theirs, blocks);
                end_thread();
            });
            let block = second(&owners);
            seen.fetch_or(starts.contains(&block.0), Relaxed);
            other.join().unwrap();
            owners.free(block);
            end_thread();
            assert_eq!(HEAP.stats().used, 0);
        });
        main.join().unwrap();
    });
    assert!(reused.load(Relaxed), "no block passed between the threads");
}

fn free_all(owners: &Owners, blocks: Vec<Block>) {
    blocks.into_iter().for_each(|block| owners.free(block));
}

fn small_blocks<const COUNT: usize>(owners: &Owners) -> Vec<Block> {
    (0..COUNT).map(|_| owners.allocate(SMALL)).collect()
}

#[test]
fn blocks_that_another_thread_frees_and_spills_are_reused() {
    race(small_blocks::<6>, free_all, |owners| owners.allocate(SMALL));
}

#[test]
fn a_thread_closes_its_cache_while_another_refills() {
    let free_one_each_side_of_the_end = |owners: &Owners, mut blocks: Vec<Block>| {
        owners.free(blocks.remove(0));
        end_thread();
        free_all(owners, blocks);
    };
    race(small_blocks::<2>, free_one_each_side_of_the_end, |owners| owners.allocate(SMALL));
}

/// The owner pops the two blocks of its bin and pushes them again, while the other thread steals.
#[test]
fn a_cache_is_emptied_while_its_owner_is_inside_calls() {
    let fill_the_bin = |owners: &Owners| {
        let blocks = small_blocks::<2>(owners);
        let starts = Vec::from_iter(blocks.iter().map(|block| Block(block.0, block.1)));
        free_all(owners, blocks);
        starts
    };
    let steal_and_use = |owners: &Owners, _| {
        drain_caches();
        free_all(owners, small_blocks::<1>(owners));
    };
    race(fill_the_bin, steal_and_use, |owners| {
        let [kept, freed] = [(); 2].map(|()| owners.allocate(SMALL));
        owners.free(freed);
        kept
    });
}

#[test]
fn a_slab_passes_between_classes() {
    race(small_blocks::<2>, free_all, |owners| owners.allocate(OTHER_CLASS));
}

#[test]
fn a_trim_never_takes_the_pages_of_a_large_block_nor_leaves_a_zeroed_one_dirty() {
    let free_and_trim = |owners: &Owners, blocks| {
        free_all(owners, blocks);
        HEAP.trim(usize::MAX);
    };
    race(|owners| vec![owners.allocate(LARGE)], free_and_trim, |owners| owners.allocate(LARGE));
}
