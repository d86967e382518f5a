//! The feed to the Tracy profiler. Without the `tracy` feature, `off.rs` stands in.
//!
//! Tracy ends a capture if an address is live twice in a pool, and wants no free without its
//! allocation. So a block is shown after it is allocated and hidden before it is freed, and one
//! lock puts all threads' events in order. That lock is taken last, after an allocator's own.
//!
//! Nothing is fed until a viewer connects. Each connection starts with no blocks.

#[cfg(test)]
mod checker;
#[cfg(not(test))]
mod client;
mod feed;
mod pool;
#[cfg(test)]
mod tests;

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, TryLockError};

#[cfg(test)]
use checker::Sink;
#[cfg(not(test))]
use client::Sink;
use mem_defrag::SharedHeap;
use pool::Pool;

use crate::Tag;
use crate::watch::{Event, Observer, Watch};

/// Waits until a Tracy viewer has connected, and says whether one did within `timeout`.
///
/// Otherwise a viewer is noticed when an engine starts or a frame ends, and blocks from before
/// that are not shown. Call this first in `main` to see start-up too.
#[cfg(feature = "tracy")]
pub fn wait_for_tracy(timeout: std::time::Duration) -> bool {
    let start = std::time::Instant::now();
    while !follow_viewer() {
        if start.elapsed() >= timeout {
            return false;
        }
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
    true
}

/// Starts or stops feeding as a viewer comes or goes, and says whether it is feeding.
fn follow_viewer() -> bool {
    // Watching puts every heap call through a lock, so it lasts no longer than the connection.
    static WATCH: Mutex<Option<Watch<GlobalBlocks>>> = Mutex::new(None);
    let mut watch = match WATCH.try_lock() {
        Ok(watch) => watch,
        Err(TryLockError::Poisoned(poisoned)) => poisoned.into_inner(),
        Err(TryLockError::WouldBlock) => return feed::is_on(),
    };
    match (feed::is_on(), feed::has_viewer()) {
        (false, true) => {
            feed::switch(true);
            // Without a `Tracked`, the other pools are still fed.
            *watch = Watch::attach(GlobalBlocks).ok();
        }
        (true, false) => {
            *watch = None;
            feed::switch(false);
        }
        _ => {}
    }
    feed::is_on()
}

pub(crate) fn end_frame() {
    follow_viewer();
    feed::send(Sink::end_frame);
}

/// Its events already keep Tracy's rules.
struct GlobalBlocks;

impl Observer for GlobalBlocks {
    fn see(&mut self, event: Event) {
        let (old, new) = match event {
            Event::Allocate(block) => (None, Some(block)),
            Event::Resize { old, new } => (Some(old), Some(new)),
            Event::Free(block) => (Some(block), None),
        };
        feed::send(|sink| {
            if let Some(old) = old {
                sink.free(Pool::Global(old.tag), old.address);
            }
            if let Some(new) = new {
                sink.allocate(Pool::Global(new.tag), new.address, new.size);
            }
        });
    }
}

/// A [`Tagged`](crate::Tagged) allocator has handed out a block.
#[inline]
pub(crate) fn show_tagged(tag: Tag, address: usize, size: usize) {
    feed::show(Pool::Tagged(tag), address, size);
}

/// A [`Tagged`](crate::Tagged) allocator is about to free or resize a block.
#[inline]
pub(crate) fn hide_tagged(tag: Tag, address: usize, size: usize) {
    // An empty block may have the address of another.
    if size != 0 {
        feed::hide(Pool::Tagged(tag), address);
    }
}

/// An engine's heap and frame memory.
///
/// Frame memory is freed all at once, so each frame is one block. A frame's pieces need not be
/// contiguous, so the block has a made-up address.
#[derive(Debug)]
pub struct EnginePools {
    frame_addresses: [usize; 2],
}

impl EnginePools {
    /// Shows the blocks of `heap` from now on.
    pub fn new(heap: &SharedHeap) -> Self {
        static NEXT: AtomicUsize = AtomicUsize::new(1);

        extern "C" fn heap_changed(from: usize, to: usize, size: usize) {
            if from != 0 {
                feed::hide(Pool::EngineHeap, from);
            }
            if to != 0 {
                feed::show(Pool::EngineHeap, to, size);
            }
        }

        follow_viewer();
        heap.set_hook(heap_changed);
        Self { frame_addresses: [(); 2].map(|()| NEXT.fetch_add(1, Relaxed) << (usize::BITS / 2)) }
    }

    /// The block takes the place of the one from two frames ago.
    pub fn show_frame(&self, number: u64, frame_peak: usize, bytes_moved: usize) {
        let address = self.frame_addresses[(number % 2) as usize];
        feed::hide(Pool::Frames, address);
        feed::show(Pool::Frames, address, frame_peak);
        feed::send(|sink| sink.plot_moved(bytes_moved));
    }
}

impl Drop for EnginePools {
    fn drop(&mut self) {
        self.frame_addresses.iter().for_each(|&address| feed::hide(Pool::Frames, address));
    }
}
