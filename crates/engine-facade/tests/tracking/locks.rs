//! The allocator waits for no lock that the program can hold.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::mpsc;
use std::time::Duration;
use std::{io, thread};

use engine_facade::{Limit, NoAlloc, Tag};

use crate::{block, own_the_frames};

/// Runs `work` on another thread, and says whether it got to its end.
fn ends(work: impl FnOnce() + Send + 'static) -> bool {
    let has_ended = std::sync::Arc::new(AtomicBool::new(false));
    let theirs = has_ended.clone();
    let worker = thread::spawn(move || {
        work();
        theirs.store(true, SeqCst);
    });
    let wait = |_| {
        thread::sleep(Duration::from_millis(2));
        has_ended.load(SeqCst)
    };
    (0..10_000).any(wait) && worker.join().is_ok()
}

#[test]
#[cfg_attr(miri, ignore = "under Miri it does")]
#[cfg_attr(target_family = "wasm", ignore = "needs threads")]
fn a_refusal_does_not_wait_for_standard_error() {
    let (_frames, tag) = (own_the_frames(), Tag::new("refused aloud"));
    tag.set_budget(Some(Limit::Fail(0)));
    let _stderr = io::stderr().lock();
    assert!(ends(move || assert!(tag.scope(|| block(0).try_reserve(1)).is_err())));
    tag.set_budget(None);
}

#[test]
#[cfg_attr(any(miri, not(unix)), ignore = "only Unix's unwinder needs no lock")]
fn a_guarded_call_does_not_wait_for_another_threads_backtrace() {
    let (counted, count) = mpsc::channel();
    let mut worker = None;
    let mut was_let_through = false;
    backtrace::trace(|_| {
        static IS_THROUGH: AtomicBool = AtomicBool::new(false);
        let counted = counted.clone();
        worker = Some(thread::spawn(move || {
            let guard = NoAlloc::with_call_sites();
            block(1);
            IS_THROUGH.store(true, SeqCst);
            counted.send(guard.end().unwrap().total()).unwrap();
        }));
        was_let_through = ends(|| {
            while !IS_THROUGH.load(SeqCst) {
                thread::yield_now();
            }
        });
        false
    });
    worker.unwrap().join().unwrap();
    assert_eq!((was_let_through, count.try_recv()), (true, Ok(2)));
}

#[test]
#[cfg_attr(miri, ignore = "there is no debug info to read")]
#[cfg_attr(target_family = "wasm", ignore = "a program cannot read its own stack")]
fn stds_backtrace_can_be_taken_under_a_guard() {
    let guard = NoAlloc::with_call_sites();
    let _backtrace = std::backtrace::Backtrace::force_capture();
    let calls = guard.end().unwrap();
    assert!(calls.sites[0].file.as_ref().unwrap().ends_with("locks.rs"), "{calls}");
}

#[test]
#[cfg(target_os = "linux")]
#[cfg_attr(miri, ignore = "Miri cannot fork")]
fn an_older_fork_handler_may_allocate_under_the_recorders_contended_mutex() {
    extern "C" fn handler() {
        block(1);
    }

    let _frames = own_the_frames();
    // SAFETY: the handler is a safe function.
    unsafe { libc::pthread_atfork(Some(handler), Some(handler), None) };
    let _recording = engine_facade::Recorder::new(io::sink()).unwrap();
    // SAFETY: an alarm only ends the process. It turns a deadlock in the parent into a failure.
    let set_alarm = |seconds| unsafe { libc::alarm(seconds) };
    set_alarm(60);
    let has_passed = test_support::passes_in_fork(|| ());
    set_alarm(0);
    assert!(has_passed);
}
