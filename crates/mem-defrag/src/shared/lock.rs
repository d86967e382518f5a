//! The heap's lock, which is fair: a thread that keeps taking it cannot starve another.
//!
//! A plain mutex lets the thread that releases it take it again before a sleeping waiter has woken.
//! A loop of long steps then keeps an allocation waiting for as long as the loop runs. Here a waiter
//! holds a turnstile until it has the lock, and newcomers pass through that first.
#![forbid(unsafe_code)]

use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::TryLockError;

use crate::sync::{AtomicBool, Mutex, MutexGuard};

/// Only a bug of ours can panic under the lock, and the records may then be wrong.
const POISONED: &str = "an earlier call panicked inside the heap";

pub(super) struct Lock<T> {
    mutex: Mutex<T>,
    turnstile: Mutex<()>,
    /// Whether the turnstile has a waiter in it. If not, a newcomer need not touch the turnstile.
    is_awaited: AtomicBool,
    /// Whether a [`try_with`](Self::try_with) has gone before that waiter.
    is_overtaken: core::sync::atomic::AtomicBool,
    /// Repeats the mutex's ordering where ThreadSanitizer sees it even if std is not instrumented.
    hand_over: core::sync::atomic::AtomicBool,
}

impl<T> Lock<T> {
    pub(super) fn new(value: T) -> Self {
        let (mutex, turnstile) = (Mutex::new(value), Mutex::new(()));
        // On some systems a mutex allocates when it is first locked.
        drop((mutex.lock(), turnstile.lock()));
        Self {
            mutex,
            turnstile,
            is_awaited: AtomicBool::new(false),
            is_overtaken: false.into(),
            hand_over: false.into(),
        }
    }

    #[inline]
    pub(super) fn with<R>(&self, work: impl FnOnce(&mut T) -> R) -> R {
        let at_once = if self.is_awaited.load(Relaxed) { None } else { self.try_lock() };
        self.run(at_once.unwrap_or_else(|| self.wait()), work)
    }

    /// As [`with`](Self::with), unless another thread has the lock. It may go before a waiter,
    /// once, since a busy heap nearly always has one and this caller would then never get a turn.
    pub(super) fn try_with<R>(&self, work: impl FnOnce(&mut T) -> R) -> Option<R> {
        if self.is_awaited.load(Relaxed) && self.is_overtaken.load(Relaxed) {
            return None;
        }
        let value = self.try_lock()?;
        self.is_overtaken.store(self.is_awaited.load(Relaxed), Relaxed);
        Some(self.run(value, work))
    }

    #[inline]
    fn try_lock(&self) -> Option<MutexGuard<'_, T>> {
        match self.mutex.try_lock() {
            Ok(value) => Some(value),
            Err(TryLockError::WouldBlock) => None,
            Err(TryLockError::Poisoned(_)) => panic!("{POISONED}"),
        }
    }

    #[cold]
    fn wait(&self) -> MutexGuard<'_, T> {
        let turnstile = self.turnstile.lock();
        self.is_awaited.store(true, Relaxed);
        let value = self.mutex.lock();
        self.is_awaited.store(false, Relaxed);
        self.is_overtaken.store(false, Relaxed);
        drop(turnstile);
        value.expect(POISONED)
    }

    #[inline(always)]
    fn run<R>(&self, mut value: MutexGuard<'_, T>, work: impl FnOnce(&mut T) -> R) -> R {
        self.hand_over.load(Acquire);
        let result = work(&mut value);
        self.hand_over.store(true, Release);
        result
    }
}

#[cfg(all(test, not(loom), not(target_family = "wasm")))]
mod tests {
    use std::thread::{scope, yield_now};
    use std::vec::Vec;

    use super::*;

    #[test]
    fn waiting_thread_goes_before_the_next_call_of_the_one_that_had_the_lock() {
        let lock = Lock::new(Vec::new());
        scope(|threads| {
            lock.with(|_| {
                threads.spawn(|| lock.with(|log| log.push("waiter")));
                while !lock.is_awaited.load(Relaxed) {
                    yield_now();
                }
            });
            lock.with(|log| log.push("holder"));
        });
        assert_eq!(lock.try_with(core::mem::take).unwrap(), ["waiter", "holder"]);
    }

    #[test]
    fn try_with_goes_before_a_waiter_only_once() {
        let lock = Lock::new(());
        lock.is_awaited.store(true, Relaxed);
        assert_eq!([(); 3].map(|()| lock.try_with(|()| 7)), [Some(7), None, None]);
        drop(lock.wait());
        assert_eq!([(); 2].map(|()| lock.try_with(|()| 7)), [Some(7); 2]);
    }

    #[test]
    fn try_with_does_nothing_while_another_thread_has_the_lock() {
        let lock = Lock::new(());
        let try_elsewhere = || scope(|threads| threads.spawn(|| lock.try_with(|()| 7)).join());
        assert_eq!(lock.with(|()| try_elsewhere()).unwrap(), None);
        assert_eq!(try_elsewhere().unwrap(), Some(7));
    }
}
