//! Replaces C's `malloc` in the program that this crate is linked into.
//!
//! Invariant:
//! 1. `THREAD` is a thread local with no destructor, so it lasts as long as its thread runs any code.

use mem_track::internal::malloc::{Thread, export_malloc, start_in_executable};

#[cfg(target_feature = "crt-static")]
compile_error!("the feature `malloc` needs glibc to be linked dynamically");

thread_local! {
    // SAFETY: invariant 1.
    static THREAD: Thread = const { unsafe { Thread::new() } };
}

#[inline(always)]
fn thread() -> &'static Thread {
    // SAFETY: invariant 1, and a `Thread` is not `Sync`, so the reference stays on this thread.
    THREAD.with(|thread| unsafe { &*std::ptr::from_ref(thread) })
}

export_malloc!(thread());
mem_alloc::internal::on_load!(start_in_executable);
