//! A lock for an allocator's own state. It never allocates, needs no set-up and works without an
//! OS, and it can be held across a `fork`.
//!
//! Invariant:
//! 1. Only the thread that turned `held` from false to true reaches `value`, until it turns it back.

use crate::backoff::Backoff;
use crate::os::process_exit::is_process_exiting;
use crate::sync::{AtomicBool, Ordering, UnsafeCell, const_unless_loom};

pub(crate) struct Lock<T> {
    held: AtomicBool,
    value: UnsafeCell<T>,
}

// SAFETY: one thread at a time reaches the value (1).
unsafe impl<T: Send> Sync for Lock<T> {}

impl<T> Lock<T> {
    const_unless_loom! {
        pub(crate) fn new(value: T) -> Self {
            Self { held: AtomicBool::new(false), value: UnsafeCell::new(value) }
        }
    }

    /// `work` must not take this lock again. If it panics, the lock stays held.
    #[inline]
    pub(crate) fn with<R>(&self, work: impl FnOnce(&mut T) -> R) -> R {
        self.acquire();
        // SAFETY: we have just taken the lock.
        unsafe { self.run_and_release(work) }
    }

    /// As [`with`](Self::with), but `None` at once if the lock is held.
    #[cfg(feature = "std")]
    pub(crate) fn try_with<R>(&self, work: impl FnOnce(&mut T) -> R) -> Option<R> {
        // SAFETY: we have just taken the lock.
        self.try_acquire().then(|| unsafe { self.run_and_release(work) })
    }

    /// # Safety
    ///
    /// This thread holds the lock.
    #[inline(always)]
    unsafe fn run_and_release<R>(&self, work: impl FnOnce(&mut T) -> R) -> R {
        // SAFETY: we hold the lock (1), and the borrow ends before it is released.
        unsafe {
            let result = self.value.with_mut(|value| work(&mut *value));
            self.release();
            result
        }
    }

    #[inline]
    pub(crate) fn acquire(&self) {
        if !self.try_acquire() {
            self.wait();
        }
    }

    /// Whether the lock's holder was ended by the process's exit, and so will never release it.
    #[inline]
    pub(crate) fn is_orphaned(&self) -> bool {
        cfg!(windows) && self.held.load(Ordering::Relaxed) && is_process_exiting()
    }

    /// Not a swap: loom may order the write of one that failed after the release.
    #[inline]
    fn try_acquire(&self) -> bool {
        self.held.compare_exchange(false, true, Ordering::Acquire, Ordering::Relaxed).is_ok()
    }

    #[cold]
    fn wait(&self) {
        let mut backoff = Backoff::new();
        while self.held.load(Ordering::Relaxed) || !self.try_acquire() {
            backoff.wait();
        }
    }

    /// # Safety
    ///
    /// This thread holds the lock, or is all that a `fork` has left of the one that did.
    #[inline]
    pub(crate) unsafe fn release(&self) {
        self.held.store(false, Ordering::Release);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_ways_in_take_the_lock() {
        for enter in [Lock::acquire, Lock::wait] {
            let lock = Lock::new(());
            enter(&lock);
            assert!(!lock.try_acquire());
        }
    }
}
