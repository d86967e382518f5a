//! A call at the very end of a Linux thread, by the destructor of a key. It is made even if it was
//! asked for in another key's destructor. The key is never deleted, so this is for the executable.

use core::ffi::c_void;
use core::ptr;
use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::{AcqRel, Acquire};

const NO_KEY: usize = usize::MAX;
static KEY: AtomicUsize = AtomicUsize::new(NO_KEY);

/// `work` must be the same in every call. Does nothing if the process has run out of keys.
pub(crate) fn at_thread_exit(work: extern "C" fn(*mut c_void)) {
    if KEY.load(Acquire) == NO_KEY {
        let mut key = 0;
        // SAFETY: `work` is a safe function, and a key that lost the race is known only here.
        unsafe {
            if libc::pthread_key_create(&raw mut key, Some(work)) == 0
                && KEY.compare_exchange(NO_KEY, key as usize, AcqRel, Acquire).is_err()
            {
                libc::pthread_key_delete(key);
            }
        }
    }
    let key = KEY.load(Acquire);
    if key != NO_KEY {
        // SAFETY: the key is never deleted, and nothing reads through its value.
        unsafe { libc::pthread_setspecific(key as libc::pthread_key_t, ptr::dangling()) };
    }
}
