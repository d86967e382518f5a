use mem_defrag::{Budget, Handle, Heap};

fn step(heap: &mut Heap, handle: Handle<u8>) -> u8 {
    let value = &heap[handle];
    heap.defragment(Budget::UNLIMITED); //~ E0502
    *value
}

fn free(heap: &mut Heap, handle: Handle<u8>) -> u8 {
    let value = &heap[handle];
    heap.free(handle).unwrap(); //~ E0502
    *value
}

fn read_in_report(heap: &mut Heap, handle: Handle<u8>) {
    heap.defragment_with(Budget::UNLIMITED, |_| assert_eq!(heap[handle], 1)); //~ E0502
}

fn main() {}
