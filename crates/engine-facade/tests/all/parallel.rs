//! Results from rayon's threads, in the frame. The demo's test shows that they take no heap call.
#![forbid(unsafe_code)]

use std::fmt::Write;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, Barrier};

use engine_facade::collections::{self, Array};
use engine_facade::mem_alloc::{AllocErrorKind, ArenaBox, FrameRing, Lanes};
use rayon::iter::plumbing::{Consumer, Folder, ProducerCallback, Reducer, UnindexedConsumer};
use rayon::prelude::*;

/// Runs `test` in a pool of its own, on a new frame of `bytes`.
fn on_threads(threads: usize, bytes: usize, test: impl FnOnce(Lanes<'_>) + Send) {
    let ring = FrameRing::<2>::with_capacity(bytes);
    let (pool, lanes) = (rayon::ThreadPoolBuilder::new().num_threads(threads), ring.lanes());
    pool.build_scoped(|thread| thread.run(), |pool| pool.install(|| test(lanes))).unwrap();
}

#[test]
fn results_are_in_order_for_any_length_and_may_borrow_their_lanes() {
    for threads in [1, 3] {
        on_threads(threads, 8 << 20, |lanes| {
            for (len, longest_job) in [(0, 1), (1, 1), (2, 1), (37, 1), (500, 7), (500, 500)] {
                let numbers = (0..len).into_par_iter().with_max_len(longest_job);
                let results = lanes.par_map(numbers, |lane, number: usize| {
                    let mut text = collections::String::new_in(lane);
                    write!(text, "number {number}").unwrap();
                    let run = Array::from_iter_in((0..number).filter(|n| n % 50 == 0), lane);
                    (text.into_frame_str(), run.into_frame_slice())
                });
                assert_eq!(results.len(), len);
                for (number, (text, run)) in results.iter().enumerate() {
                    assert_eq!(**text, *format!("number {number}"));
                    assert!(run.iter().copied().eq((0..number).step_by(50)));
                }
            }
        });
    }
}

#[test]
fn the_last_item_may_finish_first() {
    on_threads(2, 1 << 16, |lanes| {
        let last_is_done = Barrier::new(2);
        let results = lanes.par_map((0..4).into_par_iter().with_max_len(1), |lane, n| {
            if n == 0 || n == 3 {
                last_is_done.wait();
            }
            &*lane.alloc(n)
        });
        assert_eq!(results, [&0, &1, &2, &3]);
    });
}

#[test]
fn maps_nest_and_results_may_be_empty_or_highly_aligned() {
    #[repr(align(4096))]
    struct Page(usize);
    on_threads(3, 1 << 20, |lanes| {
        let rows = lanes.par_map(0..5, |_, row| &*lanes.par_map(0..row, |_, n: usize| row * n));
        assert_eq!(rows, [&[][..], &[0], &[0, 2], &[0, 3, 6], &[0, 4, 8, 12]]);
        assert_eq!(lanes.par_map(0..1000, |_, _: i32| ()).len(), 1000);
        let pages = lanes.par_map(0..3, |_, n| Page(n));
        assert_eq!((pages.as_ptr().addr() % 4096, pages[2].0), (0, 2));
    });
}

#[test]
fn no_room_gives_the_items_back() {
    on_threads(2, 4096, |lanes| {
        let error = lanes.try_par_map(0..1000usize, |_, n| [n; 2]).unwrap_err();
        assert_eq!(error.kind(), AllocErrorKind::Full);
        assert_eq!(lanes.par_map(error.into_value().take(3), |_, n| n), [0, 1, 2]);
        let error = lanes.try_par_map_box(0..usize::MAX, |_, n| vec![n]).unwrap_err();
        assert_eq!(error.kind(), AllocErrorKind::SizeOverflow);
    });
}

#[test]
fn each_result_is_dropped_once_wherever_the_map_panics() {
    const LEN: usize = 24;
    on_threads(3, 8 << 20, |lanes| {
        let alive = Arc::new(());
        for failing in 0..=LEN {
            let items = vec![alive.clone(); LEN].into_par_iter().enumerate().with_max_len(5);
            let outcome = catch_unwind(AssertUnwindSafe(|| {
                lanes.par_map_box(items, |lane, (index, count)| match index == failing {
                    true => resume_unwind(Box::new(index)),
                    false => (lane.alloc_box(count.clone()), count),
                })
            }));
            match &outcome {
                Ok(all) => assert_eq!((all.len(), Arc::strong_count(&alive)), (LEN, 1 + 2 * LEN)),
                Err(panic) => assert_eq!(panic.downcast_ref(), Some(&failing)),
            }
            assert_eq!(outcome.is_ok(), failing == LEN);
            drop(outcome);
            assert_eq!(Arc::strong_count(&alive), 1);
        }
    });
}

/// It says that it has four items, cuts the consumer at `cut`, and gives each side its `counts`.
#[derive(Clone, Copy, Debug)]
struct Miscounted {
    cut: usize,
    counts: [usize; 2],
    swaps_sides: bool,
}

impl ParallelIterator for Miscounted {
    type Item = usize;

    fn drive_unindexed<C: UnindexedConsumer<usize>>(self, consumer: C) -> C::Result {
        self.drive(consumer)
    }
}

impl IndexedParallelIterator for Miscounted {
    fn len(&self) -> usize {
        4
    }

    fn drive<C: Consumer<usize>>(self, consumer: C) -> C::Result {
        let (left, right, reducer) = consumer.split_at(self.cut);
        let left = left.into_folder().consume_iter(0..self.counts[0]).complete();
        let right = right.into_folder().consume_iter(0..self.counts[1]).complete();
        if self.swaps_sides { reducer.reduce(right, left) } else { reducer.reduce(left, right) }
    }

    fn with_producer<C: ProducerCallback<usize>>(self, _: C) -> C::Output {
        unreachable!("the map drives its items")
    }
}

#[test]
fn an_iterator_that_miscounts_is_a_panic_that_drops_what_it_gave() {
    let (ring, alive) = (FrameRing::<2>::with_capacity(1 << 16), Arc::new(()));
    let run = |cut, counts, swaps_sides| {
        let items = Miscounted { cut, counts, swaps_sides };
        let map = || ring.lanes().par_map_box(items, |_, n| (n, alive.clone()));
        let numbers = |results: ArenaBox<[(usize, _)]>| results.iter().map(|it| it.0).collect();
        let outcome: Result<Vec<_>, _> = catch_unwind(AssertUnwindSafe(map)).map(numbers);
        assert_eq!(Arc::strong_count(&alive), 1, "{items:?}");
        outcome.ok()
    };
    assert_eq!(run(1, [1, 3], false), Some(vec![0, 0, 1, 2]));
    for (cut, counts) in [(2, [1, 2]), (2, [2, 1]), (2, [3, 1]), (2, [2, 3]), (5, [4, 0])] {
        assert_eq!(run(cut, counts, false), None);
    }
    assert_eq!(run(2, [2, 2], true), None);
}
