use std::cell::Cell;
use std::sync::MutexGuard;

use mem_defrag::SharedHeap;

fn not_sync(heap: &SharedHeap) {
    heap.alloc(Cell::new(0u8)); //~ E0277 Sync
}

fn not_send(heap: &SharedHeap, guard: MutexGuard<'static, u8>) {
    heap.alloc(guard); //~ E0277 MutexGuard Stored
}

fn main() {}
