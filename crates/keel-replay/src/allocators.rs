//! The global allocators that need no other crate, and what the replay asks of one.

use std::alloc::GlobalAlloc;
use std::time::Duration;

use mem_alloc::GlobalHeap;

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

    type Allocator: GlobalAlloc + Sync + 'static;

    /// What a game calls with the time between two frames.
    fn idle(_time: Duration) {}
}

/// Keel's.
#[derive(Default)]
pub struct Keel;

impl Named for Keel {
    const NAME: &str = "GlobalHeap";
    const ALLOCATOR: &GlobalHeap = &GlobalHeap::new();

    type Allocator = GlobalHeap;

    fn idle(time: Duration) {
        Self::ALLOCATOR.idle(time);
    }
}

/// The one that a Rust program has unless it names another.
#[derive(Default)]
pub struct System;

impl Named for System {
    const NAME: &str = "system";
    const ALLOCATOR: &Self::Allocator = &std::alloc::System;

    type Allocator = std::alloc::System;
}
