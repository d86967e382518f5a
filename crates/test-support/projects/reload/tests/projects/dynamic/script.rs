//! Reloadable code that has no Keel of its own, and uses the engine's.

use std::alloc::{GlobalAlloc, Layout};
use std::sync::Arc;

use engine::{GlobalHeap, mem_defrag::Heap};

struct Monster(#[allow(dead_code)] Arc<()>);

#[unsafe(no_mangle)]
fn store(heap: &mut Heap, value: Arc<()>) {
    heap.alloc(Monster(value));
}

#[unsafe(no_mangle)]
extern "C" fn allocate() -> *mut u8 {
    // SAFETY: the size is not 0.
    unsafe { GlobalHeap::new().alloc(Layout::new::<u64>()) }
}
