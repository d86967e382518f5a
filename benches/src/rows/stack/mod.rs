//! Bump allocation: `stack-typed`, `stack-layout`, `frame-ref`, `double-stack` and `lanes`.

mod lanes;

use std::alloc::Layout;
use std::ptr::NonNull;

use bump_scope::settings::BumpSettings;
use mem_alloc::api::Allocator;
use mem_alloc::{DoubleStack, FrameRing, Stack};

use crate::board::{Case, Row, Timed, rng};

const VALUES: usize = 10_000;
/// Every contender starts with one block that holds a whole round.
const CAPACITY: usize = 1 << 20;

/// bumpalo and bump-scope can keep their cursors aligned, as ours is, which their docs advise.
type Bumpalo<const MIN_ALIGN: usize> = bumpalo::Bump<MIN_ALIGN>;
type BumpScope<const MIN_ALIGN: usize, const UP: bool> =
    bump_scope::Bump<bump_scope::alloc::Global, BumpSettings<MIN_ALIGN, UP>>;

/// Passes `VALUES` small values of mixed types through an expression that stores one.
macro_rules! put_mixed {
    (|$value:ident| $put:expr) => {
        for index in 0..VALUES as u32 / 5 {
            let wide = u64::from(index);
            put_mixed!($value, $put; index as u8, wide, [index; 3], index as u16, [wide; 4]);
        }
    };
    ($value:ident, $put:expr; $($each:expr),*) => {$(
        let $value = $each;
        std::hint::black_box($put);
    )*};
}
use put_mixed;

pub(super) fn rows() -> Vec<Row> {
    macro_rules! against_the_peers {
        ($name:literal, $work:ident) => {
            Case::new($name)
                .keel("Stack", || $work(Stack::with_capacity(CAPACITY)))
                .peer("bumpalo", || $work(Bumpalo::<1>::with_capacity(CAPACITY)))
                .peer("bumpalo, 8-aligned", || {
                    $work(Bumpalo::<8>::with_min_align_and_capacity(CAPACITY))
                })
                .peer("bump-scope", || $work(BumpScope::<1, true>::with_size(CAPACITY)))
                .peer("bump-scope, 8-aligned", || $work(BumpScope::<8, true>::with_size(CAPACITY)))
                .peer("bump-scope, down", || $work(BumpScope::<1, false>::with_size(CAPACITY)))
                .peer("bump-scope, down, 8-aligned", || {
                    $work(BumpScope::<8, false>::with_size(CAPACITY))
                })
                .peer("blink-alloc", || {
                    $work(blink_alloc::Blink::new_in(blink_alloc::BlinkAlloc::with_chunk_size(
                        CAPACITY,
                    )))
                })
        };
    }
    macro_rules! against_a_stack {
        ($name:literal, $end:tt) => {
            Case::new($name)
                .keel("DoubleStack", || {
                    let mut stack = DoubleStack::with_capacity(CAPACITY);
                    Timed::new(VALUES, move || {
                        let mut end = stack.split().$end;
                        put_mixed!(|value| end.alloc(value));
                        end.reset();
                    })
                })
                .peer("Stack", || typed(Stack::with_capacity(CAPACITY)))
        };
    }
    vec![
        Row::new("stack-typed", 1.0).case(against_the_peers!("10,000 mixed values", typed)),
        Row::new("stack-layout", 1.5).case(against_the_peers!("10,000 layouts", by_layout)),
        Row::new("frame-ref", 1.15).case(
            Case::new("10,000 values in random order")
                .keel("FrameRef", read_frame_refs)
                .peer("slotmap", read_slotmap),
        ),
        Row::guard("double-stack", 0.95)
            .case(against_a_stack!("10,000 mixed values at the bottom", 0))
            .case(against_a_stack!("10,000 mixed values at the top", 1)),
        lanes::row(),
    ]
}

/// What the rows ask of an arena.
trait Bump: 'static {
    #[allow(clippy::mut_from_ref, reason = "each call returns a new block")]
    fn put<T: Copy + 'static>(&self, value: T) -> &mut T;
    fn block(&self, layout: Layout) -> NonNull<u8>;
    fn clear(&mut self);
}

macro_rules! impl_bump {
    ([$($generics:tt)*] $arena:ty, |$this:ident, $value:ident| $put:expr, $allocator:expr) => {
        impl<$($generics)*> Bump for $arena {
            #[inline(always)]
            fn put<T: Copy + 'static>(&$this, $value: T) -> &mut T {
                $put
            }

            #[inline(always)]
            fn block(&$this, layout: Layout) -> NonNull<u8> {
                $allocator.allocate(layout).expect("the arena holds a round").cast()
            }

            #[inline(always)]
            fn clear(&mut self) {
                self.reset();
            }
        }
    };
}

impl_bump!([] Stack, |self, value| self.alloc(value), self);
impl_bump!([const N: usize] Bumpalo<N>, |self, value| self.alloc(value), self);
impl_bump!([] BumpScope<1, true>, |self, value| self.alloc(value).into_mut(), self);
impl_bump!([] BumpScope<8, true>, |self, value| self.alloc(value).into_mut(), self);
impl_bump!([] BumpScope<1, false>, |self, value| self.alloc(value).into_mut(), self);
impl_bump!([] BumpScope<8, false>, |self, value| self.alloc(value).into_mut(), self);
impl_bump!([] blink_alloc::Blink, |self, value| self.put_no_drop(value), self.allocator());

fn typed(mut arena: impl Bump) -> Timed {
    Timed::new(VALUES, move || {
        put_mixed!(|value| arena.put(value));
        arena.clear();
    })
}

fn by_layout(mut arena: impl Bump) -> Timed {
    let mut rng = rng();
    let mut layout = || {
        let align = 1 << rng.u32(0..=4);
        Layout::from_size_align(rng.usize(1..=64).next_multiple_of(align), align).unwrap()
    };
    let layouts: Vec<_> = (0..VALUES).map(|_| layout()).collect();
    Timed::new(VALUES, move || {
        for &layout in &layouts {
            // SAFETY: the block is new and has at least one byte.
            unsafe { arena.block(layout).write_volatile(1) };
        }
        arena.clear();
    })
}

type Event = [u64; 4];

fn read_shuffled<K: Copy + 'static>(
    mut keys: Vec<K>,
    read: impl Fn(K) -> Option<u64> + 'static,
) -> Timed {
    rng().shuffle(&mut keys);
    Timed::new(VALUES, move || keys.iter().map(|&key| read(key).expect("it is live")).sum::<u64>())
}

/// Half the values are from this frame and half from the last.
fn read_frame_refs() -> Timed {
    let mut ring = FrameRing::<2>::with_capacity(CAPACITY);
    let keep = |index| {
        if index == VALUES / 2 {
            ring.flip();
        }
        ring.keep::<Event>([index as u64; 4])
    };
    let refs = (0..VALUES).map(keep).collect();
    read_shuffled(refs, move |kept| ring.get(kept).map(|event| event[0]))
}

fn read_slotmap() -> Timed {
    let mut map = slotmap::SlotMap::<_, Event>::with_capacity(VALUES);
    let keys = (0..VALUES).map(|index| map.insert([index as u64; 4])).collect();
    read_shuffled(keys, move |key| map.get(key).map(|event| event[0]))
}
