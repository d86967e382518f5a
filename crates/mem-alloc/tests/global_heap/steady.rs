//! How much memory the heap says that it holds. Each test has a process to itself.

use std::hint::black_box;
use std::sync::mpsc::{TrySendError, sync_channel};
use std::thread;
use std::time::Duration;

use test_support::{Random, alone};

use crate::model::{drain, pause};
use crate::{HEAP, MIB, block};

pub(crate) fn level(bytes: usize, size: usize) -> Vec<Vec<u8>> {
    (0..bytes / size).map(|_| vec![1; size]).collect()
}

pub(crate) fn assert_peak_below(bytes: usize) {
    assert!(HEAP.stats().committed < bytes && HEAP.stats().peak < bytes, "{}", HEAP.stats());
}

/// Sends 200 MiB through a queue that holds about one.
fn produce_and_consume(producers: usize) {
    let (sender, receiver) = sync_channel(16);
    let threads = Vec::from_iter((0..producers).map(|_| {
        let sender = sender.clone();
        thread::spawn(move || {
            for _ in 0..4000 / producers {
                let mut blocks = [64, 700, 20_000, 40_000].map(|size| block(size, 8));
                while let Err(TrySendError::Full(refused)) = sender.try_send(blocks) {
                    blocks = refused;
                    pause();
                }
            }
        })
    }));
    drop(sender);
    assert_eq!(drain(&receiver), 4000);
    threads.into_iter().for_each(|thread| thread.join().unwrap());
    assert_peak_below(8 * MIB);
}

#[test]
fn a_producer_and_a_consumer_hold_steady_memory() {
    alone(|| produce_and_consume(1));
}

#[test]
fn sixteen_producers_and_one_consumer_hold_steady_memory() {
    alone(|| produce_and_consume(16));
}

#[test]
fn ten_thousand_short_lived_threads_hold_steady_memory() {
    alone(|| {
        // A sanitizer makes each thread many times dearer.
        for _ in 0..if cfg!(any(asan, tsan)) { 20 } else { 500 } {
            let threads = [(); 20].map(|()| thread::spawn(|| (block(9000, 8), block(50, 8)).1));
            threads.into_iter().for_each(|thread| drop(thread.join().unwrap()));
        }
        assert_peak_below(4 * MIB);
    });
}

#[test]
fn memory_freed_in_one_class_serves_other_classes_and_large_blocks() {
    alone(|| {
        for size in [500, 4000, 100_000, 1000, 4 * MIB, 500] {
            black_box(level(24 * MIB, size));
        }
        assert_peak_below(40 * MIB);
    });
}

#[test]
fn a_level_freed_in_any_order_keeps_few_slabs() {
    alone(|| {
        let (mut blocks, mut random) = (level(24 * MIB, 512), Random::new(1));
        while !blocks.is_empty() {
            blocks.swap_remove(random.below(blocks.len()));
        }
        drop(blocks);
        assert!(HEAP.stats().used < 8 * MIB, "{}", HEAP.stats());
    });
}

/// Such a thread frees its own name, after the destructors of its thread locals.
#[test]
#[cfg_attr(any(asan, tsan), ignore = "a sanitizer makes each thread many times dearer")]
fn named_threads_that_nobody_joins_hold_steady_memory() {
    alone(|| {
        for _ in 0..300 {
            let (sender, receiver) = sync_channel(0);
            let thread = thread::Builder::new().name("loader".into());
            drop(thread.spawn(move || sender.send(block(50, 8)).unwrap()).unwrap());
            drop(receiver.recv().unwrap());
        }
        let mut waits = 0..6000;
        while HEAP.stats().used > 2 * MIB {
            assert!(waits.next().is_some(), "{}", HEAP.stats());
            thread::sleep(Duration::from_millis(10));
        }
    });
}

#[test]
fn trimmed_pages_are_no_longer_committed_and_come_back_as_zeroes() {
    alone(|| {
        for size in [1000, 100_000, 20 * MIB] {
            drop(black_box(level(20 * MIB, size)));
            HEAP.trim(usize::MAX);
            assert!(HEAP.stats().committed < 8 * MIB, "{}", HEAP.stats());
            assert!(black_box(vec![0u8; 20 * MIB]) == [0; 1].repeat(20 * MIB));
        }
    });
}
