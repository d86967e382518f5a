//! `List` beside std's, and `IntrusiveList` beside intrusive-collections.

use std::collections::LinkedList;
use std::hint::black_box;
use std::rc::Rc;

use collections::intrusive::{Link, Linked};
use collections::{IntrusiveList, List};
use intrusive_collections::{LinkedListLink, intrusive_adapter};
use mem_alloc::BlockPool;
use mem_alloc::api::Allocator;

use crate::board::{Case, Row, Timed, rng};

const REMOVALS: usize = 1 << 16;

pub(super) fn rows() -> Vec<Row> {
    vec![
        Row::new("list-churn", 1.7).case(churn_case(200)).case(churn_case(10_000)),
        Row::new("intrusive-remove", 1.0).case(remove_case(1_000)).case(remove_case(100_000)),
    ]
}

/// Its first word is the frame in which it expires.
type Job = [u64; 2];

/// Most jobs expire in the frame that pushes them, and a few up to this many frames later.
const LONGEST_LIFE: u64 = 4;

/// A free list takes dozens of frames to lose the order that it began with, so there are at least a hundred.
fn pushes(batch: usize) -> usize {
    (100 * batch).max(1 << 17)
}

/// Each frame pushes a batch of jobs, pops half as many, and sweeps out those that have expired.
fn churn_case(batch: usize) -> Case {
    Case::new(format!("{batch} pushes a frame"))
        .keel("List on a pool", move || {
            let (pool, jobs) = (pool(batch), jobs(batch));
            Timed::new(jobs.len(), move || churn(List::new_in(&pool), &jobs, batch))
        })
        .peer("LinkedList", move || {
            let jobs = jobs(batch);
            Timed::new(jobs.len(), move || churn(LinkedList::new(), &jobs, batch))
        })
        .shown("List on the global allocator", move || {
            let jobs = jobs(batch);
            Timed::new(jobs.len(), move || churn(List::new(), &jobs, batch))
        })
}

fn pool(batch: usize) -> BlockPool {
    BlockPool::with_capacity(List::<Job>::NODE_LAYOUT, batch * (LONGEST_LIFE as usize + 1))
}

fn jobs(batch: usize) -> Vec<Job> {
    let mut rng = rng();
    let job = |at: usize| {
        let life = if rng.u8(..8) == 0 { rng.u64(1..=LONGEST_LIFE) } else { 0 };
        [(at / batch) as u64 + life, rng.u64(..)]
    };
    (0..pushes(batch)).map(job).collect()
}

#[inline(never)]
fn churn(mut queue: impl Queue, jobs: &[Job], batch: usize) {
    let mut sum = 0;
    for (frame, jobs) in (0..).zip(jobs.chunks(batch)) {
        jobs.iter().for_each(|&job| queue.push(job));
        (0..batch / 2).filter_map(|_| queue.pop()).for_each(|job| sum ^= job[1]);
        queue.sweep(frame, |job| sum ^= job[1]);
    }
    black_box(sum);
}

trait Queue {
    fn push(&mut self, job: Job);
    fn pop(&mut self) -> Option<Job>;
    fn sweep(&mut self, frame: u64, expired: impl FnMut(Job));
}

impl<A: Allocator> Queue for List<Job, A> {
    #[inline]
    fn push(&mut self, job: Job) {
        self.push_back(job);
    }

    #[inline]
    fn pop(&mut self) -> Option<Job> {
        self.pop_front()
    }

    #[inline]
    fn sweep(&mut self, frame: u64, mut expired: impl FnMut(Job)) {
        let mut cursor = self.cursor_front_mut();
        while let Some(job) = cursor.current() {
            if job[0] <= frame {
                cursor.remove_current().map(&mut expired);
            } else {
                cursor.move_next();
            }
        }
    }
}

impl Queue for LinkedList<Job> {
    #[inline]
    fn push(&mut self, job: Job) {
        self.push_back(job);
    }

    #[inline]
    fn pop(&mut self) -> Option<Job> {
        self.pop_front()
    }

    /// std's cursors are unstable, and this is its stable way to remove in passing.
    #[inline]
    fn sweep(&mut self, frame: u64, expired: impl FnMut(Job)) {
        self.extract_if(|job| job[0] <= frame).for_each(expired);
    }
}

#[derive(Default)]
struct Entity<L> {
    link: L,
    _state: [u64; 3],
}

impl Linked for Entity<Link> {
    #[inline]
    fn link(&self) -> &Link {
        &self.link
    }
}

type PeerEntity = Entity<LinkedListLink>;
intrusive_adapter!(PeerAdapter = Rc<PeerEntity>: PeerEntity { link => LinkedListLink });

/// Moves random entities to the back, as a cache does with what was just used.
fn remove_case(len: usize) -> Case {
    Case::new(format!("{len} elements"))
        .keel("IntrusiveList", move || {
            reorder(len, |list, entity| {
                let owner = list.remove(entity).expect("it is in the list");
                list.push_back(owner).expect("it is in no list");
            })
        })
        .shown("IntrusiveList::move_to_back", move || {
            reorder(len, |list, entity| list.move_to_back(entity).expect("it is in the list"))
        })
        .peer("intrusive-collections", move || {
            let mut list = intrusive_collections::LinkedList::new(PeerAdapter::new());
            let picks = picks(len, |entity| list.push_back(entity));
            Timed::new(REMOVALS, move || {
                for entity in &picks {
                    // SAFETY: every entity is in the list.
                    let mut cursor = unsafe { list.cursor_mut_from_ptr(Rc::as_ptr(entity)) };
                    let owner = cursor.remove().expect("it is in the list");
                    list.push_back(owner);
                }
            })
        })
}

fn reorder(
    len: usize,
    move_to_back: impl Fn(&mut IntrusiveList<Rc<Entity<Link>>>, &Entity<Link>) + 'static,
) -> Timed {
    let mut list = IntrusiveList::new();
    let picks = picks(len, |entity| list.push_back(entity).expect("it is new"));
    Timed::new(REMOVALS, move || {
        for entity in &picks {
            move_to_back(&mut list, entity);
        }
    })
}

/// Makes `len` entities, gives each to `link`, and picks among them at random.
fn picks<E: Default>(len: usize, link: impl FnMut(Rc<E>)) -> Vec<Rc<E>> {
    let entities: Vec<Rc<E>> = (0..len).map(|_| Rc::default()).collect();
    entities.iter().cloned().for_each(link);
    let mut rng = rng();
    (0..REMOVALS).map(|_| Rc::clone(&entities[rng.usize(..len)])).collect()
}
