//! The request to quit.

use alloc::sync::Arc;
use core::sync::atomic::{AtomicBool, Ordering};

/// A handle by which any thread can ask the game's loop to end, as from a signal handler's thread
/// or a window's close button.
///
/// Clones share one flag, which is never cleared. A request does not interrupt start-up, and is
/// still there when the loop first looks.
///
/// ```
/// let mut game = core_lifecycle::Builder::<()>::new().start()?;
/// let quit = game.quit_handle();
/// while !game.quit_requested() {
///     game.update(&());
///     quit.request();
/// }
/// game.stop()?;
/// # Ok::<(), core_lifecycle::BoxedError>(())
/// ```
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
