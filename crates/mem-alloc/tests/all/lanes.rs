//! Threads that allocate into one frame.

use std::iter::{from_fn, repeat_n};
use std::sync::Barrier;

use allocator_api2::vec::Vec as FrameVec;
use mem_alloc::{AllocErrorKind, FrameRef, FrameRing, Lane};

static_assertions::assert_not_impl_any!(FrameVec<u8, &'static Lane<'static>>: Send, Sync);

const WORKERS: usize = 3;
const BLOCKS: usize = if cfg!(miri) { 4 } else { 2000 };

/// Runs `work` on each worker and `meanwhile` on this thread, all at once.
fn on_workers<R: Send>(work: impl Fn(usize) -> R + Sync, meanwhile: impl FnOnce()) -> Vec<R> {
    let (start, work) = (&Barrier::new(WORKERS + 1), &work);
    std::thread::scope(|threads| {
        let workers: [_; WORKERS] = std::array::from_fn(|worker| {
            threads.spawn(move || {
                start.wait();
                work(worker)
            })
        });
        start.wait();
        meanwhile();
        // ThreadSanitizer sees a join, but not the end of a scope.
        workers.map(|worker| worker.join().unwrap()).into()
    })
}

fn contents(frame: usize, worker: usize, block: usize) -> impl ExactSizeIterator<Item = usize> {
    repeat_n((frame * WORKERS + worker) * BLOCKS + block, 1 + block % 9)
}

#[test]
#[cfg_attr(target_family = "wasm", ignore = "needs threads")]
fn what_workers_keep_is_read_in_that_frame_and_the_next() {
    let mut ring = FrameRing::<2>::with_capacity(BLOCKS * 4096);
    let mut frames: Vec<Vec<Vec<FrameRef<[usize]>>>> = Vec::new();
    for frame in 0..4 {
        let lanes = ring.lanes();
        let work = |worker: usize| {
            let lane = lanes.lane();
            let keep = |block: usize| {
                if let Some(last) = frames.last() {
                    let other = (worker + 1) % WORKERS;
                    let read = lane.get(last[other][block]).unwrap();
                    assert!(contents(frame - 1, other, block).eq(read.iter().copied()));
                }
                let mut values = FrameVec::new_in(&lane);
                contents(frame, worker, block).for_each(|value| values.push(value));
                FrameRef::freeze(values.into_boxed_slice())
            };
            (0..BLOCKS).map(keep).collect()
        };
        let mut own = Vec::new();
        let kept = on_workers(work, || own.extend((0..BLOCKS).map(|n| &*ring.alloc(n))));
        assert!(own.into_iter().copied().eq(0..BLOCKS));
        frames.push(kept);
        for (born, workers) in frames.iter().enumerate() {
            for (worker, block) in (0..WORKERS).flat_map(|w| (0..BLOCKS).map(move |b| (w, b))) {
                let expected = (frame - born < 2).then(|| contents(born, worker, block).collect());
                assert_eq!(ring.get(workers[worker][block]).map(<[_]>::to_vec), expected);
            }
        }
        ring.flip();
    }
}

/// Each lane writes into room that it then gives back, for another thread to claim.
#[test]
#[cfg_attr(target_family = "wasm", ignore = "needs threads")]
fn references_outlive_their_short_lanes() {
    let ring = FrameRing::<1>::with_capacity(BLOCKS * 8192);
    let lanes = ring.lanes();
    let task = |worker, block| {
        let lane = lanes.lane();
        let values = &*lane.alloc_iter(contents(0, worker, block));
        drop(mem_alloc::api::Box::new_in([0xFFu8; 100], &lane));
        values
    };
    let made = on_workers(|worker| Vec::from_iter((0..BLOCKS).map(|b| task(worker, b))), || ());
    for (worker, blocks) in made.iter().enumerate() {
        let intact = |block: usize| contents(0, worker, block).eq(blocks[block].iter().copied());
        assert!((0..BLOCKS).all(intact));
    }
}

#[test]
#[cfg_attr(target_family = "wasm", ignore = "needs threads")]
fn workers_that_race_to_fill_a_frame_get_every_grain_once() {
    let ring = FrameRing::<2>::with_capacity(BLOCKS * 80 + 5).named("jobs");
    let lanes = ring.lanes();
    let fill = |worker| {
        let lane = lanes.lane();
        let values: Vec<_> = from_fn(|| lane.try_alloc(worker as u64).ok()).collect();
        let error = lane.try_alloc(7u64).unwrap_err();
        assert_eq!(
            (error.kind(), error.name(), error.into_value()),
            (AllocErrorKind::Full, "jobs", 7)
        );
        values
    };
    let made = on_workers(fill, || ());
    assert_eq!(made.iter().map(Vec::len).sum::<usize>(), BLOCKS * 10);
    assert!(made.iter().zip(0..).all(|(values, worker)| values.iter().all(|v| **v == worker)));
}

#[test]
fn lanes_used_one_after_another_waste_nothing() {
    let ring = FrameRing::<2>::with_capacity(1 << 16);
    for _ in 0..100 {
        ring.lanes().lane().alloc(1u64);
    }
    assert_eq!(ring.stats().used, 800);
}

#[test]
fn peak_counts_what_a_lane_freed_and_never_falls() {
    let mut ring = FrameRing::<2>::with_capacity(1 << 16);
    let lane = ring.lanes().lane();
    lane.alloc(1u64);
    let with_the_lanes_room = ring.stats().used;
    drop(lane);
    assert_eq!((ring.stats().used, ring.stats().peak), (8, with_the_lanes_room));

    drop(FrameVec::<u8, _>::with_capacity_in(40_000, &ring.lanes().lane()));
    assert_eq!((ring.stats().used, ring.frame_peak()), (8, 40_008));
    ring.flip();
    ring.flip();
    assert_eq!((ring.frame_peak(), ring.stats().peak), (0, 40_008));
}

#[test]
fn forgotten_lane_costs_its_chunk_until_the_flip() {
    let mut ring = FrameRing::<1>::with_capacity(4096);
    let lane = ring.lanes().lane();
    let kept = lane.keep(1u8);
    std::mem::forget(lane);
    assert!(ring.try_alloc([0u8; 4088]).is_err());
    ring.flip();
    assert_eq!((ring.alloc([0u8; 4096]).len(), ring.get(kept)), (4096, None));
}

#[test]
fn swapped_lanes_keep_to_their_own_rings() {
    let (narrow, mut wide) = (FrameRing::<1>::new(), FrameRing::<3>::new());
    wide.flip();
    let (mut one, mut other) = (narrow.lanes().lane(), wide.lanes().lane());
    one.alloc(0u8);
    std::mem::swap(&mut one, &mut other);
    let kept = one.keep(1u8);
    assert_eq!((wide.get(kept), one.get(kept)), (Some(&1), Some(&1)));
    assert_eq!((narrow.get(kept), other.get(kept)), (None, None));
}

static_assertions::assert_not_impl_any!(&'static mem_alloc::SyncFrameRing: mem_alloc::api::Allocator);

#[test]
#[cfg_attr(target_family = "wasm", ignore = "needs threads")]
fn threads_that_share_a_sync_ring_allocate_read_and_count_at_once() {
    let mut ring = FrameRing::<2>::with_capacity(BLOCKS * 4096).into_sync();
    let mut earlier: Vec<Vec<FrameRef<[usize]>>> = Vec::new();
    for frame in 0..4 {
        let work = |worker: usize| {
            let lane = ring.lane();
            let keep = |block: usize| {
                if let Some(kept) = earlier.get(worker) {
                    let values = ring.get(kept[block]).unwrap().iter().copied();
                    assert!(values.eq(contents(frame - 1, worker, block)));
                }
                let kept = lane.keep_iter(contents(frame, worker, block));
                assert!(ring.stats().used > block * size_of::<usize>());
                kept
            };
            Vec::from_iter((0..BLOCKS).map(keep))
        };
        let kept = on_workers(work, || assert!(format!("{ring:?}").contains("used")));
        ring.flip();
        assert!(earlier.iter().flatten().all(|&kept| ring.get(kept).is_none()));
        earlier = kept;
    }
}

#[test]
fn a_ring_that_becomes_sync_keeps_its_values_and_gives_lanes_all_its_room() {
    let ring = FrameRing::<2>::with_capacity(4096);
    let kept = ring.keep(7u64);
    let used = ring.stats().used;
    let ring = ring.into_sync();
    assert_eq!(ring.lane().try_alloc_slice(&[0u8; 4097]).unwrap_err().left(), 4096 - used);
    assert_eq!(ring.get(kept), Some(&7));
}

/// Fills `count` lanes in turns with `bytes` each, and gives the number of unbroken runs in each.
fn fill_side_by_side(ring: &FrameRing<1>, count: usize, bytes: usize) -> Vec<usize> {
    let lanes = Vec::from_iter((0..count).map(|_| ring.lanes().lane()));
    let mut runs = vec![(0, 0); count];
    for _ in 0..bytes / 64 {
        for (lane, (runs, end)) in lanes.iter().zip(&mut runs) {
            let start = lane.alloc([0u8; 64]).as_ptr().addr();
            *runs += usize::from(start != *end);
            *end = start + 64;
        }
    }
    runs.into_iter().map(|(runs, _)| runs).collect()
}

#[test]
fn lanes_that_repeat_their_work_take_it_in_two_chunks_and_strand_nothing() {
    let mut ring = FrameRing::<1>::with_capacity(1 << 20);
    assert!(fill_side_by_side(&ring, 3, 9600).iter().all(|&runs| runs > 2));
    for _ in 0..2 {
        ring.flip();
        assert_eq!(fill_side_by_side(&ring, 3, 9600), [2; 3]);
        assert_eq!(ring.stats().used, 3 * 9600);
    }
}

#[test]
fn work_that_repeats_and_ends_in_large_blocks_fits_in_every_frame() {
    static BYTES: [u8; 24 << 10] = [0; _];
    for last in [[20 << 10; 4], [18 << 10, 20 << 10, 22 << 10, 24 << 10]] {
        let mut ring = FrameRing::<1>::with_capacity(100 << 10);
        for _ in 0..4 {
            let lanes = last.map(|_| ring.lanes().lane());
            for sizes in [[600; 4], [600; 4], last] {
                for (lane, size) in lanes.iter().zip(sizes) {
                    lane.alloc_slice(&BYTES[..size]);
                }
            }
            drop(lanes);
            ring.flip();
        }
    }
}

#[test]
fn lanes_that_repeat_their_work_take_two_chunks_also_if_a_block_does_not_fill_the_first() {
    let mut ring = FrameRing::<1>::with_capacity(1 << 20);
    let frame = |ring: &FrameRing<1>| {
        let lanes = [(); 3].map(|()| ring.lanes().lane());
        (0..20).for_each(|_| lanes.iter().for_each(|lane| _ = lane.alloc([0u8; 600])));
        ring.stats().used
    };
    frame(&ring);
    ring.flip();
    assert_eq!(frame(&ring), 3 * (1024 + 19 * 600));
}

#[test]
fn lanes_that_use_a_little_more_than_before_take_a_little_more() {
    let mut ring = FrameRing::<1>::with_capacity(1 << 20);
    fill_side_by_side(&ring, 3, 9600);
    ring.flip();
    fill_side_by_side(&ring, 3, 9600 + 64);
    assert!(ring.stats().used <= 3 * (9600 + 1024));
}

#[test]
fn work_that_shrinks_strands_no_more_than_it_used_and_only_once() {
    let mut ring = FrameRing::<1>::with_capacity(1 << 20);
    fill_side_by_side(&ring, 2, 16 << 10);
    for most_stranded in [2 * (16 << 10), 0] {
        ring.flip();
        fill_side_by_side(&ring, 10, 2048);
        assert!(ring.stats().used <= 10 * 2048 + most_stranded);
    }
}

#[test]
fn a_wrong_forecast_leaves_half_of_the_frame() {
    let mut ring = FrameRing::<1>::with_capacity(64 << 10);
    fill_side_by_side(&ring, 4, 14 << 10);
    ring.flip();
    fill_side_by_side(&ring, 4, 2048);
    assert!(ring.stats().used <= (32 << 10) + 4 * 2048);
}

#[test]
#[cfg(panic = "unwind")]
fn what_a_panic_hook_takes_from_a_full_lane_is_not_handed_out_again() {
    use std::cell::Cell;
    use std::panic::{AssertUnwindSafe, catch_unwind, set_hook, take_hook};

    thread_local!(static LANE: Cell<*const ()> = const { Cell::new(std::ptr::null()) });
    let report = take_hook();
    // SAFETY: the pointer is null, or is set below to a lane that outlives the panic.
    set_hook(Box::new(move |panic| match unsafe { LANE.take().cast::<Lane<'_>>().as_ref() } {
        Some(lane) => *lane.alloc(0u64) = 2,
        None => report(panic),
    }));
    let ring = FrameRing::<1>::with_capacity(4096);
    let lane = ring.lanes().lane();
    let first = std::ptr::from_mut(lane.alloc(1u64)).addr();
    LANE.set(std::ptr::from_ref(&lane).cast());
    assert!(catch_unwind(AssertUnwindSafe(|| lane.alloc([0u8; 4096]).len())).is_err());
    assert_eq!(std::ptr::from_mut(lane.alloc(3u64)).addr(), first + 16);
}

#[test]
fn a_lane_takes_a_sixteenth_of_what_is_left_at_most() {
    let ring = FrameRing::<1>::with_capacity(8192);
    let mut lanes = Vec::new();
    for _ in 0..40 {
        let (before, lane) = (ring.stats().used, ring.lanes().lane());
        lane.alloc(0u8);
        assert!(ring.stats().used - before <= (8192 - before) / 16 + 8, "{}", ring.stats());
        lanes.push(lane);
    }
}
