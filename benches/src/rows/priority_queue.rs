//! `PriorityQueue` beside `BinaryHeap`.

use std::collections::BinaryHeap;

use collections::{HandleQueue, PriorityQueue};

use crate::board::{Case, Row, Timed, rng};

/// A case pushes at least this many values, so that the processor cannot learn a short queue's
/// branches.
const PUSHES: usize = 100_000;

pub(super) fn rows() -> Vec<Row> {
    vec![Row::new("priority-queue", 1.2).case(case(1_000)).case(case(1_000_000))]
}

fn case(len: usize) -> Case {
    let push_for_handle = |queue: &mut HandleQueue<u64>, value| _ = queue.push(value);
    Case::new(format!("push {len} random u64, then pop them"))
        .keel("PriorityQueue", move || {
            fill_and_empty(len, PriorityQueue::new(), PriorityQueue::push, PriorityQueue::pop)
        })
        .peer("BinaryHeap", move || {
            fill_and_empty(len, BinaryHeap::new(), BinaryHeap::push, BinaryHeap::pop)
        })
        .shown("HandleQueue", move || {
            fill_and_empty(len, HandleQueue::new(), push_for_handle, HandleQueue::pop)
        })
}

fn fill_and_empty<Q: 'static>(
    len: usize,
    mut queue: Q,
    push: impl Fn(&mut Q, u64) + 'static,
    pop: impl Fn(&mut Q) -> Option<u64> + 'static,
) -> Timed {
    let mut rng = rng();
    let values: Vec<u64> = (0..len.max(PUSHES)).map(|_| rng.u64(..)).collect();
    Timed::new(values.len(), move || {
        let mut sum = 0;
        for batch in values.chunks(len) {
            batch.iter().for_each(|&value| push(&mut queue, value));
            while let Some(value) = pop(&mut queue) {
                sum ^= value;
            }
        }
        sum
    })
}
