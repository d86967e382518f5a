//! The key's destructor is the C library's own `pthread_mutex_unlock`, which is never unloaded. The
//! invariant is the parent module's.
//!
//! A thread that takes a tenancy in another key's destructor gets one more round of destructors,
//! unless it is already in the last of the four that POSIX promises.

use core::cell::UnsafeCell;
use core::ffi::{c_int, c_void};

pub(crate) struct ThreadKey(libc::pthread_key_t);

impl ThreadKey {
    /// `None` if the process has run out of keys.
    pub(crate) fn new() -> Option<Self> {
        type Unlock = unsafe extern "C" fn(*mut libc::pthread_mutex_t) -> c_int;
        type Destructor = unsafe extern "C" fn(*mut c_void);
        /// Miri calls no function by another signature than its own, and unloads nothing.
        unsafe extern "C" fn unlock_under_miri(mutex: *mut c_void) {
            // SAFETY: invariant 1.
            unsafe { libc::pthread_mutex_unlock(mutex.cast()) };
        }

        let mut key = 0;
        // SAFETY: the destructor gets a mutex that its thread holds (1). Only C calls it, and every
        // C ABI lets a caller ignore an `int` that is returned.
        unsafe {
            let destructor = match cfg!(miri) {
                true => unlock_under_miri,
                false => core::mem::transmute::<Unlock, Destructor>(libc::pthread_mutex_unlock),
            };
            (libc::pthread_key_create(&raw mut key, Some(destructor)) == 0).then(|| Self(key))
        }
    }

    #[inline(always)]
    pub(crate) fn get(&self) -> *const Tenancy {
        // SAFETY: the key exists.
        unsafe { libc::pthread_getspecific(self.0) }.cast()
    }

    /// False if there is no memory.
    ///
    /// # Safety
    ///
    /// Invariant 1.
    pub(crate) unsafe fn set(&self, tenancy: *const Tenancy) -> bool {
        // SAFETY: the key exists, and the caller's promise.
        unsafe { libc::pthread_setspecific(self.0, tenancy.cast()) == 0 }
    }
}

impl Drop for ThreadKey {
    fn drop(&mut self) {
        // SAFETY: the key exists, and is not used again.
        unsafe { libc::pthread_key_delete(self.0) };
    }
}

/// It must not move once it has been tried.
#[repr(transparent)]
pub(crate) struct Tenancy(UnsafeCell<libc::pthread_mutex_t>);

impl Tenancy {
    pub(crate) fn new() -> Option<Self> {
        Some(Self(UnsafeCell::new(libc::PTHREAD_MUTEX_INITIALIZER)))
    }

    pub(crate) fn try_take(&self) -> bool {
        // SAFETY: the mutex is valid, and POSIX has a try fail on its own holder too.
        unsafe { libc::pthread_mutex_trylock(self.0.get()) == 0 }
    }

    /// # Safety
    ///
    /// This thread holds the tenancy, and no key has it.
    pub(crate) unsafe fn leave(&self) {
        // SAFETY: the caller's promise.
        unsafe { libc::pthread_mutex_unlock(self.0.get()) };
    }
}
