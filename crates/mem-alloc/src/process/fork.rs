//! Handlers that hold a process-wide state's locks across a `fork`, so that the child finds them free.
//!
//! A library's handlers go when it is unloaded, and glibc lets that happen between a fork's two
//! calls, which would leave the locks held. So libraries have none if the executable has, and
//! otherwise a library that is being unloaded stops taking the locks, and waits for forks under way.
#![forbid(unsafe_code)]

use core::sync::atomic::AtomicBool;

/// What to do around each `fork`. Several copies of Keel may do it, and one copy several times.
pub trait ForkHandler {
    /// Takes the locks, unless this thread has them already.
    fn before();

    /// Called in both processes, and perhaps without a `before`.
    fn after();
}

/// Lies in the process-wide state whose locks the handlers hold.
#[derive(Debug, Default)]
pub struct ForkHandlers {
    /// Whether a copy that is never unloaded has registered its own.
    are_lasting: AtomicBool,
}

cfg_select! {
    all(unix, not(miri), not(target_family = "wasm"), not(target_os = "espidf")) => {
        use core::sync::atomic::AtomicUsize;
        use core::sync::atomic::Ordering::SeqCst;

        use super::linkage::is_never_unloaded;
        use crate::os::{self, image};

        /// How many of this copy's `before`s still await their `after`.
        static UNDER_WAY: AtomicUsize = AtomicUsize::new(0);
        static IS_UNLOADING: AtomicBool = AtomicBool::new(false);

        impl ForkHandlers {
            /// Call this before this copy first takes one of the locks.
            pub fn register<H: ForkHandler>(&self) {
                if self.are_lasting.load(SeqCst) {
                    return;
                }
                os::around_fork(before::<H>, in_parent::<H>, in_child::<H>);
                match is_never_unloaded() {
                    true => self.are_lasting.store(true, SeqCst),
                    false => image::at_unload(wait_for_forks),
                }
            }
        }

        extern "C" fn before<H: ForkHandler>() {
            UNDER_WAY.fetch_add(1, SeqCst);
            if !IS_UNLOADING.load(SeqCst) {
                H::before();
            }
        }

        extern "C" fn in_parent<H: ForkHandler>() {
            H::after();
            let _ = UNDER_WAY.try_update(SeqCst, SeqCst, |count| count.checked_sub(1));
        }

        /// Other threads' forks are not the child's.
        extern "C" fn in_child<H: ForkHandler>() {
            H::after();
            UNDER_WAY.store(0, SeqCst);
        }

        extern "C" fn wait_for_forks() {
            IS_UNLOADING.store(true, SeqCst);
            while UNDER_WAY.load(SeqCst) != 0 {
                std::thread::sleep(core::time::Duration::from_micros(50));
            }
        }
    }
    _ => {
        impl ForkHandlers {
            /// There is no `fork` here.
            pub fn register<H: ForkHandler>(&self) {
                let _ = (&self.are_lasting, H::before, H::after);
            }
        }
    }
}
