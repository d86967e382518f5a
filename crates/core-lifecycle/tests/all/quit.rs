//! The request to quit.

use core_lifecycle::{Quit, StartError, StopError, Subsystem};
use static_assertions::assert_impl_all;

use crate::probe::{DISK, Log};

assert_impl_all!(Quit: Clone, Send, Sync);
assert_impl_all!(StartError: std::error::Error, Send, Sync);
assert_impl_all!(StopError: std::error::Error, Send, Sync);

#[test]
fn quit_during_start_up_is_not_lost() {
    struct Splash;
    impl Subsystem for Splash {
        type Needs<'a> = ();
    }

    let builder = Log::default().builder(&[DISK.priority(-1)]);
    let quit = builder.quit_handle();
    let builder = builder.add(move |()| {
        quit.request();
        Ok(Splash)
    });
    let running = builder.start().unwrap();
    assert!(running.quit_requested());
    assert!(running.names().eq(["Splash", "Disk"]));
}

#[test]
#[cfg_attr(target_family = "wasm", ignore = "needs threads")]
fn quit_comes_from_another_thread() {
    let running = Log::default().builder(&[]).start().unwrap();
    let quit = running.quit_handle();
    assert!(!running.quit_requested());
    std::thread::spawn(move || quit.request()).join().unwrap();
    assert!(running.quit_requested());
}
