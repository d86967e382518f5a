//! What the outputs need of the process: a call before `main`, one at exit, and a note for children.
//!
//! Invariant:
//! 1. The environment is changed only before `main`, when the program has started no thread.

use std::ffi::OsStr;

/// Shows that `main` has not begun.
pub(super) struct BeforeMain(());

impl BeforeMain {
    /// # Safety
    ///
    /// Invariant 1, and the caller's code stays loaded until the exit.
    pub(super) unsafe fn new() -> Self {
        Self(())
    }

    pub(super) fn set_variable(&self, name: &str, value: &OsStr) {
        // SAFETY: invariant 1.
        unsafe { std::env::set_var(name, value) };
    }

    pub(super) fn at_exit(&self, handler: extern "C" fn()) {
        cfg_select! {
            any(unix, windows) => {
                // SAFETY: this is C's signature, and this copy's code stays until the exit.
                unsafe extern "C" {
                    safe fn atexit(handler: extern "C" fn()) -> std::ffi::c_int;
                }
                atexit(handler);
            }
            _ => {
                let _ = handler;
            }
        }
    }
}

/// Calls `start` if this is the executable's copy of Keel. Only a load handler may call this (1).
pub(super) fn as_loaded(start: fn(&BeforeMain)) {
    if mem_alloc::internal::is_in_executable() {
        // SAFETY: an executable's load handler runs before `main`.
        start(&unsafe { BeforeMain::new() });
    }
}
