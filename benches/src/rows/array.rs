//! `Array` and `VirtualVec` beside `Vec`.

use std::alloc::{GlobalAlloc, Layout, System, handle_alloc_error};
use std::hint::black_box;
use std::ops::Deref;
use std::ptr;

use collections::{Array, VirtualVec};

use crate::board::{Case, Row, Timed, WorstOf, rng};

const VALUES: usize = 10_000;
const SHORT: usize = 12;

/// The pushes are of bytes, and are timed in batches, since a row runs each sequence dozens of times.
/// Both favour `Vec`: its worst push grows with the bytes, and a batch adds the same to either side.
const PUSHES: usize = 64_000_000;
const BATCH: usize = 256;

pub(super) fn rows() -> Vec<Row> {
    macro_rules! case {
        ($name:literal, $work:ident) => {
            Case::new($name).keel("Array", $work::<Array<u64>>).peer("Vec", $work::<Vec<u64>>)
        };
    }
    vec![
        Row::new("array-push", 1.0)
            .case(case!("push 10,000 u64, from empty", push))
            .case(case!("push 12 at a time into new arrays", push_short))
            .case(case!("extend from a mapped slice", extend_mapped))
            .case(case!("extend from a filter", extend_filtered))
            .case(case!("extend from slices of 12", extend_slices))
            .case(case!("iterate", iterate)),
        Row::new("virtual-vec-worst", 10.0).case(
            Case::new("64 million u8, timed 256 pushes at a time")
                .keel("VirtualVec", || worst_push(VirtualVec::new, VirtualVec::push))
                .peer("Vec on mimalloc", || worst_push(Vec::new, Vec::push))
                .peer("Vec's growth on system", || worst_push(SystemVec::new, SystemVec::push)),
        ),
    ]
}

trait Sequence: Default + Extend<u64> + Deref<Target = [u64]> + 'static {
    fn push(&mut self, value: u64);
    fn extend_from_slice(&mut self, values: &[u64]);
    fn clear(&mut self);
}

macro_rules! impl_sequence {
    ($($sequence:ident),*) => {$(
        impl Sequence for $sequence<u64> {
            #[inline]
            fn push(&mut self, value: u64) {
                $sequence::push(self, value);
            }

            #[inline]
            fn extend_from_slice(&mut self, values: &[u64]) {
                $sequence::extend_from_slice(self, values);
            }

            #[inline]
            fn clear(&mut self) {
                $sequence::clear(self);
            }
        }
    )*};
}
impl_sequence!(Array, Vec);

fn values() -> Vec<u64> {
    let mut rng = rng();
    (0..VALUES).map(|_| rng.u64(..)).collect()
}

fn push_in_runs<S: Sequence>(run: usize) -> Timed {
    let values = values();
    Timed::new(VALUES, move || {
        for run in values.chunks(run) {
            let mut sequence = S::default();
            run.iter().for_each(|&value| sequence.push(value));
            black_box(&*sequence);
        }
    })
}

fn push<S: Sequence>() -> Timed {
    push_in_runs::<S>(VALUES)
}

fn push_short<S: Sequence>() -> Timed {
    push_in_runs::<S>(SHORT)
}

/// Times `fill` on a sequence that is cleared, and so keeps its block.
fn refill<S: Sequence>(fill: impl Fn(&mut S, &[u64]) + 'static) -> Timed {
    let (values, mut sequence) = (values(), S::default());
    Timed::new(VALUES, move || {
        sequence.clear();
        fill(&mut sequence, &values);
        black_box(&*sequence);
    })
}

fn extend_mapped<S: Sequence>() -> Timed {
    refill(|sequence: &mut S, values| sequence.extend(values.iter().map(|value| value ^ 1)))
}

fn extend_filtered<S: Sequence>() -> Timed {
    refill(|sequence: &mut S, values| {
        sequence.extend(values.iter().copied().filter(|value| value % 16 != 0));
    })
}

fn extend_slices<S: Sequence>() -> Timed {
    refill(|sequence: &mut S, values| {
        values.chunks(black_box(SHORT)).for_each(|run| sequence.extend_from_slice(run));
    })
}

fn iterate<S: Sequence>() -> Timed {
    let mut sequence = S::default();
    sequence.extend(values());
    Timed::new(VALUES, move || black_box(&sequence).iter().fold(0, |all, value| all ^ value))
}

fn worst_push<S>(new: impl Fn() -> S + 'static, push: impl Fn(&mut S, u8) + 'static) -> WorstOf {
    WorstOf::new(move |worst| {
        let mut sequence = new();
        for _ in 0..PUSHES / BATCH {
            worst.time(|| push_batch(&mut sequence, &push));
        }
    })
}

#[inline(never)]
fn push_batch<S>(sequence: &mut S, push: impl Fn(&mut S, u8)) {
    (0..BATCH).for_each(|value| push(sequence, value as u8));
}

/// Makes the calls that `Vec<u8>` makes, to the system's allocator. On stable Rust a `Vec` can use
/// only the global one, which here is mimalloc.
///
/// Invariant: `base` is null, or a block of `System` of `capacity` bytes. `len <= capacity`.
struct SystemVec {
    base: *mut u8,
    len: usize,
    capacity: usize,
}

impl SystemVec {
    fn new() -> Self {
        Self { base: ptr::null_mut(), len: 0, capacity: 0 }
    }

    #[inline]
    fn push(&mut self, value: u8) {
        let len = self.len;
        if len == self.capacity {
            self.grow();
        }
        // SAFETY: `len` is now below the capacity.
        unsafe { self.base.add(len).write(value) };
        self.len = len + 1;
    }

    #[cold]
    fn grow(&mut self) {
        let new = bytes((self.capacity * 2).max(8));
        // SAFETY: the old block is as the invariant says, and the new size is not 0.
        let base = unsafe {
            match self.capacity {
                0 => System.alloc(new),
                old => System.realloc(self.base, bytes(old), new.size()),
            }
        };
        if base.is_null() {
            handle_alloc_error(new);
        }
        (self.base, self.capacity) = (base, new.size());
    }
}

impl Drop for SystemVec {
    fn drop(&mut self) {
        if !self.base.is_null() {
            // SAFETY: the block is as the invariant says.
            unsafe { System.dealloc(self.base, bytes(self.capacity)) }
        }
    }
}

fn bytes(count: usize) -> Layout {
    Layout::array::<u8>(count).expect("the size is far from overflow")
}
