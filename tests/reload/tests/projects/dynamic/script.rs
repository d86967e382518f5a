//! Reloadable code that has no Keel of its own, and uses the engine's.

use std::sync::Arc;

use engine::{GlobalHeap, mem_defrag::Heap};

struct Monster(#[allow(dead_code)] Arc<()>);

#[unsafe(no_mangle)]
fn store(heap: &mut Heap, value: Arc<()>) {
    heap.alloc(Monster(value));
}

#[unsafe(no_mangle)]
extern "C" fn used_bytes() -> usize {
    GlobalHeap::new().stats().used
}
