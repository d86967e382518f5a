//! `SharedHeap` under every interleaving that loom finds. Run with `cargo xtask loom`.
//!
//! Each use of a block's bytes, by a guard, a copy, a destructor or a free, also touches a loom
//! cell in its slot. So two uses that are not ordered fail a model even if the bytes look right.
#![cfg(all(loom, feature = "std"))]

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use loom::thread::{JoinHandle, spawn, yield_now};
use mem_alloc::{AllocErrorKind, Virtual};
use mem_defrag::{AssetCache, Budget, HeapBox, SharedHeap};

const LEN: usize = 32;
/// The bytes of each step, for a move at once and for one in two parts.
const STEPS: [&[usize]; 2] = [&[LEN], &[LEN / 2; 2]];

/// Runs every interleaving, and requires that they end in `outcomes` different ways, so that a
/// model whose threads never meet cannot pass.
fn model(outcomes: u32, run: impl Fn() -> u32 + Send + Sync + 'static) {
    let seen = Arc::new(AtomicU32::new(0));
    let (record, run) = (seen.clone(), Arc::new(run));
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(3);
    builder.check(move || {
        // Building a heap takes more stack than loom's first thread has.
        let (thread, run) = (loom::thread::Builder::new().stack_size(1 << 16), run.clone());
        record.fetch_or(1 << thread.spawn(move || run()).unwrap().join().unwrap(), Relaxed);
    });
    assert_eq!(seen.load(Relaxed).count_ones(), outcomes);
}

/// A heap with room for two blocks, and the upper one of those. Its next step starts a move.
fn above_a_hole<P>(alloc: impl FnOnce(&SharedHeap) -> P) -> (SharedHeap, P) {
    let heap = SharedHeap::with_backing(Virtual::new(2 * LEN), 4);
    let hole = heap.alloc_bytes(LEN, 16);
    let block = alloc(&heap);
    drop(hole);
    (heap, block)
}

fn ones(heap: &SharedHeap) -> HeapBox<[u8]> {
    heap.alloc_slice(&[1; LEN])
}

/// The thread says whether the heap ended compact.
fn defragment(heap: &SharedHeap, steps: &'static [usize]) -> JoinHandle<bool> {
    let heap = heap.clone();
    spawn(move || {
        steps.iter().for_each(|&bytes| _ = heap.defragment(Budget::bytes(bytes)));
        heap.defrag_stats().top <= LEN as u64
    })
}

#[test]
fn reader_and_move() {
    for steps in STEPS {
        model(2, move || {
            let (heap, block) = above_a_hole(ones);
            let mover = defragment(&heap, steps);
            assert_eq!(*block.read(), [1; LEN]);
            mover.join().unwrap().into()
        });
    }
}

#[test]
fn write_is_never_lost_to_a_move() {
    for steps in STEPS {
        model(2, move || {
            let (heap, mut block) = above_a_hole(ones);
            let mover = defragment(&heap, steps);
            block.write().fill(2);
            let moved = mover.join().unwrap();
            assert_eq!(*block.read(), [2; LEN]);
            moved.into()
        });
    }
}

#[test]
fn reader_and_writer() {
    model(2, || {
        let (_, block) = above_a_hole(|heap| heap.alloc(0u32).into_shared());
        let other = block.clone();
        let writer = spawn(move || *other.write() = 1);
        let seen = *block.read();
        writer.join().unwrap();
        seen
    });
}

#[test]
fn two_writers() {
    model(2, || {
        let (_, block) = above_a_hole(|heap| heap.alloc(1u32).into_shared());
        let other = block.clone();
        let writer = spawn(move || *other.write() += 1);
        *block.write() *= 3;
        writer.join().unwrap();
        let result = *block.read();
        assert!(matches!(result, 4 | 6));
        result
    });
}

/// The block has a reader until a newcomer is refused, so this ends only if a writer that waits
/// keeps newcomers out.
#[test]
fn writer_gets_its_turn_among_readers_that_always_overlap() {
    model(1, || {
        let (_, block) = above_a_hole(|heap| heap.alloc(0u32).into_shared());
        let (guard, [writing, reading]) = (block.read(), [block.clone(), block.clone()]);
        let writer = spawn(move || *writing.write() = 1);
        let newcomer = spawn(move || {
            while reading.try_read().is_ok() {
                yield_now();
            }
        });
        newcomer.join().unwrap();
        drop(guard);
        writer.join().unwrap();
        *block.read()
    });
}

/// The writer goes on until the reader has been in, so this ends only if the reader gets a turn.
#[test]
fn reader_gets_its_turn_before_a_writer_that_comes_back_at_once() {
    model(1, || {
        let (_, block) = above_a_hole(|heap| heap.alloc(AtomicU32::new(0)).into_shared());
        let (mut guard, other) = (block.write(), block.clone());
        let reader = spawn(move || other.read().store(1, Relaxed));
        // This thread pauses only while it has the block, so a reader that polls never finds it free.
        while *guard.get_mut() == 0 {
            yield_now();
            drop(guard);
            guard = block.write();
        }
        drop(guard);
        reader.join().unwrap();
        0
    });
}

#[test]
fn writer_gets_its_turn_before_another_that_comes_back_at_once() {
    model(1, || {
        let (_, block) = above_a_hole(|heap| heap.alloc(false).into_shared());
        let (mut guard, other) = (block.write(), block.clone());
        let writer = spawn(move || *other.write() = true);
        while !*guard {
            yield_now();
            drop(guard);
            guard = block.write();
        }
        drop(guard);
        writer.join().unwrap();
        0
    });
}

#[test]
fn reader_reads_again_at_once_while_a_writer_waits() {
    model(2, || {
        let (_, block) = above_a_hole(|heap| heap.alloc(0u32).into_shared());
        let other = block.clone();
        let writer = spawn(move || *other.write() = 1);
        let outer = block.read();
        yield_now();
        let seen = *block.try_read().unwrap();
        assert_eq!([*outer, *block.read()], [seen; 2]);
        drop(outer);
        writer.join().unwrap();
        seen
    });
}

/// The reader does not wait, so that only one thread polls.
#[test]
fn reader_writer_and_move() {
    for steps in STEPS {
        model(3, move || {
            let (heap, block) = above_a_hole(|heap| ones(heap).into_shared());
            let (mover, other) = (defragment(&heap, steps), block.clone());
            let reader = spawn(move || {
                let Ok(bytes) = other.try_read() else { return 0 };
                assert_eq!(*bytes, [bytes[0]; LEN]);
                bytes[0]
            });
            block.write().fill(2);
            let seen = reader.join().unwrap();
            mover.join().unwrap();
            assert_eq!(*block.read(), [2; LEN]);
            seen.into()
        });
    }
}

struct Counted(Arc<AtomicU32>, [u8; LEN - size_of::<usize>()]);

impl Counted {
    fn new(drops: &Arc<AtomicU32>) -> Self {
        Self(drops.clone(), [1; _])
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        yield_now();
        assert_eq!(self.1[0], 1);
        self.0.fetch_add(1, Relaxed);
    }
}

#[test]
fn last_of_two_owners_drops_the_value_beside_a_move() {
    model(2, || {
        let drops = Arc::default();
        let (heap, block) = above_a_hole(|heap| heap.alloc(Counted::new(&drops)).into_shared());
        let (mover, other) = (defragment(&heap, STEPS[0]), block.clone());
        // A guard that is forgotten releases nothing, so only the count orders this read.
        let reader = spawn(move || {
            if let Ok(guard) = other.try_read() {
                assert_eq!(guard.1[0], 1);
                std::mem::forget(guard);
            }
        });
        drop(block);
        reader.join().unwrap();
        mover.join().unwrap();
        assert_eq!((drops.load(Relaxed), heap.defrag_stats().blocks), (1, 0));
        (heap.defrag_stats().bytes_moved > 0).into()
    });
}

#[test]
fn value_is_taken_out_beside_a_move() {
    model(2, || {
        let (heap, block) = above_a_hole(|heap| heap.alloc([1u8; LEN]));
        let mover = defragment(&heap, STEPS[0]);
        assert_eq!(block.into_inner(), [1; LEN]);
        mover.join().unwrap();
        (heap.defrag_stats().bytes_moved > 0).into()
    });
}

#[test]
fn slot_is_freed_and_filled_again_beside_a_move() {
    for steps in STEPS {
        model(2, move || {
            let (heap, block) = above_a_hole(ones);
            let mover = defragment(&heap, steps);
            drop(block);
            let block = heap.alloc_slice(&[2u8; LEN]);
            mover.join().unwrap();
            assert_eq!(*block.read(), [2; LEN]);
            (heap.defrag_stats().bytes_moved > 0).into()
        });
    }
}

#[test]
fn block_that_is_being_filled_stays_in_place() {
    for steps in STEPS {
        model(2, move || {
            let heap = SharedHeap::with_backing(Virtual::new(2 * LEN), 4);
            let (hole, other) = (heap.alloc_bytes(LEN, 16), heap.clone());
            let mover = spawn(move || {
                drop(hole);
                steps.iter().for_each(|&bytes| _ = other.defragment(Budget::bytes(bytes)));
            });
            let block = ones(&heap);
            mover.join().unwrap();
            assert_eq!(*block.read(), [1; LEN]);
            (heap.defrag_stats().bytes_moved > 0).into()
        });
    }
}

#[test]
fn pinned_address_holds_beside_a_move() {
    for steps in STEPS {
        model(2, move || {
            let (heap, block) = above_a_hole(ones);
            let mover = defragment(&heap, steps);
            let address = block.pin();
            let moved = mover.join().unwrap();
            assert!(std::ptr::eq(&*block.read(), address.as_ptr()));
            moved.into()
        });
    }
}

#[test]
fn room_that_is_made_is_not_taken_by_another_thread() {
    model(2, || {
        let heap = SharedHeap::with_backing(Virtual::new(3 * LEN), 4);
        let [_, _kept, _] = [(); 3].map(|()| ones(&heap));
        let other = heap.clone();
        let rival = spawn(move || other.try_alloc_bytes(2 * LEN, 16));
        let block = heap.making_room().try_alloc_bytes(2 * LEN, 16);
        let refusal = rival.join().unwrap().unwrap_err();
        assert!(block.is_ok());
        (refusal.kind() == AllocErrorKind::Full).into()
    });
}

#[test]
fn upgrade_beside_the_last_drop_and_a_move() {
    model(2, || {
        let drops = Arc::default();
        let (heap, block) = above_a_hole(|heap| heap.alloc(Counted::new(&drops)).into_shared());
        let (mover, weak) = (defragment(&heap, STEPS[0]), block.downgrade());
        // The reader does not wait, so that only one thread polls.
        let finder = spawn(move || {
            let Some(found) = weak.upgrade() else { return 0 };
            assert!(found.try_read().map_or(true, |value| value.1[0] == 1));
            1
        });
        drop(block);
        let found = finder.join().unwrap();
        mover.join().unwrap();
        assert_eq!((drops.load(Relaxed), heap.defrag_stats().blocks), (1, 0));
        found
    });
}

#[test]
fn upgrade_beside_a_move_in_parts() {
    model(2, || {
        let (heap, block) = above_a_hole(|heap| ones(heap).into_shared());
        let (weak, mover) = (block.downgrade(), defragment(&heap, STEPS[1]));
        assert_eq!(*weak.upgrade().unwrap().read(), [1; LEN]);
        mover.join().unwrap().into()
    });
}

#[test]
fn slot_is_not_used_again_while_a_weak_pointer_looks_at_it() {
    model(2, || {
        let (heap, block) = above_a_hole(|heap| ones(heap).into_shared());
        let weak = block.downgrade();
        let finder = spawn(move || weak.clone().upgrade().map(|found| found.read()[0]));
        drop(block);
        let next = heap.alloc_slice(&[2u8; LEN]).into_shared();
        let found = finder.join().unwrap();
        assert!(matches!(found, None | Some(1)));
        assert_eq!((next.read()[0], heap.defrag_stats().blocks), (2, 1));
        found.is_some().into()
    });
}

#[test]
fn resize_beside_a_move_and_a_pin() {
    for steps in STEPS {
        model(2, move || {
            let (heap, block) = above_a_hole(|heap| ones(heap).into_shared());
            let (other, heap) = (block.clone(), heap.clone());
            let mover = spawn(move || {
                steps.iter().for_each(|&bytes| _ = heap.defragment(Budget::bytes(bytes)));
                let len = other.pin().len();
                other.unpin();
                len
            });
            let grown = block.try_resize(LEN + 1, 2).is_ok();
            let len = mover.join().unwrap();
            let bytes = block.read();
            assert_eq!((&bytes[..LEN], bytes.get(LEN)), (&[1; LEN][..], grown.then_some(&2)));
            (len - LEN) as u32
        });
    }
}

/// A heap and a cache that `count` assets fill, under the keys from 0.
fn full_cache(count: u8) -> (SharedHeap, AssetCache<u8>) {
    let bytes = usize::from(count) * LEN;
    let (heap, cache) = (SharedHeap::with_backing(Virtual::new(bytes), 4), AssetCache::new(bytes));
    (0..count).for_each(|key| drop(cache.reserve(LEN, |_, _| ()).insert(key, ones(&heap))));
    (heap, cache)
}

#[test]
fn asset_is_either_evicted_or_held_never_both() {
    for by_key in [true, false] {
        model(2, move || {
            let (heap, cache) = full_cache(1);
            let (weak, other) = (cache.get(&0).unwrap().downgrade(), cache.clone());
            let game = spawn(move || {
                let asset = if by_key { other.get(&0) } else { weak.upgrade() };
                asset.inspect(|asset| assert_eq!(*asset.read(), [1; LEN]))
            });
            let step = cache.evict(LEN, 1, |_, bytes| assert_eq!(*bytes, [1; LEN]));
            let held = game.join().unwrap();
            let kept = usize::from(held.is_some());
            assert_eq!([1 - step.assets, cache.stats().assets, heap.stats().used / LEN], [kept; 3]);
            kept as u32
        });
    }
}

#[test]
fn asset_that_is_let_go_beside_an_eviction_is_dropped_once() {
    model(2, || {
        let (heap, cache) = full_cache(1);
        let held = cache.get(&0).unwrap();
        let game = spawn(move || held.write().fill(2));
        let first = cache.evict(LEN, 1, |_, bytes| assert_eq!(*bytes, [2; LEN])).assets;
        game.join().unwrap();
        assert_eq!((first + cache.evict(LEN, 1, |_, _| ()).assets, heap.stats().used), (1, 0));
        first as u32
    });
}

/// The heap is no larger than the budget, so an allocation panics if a room is given too early.
#[test]
fn two_loaders_never_exceed_the_budget() {
    model(3, || {
        let (heap, cache) = full_cache(1);
        let load = |key| {
            let (heap, cache) = (heap.clone(), cache.clone());
            move || cache.try_reserve(LEN, |_, _| ()).map(|room| room.insert(key, ones(&heap)))
        };
        let other = load(1);
        let other = spawn(move || other().is_ok());
        let loaded = [load(2)().is_ok(), other.join().unwrap()].map(u32::from);
        let stats = cache.stats();
        assert_eq!((stats.assets, stats.used, stats.reserved), (1, LEN, 0));
        assert_eq!(stats.evictions, u64::from(loaded[0] + loaded[1]));
        loaded[0] + 2 * loaded[1]
    });
}

#[test]
fn two_small_loads_share_the_room_of_one_large_asset() {
    model(2, || {
        let (heap, cache) = full_cache(1);
        let load = |key| {
            let (heap, cache) = (heap.clone(), cache.clone());
            move || {
                let mut evictions = 0;
                let room = cache.reserve(LEN / 2, |_, _| evictions += 1);
                (room.insert(key, heap.alloc_bytes(LEN / 2, 16)), evictions)
            }
        };
        let other = spawn(load(1));
        let (mine, theirs) = (load(2)(), other.join().unwrap());
        assert_eq!((mine.1 + theirs.1, cache.stats().used), (1, LEN));
        mine.1
    });
}
