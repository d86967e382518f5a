//! `Deque` beside `VecDeque`.

use std::collections::VecDeque;
use std::hint::black_box;
use std::ops::Index;

use collections::Deque;

use crate::board::{Case, Row, Timed, rng};

const VALUES: usize = 10_000;

pub(super) fn rows() -> Vec<Row> {
    macro_rules! case {
        ($name:literal, $work:ident) => {
            Case::new($name)
                .keel("Deque", $work::<Deque<u64>>)
                .peer("VecDeque", $work::<VecDeque<u64>>)
        };
    }
    vec![
        Row::new("deque", 1.0)
            .case(case!("push 10,000 u64 at both ends from empty, then pop them", fill_and_empty))
            .case(case!("push at the back and pop at the front", stream))
            .case(case!("index at random", index))
            .case(case!("iterate", iterate)),
    ]
}

trait Queue: Default + Index<usize, Output = u64> + 'static {
    fn push_front(&mut self, value: u64);
    fn push_back(&mut self, value: u64);
    fn pop_front(&mut self) -> Option<u64>;
    fn pop_back(&mut self) -> Option<u64>;
    fn iter(&self) -> impl Iterator<Item = &u64>;
}

macro_rules! impl_queue {
    ($($queue:ident),*) => {$(
        impl Queue for $queue<u64> {
            #[inline]
            fn push_front(&mut self, value: u64) {
                $queue::push_front(self, value);
            }

            #[inline]
            fn push_back(&mut self, value: u64) {
                $queue::push_back(self, value);
            }

            #[inline]
            fn pop_front(&mut self) -> Option<u64> {
                $queue::pop_front(self)
            }

            #[inline]
            fn pop_back(&mut self) -> Option<u64> {
                $queue::pop_back(self)
            }

            #[inline]
            fn iter(&self) -> impl Iterator<Item = &u64> {
                $queue::iter(self)
            }
        }
    )*};
}
impl_queue!(Deque, VecDeque);

fn values() -> Vec<u64> {
    let mut rng = rng();
    (0..VALUES).map(|_| rng.u64(..)).collect()
}

/// Its values wrap round the end of its block.
fn filled<Q: Queue>(values: &[u64]) -> Q {
    let mut queue = Q::default();
    for &[front, back] in values.as_chunks().0 {
        queue.push_front(front);
        queue.push_back(back);
    }
    queue
}

/// Each step waits for the last. A loop that does not is timed mostly by where its code lands.
fn checksum(sum: u64, value: u64) -> u64 {
    sum.wrapping_mul(31) ^ value
}

fn fill_and_empty<Q: Queue>() -> Timed {
    let values = values();
    Timed::new(VALUES, move || {
        let (mut queue, mut sum) = (black_box(filled::<Q>(&values)), 0);
        while let (Some(front), Some(back)) = (queue.pop_front(), queue.pop_back()) {
            sum = checksum(sum, front ^ back);
        }
        sum
    })
}

fn stream<Q: Queue>() -> Timed {
    let values = values();
    let mut queue = filled::<Q>(&values[..1000]);
    Timed::new(VALUES, move || {
        values.iter().fold(0, |sum, &value| {
            queue.push_back(value);
            checksum(sum, queue.pop_front().unwrap_or(0))
        })
    })
}

fn index<Q: Queue>() -> Timed {
    let (queue, mut rng) = (filled::<Q>(&values()), rng());
    let indices: Vec<usize> = (0..VALUES).map(|_| rng.usize(..VALUES)).collect();
    Timed::new(VALUES, move || {
        let queue = black_box(&queue);
        indices.iter().map(|&index| queue[index]).fold(0, checksum)
    })
}

fn iterate<Q: Queue>() -> Timed {
    let queue = filled::<Q>(&values());
    Timed::new(VALUES, move || black_box(&queue).iter().copied().fold(0, checksum))
}
