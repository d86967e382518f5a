//! A call at the very end of a Linux thread, by the destructor of a key. It is made even if it was
//! asked for in another key's destructor. The key is never deleted, so this is for code that is never
//! unloaded.

use core::ffi::c_void;
use core::ptr::NonNull;
use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::{AcqRel, Acquire};

const NO_KEY: usize = usize::MAX;

pub(crate) struct AtThreadExit {
    key: AtomicUsize,
    work: unsafe extern "C" fn(*mut c_void),
}

impl AtThreadExit {
    pub(crate) const fn new(work: unsafe extern "C" fn(*mut c_void)) -> Self {
        Self { key: AtomicUsize::new(NO_KEY), work }
    }

    /// Has the work called with `value` when this thread ends. Does nothing if the process has run out
    /// of keys.
    ///
    /// # Safety
    ///
    /// That call is sound.
    pub(crate) unsafe fn ask(&self, value: NonNull<c_void>) {
        if self.key.load(Acquire) == NO_KEY {
            let mut key = 0;
            // SAFETY: the caller's promise, and a key that lost the race is known only here.
            unsafe {
                if libc::pthread_key_create(&raw mut key, Some(self.work)) == 0
                    && self.key.compare_exchange(NO_KEY, key as usize, AcqRel, Acquire).is_err()
                {
                    libc::pthread_key_delete(key);
                }
            }
        }
        let key = self.key.load(Acquire);
        if key != NO_KEY {
            // SAFETY: the caller's promise, and the key is never deleted.
            unsafe { libc::pthread_setspecific(key as libc::pthread_key_t, value.as_ptr()) };
        }
    }
}
