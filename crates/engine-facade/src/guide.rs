//! Keel's manual, one topic a page.
//!
//! | To | Read |
//! |---|---|
//! | Find the type for your data | [Choosing an allocator](choosing_an_allocator) |
//! | Come from bumpalo, slotmap, mimalloc or VMA | [Switching to Keel](switching) |
//! | Learn the names that every type shares | [Conventions](conventions) |
//! | Write a game on [`Engine`](crate::Engine) | [The frame loop](frame_loop), then [Recipes](recipes) |
//! | Use Keel under winit, Bevy, rapier or wgpu | [Other engines](engines) |
//! | Use Keel from C or C++ | [C and C++](c) |
//! | See where the memory goes | [Tracking memory](tracking) |
//! | Save, replay or roll back | [Saving and rollback](saving) and [Determinism](determinism) |
//! | Reload code while the game runs | [Hot reloading](hot_reloading) |
//! | Know what happens underneath | [Pages](pages) and [Defragmenting](defragmenting) |
//! | Know what is promised, and where | [Safety](safety) and [Platforms](platforms) |
//!
//! The examples name each type by the crate that defines it. If you depend only on `engine-facade`,
//! begin with `use engine_facade::{collections, mem_alloc, mem_defrag};`.

include!(concat!(env!("OUT_DIR"), "/guide.rs"));
