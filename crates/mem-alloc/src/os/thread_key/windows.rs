//! A tenancy is a kernel mutex, which Windows marks as abandoned once its holder has ended, after
//! every destructor. The invariant is the parent module's.

use core::ptr;
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};

use windows_sys::Win32::Foundation::{CloseHandle, HANDLE, WAIT_ABANDONED, WAIT_OBJECT_0};
use windows_sys::Win32::System::Threading::{
    CreateMutexExW, MUTEX_ALL_ACCESS, ReleaseMutex, TLS_OUT_OF_INDEXES, TlsAlloc, TlsFree,
    TlsGetValue, TlsSetValue, WaitForSingleObject,
};

use crate::os::process_exit::is_process_exiting;

pub(crate) struct ThreadKey(u32);

impl ThreadKey {
    /// `None` if the process has run out of keys.
    pub(crate) fn new() -> Option<Self> {
        // SAFETY: the call has no precondition.
        Some(unsafe { TlsAlloc() }).filter(|&key| key != TLS_OUT_OF_INDEXES).map(Self)
    }

    #[inline(always)]
    pub(crate) fn get(&self) -> *const Tenancy {
        // SAFETY: the key exists.
        unsafe { TlsGetValue(self.0) }.cast()
    }

    /// False if there is no memory.
    ///
    /// # Safety
    ///
    /// Invariant 1.
    pub(crate) unsafe fn set(&self, tenancy: *const Tenancy) -> bool {
        // SAFETY: the key exists, and the caller's promise.
        unsafe { TlsSetValue(self.0, tenancy.cast()) != 0 }
    }
}

impl Drop for ThreadKey {
    fn drop(&mut self) {
        // SAFETY: the key exists, and is not used again.
        unsafe { TlsFree(self.0) };
    }
}

pub(crate) struct Tenancy {
    mutex: HANDLE,
    /// Windows lets a mutex's holder take it again. The mutex guards this.
    is_held: AtomicBool,
}

impl Tenancy {
    /// `None` once the process is exiting, since [`try_take`](Self::try_take) then always fails.
    pub(crate) fn new() -> Option<Self> {
        if is_process_exiting() {
            return None;
        }
        // SAFETY: the attributes and the name may be null.
        let mutex = unsafe { CreateMutexExW(ptr::null(), ptr::null(), 0, MUTEX_ALL_ACCESS) };
        (!mutex.is_null()).then(|| Self { mutex, is_held: AtomicBool::new(false) })
    }

    pub(crate) fn try_take(&self) -> bool {
        // A holder that the process's exit has ended may have left a change half made.
        if is_process_exiting() {
            return false;
        }
        // SAFETY: the handle is open, and the release undoes a wait that succeeded.
        unsafe {
            match WaitForSingleObject(self.mutex, 0) {
                WAIT_OBJECT_0 if self.is_held.load(Relaxed) => _ = ReleaseMutex(self.mutex),
                WAIT_OBJECT_0 | WAIT_ABANDONED => {
                    self.is_held.store(true, Relaxed);
                    return true;
                }
                _ => {}
            }
        }
        false
    }

    /// # Safety
    ///
    /// This thread holds the tenancy, and no key has it.
    pub(crate) unsafe fn leave(&self) {
        self.is_held.store(false, Relaxed);
        // SAFETY: the handle is open, and the caller's promise.
        unsafe { ReleaseMutex(self.mutex) };
    }
}

impl Drop for Tenancy {
    fn drop(&mut self) {
        // SAFETY: the handle is open, and is not used again.
        unsafe { CloseHandle(self.mutex) };
    }
}
