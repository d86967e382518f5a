//! A program that has no Keel of its own, as an engine in another language has none.

mod support;

use std::ffi::c_void;

use support::{Plugin, alone};

#[test]
#[cfg_attr(target_vendor = "apple", ignore = "macOS never unloads a library with thread locals")]
fn every_load_runs_afresh_and_nothing_piles_up() {
    let _alone = alone();
    support::assert_reloads_leave_nothing();
}

#[test]
fn a_later_load_frees_the_blocks_of_one_that_is_gone() {
    let _alone = alone();
    let names =
        Plugin::load().function::<extern "C" fn(usize) -> *mut c_void>("make_names")(90_000);
    let plugin = Plugin::load();
    let before = plugin.count("used_bytes");
    let sum = plugin.function::<extern "C" fn(*mut c_void) -> usize>("sum_and_free_names")(names);
    assert_eq!(sum, 45_000 * 89_999);
    assert!(plugin.count("used_bytes") + (2 << 20) < before);
}

#[test]
#[cfg_attr(target_vendor = "apple", ignore = "macOS never unloads a library with thread locals")]
fn the_last_user_to_be_unloaded_gives_the_free_pages_back() {
    let _alone = alone();
    let plugin = Plugin::load();
    plugin.work();
    let spare = |plugin: Plugin| plugin.count("committed_bytes") - plugin.count("used_bytes");
    assert!(spare(plugin) >= 4 << 20);
    assert!(spare(Plugin::load()) < 1 << 20);
}

#[test]
#[cfg(target_os = "linux")]
fn a_library_that_is_unloaded_amid_a_fork_leaves_no_lock_held() {
    use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
    use std::time::Duration;

    static IS_ARMED: AtomicBool = AtomicBool::new(false);
    static IS_FORKING: AtomicBool = AtomicBool::new(false);
    /// It is older than the library's handlers, so it runs once they have taken their locks.
    extern "C" fn linger() {
        if IS_ARMED.swap(false, SeqCst) {
            IS_FORKING.store(true, SeqCst);
            // Too short a wait could only miss a fault.
            std::thread::sleep(Duration::from_millis(100));
        }
    }

    let _alone = alone();
    // SAFETY: the handler is a safe function.
    unsafe { libc::pthread_atfork(Some(linger), None, None) };
    let plugin = Plugin::load();
    plugin.count("take_every_lock");
    IS_ARMED.store(true, SeqCst);
    // SAFETY: the child leaves at once, without running the parent's clean-up.
    let forking = std::thread::spawn(|| unsafe {
        match libc::fork() {
            0 => libc::_exit(0),
            child => libc::waitpid(child, std::ptr::null_mut(), 0) == child,
        }
    });
    while !IS_FORKING.load(SeqCst) {
        std::thread::yield_now();
    }
    drop(plugin);
    assert!(forking.join().unwrap());

    let (sender, answer) = std::sync::mpsc::channel();
    let asking = std::thread::spawn(move || sender.send(Plugin::load().count("take_every_lock")));
    assert!(answer.recv_timeout(Duration::from_secs(60)).is_ok(), "a lock is still held");
    asking.join().unwrap().unwrap();
}
