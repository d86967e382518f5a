use std::cell::Cell;
use std::rc::Rc;

fn main() {
    let mut heap = mem_defrag::Heap::new();
    heap.alloc(Rc::new(1)); //~ E0277 Send //~ E0277 Sync
    heap.alloc(Cell::new(1)); //~ E0277 Sync
}
