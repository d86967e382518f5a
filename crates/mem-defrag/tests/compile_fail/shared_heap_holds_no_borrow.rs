use std::mem::MaybeUninit;

use mem_alloc::Buffer;
use mem_defrag::{HeapBox, SharedHeap};

fn borrowed_value(heap: &SharedHeap, text: &str) {
    heap.alloc(text);
}

fn borrowed_backing(bytes: &mut [MaybeUninit<u8>]) -> HeapBox<u8> {
    SharedHeap::with_backing(Buffer::new(bytes), 1).alloc(1)
}

fn main() {}
