//! Lets a child process allocate, whatever other threads were doing at the `fork`.
//!
//! Invariants:
//! 1. `freezer` is 0, or names the thread that holds every lock of the heap. Only that thread
//!    changes it or uses `depth`.
//! 2. A guard is only ever used with one `Shared`.

use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicUsize};

use super::shared::Shared;
use crate::os;
use crate::process::linkage;

pub(super) struct ForkGuard {
    freezer: AtomicUsize,
    /// A count, since several copies of Keel may have handlers, and one copy several.
    depth: AtomicUsize,
    /// Whether handlers are registered that will never be unloaded.
    is_lasting: AtomicBool,
}

impl ForkGuard {
    pub(super) const fn new() -> Self {
        Self {
            freezer: AtomicUsize::new(0),
            depth: AtomicUsize::new(0),
            is_lasting: AtomicBool::new(false),
        }
    }

    /// The handlers must call [`freeze`](Self::freeze) and [`thaw`](Self::thaw).
    pub(super) fn register(&self, before: extern "C" fn(), after: extern "C" fn()) {
        if !self.is_lasting.load(Acquire) {
            os::around_fork(before, after);
            self.is_lasting.fetch_or(linkage::is_in_executable(), Release);
        }
    }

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
