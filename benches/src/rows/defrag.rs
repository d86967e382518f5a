//! The speed of `mem-defrag`: `range-churn`, `defrag-step` and `handle-lookup`.

use std::hint::black_box;

use mem_defrag::{Budget, Handle, Heap, RangeAllocator};

use crate::board::{Case, Rng, Row, Timed, rng};

pub(super) fn rows() -> Vec<Row> {
    let churn_case = |name, live| {
        let case = Case::new(name)
            .keel("RangeAllocator", move || churn::<RangeAllocator>(live))
            .peer("offset-allocator", move || churn::<offset_allocator::Allocator>(live));
        cfg_select! {
            feature = "vma" => case.peer("vma", move || churn::<crate::replay::vma::Vma>(live)),
            _ => case.without("vma"),
        }
    };
    let step_case = |name, largest| {
        Case::new(name)
            .keel("Heap", move || full_steps(largest))
            .peer("memcpy", move || same_copies(largest))
    };
    let lookup_case = |name, live| {
        Case::new(name)
            .keel("Heap", move || read_handles(live))
            .peer("slotmap of Box", move || read_boxes(live))
    };
    vec![
        Row::new("range-churn", 1.3)
            .case(churn_case("1,000 live ranges of up to 64 KiB", 1_000))
            .case(churn_case("50,000 live ranges of up to 64 KiB", 50_000)),
        Row::guard("defrag-step", 0.8)
            .case(step_case("a MiB of 4 KiB blocks", 4 << 10))
            .case(step_case("a MiB of blocks of 4 to 256 KiB", 256 << 10)),
        Row::new("handle-lookup", 1.0)
            .case(lookup_case("1,000 values of 64 bytes", 1_000))
            .case(lookup_case("100,000 values of 64 bytes", 100_000)),
    ]
}

/// Too many for a branch predictor to learn, though they repeat.
const OPERATIONS: usize = 200_000;

/// Every doubling from `least` to `most` is equally likely, as with assets.
fn spread(rng: &mut Rng, least: usize, most: usize) -> usize {
    (least as f64 * (most as f64 / least as f64).powf(rng.f64())) as usize
}

trait Ranges: 'static {
    type Id: Copy;

    fn with_room(size: u32, live: usize) -> Self;
    /// Gives the range's offset too, which a user needs.
    fn take(&mut self, size: u32) -> (Self::Id, u64);
    fn give_back(&mut self, id: Self::Id);
}

impl Ranges for RangeAllocator {
    type Id = mem_defrag::BlockId;

    fn with_room(size: u32, live: usize) -> Self {
        Self::with_capacity(size.into(), live)
    }

    #[inline(always)]
    fn take(&mut self, size: u32) -> (Self::Id, u64) {
        let block = self.alloc(size.into(), 1);
        (block, self.get(block).expect("it is new").start)
    }

    #[inline(always)]
    fn give_back(&mut self, id: Self::Id) {
        self.free(id).expect("it is live");
    }
}

impl Ranges for offset_allocator::Allocator {
    type Id = offset_allocator::Allocation;

    /// It needs a record for each hole too.
    fn with_room(size: u32, live: usize) -> Self {
        Self::with_max_allocs(size, 2 * live as u32 + 4)
    }

    #[inline(always)]
    fn take(&mut self, size: u32) -> (Self::Id, u64) {
        let allocation = self.allocate(size).expect("there is room");
        (allocation, allocation.offset.into())
    }

    #[inline(always)]
    fn give_back(&mut self, id: Self::Id) {
        self.free(id);
    }
}

#[cfg(feature = "vma")]
impl Ranges for crate::replay::vma::Vma {
    type Id = crate::replay::vma::Allocation;

    fn with_room(size: u32, _: usize) -> Self {
        Self::fastest(size.into())
    }

    #[inline(always)]
    fn take(&mut self, size: u32) -> (Self::Id, u64) {
        self.allocate(size.into(), 1).expect("there is room")
    }

    #[inline(always)]
    fn give_back(&mut self, id: Self::Id) {
        // SAFETY: `churn` gives back only what it took from this block, and each range once.
        unsafe { self.free(id) }
    }
}

/// One operation is a free and an allocation.
fn churn<R: Ranges>(live: usize) -> Timed {
    let mut rng = rng();
    let mut ranges = R::with_room(1 << 31, live);
    let size = |rng: &mut Rng| spread(rng, 16, 64 << 10) as u32;
    let mut slots: Vec<_> = (0..live).map(|_| ranges.take(size(&mut rng)).0).collect();
    let replacements: Vec<_> =
        (0..OPERATIONS).map(|_| (rng.u32(..live as u32), size(&mut rng))).collect();
    Timed::new(OPERATIONS, move || {
        let mut offsets = 0;
        for &(slot, size) in &replacements {
            let slot = &mut slots[slot as usize];
            ranges.give_back(*slot);
            let (id, offset) = ranges.take(size);
            *slot = id;
            offsets ^= offset;
        }
        offsets
    })
}

const STEP: usize = 1 << 20;
const STEP_HEAP: usize = 64 << 20;

/// A full heap with every other block freed, on average.
fn fragment(heap: &mut Heap, largest: usize) {
    let mut rng = rng();
    let mut blocks = Vec::new();
    while let Ok(block) = heap.try_alloc_bytes(spread(&mut rng, 4 << 10, largest), 16) {
        blocks.push(block);
    }
    blocks
        .into_iter()
        .filter(|_| rng.bool())
        .for_each(|block| heap.free(block).expect("it is live"));
}

/// `memcpy` works in such a heap too, so neither side takes a page fault.
fn touched_heap() -> Heap {
    let mut heap = Heap::with_capacity(STEP_HEAP);
    heap.prefault(usize::MAX).expect("the machine has the memory");
    heap.prefault_blocks(STEP_HEAP >> 12).expect("the machine has the memory");
    heap
}

fn compact(heap: &mut Heap, mut report: impl FnMut(mem_defrag::Move)) {
    while !heap.defragment_with(Budget::bytes(STEP), &mut report).settled {}
}

/// The moves that compact the heap, as offsets and sizes, and how many steps' worth they are.
fn moves_of(largest: usize) -> (Vec<[usize; 3]>, usize) {
    let (mut heap, mut moves) = (touched_heap(), Vec::new());
    let probe = heap.alloc(0u8);
    let base = heap.address(probe).expect("it is live").addr().get();
    heap.free(probe).expect("it is live");
    fragment(&mut heap, largest);
    compact(&mut heap, |done| {
        moves.push([done.from as usize - base, done.to as usize - base, done.size as usize]);
    });
    let bytes: usize = moves.iter().map(|[_, _, size]| size).sum();
    (moves, bytes / STEP)
}

/// One operation is a MiB moved. All the planning of a whole compaction is timed with it.
fn full_steps(largest: usize) -> Timed {
    let set_up = move |heap: &mut Heap| {
        *heap = touched_heap();
        fragment(heap, largest);
    };
    Timed::with_set_up(moves_of(largest).1, Heap::with_capacity(0), set_up, |heap| {
        compact(heap, |_| ());
    })
}

/// The very same copies, known beforehand, in memory that was just written as the heap's was.
fn same_copies(largest: usize) -> Timed {
    let (moves, steps) = moves_of(largest);
    let set_up = |memory: &mut (Heap, Option<Handle<[u8]>>)| {
        memory.0 = touched_heap();
        memory.1 = Some(memory.0.alloc_bytes(STEP_HEAP, 16));
    };
    Timed::with_set_up(steps, (Heap::with_capacity(0), None), set_up, move |(heap, all)| {
        let bytes = &mut heap[all.expect("the set-up has run")];
        moves.iter().for_each(|&[from, to, size]| bytes.copy_within(from..from + size, to));
        black_box(bytes);
    })
}

type Value = [u64; 8];

fn read_at_random<K: Copy + 'static>(
    keys: &[K],
    read: impl Fn(K) -> Option<u64> + 'static,
) -> Timed {
    let mut rng = rng();
    let mut order: Vec<_> = keys.iter().copied().cycle().take(keys.len().max(10_000)).collect();
    rng.shuffle(&mut order);
    Timed::new(order.len(), move || {
        order.iter().map(|&key| read(key).expect("it is live")).sum::<u64>()
    })
}

fn read_handles(live: usize) -> Timed {
    let mut heap = Heap::with_capacity(live * size_of::<Value>());
    let handles: Vec<_> = (0..live as u64).map(|index| heap.alloc::<Value>([index; 8])).collect();
    read_at_random(&handles, move |handle| heap.get(handle).map(|value| value[0]))
}

fn read_boxes(live: usize) -> Timed {
    let mut map = slotmap::SlotMap::<_, Box<Value>>::with_capacity(live);
    let keys: Vec<_> = (0..live as u64).map(|index| map.insert(Box::new([index; 8]))).collect();
    read_at_random(&keys, move |key| map.get(key).map(|value| value[0]))
}
