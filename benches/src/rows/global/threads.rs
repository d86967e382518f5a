//! `global-threads`: one thread allocates and writes, while another reads and frees.
//!
//! Invariant:
//! 1. The ring holds the blocks numbered `consumed..produced`. Each is live, has the layout of the
//!    size of its number, and holds that number in its first and last words.

use std::alloc::{GlobalAlloc, Layout};
use std::hint::spin_loop;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicUsize};
use std::thread;

use super::{Work, case};
use crate::allocators::Named;
use crate::board::{Row, Timed, log_uniform, rng};
use crate::rows::second_thread::SecondThread;

/// Blocks change hands this many at a time, so that the queue costs little beside the allocator.
const BATCH: usize = 256;
const RING: usize = 16 * BATCH;
const BLOCKS: usize = 512 * BATCH;
const SMALLEST: usize = 16;

pub(super) fn row() -> Row {
    Row::new("global-threads", 1.7)
        .case(case("blocks of 16 to 1,024 bytes", Pipeline { largest: 1 << 10 }))
        .case(case("blocks of 16 bytes to 32 KiB", Pipeline { largest: 32 << 10 }))
}

#[derive(Clone, Copy)]
struct Pipeline {
    largest: usize,
}

impl Work for Pipeline {
    /// One operation is a block's whole life.
    fn on<A: Named>(self) -> Timed {
        let mut rng = rng();
        let words = |_| (log_uniform(&mut rng, SMALLEST, self.largest) / size_of::<usize>()) as u16;
        let mut queue = Queue {
            words: (0..BLOCKS).map(words).collect(),
            ring: (0..RING).map(|_| AtomicPtr::default()).collect(),
            produced: Counter::default(),
            consumed: Counter::default(),
        };
        let (producer, mut second) = (thread::current().id(), SecondThread::start());
        Timed::new(BLOCKS, move || {
            (queue.produced, queue.consumed) = Default::default();
            second.on_both(&|| {
                if thread::current().id() == producer {
                    queue.produce::<A>();
                } else {
                    queue.consume::<A>();
                }
            });
        })
    }
}

/// On a cache line of its own, also where lines are fetched in pairs.
#[derive(Default)]
#[repr(align(128))]
struct Counter(AtomicUsize);

impl Counter {
    fn wait_for(&self, count: usize) {
        let mut spins = 0..1000;
        while self.0.load(Acquire) < count {
            if spins.next().is_some() { spin_loop() } else { thread::yield_now() }
        }
    }
}

struct Queue {
    /// Each block's size.
    words: Vec<u16>,
    ring: Vec<AtomicPtr<usize>>,
    produced: Counter,
    consumed: Counter,
}

impl Queue {
    /// The block's layout, and the index of its last word.
    #[inline(always)]
    fn shape(&self, number: usize) -> (Layout, usize) {
        let words = usize::from(self.words[number]);
        (Layout::array::<usize>(words).expect("the size is small"), words - 1)
    }

    fn produce<A: Named>(&self) {
        for end in (BATCH..=BLOCKS).step_by(BATCH) {
            self.consumed.wait_for(end.saturating_sub(RING));
            for number in end - BATCH..end {
                let (layout, last) = self.shape(number);
                // SAFETY: no size is zero.
                let block = unsafe { A::ALLOCATOR.alloc(layout) }.cast::<usize>();
                assert!(!block.is_null(), "{} is out of memory", A::NAME);
                // SAFETY: both words lie in the new block.
                unsafe {
                    block.write(number);
                    block.add(last).write(number);
                }
                self.ring[number % RING].store(block, Relaxed);
            }
            self.produced.0.store(end, Release);
        }
    }

    fn consume<A: Named>(&self) {
        for end in (BATCH..=BLOCKS).step_by(BATCH) {
            self.produced.wait_for(end);
            for number in end - BATCH..end {
                let (block, (layout, last)) =
                    (self.ring[number % RING].load(Relaxed), self.shape(number));
                // SAFETY: invariant 1, and each number is consumed once.
                unsafe {
                    let intact = block.read() == number && block.add(last).read() == number;
                    assert!(intact, "{} let a live block be overwritten", A::NAME);
                    A::ALLOCATOR.dealloc(block.cast(), layout);
                }
            }
            self.consumed.0.store(end, Release);
        }
    }
}
