//! Tags, budgets, leaks and the guard, with `Tracked` as the program's allocator.

mod accounts;
mod budgets;
mod engine;
#[path = "../../examples/faults.rs"]
#[allow(dead_code, reason = "its `main` only prints")]
mod faults;
mod guard;
mod loaders;
mod locks;
mod printing;
mod recorder;
mod report;
mod sites;
mod tags;

use std::hint::black_box;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// Frames are the whole process's, so the tests that end or measure one take turns.
fn own_the_frames() -> MutexGuard<'static, ()> {
    static FRAMES: Mutex<()> = Mutex::new(());
    FRAMES.lock().unwrap_or_else(PoisonError::into_inner)
}

fn block(bytes: usize) -> Vec<u8> {
    black_box(Vec::with_capacity(bytes))
}

/// LeakSanitizer calls this, and passes over the planted leak alone.
// SAFETY: the sanitizer's own definition is weak, and has this signature.
#[unsafe(no_mangle)]
extern "C" fn __lsan_default_suppressions() -> *const std::ffi::c_char {
    c"leak:faults::Dungeon".as_ptr()
}

#[test]
#[cfg_attr(miri, ignore = "Miri sees the leak")]
#[cfg_attr(target_family = "wasm", ignore = "a program cannot read its own stack")]
fn each_planted_fault_is_named() {
    let _frames = own_the_frames();
    let findings = faults::play().unwrap();
    engine_facade::Tag::new("Audio").set_budget(None);
    let [in_a_loop, budget, leak] = &findings[..] else { panic!("{findings:#?}") };

    let source = include_str!("../../examples/faults.rs");
    let line = 1 + source.lines().position(|line| line.contains("to_lowercase")).unwrap();
    let (summary, sites) = in_a_loop.split_once('\n').unwrap();
    assert!(summary.ends_with("200 heap calls (100 to allocate, 0 to resize, 100 to free)"));
    assert!(sites.trim().starts_with("200 "), "{sites}");
    assert!(sites.contains(&format!("faults.rs:{line} ")), "{sites}");

    let held = 300_000 + 4 * size_of::<Vec<i16>>();
    assert_eq!(*budget, format!("tag \"Audio\" held {held} bytes, over its budget of 262144"));
    let (leak, sites) = leak.split_once('\n').unwrap();
    assert!(sites.contains("faults.rs:"), "{sites}");
    assert_eq!(leak, format!("Dungeon leaked {} bytes", 2 * (4096 + 7 * size_of::<usize>())));
}
