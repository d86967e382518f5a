//! A lock for an allocator's own state. It never allocates, needs no set-up and works without an
//! OS, and it can be held across a `fork`.
//!
//! It is not fair, but upkeep, which takes it for one system call after another, gives way to a
//! thread that waits.
//!
//! Invariants:
//! 1. Only the thread that turned `held` from false to true reaches `value`, until it turns it back.
//! 2. `waits` is odd only while some thread is waiting. It changes whenever a wait ends.

// This hands over no data, so it stays core's under loom.
use core::sync::atomic::AtomicU8;

use crate::backoff::Backoff;
use crate::os::process_exit::is_process_exiting;
use crate::sync::{AtomicBool, Ordering, UnsafeCell, const_unless_loom};

pub(crate) struct Lock<T> {
    held: AtomicBool,
    waits: AtomicU8,
    value: UnsafeCell<T>,
}

// SAFETY: one thread at a time reaches the value (1).
unsafe impl<T: Send> Sync for Lock<T> {}

impl<T> Lock<T> {
    const_unless_loom! {
        pub(crate) fn new(value: T) -> Self {
            Self { held: AtomicBool::new(false), waits: AtomicU8::new(0), value: UnsafeCell::new(value) }
        }
    }

    /// `work` must not take this lock again. If it panics, the lock stays held.
    #[inline]
    pub(crate) fn with<R>(&self, work: impl FnOnce(&mut T) -> R) -> R {
        self.acquire();
        // SAFETY: we have just taken the lock.
        unsafe { self.run_and_release(work) }
    }

    /// As [`with`](Self::with), but `None` at once if the lock is held or a thread waits for it.
    #[cfg(feature = "std")]
    pub(crate) fn try_with<R>(&self, work: impl FnOnce(&mut T) -> R) -> Option<R> {
        let is_ours = !self.is_wanted() && self.try_acquire();
        // SAFETY: we have just taken the lock.
        is_ours.then(|| unsafe { self.run_and_release(work) })
    }

    /// If threads are waiting for the lock, waits until one of them has had it. Call this between
    /// long turns, with the lock released.
    #[cfg(feature = "std")]
    pub(crate) fn let_others_in(&self) {
        let (waits, mut backoff) = (self.waits.load(Ordering::Relaxed), Backoff::new());
        while waits & 1 != 0 && self.waits.load(Ordering::Relaxed) == waits && !is_process_exiting()
        {
            backoff.wait();
        }
    }

    fn is_wanted(&self) -> bool {
        self.waits.load(Ordering::Relaxed) & 1 != 0
    }

    /// Makes `waits` the next even number. The threads that still wait make it odd again.
    fn end_wait(&self) {
        let waits = self.waits.load(Ordering::Relaxed);
        self.waits.store((waits | 1).wrapping_add(1), Ordering::Relaxed);
    }

    /// # Safety
    ///
    /// This thread holds the lock.
    #[inline(always)]
    unsafe fn run_and_release<R>(&self, work: impl FnOnce(&mut T) -> R) -> R {
        // SAFETY: we hold the lock (1), and the borrow ends before it is released.
        unsafe {
            let result = self.value.with_mut(|value| work(&mut *value));
            self.held.store(false, Ordering::Release);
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
            if !self.is_wanted() {
                self.waits.fetch_or(1, Ordering::Relaxed);
            }
            backoff.wait();
        }
        self.end_wait();
    }

    /// Ends a hold across a `fork`, whose child has none of the threads that were waiting (2).
    ///
    /// # Safety
    ///
    /// This thread holds the lock, or is all that a `fork` has left of the one that did.
    #[cfg(feature = "std")]
    #[cfg_attr(loom, allow(dead_code, reason = "a model does not fork"))]
    pub(crate) unsafe fn release(&self) {
        self.end_wait();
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

    #[test]
    #[cfg(all(feature = "std", not(target_family = "wasm")))]
    fn a_thread_that_waits_comes_before_the_next_turn() {
        let lock = Lock::new(false);
        std::thread::scope(|scope| {
            lock.with(|_| {
                scope.spawn(|| lock.with(|has_been| *has_been = true));
                while !lock.is_wanted() {
                    std::thread::yield_now();
                }
            });
            assert_ne!(lock.try_with(|has_been| *has_been), Some(false));
            lock.let_others_in();
            assert!(lock.with(|has_been| *has_been));
        });
        assert_eq!(lock.try_with(|_| ()), Some(()));
    }

    #[test]
    #[cfg(feature = "std")]
    fn the_child_of_a_fork_gives_way_to_none_of_its_parents_threads() {
        let lock = Lock::new(());
        lock.acquire();
        lock.waits.store(1, Ordering::Relaxed);
        // SAFETY: this thread holds the lock.
        unsafe { lock.release() };
        assert_eq!(lock.try_with(|()| ()), Some(()));
    }
}
