use std::mem::MaybeUninit;

use mem_alloc::Buffer;
use mem_defrag::{HeapBox, SharedHeap};

fn borrowed_value(heap: &SharedHeap, text: &str) {
    heap.alloc(text); //~ E0521
}

fn borrowed_backing(bytes: &mut [MaybeUninit<u8>]) -> HeapBox<u8> {
    SharedHeap::with_backing(Buffer::new(bytes), 1).alloc(1) //~ E0521
}

fn main() {}
