//! A program on `GlobalHeap` that loads a library with its own copy of Keel.

mod blocks;
#[path = "../../src/element.rs"]
mod element;
mod identities;
mod outliving;
#[path = "../support/mod.rs"]
mod support;

use engine_facade::GlobalHeap;

#[global_allocator]
static HEAP: GlobalHeap = GlobalHeap::new();
