//! Lets a child process allocate, whatever other threads were doing at the `fork`.
//!
//! Invariants:
//! 1. `freezer` is 0, or names the thread that holds every lock of the heap. Only that thread
//!    changes it or uses `depth`.
//! 2. A guard is only ever used with one `Shared`.

use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;

use super::shared::Shared;
use crate::os;
use crate::process::ForkHandlers;

#[derive(Default)]
pub(super) struct ForkGuard {
    /// They must call [`freeze`](Self::freeze) and [`thaw`](Self::thaw).
    pub(super) handlers: ForkHandlers,
    freezer: AtomicUsize,
    /// A count, since several copies of Keel may have handlers, and one copy several.
    depth: AtomicUsize,
}

impl ForkGuard {
    /// Runs `work`, which may take the heap's locks. Another library's fork handler can run between
    /// ours, and allocate, so the locks that this thread holds for a `fork` are let go meanwhile.
    #[inline(always)]
    pub(super) fn enter<R>(&self, shared: &Shared, work: impl FnOnce(&Shared) -> R) -> R {
        let depth = self.own_depth();
        if depth != 0 {
            self.set_depth(shared, 0);
        }
        let result = work(shared);
        if depth != 0 {
            self.set_depth(shared, depth);
        }
        result
    }

    pub(super) fn freeze(&self, shared: &Shared) {
        self.set_depth(shared, self.own_depth() + 1);
    }

    pub(super) fn thaw(&self, shared: &Shared) {
        self.set_depth(shared, self.own_depth().saturating_sub(1));
    }

    /// How often this thread has frozen the heap.
    #[inline(always)]
    fn own_depth(&self) -> usize {
        match self.freezer.load(Relaxed) {
            0 => 0,
            freezer if freezer == os::this_thread() => self.depth.load(Relaxed),
            _ => 0,
        }
    }

    #[cold]
    fn set_depth(&self, shared: &Shared, depth: usize) {
        match (self.own_depth(), depth) {
            (0, 0) => {}
            (_, 0) => {
                self.freezer.store(0, Relaxed);
                // SAFETY: this thread holds the locks (1, 2).
                unsafe { shared.thaw() };
            }
            (old, _) => {
                if old == 0 {
                    shared.freeze();
                }
                self.freezer.store(os::this_thread(), Relaxed);
                self.depth.store(depth, Relaxed);
            }
        }
    }
}
