//! Stands for a game's reloadable code. It has its own copy of Keel, and of std.

mod blocks;
mod element;
mod values;

use engine_facade::GlobalHeap;

#[global_allocator]
static HEAP: GlobalHeap = GlobalHeap::new();
