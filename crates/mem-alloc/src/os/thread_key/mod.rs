//! A word for each thread, and a lock that the system releases when its holder's thread ends. Each
//! platform gives the same items:
//!
//! | Item | Job |
//! |---|---|
//! | `ThreadKey` | A pointer to a `Tenancy` for each thread, at first null. |
//! | `Tenancy` | A lock that is only ever tried, and that its own holder cannot take again. |
//!
//! Invariant:
//! 1. A thread's value of a key is null, or a tenancy that the thread holds and that lasts. When
//!    the thread ends, the system releases that, and the thread can no longer get it from the key.

cfg_select! {
    all(unix, not(target_family = "wasm"), not(target_os = "espidf")) => {
        mod unix;
        pub(crate) use unix::*;
    }
    all(windows, not(miri)) => {
        mod windows;
        pub(crate) use windows::*;
    }
    _ => {
        mod none;
        pub(crate) use none::*;
    }
}
