//! `Array` and `VirtualVec` beside `Vec`.

use std::alloc::{GlobalAlloc, Layout, System, handle_alloc_error};
use std::hint::black_box;
use std::ops::Deref;
use std::ptr;

use collections::{Array, VirtualVec};

use crate::allocators::Mimalloc;
use crate::board::{Case, Role, Row, Timed, WorstOf, rng};

const VALUES: usize = 10_000;
const SHORT: usize = 12;

/// A row runs each sequence dozens of times, so the elements are bytes, and each timed push is
/// followed, on the clock, by one copy of the rest of its batch. Capacities and pages are multiples
/// of a batch, so it is the push that grows. Bytes favour `Vec`, whose worst push grows with them.
const ELEMENTS: usize = 64_000_000;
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
            Case::new("64 million u8, each push timed with a copy of 255 more")
                .keel("VirtualVec", || {
                    worst_push(VirtualVec::new, VirtualVec::push, VirtualVec::extend_from_slice)
                })
                .shown("VirtualVec, made by the first push", worst_push_with_new)
                .with_built::<Mimalloc, _>(Role::Peer, "Vec on mimalloc", || {
                    worst_push(Vec::new, Vec::push, Vec::extend_from_slice)
                })
                .peer("Vec's growth on system", || {
                    worst_push(SystemVec::new, SystemVec::push, SystemVec::extend_from_slice)
                }),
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
    Timed::new(VALUES, move || black_box(&sequence).iter().fold(0, checksum))
}

/// Each step waits for the last. A loop that does not is timed mostly by where its code lands.
fn checksum(sum: u64, value: &u64) -> u64 {
    sum.wrapping_mul(31) ^ value
}

fn worst_push<S: 'static>(
    new: fn() -> S,
    push: fn(&mut S, u8),
    copy: fn(&mut S, &[u8]),
) -> WorstOf {
    WorstOf::new(move |worst| {
        let mut sequence = new();
        for _ in 0..ELEMENTS / BATCH {
            worst.time(|| {
                push(black_box(&mut sequence), 1);
                copy(&mut sequence, &[2; BATCH - 1]);
            });
        }
    })
}

/// An empty `Vec` costs nothing to make, but a `VirtualVec` reserves its address space.
fn worst_push_with_new() -> WorstOf {
    worst_push(
        || None::<VirtualVec<u8>>,
        |vector, value| vector.get_or_insert_default().push(value),
        |vector, values| vector.get_or_insert_default().extend_from_slice(values),
    )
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

    fn push(&mut self, value: u8) {
        self.extend_from_slice(&[value]);
    }

    fn extend_from_slice(&mut self, values: &[u8]) {
        let len = self.len + values.len();
        if len > self.capacity {
            self.grow(len);
        }
        // SAFETY: the new length is within the capacity.
        unsafe { self.base.add(self.len).copy_from(values.as_ptr(), values.len()) };
        self.len = len;
    }

    #[cold]
    fn grow(&mut self, needed: usize) {
        let new = bytes((self.capacity * 2).max(needed).max(8));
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
