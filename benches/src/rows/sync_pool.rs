//! `SyncPool` beside sharded-slab and a queue of free blocks. Two threads allocate in batches. Each
//! frees a random half of its batch itself, and sends the rest to the other in one message.

use std::alloc::Layout;
use std::hint::{black_box, spin_loop};
use std::sync::mpsc::{Receiver, SyncSender, TryRecvError, sync_channel};
use std::{array, thread};

use crossbeam_queue::ArrayQueue;
use mem_alloc::{SyncPool, api};
use sharded_slab::Slab;

use crate::board::{Case, Row, Timed, rng};

/// Enough that starting the second thread is a small part of the time.
const BLOCKS_PER_THREAD: usize = 1 << 17;
/// How many batches a thread may be ahead of the other, so that it seldom waits.
const LEAD: usize = 4;

type Value = [u64; 8];

pub(super) fn rows() -> Vec<Row> {
    vec![Row::new("sync-pool", 1.5).case(case::<32>()).case(case::<512>())]
}

fn case<const HALF: usize>() -> Case {
    // Each thread has one batch in hand and its lead in flight.
    let capacity = 2 * (2 + 2 * LEAD) * HALF;
    let layout = Layout::new::<Line>();
    Case::new(format!("2 threads, batches of {}", 2 * HALF))
        .keel("SyncPool", move || exchange::<_, HALF>(SyncPool::with_capacity(layout, capacity)))
        .peer("sharded-slab", || exchange::<_, HALF>(Slab::new()))
        .peer("ArrayQueue", move || {
            let queue = ArrayQueue::new(capacity);
            while queue.push(Box::new(Line([0; 8]))).is_ok() {}
            exchange::<_, HALF>(queue)
        })
}

fn exchange<S: Source, const HALF: usize>(source: S) -> Timed {
    let mut rng = rng();
    let swaps: Vec<bool> = (0..BLOCKS_PER_THREAD / 2).map(|_| rng.bool()).collect();
    Timed::new(BLOCKS_PER_THREAD, move || {
        let (source, swaps) = (&source, swaps.as_chunks::<HALF>().0);
        let (to_first, first_inbox) = sync_channel(2 * LEAD + 2);
        let (to_second, second_inbox) = sync_channel(2 * LEAD + 2);
        thread::scope(|threads| {
            let second = threads.spawn(move || work(source, swaps, &to_first, &second_inbox));
            work(source, swaps, &to_second, &first_inbox);
            second.join().expect("the second thread finishes");
        });
    })
}

fn work<'s, S: Source, const HALF: usize>(
    source: &'s S,
    swaps: &[[bool; HALF]],
    outbox: &SyncSender<[S::Block<'s>; HALF]>,
    inbox: &Receiver<[S::Block<'s>; HALF]>,
) {
    let free_received = || loop {
        match inbox.try_recv() {
            Ok(blocks) => break blocks.into_iter().for_each(|block| source.free(block)),
            Err(TryRecvError::Empty) => spin_loop(),
            Err(TryRecvError::Disconnected) => panic!("the other thread stopped early"),
        }
    };
    let mut made = Vec::with_capacity(2 * HALF);
    for (batch, swaps) in swaps.iter().enumerate() {
        made.extend((0..2 * HALF).map(|at| Some(source.allocate([(batch + at) as u64; 8]))));
        // An index picks the half, because a random branch would cost more than an allocation.
        let sent = array::from_fn(|at| {
            made[2 * at + usize::from(swaps[at])].take().expect("each block is picked once")
        });
        assert!(outbox.try_send(sent).is_ok(), "the channel holds the whole lead");
        for (pair, &swap) in black_box(&mut made).as_chunks_mut::<2>().0.iter_mut().zip(swaps) {
            source.free(pair[usize::from(!swap)].take().expect("the other block was kept"));
        }
        made.clear();
        if batch >= LEAD {
            free_received();
        }
    }
    (0..LEAD).for_each(|_| free_received());
}

/// No two blocks share a cache line.
#[repr(align(64))]
struct Line(Value);

trait Source: Sync + 'static {
    type Block<'s>: Send;

    fn allocate(&self, value: Value) -> Self::Block<'_>;

    #[inline(always)]
    fn free(&self, block: Self::Block<'_>) {
        drop(block);
    }
}

impl Source for SyncPool {
    type Block<'s> = api::Box<Line, &'s Self>;

    #[inline(always)]
    fn allocate(&self, value: Value) -> Self::Block<'_> {
        self.alloc_box(Line(value))
    }
}

/// Its slots have a header, so aligning the value would double their size.
impl Source for Slab<Value> {
    type Block<'s> = usize;

    #[inline(always)]
    fn allocate(&self, value: Value) -> usize {
        self.insert(value).expect("the slab has room")
    }

    #[inline(always)]
    fn free(&self, key: usize) {
        self.remove(key);
    }
}

impl Source for ArrayQueue<Box<Line>> {
    type Block<'s> = Box<Line>;

    #[inline(always)]
    fn allocate(&self, value: Value) -> Box<Line> {
        let mut block = self.pop().expect("the queue has a block");
        block.0 = value;
        block
    }

    #[inline(always)]
    fn free(&self, block: Box<Line>) {
        assert!(self.push(block).is_ok(), "the queue holds every block");
    }
}
