//! `LD_PRELOAD=libkeel_malloc.so game` runs a program on Keel's `GlobalHeap`.
//!
//! The C functions are `mem-track`'s, which a Rust program can have too. This adds what only a
//! preloaded library needs:
//!
//! | Module | Job |
//! |---|---|
//! | `thread` | A thread local that costs one load, and never allocates |
//! | `operators` | C++'s `new` and `delete` |
//! | `frames` | Finds the game's frames at its buffer swaps, and does upkeep there |
//! | `files` | Opens what `KEEL_REPORT`, `KEEL_PROFILE` and `KEEL_RECORD` ask for, out of the program's way |
//! | `endings` | Writes those files also if the program ends by a signal or by `_exit` |
//! | `lookup` | Finds the functions that this library hides |
//!
//! It needs Linux with glibc, on x86-64 or AArch64, and finds frames on x86-64. Elsewhere it is empty.
#![cfg(all(
    target_os = "linux",
    target_env = "gnu",
    any(target_arch = "x86_64", target_arch = "aarch64"),
    not(any(miri, loom))
))]

mod endings;
mod files;
#[cfg(target_arch = "x86_64")]
mod frames;
pub(crate) mod lookup;
mod operators;
pub(crate) mod thread;

use mem_track::internal::malloc::{count_on_request, export_malloc, start_in_library};

export_malloc!(thread::current());

mem_alloc::internal::on_load!(|| {
    #[cfg(target_arch = "x86_64")]
    frames::unbind_weak_references();
    operators::prepare();
    endings::prepare();
    // SAFETY: this is the library's load handler. If the library was not loaded with the program, the
    // program's `malloc` is another, so the tracker finds that it sees no call and opens nothing.
    unsafe { start_in_library(|open| files::out_of_the_way(|| (open(), endings::watch()).1)) };
    // SAFETY: this library is never unloaded.
    unsafe { count_on_request(thread::current) };
});
