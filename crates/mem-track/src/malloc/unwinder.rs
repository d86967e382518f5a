//! Keeps the sampler out of the unwinder.
//!
//! Once a program has registered generated code, as Mesa's shader compiler does, libgcc calls `malloc`
//! under a lock to look up a frame. A sample taken in that call would walk the stack, and wait for the
//! same lock for ever. So the look-up is replaced with one that counts nothing meanwhile.
//!
//! Invariant:
//! 1. `REAL` is null or the unwinder's own `_Unwind_Find_FDE`, which std keeps loaded.

use std::ffi::{c_char, c_void};
use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use mem_alloc::internal::malloc::Thread;

use super::counted::uncounted;

type Find = unsafe extern "C" fn(usize, *mut u8) -> *mut u8;

const RTLD_NEXT: *mut c_void = ptr::without_provenance_mut(usize::MAX);
static REAL: AtomicPtr<c_void> = AtomicPtr::new(ptr::null_mut());

unsafe extern "C" {
    fn dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void;
}

/// This is called before `main`. Finding the function takes the loader's lock, which neither a `malloc`
/// nor a `throw` may wait for: its holder may be a plugin's constructor that waits for this thread.
pub(super) fn prepare() {
    if REAL.load(Relaxed).is_null() {
        // SAFETY: the name ends in a zero.
        REAL.store(unsafe { dlsym(RTLD_NEXT, c"_Unwind_Find_FDE".as_ptr()) }, Relaxed);
    }
}

/// The unwinder's entry for the code at an address, or null.
///
/// # Safety
///
/// As for libgcc's `_Unwind_Find_FDE`.
pub unsafe fn find_unwind_entry(thread: &Thread, address: usize, bases: *mut u8) -> *mut u8 {
    prepare();
    // SAFETY: the caller's promise and invariant 1.
    uncounted(thread, || unsafe {
        let real = std::mem::transmute::<*mut c_void, Option<Find>>(REAL.load(Relaxed));
        real.map_or(ptr::null_mut(), |find| find(address, bases))
    })
}
