//! `SharedHeap`, one behaviour at a time.

use std::mem::forget;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use mem_alloc::api::Global;
use mem_alloc::{AllocErrorKind, Parent};
use mem_defrag::{Budget, BusyError, HeapArc, HeapBox, ReadGuard, SharedHeap, WriteGuard};
use static_assertions::{assert_impl_all, assert_not_impl_any};

assert_impl_all!(HeapBox<[u8]>: Send, Sync);
assert_impl_all!(HeapArc<str>: Send, Sync, Clone);
assert_impl_all!(ReadGuard<'static, u8>: Send, Sync);
assert_impl_all!(WriteGuard<'static, u8>: Send, Sync);
assert_not_impl_any!(HeapBox<u8>: Clone, std::ops::Deref);
assert_not_impl_any!(HeapArc<u8>: std::ops::Deref);

const LEN: usize = 1024;
const SLICE: Budget = Budget::bytes(LEN / 4);

/// A heap with room for two blocks, and the upper one of those.
fn above_a_hole() -> (SharedHeap, HeapBox<[u8]>) {
    let heap = SharedHeap::with_capacity(2 * LEN);
    let _hole = heap.alloc_bytes(LEN, 16);
    let block = heap.alloc_slice(&[1; LEN]);
    (heap, block)
}

fn is_compact(heap: &SharedHeap) -> bool {
    heap.defrag_stats().top == heap.defrag_stats().used
}

fn panics<R>(work: impl FnOnce() -> R) -> bool {
    catch_unwind(AssertUnwindSafe(work)).is_err()
}

struct OnDrop<F: FnMut()>(F);

impl<F: FnMut()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        self.0();
    }
}

#[test]
fn guard_keeps_its_block_in_place() {
    let (heap, mut block) = above_a_hole();
    let reader = block.read();
    assert_eq!(heap.defragment(Budget::UNLIMITED).moves, 0);
    drop(reader);
    let writer = block.write();
    assert_eq!(heap.defragment(Budget::UNLIMITED).moves, 0);
    drop(writer);
    assert_eq!(heap.defragment(Budget::UNLIMITED).moves, 1);
    assert_eq!(*block.read(), [1; LEN]);
}

#[test]
fn shared_guards_exclude_each_other_and_say_why() {
    let block = HeapArc::from(SharedHeap::with_capacity(64).alloc(7));
    let other = block.clone();
    assert!(block.ptr_eq(&other) && !block.ptr_eq(&SharedHeap::with_capacity(64).alloc(7).into()));
    let readers = (block.read(), other.read());
    assert_eq!(other.try_write().unwrap_err(), BusyError::Reading);
    drop(readers);
    let writer = block.write();
    assert_eq!(other.try_read().unwrap_err(), BusyError::Writing);
    assert_eq!(other.try_write().unwrap_err(), BusyError::Writing);
    assert_eq!(format!("{other:?}"), "<the block is being written>");
    drop(writer);
    assert_eq!(format!("{other:?}"), "7");
}

#[test]
fn large_block_is_read_at_its_old_place_while_it_is_copied() {
    let (heap, block) = above_a_hole();
    let old = block.read().as_ptr();
    for _ in 0..3 {
        let reader = block.read();
        assert_eq!(heap.defragment(SLICE).bytes, LEN / 4);
        assert_eq!((reader.as_ptr(), &*reader), (old, &[1; LEN][..]));
    }
    assert!(heap.defragment(SLICE).settled && is_compact(&heap));
    assert_eq!(*block.read(), [1; LEN]);
}

#[test]
fn write_cancels_a_copy_and_the_block_moves_later() {
    let (heap, mut block) = above_a_hole();
    heap.defragment(SLICE);
    block.write()[0] = 2;
    (0..3).for_each(|_| _ = heap.defragment(SLICE));
    assert!(!is_compact(&heap));
    assert!((0..200).any(|_| heap.defragment(SLICE).settled) && is_compact(&heap));
    assert_eq!(block.read()[..2], [2, 1]);
}

#[test]
fn value_that_changes_under_a_read_guard_is_never_copied_in_parts() {
    let heap = SharedHeap::with_capacity(2 * LEN);
    let hole = heap.alloc_bytes(LEN, 16);
    let _cells = heap.alloc_iter((0..LEN).map(|_| std::sync::atomic::AtomicU8::new(0)));
    drop(hole);
    let step = heap.defragment(SLICE);
    assert_eq!((step.bytes, step.too_large), (0, 1));
}

#[test]
fn pins_are_counted_and_outlast_guards() {
    let (heap, mut block) = above_a_hole();
    assert_eq!(block.pin(), block.pin());
    block.write()[0] = 2;
    assert!(block.unpin());
    assert_eq!(heap.defragment(Budget::UNLIMITED).moves, 0);
    assert!(!block.unpin() && !block.unpin());
    assert_eq!(heap.defragment(Budget::UNLIMITED).moves, 1);
}

#[test]
fn forgotten_guard_does_not_block_a_unique_owner() {
    let (heap, token) = (SharedHeap::with_capacity(64), Arc::new(()));
    let mut block = heap.alloc(token.clone());
    forget(block.read());
    forget(block.try_write().unwrap());
    forget(block.try_read().unwrap());
    let block = block.into_shared();
    forget(block.try_write().unwrap());
    drop(block);
    assert_eq!((Arc::strong_count(&token), heap.defrag_stats().blocks), (1, 0));
}

#[test]
fn pointer_keeps_its_heap_alive() {
    let heap = SharedHeap::with_backing(Parent::new(Global, 256), 4);
    let (text, value) = (heap.alloc_str("keel"), heap.alloc(String::from("hull")));
    drop(heap);
    assert_eq!((&*text.read(), &*value.into_inner()), ("keel", "hull"));
}

#[test]
fn destructor_runs_pinned_and_may_use_the_heap() {
    let heap = SharedHeap::with_capacity(LEN);
    let (hole, inner, same) = (heap.alloc(0u8), heap.alloc(1u8), heap.clone());
    let outer = heap.alloc(OnDrop(move || {
        let _nested = &inner;
        let top = same.defrag_stats().top;
        same.defragment(Budget::UNLIMITED);
        assert_eq!(same.defrag_stats().top, top);
        assert_eq!(*same.alloc(2).read(), 2);
    }));
    drop((hole, outer));
    assert_eq!(heap.defrag_stats().blocks, 0);
}

#[test]
#[cfg_attr(panic = "abort", ignore = "needs unwinding")]
fn block_is_freed_when_its_destructor_panics() {
    let heap = SharedHeap::with_capacity(LEN);
    let block = heap.alloc((OnDrop(|| panic!("in drop")), heap.alloc(1)));
    assert!(panics(|| drop(block)));
    assert_eq!(heap.defrag_stats().blocks, 0);
}

#[test]
fn slice_is_filled_pinned_and_outside_the_lock() {
    let heap = SharedHeap::with_capacity(LEN);
    let mut hole = Some(heap.alloc_bytes(64, 16));
    let slice = heap.alloc_iter((0..4u32).inspect(|_| {
        hole = None;
        assert_eq!(heap.defragment(Budget::UNLIMITED).moves, 0);
    }));
    assert_eq!(*slice.read(), [0, 1, 2, 3]);
}

#[test]
#[cfg_attr(panic = "abort", ignore = "needs unwinding")]
fn iterator_that_panics_or_lies_loses_nothing() {
    /// Says that it has three items.
    struct Three<I>(I);

    impl<I: Iterator> Iterator for Three<I> {
        type Item = I::Item;

        fn next(&mut self) -> Option<I::Item> {
            self.0.next()
        }
    }

    impl<I: Iterator> ExactSizeIterator for Three<I> {
        fn len(&self) -> usize {
            3
        }
    }

    let (heap, token) = (SharedHeap::with_capacity(LEN), Arc::new(()));
    let tokens = || std::iter::repeat_with(|| token.clone());
    assert_eq!(heap.alloc_iter(Three(tokens().take(2))).read().len(), 2);
    assert!(panics(|| heap.alloc_iter(Three(tokens()))));
    let failing = tokens().take(2).chain(std::iter::from_fn(|| panic!("in next")));
    assert!(panics(|| heap.alloc_iter(Three(failing))));
    assert_eq!((Arc::strong_count(&token), heap.defrag_stats().blocks), (1, 0));
}

#[test]
fn refusal_names_its_cause_and_gives_the_value_back() {
    let heap = SharedHeap::with_capacity(48).named("assets");
    let [_, kept, _] = [(); 3].map(|()| heap.alloc(0u128));
    let error = heap.try_alloc([7u8; 32]).unwrap_err();
    assert_eq!((error.kind(), error.name()), (AllocErrorKind::Fragmented, "assets"));
    assert_eq!(error.into_value(), [7; 32]);
    assert_eq!(heap.try_alloc_iter(0..usize::MAX).unwrap_err().into_value(), 0..usize::MAX);
    for (len, align, cause) in [
        (33, 1, AllocErrorKind::Full),
        (usize::MAX, 1, AllocErrorKind::SizeOverflow),
        (1, 3, AllocErrorKind::BadAlignment),
    ] {
        assert_eq!(heap.making_room().try_alloc_bytes(len, align).unwrap_err().kind(), cause);
    }
    let reader = kept.read();
    assert_eq!(heap.make_room(32, 1).unwrap_err().kind(), AllocErrorKind::Fragmented);
    drop(reader);
    assert_eq!(heap.make_room(32, 1).unwrap().moves, 1);
    assert!(heap.try_alloc([7u8; 32]).is_ok());
}

#[test]
#[cfg_attr(panic = "abort", ignore = "needs unwinding")]
fn empty_values_are_aligned_and_dropped_in_a_heap_of_no_bytes() {
    let heap = SharedHeap::with_capacity(0);
    assert!(heap.alloc_bytes(0, 4096).pin().addr().get().is_multiple_of(4096));
    let empty = heap.alloc(OnDrop(|| panic!("dropped")));
    assert!(panics(|| drop(empty)));
}

#[test]
#[cfg_attr(miri, ignore = "has no pages to give back")]
#[cfg_attr(target_family = "wasm", ignore = "needs virtual memory")]
fn prefaulted_pages_stay_until_a_trim() {
    const BYTES: usize = 1 << 20;
    let heap = SharedHeap::with_capacity(BYTES);
    heap.prefault(usize::MAX).unwrap();
    heap.prefault_blocks(100).unwrap();
    (0..500).for_each(|_| _ = heap.defragment(Budget::UNLIMITED));
    assert_eq!(heap.trim(usize::MAX), BYTES);
}

/// Returns once a writer that waits for `block` has turned a new thread away.
fn await_a_waiting_writer(block: &HeapArc<u32>) {
    std::thread::scope(|threads| {
        threads.spawn(|| {
            while block.try_read().is_ok() {
                std::thread::yield_now();
            }
        });
    });
}

#[test]
#[cfg_attr(target_family = "wasm", ignore = "needs threads")]
fn thread_that_is_reading_reads_again_while_a_writer_keeps_others_out() {
    let block = SharedHeap::with_capacity(64).alloc(0u32).into_shared();
    std::thread::scope(|threads| {
        let outer = block.read();
        threads.spawn(|| *block.write() = 1);
        await_a_waiting_writer(&block);
        assert_eq!([*outer, *block.try_read().unwrap(), *block.clone().read()], [0; 3]);
    });
    assert_eq!(*block.read(), 1);
}

#[test]
#[cfg_attr(target_family = "wasm", ignore = "needs threads")]
fn waiting_writer_lets_through_a_thread_that_a_reader_depends_on() {
    let block = SharedHeap::with_capacity(64).alloc(0u32).into_shared();
    std::thread::scope(|threads| {
        let guard = block.read();
        threads.spawn(|| *block.write() = 1);
        await_a_waiting_writer(&block);
        // The guard goes to a thread that has no way to know what it holds.
        threads.spawn(|| {
            let outer = guard;
            assert_eq!([*outer, *block.read()], [0; 2]);
        });
    });
    assert_eq!(*block.read(), 1);
}

#[test]
#[cfg_attr(target_family = "wasm", ignore = "needs threads")]
fn writer_gets_its_turn_among_threads_whose_nested_reads_overlap() {
    use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

    let block = SharedHeap::with_capacity(64).alloc(0u32).into_shared();
    let entries = AtomicU32::new(0);
    // Each stays until the other has come in again, so they overlap unless one is kept out.
    let read_until_written = || {
        while let outer = block.read()
            && *outer == 0
        {
            let mine = entries.fetch_add(1, Relaxed) + 1;
            while entries.load(Relaxed) == mine
                && block.try_write().err() != Some(BusyError::Writing)
            {
                std::thread::yield_now();
            }
            assert_eq!(*block.read(), 0);
        }
    };
    std::thread::scope(|threads| {
        threads.spawn(read_until_written);
        threads.spawn(read_until_written);
        while entries.load(Relaxed) < 4 {
            std::thread::yield_now();
        }
        *block.write() = 1;
    });
}
