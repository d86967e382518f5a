//! Keel's heap without its bytes, and with its large blocks in chunks.

use std::alloc::Layout;

use mem_defrag::internal::DryHeap;
use mem_defrag::{BlockId, Budget, Handle, Heap, Split};

use super::Fit;

/// Blocks above this size are split into chunks of it.
pub(super) const CHUNK: usize = 256 << 10;

impl Fit for DryHeap {
    type Block = BlockId;

    fn place(&mut self, layout: Layout) -> Option<BlockId> {
        self.allocate(layout, true)
    }

    unsafe fn release(&mut self, block: BlockId, _: Layout) {
        self.free(block);
    }

    unsafe fn refit(&mut self, block: BlockId, _: Layout, new: Layout) -> Option<BlockId> {
        self.resize(block, new.size()).then_some(block)
    }

    fn step(&mut self, budget: Budget) -> usize {
        self.defragment(budget).bytes
    }
}

pub(super) struct Chunked(pub(super) Heap);

#[derive(Clone, Copy)]
pub(super) enum Asset {
    Whole(Handle<[u8]>),
    Split(Split),
}

impl Fit for Chunked {
    type Block = Asset;

    fn place(&mut self, layout: Layout) -> Option<Asset> {
        if layout.size() <= CHUNK {
            return self.0.place(layout).map(Asset::Whole);
        }
        self.0.try_alloc_split(layout.size(), CHUNK, layout.align()).ok().map(Asset::Split)
    }

    unsafe fn release(&mut self, block: Asset, _: Layout) {
        let freed = match block {
            Asset::Whole(handle) => self.0.free(handle),
            Asset::Split(split) => self.0.free_split(split),
        };
        freed.expect("the block is live");
    }

    fn step(&mut self, budget: Budget) -> usize {
        self.0.step(budget)
    }
}

/// Makes the requests that [`Chunked`] makes. A block is an index into `parts`.
pub(super) struct DryChunked {
    heap: DryHeap,
    /// Each block's chunks, then its list of them if it has one.
    parts: Vec<Vec<BlockId>>,
}

impl DryChunked {
    pub(super) fn new(heap: DryHeap) -> Self {
        Self { heap, parts: Vec::new() }
    }
}

impl Fit for DryChunked {
    type Block = usize;

    fn place(&mut self, layout: Layout) -> Option<usize> {
        let (size, mut list, mut parts) = (layout.size(), None, Vec::new());
        if size > CHUNK {
            let layout = Layout::array::<Option<Handle<[u8]>>>(size.div_ceil(CHUNK)).ok()?;
            list = Some(self.heap.allocate(layout, false)?);
        }
        for start in (0..size).step_by(CHUNK) {
            let chunk = Layout::from_size_align(CHUNK.min(size - start), layout.align()).ok()?;
            parts.push(self.heap.place(chunk)?);
        }
        parts.extend(list);
        self.parts.push(parts);
        Some(self.parts.len() - 1)
    }

    unsafe fn release(&mut self, block: usize, _: Layout) {
        for part in std::mem::take(&mut self.parts[block]) {
            self.heap.free(part);
        }
    }

    fn step(&mut self, budget: Budget) -> usize {
        self.heap.step(budget)
    }
}
