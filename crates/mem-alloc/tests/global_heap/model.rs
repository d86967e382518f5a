//! Seeded work for any `GlobalAlloc`. Every block is filled, and checked before it goes.

use std::alloc::{GlobalAlloc, Layout};
use std::sync::mpsc::{Receiver, TryRecvError, sync_channel};
use std::time::Duration;
use std::{slice, thread};

use test_support::Random;

fn any_size(random: &mut Random, most_log: usize) -> usize {
    1 + random.size(most_log)
}

fn any_layout(random: &mut Random, most_log: usize) -> Layout {
    let align_log = if random.one_in(4) { random.below(most_log + 1) } else { random.below(5) };
    Layout::from_size_align(any_size(random, most_log), 1 << align_log).unwrap()
}

/// A live block, in which every byte is `fill`.
pub(crate) struct Block<'h, H: GlobalAlloc> {
    heap: &'h H,
    start: *mut u8,
    layout: Layout,
    fill: u8,
}

// SAFETY: the block owns its bytes, and the heap may be called from any thread.
unsafe impl<H: GlobalAlloc + Sync> Send for Block<'_, H> {}

impl<'h, H: GlobalAlloc> Block<'h, H> {
    /// An odd `fill` takes the block from `alloc_zeroed`.
    pub(crate) fn new(heap: &'h H, layout: Layout, fill: u8) -> Self {
        assert_ne!(layout.size(), 0);
        let zeroed = fill % 2 == 1;
        // SAFETY: the size is not 0.
        let start = unsafe { if zeroed { heap.alloc_zeroed(layout) } else { heap.alloc(layout) } };
        let mut block = Self { heap, start, layout, fill: 0 };
        block.check_and_fill(if zeroed { layout.size() } else { 0 }, fill);
        block
    }

    pub(crate) fn resize(&mut self, size: usize) {
        assert_ne!(size, 0);
        let (old, new) = (self.layout, Layout::from_size_align(size, self.layout.align()).unwrap());
        // SAFETY: the block is live, and the new layout is valid and not empty.
        (self.start, self.layout) = (unsafe { self.heap.realloc(self.start, old, size) }, new);
        self.check_and_fill(old.size().min(size), self.fill.wrapping_add(1));
    }

    fn check_and_fill(&mut self, known: usize, fill: u8) {
        let layout = self.layout;
        assert!(!self.start.is_null(), "no room for {layout:?}");
        assert!(self.start.addr().is_multiple_of(layout.align()), "{layout:?} is misaligned");
        // SAFETY: the block is live, and its first `known` bytes are initialised.
        let bytes = unsafe { slice::from_raw_parts(self.start, known) };
        // One `memcmp` is quick even in a debug build.
        let intact = known == 0 || (bytes[0] == self.fill && bytes[1..] == bytes[..known - 1]);
        assert!(intact, "{layout:?} does not hold {}", self.fill);
        // SAFETY: the block is live.
        unsafe { self.start.write_bytes(fill, layout.size()) };
        self.fill = fill;
    }
}

impl<H: GlobalAlloc> Drop for Block<'_, H> {
    fn drop(&mut self) {
        if !thread::panicking() {
            self.check_and_fill(self.layout.size(), 0xEE);
            // SAFETY: the block is live, and is not used again.
            unsafe { self.heap.dealloc(self.start, self.layout) }
        }
    }
}

/// Sizes and alignments go up to `2^most_log`. `finish` gets each block that is done with.
pub(crate) fn churn<'h, H: GlobalAlloc>(
    heap: &'h H,
    seed: u64,
    steps: usize,
    most_log: usize,
    mut finish: impl FnMut(Block<'h, H>),
) {
    let mut random = Random::new(test_support::seed(seed));
    // With few steps there must be few slots too, or no block would be met twice.
    let (steps, count) = if cfg!(miri) { (40, 10) } else { (steps, 200) };
    let mut slots: Vec<Option<Block<'h, H>>> = (0..count).map(|_| None).collect();
    for _ in 0..steps {
        let slot = &mut slots[random.below(count)];
        match slot {
            None => {
                *slot = Some(Block::new(
                    heap,
                    any_layout(&mut random, most_log),
                    random.below(256) as u8,
                ));
            }
            Some(block) if random.below(3) == 0 => block.resize(any_size(&mut random, most_log)),
            Some(_) => finish(slot.take().unwrap()),
        }
    }
}

/// A thread that blocks on a channel takes a `Mutex`, which ThreadSanitizer may not see. So the
/// tests poll.
pub(crate) fn pause() {
    thread::sleep(Duration::from_micros(50));
}

/// Drops what arrives until the senders are gone, and counts it.
pub(crate) fn drain<T>(inbox: &Receiver<T>) -> usize {
    let mut count = 0;
    loop {
        match inbox.try_recv() {
            Ok(_) => count += 1,
            Err(TryRecvError::Empty) => pause(),
            Err(TryRecvError::Disconnected) => return count,
        }
    }
}

/// Threads in a ring, each of which hands blocks on for the next to free.
pub(crate) fn churn_on_threads(heap: &'static (impl GlobalAlloc + Sync), most_log: usize) {
    let (mut senders, receivers): (Vec<_>, Vec<_>) =
        (0..if cfg!(miri) { 3 } else { 8 }).map(|_| sync_channel(64)).unzip();
    senders.rotate_left(1);
    let first = test_support::seed(0);
    let threads = senders.into_iter().zip(receivers).zip(0..).map(|((next, inbox), own)| {
        let seed = first.rotate_left(32) ^ own;
        thread::spawn(move || {
            churn(heap, seed, 8000, most_log, |block| {
                drop(next.try_send(block));
                drop(inbox.try_recv());
            });
            drop(next);
            drain(&inbox);
        })
    });
    threads.collect::<Vec<_>>().into_iter().for_each(|thread| thread.join().unwrap());
}

pub(crate) fn grow_and_shrink_aligned_to_256(heap: &impl GlobalAlloc, most_log: usize) {
    let mut random = Random::new(256);
    let mut block = Block::new(heap, Layout::from_size_align(256, 256).unwrap(), 1);
    for _ in 0..if cfg!(miri) { 20 } else { 1000 } {
        let _neighbour = Block::new(heap, any_layout(&mut random, most_log), 2);
        block.resize(any_size(&mut random, most_log));
    }
}
