//! `Tlsf` against the other general allocators that work inside one fixed block of memory.
//!
//! Invariants:
//! 1. Each slot holds a live block of the heap, and that block's size.
//! 2. A peer's arena is used only through the peer, and is dropped with it.

use std::alloc::Layout;
use std::mem::MaybeUninit;
use std::ptr::NonNull;

use mem_alloc::Tlsf;
use mem_alloc::api::Allocator;
use talc::base::{Talc, binning::DefaultBinning};
use talc::source::Manual;

use crate::board::{Case, Rng, Row, Timed, WorstOf, rng};

const LIVE: usize = 50_000;
/// Too many for a branch predictor to learn, though they repeat.
const REPLACEMENTS: usize = 250_000;
const CAPACITY: usize = 48 << 20;
const ALIGN: usize = 8;
pub(super) const WORK: &str = "50,000 live blocks of 16 to 1,024 bytes";

/// With 64 bins to a doubling, and with a quarter of that, which searches a smaller table.
type FineRlsf = rlsf::Tlsf<'static, u32, u64, 21, 64>;
type CoarseRlsf = rlsf::Tlsf<'static, u32, u16, 21, 16>;

pub(super) fn rows() -> Vec<Row> {
    macro_rules! worst_case {
        ($name:expr, $work:ident($($size:ident)?)) => {
            Case::new($name)
                .keel("Tlsf", || $work::<Tlsf>($($size)?))
                .peer("rlsf, 64 bins", || $work::<InArena<FineRlsf>>($($size)?))
                .peer("rlsf, 16 bins", || $work::<InArena<CoarseRlsf>>($($size)?))
                .shown("talc", || $work::<InArena<Talc<Manual, DefaultBinning>>>($($size)?))
        };
    }
    vec![
        Row::new("tlsf-churn", 1.3).case(
            Case::new(WORK)
                .keel("Tlsf", churn::<Tlsf>)
                .peer("talc", churn::<InArena<Talc<Manual, DefaultBinning>>>)
                .peer("rlsf, 64 bins", churn::<InArena<FineRlsf>>)
                .peer("rlsf, 16 bins", churn::<InArena<CoarseRlsf>>),
        ),
        Row::new("tlsf-worst", 1.0)
            .case(worst_case!(WORK, worst(small_size)))
            .case(worst_case!("the same, but 1 block in 100 is of 2 to 32 KiB", worst(mixed_size)))
            .case(worst_case!("a full heap empties, and is asked for 64 KiB meanwhile", full())),
    ]
}

/// Picks a block's size.
type Size = fn(&mut Rng) -> u16;

fn small_size(rng: &mut Rng) -> u16 {
    rng.u16(16..=1024)
}

/// Large requests often find no hole, but the heap has a quarter to spare.
fn mixed_size(rng: &mut Rng) -> u16 {
    if rng.u8(..100) == 0 { rng.u16(2 << 10..=32 << 10) } else { small_size(rng) }
}

/// An allocator of `CAPACITY` bytes, through its most direct calls.
pub(super) trait Heap: Sized + 'static {
    /// An empty heap whose pages have all been touched.
    fn touched() -> Self;

    /// An empty heap from its plain constructor.
    fn plain() -> Self {
        Self::touched()
    }

    fn allocate(&mut self, layout: Layout) -> Option<NonNull<u8>>;

    /// # Safety
    /// `block` is a live block of this heap, with this layout.
    unsafe fn free(&mut self, block: NonNull<u8>, layout: Layout);
}

impl Heap for Tlsf {
    fn touched() -> Self {
        let mut tlsf = Self::plain();
        tlsf.prefault(usize::MAX).expect("the machine has the memory");
        tlsf
    }

    fn plain() -> Self {
        Self::with_capacity(CAPACITY)
    }

    #[inline(always)]
    fn allocate(&mut self, layout: Layout) -> Option<NonNull<u8>> {
        Allocator::allocate(&&*self, layout).ok().map(NonNull::cast)
    }

    #[inline(always)]
    unsafe fn free(&mut self, block: NonNull<u8>, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { (&*self).deallocate(block, layout) }
    }
}

/// A peer, and the memory that it manages.
struct InArena<A> {
    peer: A,
    _arena: Vec<MaybeUninit<u8>>,
}

impl<A> InArena<A> {
    fn new(build: impl FnOnce(NonNull<[u8]>) -> A) -> Self {
        let mut arena = vec![MaybeUninit::new(1u8); CAPACITY];
        let start = NonNull::new(arena.as_mut_ptr()).expect("a vector's pointer is not null");
        Self { peer: build(NonNull::slice_from_raw_parts(start.cast(), CAPACITY)), _arena: arena }
    }
}

impl Heap for InArena<Talc<Manual, DefaultBinning>> {
    fn touched() -> Self {
        Self::new(|arena| {
            let mut talc = Talc::new(Manual);
            // SAFETY: invariant 2.
            unsafe { talc.claim(arena.as_ptr().cast(), arena.len()) }.expect("the arena is large");
            talc
        })
    }

    #[inline(always)]
    fn allocate(&mut self, layout: Layout) -> Option<NonNull<u8>> {
        // SAFETY: no size in this file is zero.
        unsafe { self.peer.allocate(layout) }
    }

    #[inline(always)]
    unsafe fn free(&mut self, block: NonNull<u8>, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { self.peer.deallocate(block.as_ptr(), layout) }
    }
}

impl<Bits: rlsf::int::BinInteger + 'static, const BINS: usize> Heap
    for InArena<rlsf::Tlsf<'static, u32, Bits, 21, BINS>>
{
    fn touched() -> Self {
        Self::new(|arena| {
            let mut rlsf = rlsf::Tlsf::new();
            // SAFETY: invariant 2.
            unsafe { rlsf.insert_free_block_ptr(arena) }.expect("the arena is large");
            rlsf
        })
    }

    #[inline(always)]
    fn allocate(&mut self, layout: Layout) -> Option<NonNull<u8>> {
        self.peer.allocate(layout)
    }

    #[inline(always)]
    unsafe fn free(&mut self, block: NonNull<u8>, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { self.peer.deallocate(block, layout.align()) }
    }
}

/// The first size of each slot, then which slot is replaced by what size.
fn inputs(size: Size) -> (Vec<u16>, Vec<(u16, u16)>) {
    let mut rng = rng();
    let last_slot = u16::try_from(LIVE - 1).expect("a slot's number fits");
    let first = (0..LIVE).map(|_| size(&mut rng)).collect();
    (first, (0..REPLACEMENTS).map(|_| (rng.u16(..=last_slot), size(&mut rng))).collect())
}

#[derive(Clone, Copy)]
struct Slot {
    block: NonNull<u8>,
    size: u16,
}

impl Slot {
    #[inline(always)]
    fn layout(size: u16) -> Layout {
        Layout::from_size_align(size.into(), ALIGN).expect("the size is small")
    }

    /// Allocates a block and writes to it.
    #[inline(always)]
    fn filled(heap: &mut impl Heap, size: u16) -> Self {
        Self::try_filled(heap, size).expect("the heap has room")
    }

    #[inline(always)]
    fn try_filled(heap: &mut impl Heap, size: u16) -> Option<Self> {
        let block = heap.allocate(Self::layout(size))?;
        // SAFETY: the block is new, aligned for a `u64` and larger than one.
        unsafe { block.cast::<u64>().write_volatile(size.into()) };
        Some(Self { block, size })
    }

    /// # Safety
    /// The slot was filled from `heap`, and is not freed again.
    #[inline(always)]
    unsafe fn free(self, heap: &mut impl Heap) {
        // SAFETY: the caller's promise and invariant 1.
        unsafe { heap.free(self.block, Self::layout(self.size)) }
    }
}

/// One operation is a free and an allocation.
pub(super) fn churn<H: Heap>() -> Timed {
    let (first, replacements) = inputs(small_size);
    let mut heap = H::plain();
    let mut slots: Vec<_> = first.iter().map(|&size| Slot::filled(&mut heap, size)).collect();
    Timed::new(REPLACEMENTS, move || {
        for &(slot, size) in &replacements {
            let slot = &mut slots[usize::from(slot)];
            // SAFETY: the slot is filled again at once (1).
            unsafe { slot.free(&mut heap) };
            *slot = Slot::filled(&mut heap, size);
        }
    })
}

/// Times each call while the heap fills, churns and empties, which leaves it as it began.
fn worst<H: Heap>(size: Size) -> WorstOf {
    let (first, replacements) = inputs(size);
    let mut heap = H::touched();
    WorstOf::new(move |worst| {
        let mut slots: Vec<_> =
            first.iter().map(|&size| worst.time(|| Slot::filled(&mut heap, size))).collect();
        for &(slot, size) in &replacements[..2 * LIVE] {
            let slot = &mut slots[usize::from(slot)];
            let old = *slot;
            // SAFETY: the slot is filled again at once (1).
            worst.time(|| unsafe { old.free(&mut heap) });
            *slot = worst.time(|| Slot::filled(&mut heap, size));
        }
        for slot in slots {
            // SAFETY: this consumes the slot (1).
            worst.time(|| unsafe { slot.free(&mut heap) });
        }
    })
}

/// Times each call while small blocks fill the heap until it refuses one, and are then freed in
/// random order, with a large request now and then. Until the heap is nearly empty no hole holds
/// that, so `Tlsf` takes its longest path: it merges every waiting block, at last each with a hole
/// on both sides, and searches again.
fn full<H: Heap>() -> WorstOf {
    const FREES_PER_REQUEST: usize = 32;
    let mut heap = H::touched();
    WorstOf::new(move |worst| {
        let mut rng = rng();
        let fill = || {
            let size = small_size(&mut rng);
            worst.time(|| Slot::try_filled(&mut heap, size))
        };
        let mut slots: Vec<_> = std::iter::from_fn(fill).collect();
        rng.shuffle(&mut slots);
        for batch in slots.chunks(FREES_PER_REQUEST) {
            for &slot in batch {
                // SAFETY: each slot is visited once (1).
                worst.time(|| unsafe { slot.free(&mut heap) });
            }
            if let Some(large) = worst.time(|| Slot::try_filled(&mut heap, u16::MAX)) {
                // SAFETY: this consumes the slot (1).
                worst.time(|| unsafe { large.free(&mut heap) });
            }
        }
    })
}
