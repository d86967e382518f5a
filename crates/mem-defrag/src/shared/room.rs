//! Clearing a hole one slice at a time, so that a frame which allocates never waits for all of it.
#![forbid(unsafe_code)]

use core::ops::Range;
use core::time::Duration;

use mem_alloc::{AllocError, Backing};

use super::SharedHeap;
use super::raw::RawHeap;
use crate::Step;
use crate::blocks::record::{Record, State};
use crate::space::Tenants;

impl<B: Backing> SharedHeap<B> {
    /// Clears a hole, and calls `take` with what that took, before any other thread has the lock.
    #[cold]
    pub(super) fn with_room<R>(
        &self,
        size: usize,
        align: usize,
        take: impl Fn(&mut RawHeap<B>, Step) -> Result<R, AllocError>,
    ) -> Result<R, AllocError> {
        let mut all = Step::default();
        let mut slice = |heap: &mut RawHeap<B>| {
            let step = heap.make_room(size, align, drop)?;
            all.moves += step.moves;
            all.bytes = all.bytes.saturating_add(step.bytes);
            all.visits += step.visits;
            (!heap.plot.ranges.is_clearing()).then(|| take(heap, all)).transpose()
        };
        self.clearer.with(|()| {
            loop {
                // The lock is fair, so a thread that waits for it goes before the next slice.
                if let Some(taken) = self.raw.with(&mut slice)? {
                    return Ok(taken);
                }
            }
        })
    }

    /// Whether evictions could make a hole of `size` bytes between the blocks that are pinned or have a
    /// guard. Guards come and go, so it waits for those: 2 to the power of each of `pauses`, in milliseconds.
    pub(super) fn has_span_soon(&self, size: usize, pauses: &mut Range<u32>) -> bool {
        let has_span = |minds_guards: bool| {
            self.raw.with(|heap| {
                let is_fixed = |block: &Record| {
                    let is_pinned = || block.pinned && !heap.tenants.is_evictable(block.tag);
                    let is_guarded = || minds_guards && heap.tenants.is_guarded(block.tag);
                    block.state == State::Placed && (is_pinned() || is_guarded())
                };
                heap.plot.ranges.blocks.has_span(size as u64, is_fixed)
            })
        };
        let after_a_pause = |doublings: u32| {
            std::thread::sleep(Duration::from_millis(1 << doublings));
            has_span(true)
        };
        has_span(true) || has_span(false) && pauses.any(after_a_pause)
    }
}

#[cfg(all(test, not(loom), not(miri)))]
mod tests {
    use std::vec::Vec;

    use test_support::Random;

    use super::*;
    use crate::plan::SLICE;
    use crate::{Budget, BusyError, HeapBox};

    const MIB: usize = 1 << 20;

    /// Bytes whose period is a prime, so that a copy from the wrong place shows.
    fn pattern(first: u8, len: usize) -> Vec<u8> {
        let mut bytes =
            Vec::from_iter((0..251).map(|at| first.wrapping_add(at))).repeat(len / 251 + 1);
        bytes.truncate(len);
        bytes
    }

    /// A block, and the first byte of its pattern.
    struct Asset(HeapBox<[u8]>, u8);

    impl Asset {
        fn new(heap: &SharedHeap, len: usize, byte: u8) -> Option<Self> {
            heap.try_alloc_slice(&pattern(byte, len)).ok().map(|block| Self(block, byte))
        }

        fn rewrite(&mut self, byte: u8) {
            let mut bytes = self.0.write();
            let new = pattern(byte, bytes.len());
            bytes.copy_from_slice(&new);
            self.1 = byte;
        }
    }

    impl Drop for Asset {
        fn drop(&mut self) {
            // One that is sliding cannot be read, but may be freed.
            if let Ok(bytes) = self.0.try_read() {
                assert!(*bytes == *pattern(self.1, bytes.len()));
            }
        }
    }

    /// Fills a heap with blocks of these sizes, and frees those at even places.
    fn with_holes(sizes: &[usize]) -> (SharedHeap, Vec<Asset>) {
        let heap = SharedHeap::with_capacity(sizes.iter().sum());
        let all = (0..).zip(sizes).map(|(at, &len)| Asset::new(&heap, len, at as u8).unwrap());
        let kept = Vec::from_iter(all).into_iter().skip(1).step_by(2).collect();
        (heap, kept)
    }

    /// Clears a hole as `with_room` does, and calls `between` where another thread could have the
    /// lock. Gives the bytes that each slice copied.
    fn slices(heap: &SharedHeap, size: usize, mut between: impl FnMut()) -> Option<Vec<usize>> {
        let mut copied = Vec::new();
        loop {
            let (step, is_paused) = heap.raw.with(|heap| {
                let step = heap.make_room(size, 16, drop);
                heap.plot.ranges.blocks.check();
                (step, heap.plot.ranges.is_clearing())
            });
            copied.push(step.ok()?.bytes);
            if !is_paused {
                return Some(copied);
            }
            between();
        }
    }

    #[test]
    fn many_small_blocks_move_a_slice_at_a_time_while_others_allocate_and_step() {
        let (heap, _kept) = with_holes(&[16 << 10; 512]);
        let copied = slices(&heap, 3 * MIB, || {
            drop(heap.alloc(7u8));
            assert_eq!(heap.defragment(Budget::bytes(MIB)).moves, 0);
        });
        let copied = copied.unwrap();
        assert!(
            copied.len() >= 3 * MIB / 2 / SLICE && copied.iter().all(|&bytes| bytes <= SLICE),
            "{copied:?}"
        );
        assert!(heap.try_alloc_bytes(3 * MIB, 16).is_ok());
    }

    /// The room is made by moving the first block that is kept, of 1 MiB, to the highest hole.
    const ONE_LARGE: [usize; 6] = [2 * MIB, MIB, 2 * MIB, 4 * MIB, MIB + 16, 4 * MIB];

    #[test]
    fn a_large_block_moves_in_parts_and_is_read_meanwhile() {
        let (heap, kept) = with_holes(&ONE_LARGE);
        let copied = slices(&heap, 5 * MIB, || assert_eq!(kept[0].0.try_read().unwrap()[9], 10));
        let copied = copied.unwrap();
        assert!(copied.iter().all(|&bytes| bytes <= SLICE), "{copied:?}");
        assert_eq!(copied.iter().sum::<usize>(), MIB);

        let (heap, _kept) = with_holes(&ONE_LARGE);
        let step = heap.make_room(5 * MIB, 16).unwrap();
        assert_eq!((step.moves, step.bytes), (1, MIB));
        let (heap, _kept) = with_holes(&ONE_LARGE);
        assert!(heap.making_room().try_alloc_bytes(5 * MIB, 16).is_ok());
    }

    /// The first block that is kept fits no other hole, so it must slide down by less than its size.
    const ONE_SLIDE: [usize; 4] = [MIB, 4 * MIB, MIB, 16];

    #[test]
    fn a_large_block_slides_in_parts_and_no_request_takes_its_way() {
        let (heap, mut kept) = with_holes(&ONE_SLIDE);
        let copied = slices(&heap, 2 * MIB, || {
            assert_eq!(kept[0].0.try_read().unwrap_err(), BusyError::Moving);
            assert_eq!(kept[0].0.try_write().unwrap_err(), BusyError::Moving);
            assert_eq!(heap.defrag_stats().free, 2 * MIB as u64);
            let _upper_hole = heap.alloc_bytes(MIB, 16);
            assert!(heap.try_alloc(0u8).is_err());
        });
        assert_eq!(copied.unwrap(), [SLICE; 4 * MIB / SLICE]);
        assert!(*kept[0].0.read() == *pattern(1, 4 * MIB));
    }

    #[test]
    fn a_block_may_be_freed_while_it_slides_also_if_a_weak_pointer_is_left() {
        for has_weak in [false, true] {
            let heap = SharedHeap::with_capacity(6 * MIB);
            let [_, block, _] =
                [MIB, 4 * MIB, MIB].map(|len| heap.alloc_bytes(len, 16).into_shared());
            let (weak, mut block) = (has_weak.then(|| block.downgrade()), Some(block));
            assert_eq!(slices(&heap, 2 * MIB, || block = None).unwrap(), [SLICE, 0]);
            assert!(weak.is_none_or(|weak| weak.upgrade().is_none()));
            assert_eq!(heap.alloc_bytes(6 * MIB, 16).read().len(), 6 * MIB);
        }
    }

    #[test]
    #[cfg(not(target_family = "wasm"))]
    fn a_pin_that_is_asked_for_during_a_slide_gives_the_new_place() {
        let (heap, kept) = with_holes(&ONE_SLIDE);
        let old = kept[0].0.read().as_ptr().addr();
        std::thread::scope(|threads| {
            let mut pinner = None;
            slices(&heap, 2 * MIB, || {
                pinner.get_or_insert_with(|| threads.spawn(|| kept[0].0.pin().addr().get()));
                std::thread::sleep(core::time::Duration::from_millis(1));
            });
            assert_eq!(pinner.unwrap().join().unwrap(), old - MIB);
        });
    }

    #[test]
    fn a_block_arrives_though_all_between_it_and_its_destination_is_freed() {
        let (heap, mut kept) = with_holes(&ONE_LARGE);
        let mut between = Some(kept.remove(1));
        let copied = slices(&heap, 5 * MIB, || between = None);
        assert_eq!(copied.unwrap().iter().sum::<usize>(), MIB);
        assert!(heap.try_alloc_bytes(9 * MIB, 16).is_ok());
    }

    #[test]
    fn a_clearing_ends_though_its_copy_is_undone_in_every_pause() {
        for is_written in [true, false] {
            let (heap, mut kept) = with_holes(&ONE_LARGE);
            let copied = slices(&heap, 5 * MIB, || match is_written {
                true => drop(kept[0].0.write()),
                false => assert!(heap.try_alloc_bytes(6 * MIB, 16).is_err()),
            });
            assert!(copied.unwrap().len() > 2 && heap.try_alloc_bytes(5 * MIB, 16).is_ok());
        }
    }

    #[test]
    fn whatever_happens_in_the_pauses_no_byte_is_lost_and_room_is_refused_only_if_it_is_lacking() {
        let (cases, mut pauses) = (u64::from(test_support::cases(200)), 0);
        for seed in 0..cases {
            let mut random = Random::new(test_support::seed(seed));
            let sizes = Vec::from_iter((0..24).map(|_| (random.below(48) + 1) << 14));
            let (heap, mut kept) = with_holes(&sizes);
            let size = heap.defrag_stats().free as usize / (1 + random.below(3));
            let cleared = slices(&heap, size, || {
                pauses += 1;
                let (len, byte) = (random.size(19), random.below(256) as u8);
                let Some(at) = random.pick(&kept) else { return };
                match random.below(12) {
                    0..3 => drop(kept.swap_remove(at)),
                    3..6 => kept.extend(Asset::new(&heap, len, byte)),
                    // These would wait for the slide, which this thread is making.
                    6..9 if kept[at].0.try_read().is_err() => {}
                    6 => kept[at].rewrite(byte),
                    7 if kept[at].0.try_resize(len, 0).is_ok() => kept[at].rewrite(byte),
                    8 => _ = (kept[at].0.pin(), kept[at].0.unpin()),
                    9 => _ = heap.defragment(Budget::UNLIMITED),
                    _ => _ = heap.defragment(Budget::bytes(len)),
                }
            });
            assert!(kept.iter().all(|asset| asset.0.try_read().is_ok()), "{seed}");
            let fits = size as u64 <= heap.defrag_stats().free;
            assert_eq!(cleared.is_some(), fits, "{seed}");
            assert_eq!(heap.try_alloc_bytes(size, 16).is_ok(), fits, "{seed}");
        }
        assert!(pauses > cases, "{pauses}");
    }
}
