//! Each test has a heap of its own, which is never dropped: a sanitizer may have marked its pages.

use core::sync::atomic::AtomicBool;
use std::sync::LazyLock;
use std::thread;
use std::vec::Vec;

use super::*;
use crate::global::class::Class;
use crate::os::fence;
use crate::pages::chunk::UNIT;

fn new_heap() -> Heap {
    fence::prepare();
    Heap::new(32 << 20)
}

/// An open cache that holds blocks of the class.
fn warm(heap: &'static Heap) -> (Local, Class) {
    let (local, class) = (Local::new(), Class::of(64, 1).unwrap());
    let cache = local.open(heap, || true).unwrap();
    // SAFETY: the cache has only this heap, and the block is not used again.
    unsafe { cache.spill(class, cache.refill(class).unwrap()) };
    (local, class)
}

fn walk(heap: &Heap, nth: u32) {
    heap.visit_sleepers(&mut Step::counted(Moment(nth * REST), usize::MAX, usize::MAX));
}

#[test]
fn a_cache_that_is_closed_or_abandoned_does_not_open_again() {
    static HEAP: LazyLock<Heap> = LazyLock::new(new_heap);
    for closes in [true, false] {
        let (local, _) = warm(&HEAP);
        match closes {
            // SAFETY: the cache has only this heap.
            true => unsafe { local.close(&HEAP) },
            false => local.abandon(),
        }
        assert_eq!(HEAP.shared.stats().used == 0, closes);
        assert!(local.open(&HEAP, || true).is_none() && local.widen(NonNull::dangling()).is_none());
    }
}

#[test]
fn a_cache_is_emptied_once_its_owner_has_freed_nothing_between_two_walks() {
    static HEAP: LazyLock<Heap> = LazyLock::new(new_heap);
    let [(busy, class), (asleep, _), (ended, _)] = [(); 3].map(|()| warm(&HEAP));
    // SAFETY: the caches have only this heap, and each block is freed once.
    unsafe {
        ended.close(&HEAP);
        let busy = busy.cache().unwrap();
        for nth in 1..=4 {
            assert!(busy.push(class, busy.pop(class).unwrap()));
            walk(&HEAP, nth);
        }
        let woken = asleep.cache().unwrap();
        assert_eq!(woken.pop(class).is_none(), fence::heavy());
        assert!(busy.pop(class).is_some() && woken.refill(class).is_some());
    }
}

#[test]
fn a_thread_keeps_blocks_of_kilobytes_only_of_the_sizes_that_it_uses_often() {
    static HEAP: LazyLock<Heap> = LazyLock::new(new_heap);
    let (local, class) = (Local::new(), Class::of(8 << 10, 1).unwrap());
    let cache = local.open(&HEAP, || true).unwrap();
    let empty = HEAP.shared.stats().used;
    let keeps_its_slab = |_| {
        // SAFETY: the cache has only this heap, and the block is not used again.
        unsafe { cache.spill(class, cache.pop(class).or_else(|| cache.refill(class)).unwrap()) };
        HEAP.shared.stats().used != empty
    };
    let kept = Vec::from_iter((0..40).map(keeps_its_slab));
    assert!(!kept[0] && kept[39] && kept.is_sorted(), "{kept:?}");
}

#[test]
fn a_large_block_that_is_freed_often_is_kept_and_comes_back_zeroed_but_one_that_is_mapped_is_not() {
    static HEAP: LazyLock<Heap> = LazyLock::new(new_heap);
    let local = Local::new();
    let cache = local.open(&HEAP, || true).unwrap();
    let layout = |size| core::alloc::Layout::from_size_align(size, 8).unwrap();
    let (empty, longer, shorter) = (HEAP.shared.stats().used, layout(40 << 10), layout(37 << 10));
    let is_kept = |layout| {
        let block = cache.pop_large(layout, false);
        let block = block.or_else(|| HEAP.shared.allocate_as_asked(layout, false)).unwrap();
        // SAFETY: the block has this layout, and is not used again.
        unsafe {
            block.write(7);
            cache.free_large(block, layout);
        }
        cache.pop_large(layout, false).inspect(|&block| {
            // SAFETY: as above.
            unsafe { cache.free_large(block, layout) };
        })
    };
    let kept = Vec::from_iter((0..40).map(|_| is_kept(longer).is_some()));
    assert!(!kept[0] && kept[39] && kept.is_sorted(), "{kept:?}");

    let block = cache.pop_large(shorter, true).unwrap();
    // SAFETY: the block has this layout, and is not used after it is freed.
    unsafe {
        assert_eq!(block.read(), 0);
        cache.free_large(block, shorter);
    }
    cache.flush();
    assert_eq!(HEAP.shared.stats().used, empty);

    HEAP.shared.allocate_in_reservation(layout(16 << 20)).unwrap();
    assert!((0..40).all(|_| is_kept(longer).is_none()));
}

#[test]
fn upkeep_waits_for_no_lock_and_does_its_work_later() {
    static HEAP: LazyLock<Heap> = LazyLock::new(new_heap);
    let (local, class) = warm(&HEAP);
    let (used, mut nth) = (HEAP.shared.stats().used, 0);
    let mut upkeep = || {
        nth += 1;
        walk(&HEAP, nth);
        HEAP.shared.give_back(&mut Step::counted(Moment(0), 16, usize::MAX));
        local.cache().unwrap().try_flush(Class::all());
    };
    // The locks do not know their holder, so a call that waited here would never return.
    HEAP.shared.while_locked(class, &mut upkeep);
    assert_eq!(HEAP.shared.stats().used, used);
    HEAP.list.with(|_| upkeep());
    assert_eq!(HEAP.shared.stats().used, used - class.shape().next_units(0, 1) * UNIT);
}

#[test]
fn a_busy_bin_that_was_emptied_can_fill_with_frees_alone() {
    static HEAP: LazyLock<Heap> = LazyLock::new(new_heap);
    let local = Local::new();
    let cache = local.open(&HEAP, || true).unwrap();
    for size in [16, 64, 256, 1 << 10, 4 << 10].into_iter().skip(if cfg!(miri) { 4 } else { 0 }) {
        let class = Class::of(size, 1).unwrap();
        let batch = class.shape().batch();
        let take = |_| cache.pop(class).or_else(|| cache.refill(class)).unwrap();
        let mut live = Vec::from_iter((0..60 * batch).map(take));
        // Each flush halves the batch, and each turn frees more than the largest stack holds.
        for blocks in live.chunks_mut(3 * batch) {
            cache.flush();
            // SAFETY: the cache has only this heap, and each block is freed once.
            blocks.iter().for_each(|&block| unsafe { cache.spill(class, block) });
        }
    }
    // SAFETY: the cache has only this heap.
    unsafe { local.close(&HEAP) };
    assert_eq!(HEAP.shared.stats().used, 0);
}

#[test]
fn no_block_is_lost_or_handed_out_twice_while_a_thief_keeps_emptying_the_cache() {
    static HEAP: LazyLock<Heap> = LazyLock::new(new_heap);
    let (class, is_done) = (Class::of(8 << 10, 1).unwrap(), AtomicBool::new(false));
    thread::scope(|threads| {
        threads.spawn(|| {
            while !is_done.load(Relaxed) {
                HEAP.drain_all();
                thread::yield_now();
            }
        });
        let owner = threads.spawn(|| {
            let (local, mut live) = (Local::new(), Vec::new());
            let cache = local.open(&HEAP, || true).unwrap();
            let mut random = test_support::Random::new(test_support::seed(1));
            // SAFETY: the cache has only this heap, and each block is freed once.
            unsafe {
                for _ in 0..if cfg!(miri) { 60 } else { 30_000 } {
                    if live.len() > random.below(8) {
                        cache.spill(class, live.swap_remove(random.below(live.len())));
                    } else {
                        let block = cache.pop(class).or_else(|| cache.refill(class)).unwrap();
                        assert!(!live.contains(&block));
                        live.push(block);
                    }
                }
                live.into_iter().for_each(|block| cache.spill(class, block));
                local.close(&HEAP);
            }
        });
        let ending = owner.join();
        is_done.store(true, Relaxed);
        ending.unwrap();
    });
    assert_eq!(HEAP.shared.stats().used, 0);
}
