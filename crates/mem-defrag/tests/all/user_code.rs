//! Destructors, iterators and callbacks that panic or lie leave the heap valid.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering};

use mem_alloc::Virtual;
use mem_defrag::{Budget, Heap, StaleError};

use crate::support::{Counted, Drops, Limits, assert_compact, every_other_freed, pattern};

#[track_caller]
fn assert_panics<T>(run: impl FnOnce() -> T) {
    assert!(catch_unwind(AssertUnwindSafe(run)).is_err());
}

#[test]
#[cfg_attr(panic = "abort", ignore = "needs unwinding")]
fn destructor_that_panics_in_a_free_runs_once() {
    let (mut heap, drops) = (Heap::with_capacity(1024), Drops::default());
    let values = heap.alloc_iter((0..3).map(|_| drops.value()));
    heap[values][1].panics = true;
    assert_panics(|| heap.free(values));
    assert_eq!((heap.free(values), heap.stats().used), (Err(StaleError::Freed), 0));
    drop(heap);
    assert_eq!(drops.count(), 3);
}

#[test]
#[cfg_attr(panic = "abort", ignore = "needs unwinding")]
fn destructor_that_panics_in_the_heaps_drop_does_not_stop_the_others() {
    let (mut heap, drops) = (Heap::with_capacity(1024), Drops::default());
    heap.add_separate_region(Virtual::new(1024));
    heap.alloc_immovable(drops.value());
    let values = [(); 3].map(|()| heap.alloc(drops.value()));
    heap[values[1]].panics = true;
    assert_panics(|| drop(heap));
    assert_eq!(drops.count(), 4);
}

#[test]
fn zero_sized_values_are_each_dropped_once() {
    static DROPS: AtomicUsize = AtomicUsize::new(0);
    struct Nothing;
    impl Drop for Nothing {
        fn drop(&mut self) {
            DROPS.fetch_add(1, Ordering::Relaxed);
        }
    }

    let mut heap = Heap::with_capacity(0);
    let freed = heap.alloc(Nothing);
    heap.alloc_iter((0..5).map(|_| Nothing));
    heap.free(freed).unwrap();
    assert_eq!(DROPS.load(Ordering::Relaxed), 1);
    drop(heap);
    assert_eq!(DROPS.load(Ordering::Relaxed), 6);
}

/// Claims three values, whatever it has.
struct ClaimsThree<I>(I);

impl<I: Iterator<Item = Counted>> Iterator for ClaimsThree<I> {
    type Item = Counted;

    fn next(&mut self) -> Option<Counted> {
        self.0.next()
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (3, Some(3))
    }
}

impl<I: Iterator<Item = Counted>> ExactSizeIterator for ClaimsThree<I> {}

#[test]
#[cfg_attr(panic = "abort", ignore = "needs unwinding")]
fn iterator_that_lies_or_panics_drops_only_what_was_built_and_leaks_no_block() {
    let (mut heap, drops) = (Heap::with_capacity(1024), Drops::default());
    let values = |count| (0..count).map(|_| drops.value());
    assert_panics(|| heap.alloc_iter(ClaimsThree(values(9))));
    assert_eq!((drops.count(), heap.stats().used), (4, 0));
    let then_panics = values(2).chain(std::iter::from_fn(|| panic!("an iterator panics")));
    assert_panics(|| heap.alloc_iter(ClaimsThree(then_panics)));
    assert_eq!((drops.count(), heap.stats().used), (6, 0));
    let short = heap.alloc_iter(ClaimsThree(values(2)));
    assert_eq!(heap[short].len(), 2);
    drop(heap);
    assert_eq!(drops.count(), 8);
}

#[test]
#[cfg_attr(panic = "abort", ignore = "needs unwinding")]
fn report_that_panics_loses_no_byte() {
    for budget in [100, 1000] {
        let mut heap = Heap::with_capacity(20 * 256);
        let blocks: Vec<_> = (0..20).map(|at| heap.alloc_slice(&pattern(at, 256))).collect();
        blocks.iter().step_by(2).for_each(|&block| heap.free(block).unwrap());
        assert_panics(|| heap.make_room_with(1024, 1, |_| panic!("a report panics")));
        assert_panics(|| {
            for _ in 0..100 {
                heap.defragment_with(Budget::bytes(budget), |_| panic!("a report panics"));
            }
        });
        Limits::bytes(budget).settle(|budget| heap.defragment(budget));
        heap.alloc_bytes(10 * 256, 1);
        assert!((1..20).step_by(2).all(|at| heap[blocks[at]] == pattern(at, 256)));
    }
}

#[test]
#[cfg_attr(panic = "abort", ignore = "needs unwinding")]
fn copy_that_panics_leaves_its_range_in_place() {
    let (mut ranges, blocks) = every_other_freed(2, 8);
    assert_panics(|| ranges.defragment_with(Budget::UNLIMITED, |_| panic!("a copy panics")));
    assert_eq!(ranges.get(blocks[0]), Some(8..16));
    ranges.defragment_with(Budget::UNLIMITED, |_| ());
    assert_compact(&mut ranges);
}
