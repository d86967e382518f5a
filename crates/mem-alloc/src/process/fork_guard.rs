//! Lets a child process use a state's locks, whatever other threads were doing at the `fork`.
//!
//! Invariants:
//! 1. `freezer` is 0, or names the thread that holds every lock of the state. Only that thread
//!    changes it or uses `depth`.
//! 2. A guard is only ever used with one state.

use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;

use super::fork::ForkHandlers;
use crate::os;

/// A state with locks.
pub(crate) trait Freeze {
    /// Takes every lock, so that a `fork` copies no change that is half made.
    fn freeze(&self);

    /// # Safety
    ///
    /// This thread has called [`freeze`](Self::freeze), here or in the parent process.
    unsafe fn thaw(&self);
}

#[derive(Default)]
pub(crate) struct ForkGuard {
    /// They must call [`freeze`](Self::freeze) and [`thaw`](Self::thaw).
    pub(crate) handlers: ForkHandlers,
    freezer: AtomicUsize,
    /// A count, since several copies of Keel may have handlers, and one copy several.
    depth: AtomicUsize,
}

impl ForkGuard {
    /// Runs `work`, which may take the state's locks. Another library's fork handler can run between
    /// ours, and allocate, so the locks that this thread holds for a `fork` are let go meanwhile.
    #[inline(always)]
    pub(crate) fn enter<'s, S: Freeze, R>(&self, state: &'s S, work: impl FnOnce(&'s S) -> R) -> R {
        let depth = self.own_depth();
        if depth != 0 {
            self.set_depth(state, 0);
        }
        let result = work(state);
        if depth != 0 {
            self.set_depth(state, depth);
        }
        result
    }

    pub(crate) fn freeze(&self, state: &impl Freeze) {
        self.set_depth(state, self.own_depth() + 1);
    }

    pub(crate) fn thaw(&self, state: &impl Freeze) {
        self.set_depth(state, self.own_depth().saturating_sub(1));
    }

    /// How often this thread has frozen the state.
    #[inline(always)]
    fn own_depth(&self) -> usize {
        match self.freezer.load(Relaxed) {
            0 => 0,
            freezer if freezer == os::this_thread() => self.depth.load(Relaxed),
            _ => 0,
        }
    }

    #[cold]
    fn set_depth(&self, state: &impl Freeze, depth: usize) {
        match (self.own_depth(), depth) {
            (0, 0) => {}
            (_, 0) => {
                self.freezer.store(0, Relaxed);
                // SAFETY: this thread holds the locks (1, 2).
                unsafe { state.thaw() };
            }
            (old, _) => {
                if old == 0 {
                    state.freeze();
                }
                self.freezer.store(os::this_thread(), Relaxed);
                self.depth.store(depth, Relaxed);
            }
        }
    }
}
