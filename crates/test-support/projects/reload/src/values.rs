//! Makes and changes Keel's own types.

use std::sync::Arc;

use engine_facade::collections::intrusive::IntrusiveList;
use engine_facade::collections::{ChainedMap, FixedMap, HandleList};
use engine_facade::mem_alloc::{
    BlockPool, DoubleStack, FrameRing, Marker, Pool, Stack, SyncPool, Tlsf,
};
use engine_facade::mem_defrag::{Handle, Heap, HeapArc, HeapBox, RangeAllocator, SharedHeap};

use crate::element::Element;

macro_rules! makers {
    ($($name:ident -> $type:ty = $value:expr;)*) => {$(
        #[unsafe(no_mangle)]
        fn $name() -> $type {
            $value
        }
    )*};
}

const WORD: std::alloc::Layout = std::alloc::Layout::new::<u64>();

makers! {
    new_stack -> Stack = Stack::with_capacity(64).named("theirs");
    new_double_stack -> DoubleStack = DoubleStack::with_capacity(64).named("theirs");
    new_ring -> FrameRing<1> = FrameRing::with_capacity(64).named("theirs");
    new_pool -> Pool<u32> = Pool::with_capacity(1).named("theirs");
    new_block_pool -> BlockPool = BlockPool::with_capacity(WORD, 1).named("theirs");
    new_sync_pool -> SyncPool = SyncPool::with_capacity(WORD, 1).named("theirs");
    new_tlsf -> Tlsf = Tlsf::with_capacity(64).named("theirs");
    new_ranges -> RangeAllocator = RangeAllocator::with_capacity(64, 4).named("theirs");
    new_heap -> Heap = Heap::with_capacity(1024).named("theirs");
    new_shared_heap -> SharedHeap = SharedHeap::with_capacity(1024).named("theirs");
    new_chained_map -> ChainedMap<u32, u32> = ChainedMap::new();
    new_handle_list -> HandleList<u32> = HandleList::with_handles();
    new_fixed_map -> FixedMap<u32, u32> = FixedMap::with_capacity(0);
}

#[unsafe(no_mangle)]
fn flip(ring: &mut FrameRing<1>) {
    ring.flip();
}

#[unsafe(no_mangle)]
fn store(heap: &mut Heap, value: Arc<()>) -> Handle<Arc<()>> {
    heap.alloc(value)
}

#[unsafe(no_mangle)]
fn store_shared(heap: &SharedHeap, value: Arc<()>) -> HeapBox<Arc<()>> {
    heap.alloc(value)
}

/// Links the element into a list that is then forgotten, so that it keeps the list's identity.
#[unsafe(no_mangle)]
fn link_and_forget(element: &Element) {
    let mut list = IntrusiveList::<&Element>::new();
    list.push_back(element).unwrap();
    std::mem::forget(list);
}

#[unsafe(no_mangle)]
fn is_in_a_new_list(element: &Element) -> bool {
    IntrusiveList::<&Element>::new().contains(element)
}

#[unsafe(no_mangle)]
fn mark(stack: &mut Stack) -> Marker {
    stack.marker()
}

#[unsafe(no_mangle)]
fn can_read(block: &HeapArc<u32>) -> bool {
    block.try_read().is_ok()
}
