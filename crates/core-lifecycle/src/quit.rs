//! The request to quit.

use alloc::sync::Arc;
use core::sync::atomic::{AtomicBool, Ordering};

/// A handle that asks the host's loop to end, from any thread.
///
/// Clones share one flag, which is never cleared. A request made before or during start-up does
/// not interrupt it, and is still there when the loop first looks.
#[derive(Clone, Debug, Default)]
pub struct Quit(Arc<AtomicBool>);

impl Quit {
    /// Asks to quit. Whoever sees the request also sees what this thread wrote before it.
    #[inline]
    pub fn request(&self) {
        self.0.store(true, Ordering::Release);
    }

    /// Whether any clone of this handle has asked to quit.
    #[inline]
    #[must_use]
    pub fn is_requested(&self) -> bool {
        self.0.load(Ordering::Acquire)
    }
}
