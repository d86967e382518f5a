//! A value for each thread that needs no code of Keel's when the thread ends.
//!
//! A library can be unloaded at the very moment that a thread which used it ends, so no destructor
//! can be left with the system. Each thread takes a *seat* instead, and holds the seat's lock. The
//! system itself releases that when the thread ends, and the next new thread inherits the seat. So
//! there are as many seats as there have been threads at once.
//!
//! Invariants:
//! 1. `seats` is a chain of `Seat<T>`, and `cursor` is null or one of its links.
//! 2. Only the thread that holds a seat's tenancy reaches its value.
//! 3. A thread's value of `key` is null or a seat whose tenancy it holds.

use core::{fmt, ptr};

use super::chain::{Chain, Link};
use crate::os::thread_key::{Tenancy, ThreadKey};
use crate::sync::{AtomicPtr, Ordering};

/// What a [`PerThread`] holds. Neither method may use that same `PerThread`.
pub trait Tenant: Send + 'static {
    /// The value of a new seat.
    fn new() -> Self;

    /// Called on a thread that takes the value, whether it is new or an ended thread's.
    fn move_in(&self) {}
}

/// The tenancy comes first, since the key's value is a pointer to both.
#[repr(C)]
struct Seat<T> {
    tenancy: Tenancy,
    value: T,
}

// SAFETY: one thread at a time reaches the value (2).
unsafe impl<T: Send> Sync for Seat<T> {}

/// A value for each thread, the same in every copy of Keel if this lies in a
/// [`ProcessWide`](super::ProcessWide). It takes one of the process's thread keys. Values are never
/// dropped, and are in the system allocator's memory.
pub struct PerThread<T> {
    key: Option<ThreadKey>,
    seats: AtomicPtr<()>,
    /// The next link for [`visit_next_vacant`](Self::visit_next_vacant).
    cursor: AtomicPtr<Link<Seat<T>>>,
}

impl<T: Tenant> PerThread<T> {
    /// One with no seats.
    #[must_use]
    pub fn new() -> Self {
        let (seats, cursor) = (AtomicPtr::new(ptr::null_mut()), AtomicPtr::new(ptr::null_mut()));
        Self { key: ThreadKey::new(), seats, cursor }
    }

    /// Runs `work` with this thread's value, or with `None` if the process has no key or memory
    /// for one. A thread's first call looks through the seats for one that is vacant.
    #[inline]
    pub fn with<R>(&'static self, work: impl FnOnce(Option<&T>) -> R) -> R {
        work(self.own_seat().or_else(|| self.take_seat()).map(|seat| &seat.value))
    }

    /// As [`with`](Self::with), but a thread that has no value is not given one.
    #[inline]
    pub fn with_existing<R>(&'static self, work: impl FnOnce(Option<&T>) -> R) -> R {
        work(self.own_seat().map(|seat| &seat.value))
    }

    /// Calls `visit` with the value of each thread that has ended. It waits for nothing.
    pub fn visit_vacant(&'static self, mut visit: impl FnMut(&T)) {
        self.seats().links().for_each(|link| link.value.visit_if_vacant(&mut visit));
    }

    /// As [`visit_vacant`](Self::visit_vacant), but it looks at one seat, and next time at the next.
    pub fn visit_next_vacant(&'static self, visit: impl FnOnce(&T)) {
        // SAFETY: invariant 1.
        let link = unsafe { self.cursor.load(Ordering::Acquire).as_ref() };
        if let Some(link) = link.or_else(|| self.seats().links().next()) {
            let next = link.next().map_or(ptr::null(), ptr::from_ref);
            self.cursor.store(next.cast_mut(), Ordering::Release);
            link.value.visit_if_vacant(visit);
        }
    }

    fn seats(&self) -> Chain<'_, Seat<T>> {
        // SAFETY: invariant 1.
        unsafe { Chain::at(&self.seats) }
    }

    #[inline(always)]
    fn own_seat(&self) -> Option<&Seat<T>> {
        // SAFETY: invariant 3, and seats last (1).
        unsafe { self.key.as_ref()?.get().cast::<Seat<T>>().as_ref() }
    }

    #[cold]
    #[inline(never)]
    fn take_seat(&self) -> Option<&Seat<T>> {
        let key = self.key.as_ref()?;
        let seat = loop {
            // A lock cannot move once it is taken, so a new seat is vacant until it is on the chain,
            // where another thread may be the first to take it.
            let mut is_taken = false;
            let take = |seat: &Seat<T>| {
                is_taken = seat.tenancy.try_take();
                is_taken
            };
            let make = || Some(Seat { tenancy: Tenancy::new()?, value: T::new() });
            let seat = self.seats().find_or_push(take, make)?;
            if is_taken || seat.tenancy.try_take() {
                break seat;
            }
        };
        // SAFETY: this thread holds the tenancy (3), which lasts (1).
        unsafe {
            if !key.set(ptr::from_ref(seat).cast()) {
                seat.tenancy.leave();
                return None;
            }
        }
        seat.value.move_in();
        Some(seat)
    }
}

impl<T> Seat<T> {
    /// If `visit` panics, the seat is never used again.
    fn visit_if_vacant(&self, visit: impl FnOnce(&T)) {
        if self.tenancy.try_take() {
            visit(&self.value);
            // SAFETY: this thread has just taken it, and the borrow has ended (2).
            unsafe { self.tenancy.leave() };
        }
    }
}

impl<T: Tenant> Default for PerThread<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> fmt::Debug for PerThread<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PerThread").finish_non_exhaustive()
    }
}

#[cfg(all(test, any(unix, windows), not(target_family = "wasm")))]
mod tests {
    use core::cell::Cell;
    use std::sync::{Barrier, LazyLock};
    use std::thread;
    use std::vec::Vec;

    use super::*;

    /// Counts the threads that have had the seat.
    struct Tenants(Cell<usize>);

    impl Tenant for Tenants {
        fn new() -> Self {
            Self(Cell::new(0))
        }

        fn move_in(&self) {
            self.0.set(self.0.get() + 1);
        }
    }

    fn count(seats: &'static PerThread<Tenants>) -> usize {
        seats.with(|tenants| tenants.unwrap().0.get())
    }

    fn vacant(seats: &'static PerThread<Tenants>) -> Vec<usize> {
        let mut counts = Vec::new();
        seats.visit_vacant(|tenants| counts.push(tenants.0.get()));
        counts
    }

    #[test]
    fn a_new_thread_inherits_an_ended_ones_value_and_never_a_live_ones() {
        static SEATS: LazyLock<PerThread<Tenants>> = LazyLock::new(PerThread::new);
        assert!(SEATS.with_existing(|tenants| tenants.is_none()));
        assert_eq!([count(&SEATS), count(&SEATS)], [1, 1]);
        for turn in 1..=5 {
            assert_eq!(thread::spawn(|| count(&SEATS)).join().unwrap(), turn);
        }
        assert_eq!((count(&SEATS), vacant(&SEATS)), (1, std::vec![5]));
    }

    #[test]
    fn there_are_as_many_seats_as_there_were_threads_at_once() {
        static SEATS: LazyLock<PerThread<Tenants>> = LazyLock::new(PerThread::new);
        static ALL_SEATED: Barrier = Barrier::new(3);
        for round in 1..=3 {
            let threads = [(); 3].map(|()| thread::spawn(|| (count(&SEATS), ALL_SEATED.wait()).0));
            assert_eq!(threads.map(|thread| thread.join().unwrap()), [round; 3]);
        }
        // Threads that race for a new seat can add one more than they take.
        assert_eq!(vacant(&SEATS).into_iter().filter(|&tenants| tenants != 0).count(), 3);
        let (seats, mut tenants) = (vacant(&SEATS).len(), 0);
        (0..2 * seats).for_each(|_| SEATS.visit_next_vacant(|seat| tenants += seat.0.get()));
        assert_eq!(tenants, 2 * 9);
    }

    #[test]
    #[cfg(unix)]
    fn a_seat_that_is_taken_as_its_thread_ends_is_left_again() {
        static SEATS: LazyLock<PerThread<Tenants>> = LazyLock::new(PerThread::new);
        extern "C" fn farewell(_: *mut core::ffi::c_void) {
            count(&SEATS);
        }

        LazyLock::force(&SEATS);
        let mut key = 0;
        // SAFETY: the destructor is a safe function, and ignores the key's value.
        unsafe {
            assert_eq!(libc::pthread_key_create(&raw mut key, Some(farewell)), 0);
            let end = move || (count(&SEATS), libc::pthread_setspecific(key, ptr::dangling()));
            (0..3).for_each(|_| assert_eq!(thread::spawn(end).join().unwrap().1, 0));
        }
        assert_eq!(vacant(&SEATS).len(), 1);
    }
}
