//! `SharedHeap` under every interleaving that loom finds. Run with `cargo xtask loom`.
//!
//! Each use of a block's bytes, by a guard, a copy, a destructor or a free, also touches a loom
//! cell in its slot. So two uses that are not ordered fail a model even if the bytes look right.
#![cfg(all(loom, feature = "std"))]

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use loom::thread::{JoinHandle, spawn, yield_now};
use mem_alloc::{AllocErrorKind, Virtual};
use mem_defrag::{Budget, HeapBox, SharedHeap};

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
