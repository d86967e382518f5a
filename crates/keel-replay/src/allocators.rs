//! The global allocators that need no other crate, and what the replay asks of one.

use std::alloc::GlobalAlloc;

use mem_alloc::GlobalHeap;

/// What `trim_idle` may give back in a frame.
const TRIM_PER_FRAME: usize = 256 << 10;

/// Why this build lacks a peer, and how to get it.
///
/// `cargo xtask` knows which tool was missing, and passes that on in a variable such as
/// `KEEL_WITHOUT_MIMALLOC`.
pub fn why_left_out(peer: &str) -> String {
    // A name such as `mimalloc-plain-free` is a library and then a setting.
    let library = peer.split('-').next().unwrap_or(peer);
    std::env::var(format!("KEEL_WITHOUT_{}", library.to_uppercase()))
        .unwrap_or_else(|_| format!("it needs the `{library}` feature"))
}

/// Stands for an allocator that serves the whole process.
pub trait Named: Default + 'static {
    const NAME: &str;
    const ALLOCATOR: &Self::Allocator;
    /// If false, [`ALLOCATOR`](Self::ALLOCATOR) is a stand-in.
    const BUILT: bool = true;
    /// The call that a game makes at the end of each frame.
    const END_FRAME: Option<fn()> = None;

    type Allocator: GlobalAlloc + Sync + 'static;
}

/// Keel's, trimmed at the end of each frame.
#[derive(Default)]
pub struct Keel;

impl Named for Keel {
    const NAME: &str = "GlobalHeap";
    const ALLOCATOR: &GlobalHeap = &GlobalHeap::new();
    const END_FRAME: Option<fn()> = Some(|| _ = Self::ALLOCATOR.trim_idle(TRIM_PER_FRAME));

    type Allocator = GlobalHeap;
}

/// The one that a Rust program has unless it names another.
#[derive(Default)]
pub struct System;

impl Named for System {
    const NAME: &str = "system";
    const ALLOCATOR: &Self::Allocator = &std::alloc::System;

    type Allocator = std::alloc::System;
}
