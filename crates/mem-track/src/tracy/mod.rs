//! The feed to the Tracy profiler. Without the `tracy` feature, `off.rs` stands in.
//!
//! Tracy ends a capture if an address is live twice in a pool, and wants no free without its
//! allocation. So a block is shown after it is allocated and hidden before it is freed, under a
//! lock that its address picks. That lock is taken last, after an allocator's own.
//!
//! Tracy's client stamps an event with the thread and the time of the call, so events cannot wait
//! in a tap as the recorder's do. It then queues all threads' events under a lock of its own.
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
mod watch;

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, TryLockError};

#[cfg(test)]
use checker::{Name, Sink};
#[cfg(not(test))]
use client::{Name, Sink};
use mem_defrag::SharedHeap;
use pool::Pool;

use crate::Tag;

/// Waits until a Tracy viewer has connected, and says whether one did within `timeout`.
///
/// Otherwise a viewer is noticed when an engine starts or a frame ends, and blocks from before
/// that are not shown. Call this first in `main` to see start-up too.
///
/// # While there is a viewer
///
/// - The feed has an entry for each block that it has shown, and frees them all in the frame in which
///   the viewer leaves. Tracy needs a pool's name for good, so each tag that a viewer has seen keeps one.
/// - The feed allocates, so a global allocator of your own must not hold a lock while it calls a
///   [`Tagged`](crate::Tagged).
/// - A forked child sends nothing. With or without a viewer it should end with `exec` or `_exit`, since
///   the client's destructor waits for threads that it lacks.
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
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = match TURN.try_lock() {
        Ok(turn) => turn,
        Err(TryLockError::Poisoned(poisoned)) => poisoned.into_inner(),
        Err(TryLockError::WouldBlock) => return feed::is_on(),
    };
    match (feed::is_on(), feed::has_viewer()) {
        (false, true) => {
            feed::switch(true);
            watch::begin();
        }
        (true, false) => {
            // Watching makes every heap call slow, so it lasts no longer than the connection.
            watch::end();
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
