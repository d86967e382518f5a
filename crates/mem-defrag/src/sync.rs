//! The atomics, cells and mutex of the shared heap. Under `--cfg loom` they are loom's.

#[cfg(not(loom))]
pub(crate) use native::*;

#[cfg(loom)]
pub(crate) use modelled::*;

#[cfg(not(loom))]
mod native {
    pub(crate) use core::cell::Cell;
    pub(crate) use core::sync::atomic::{AtomicBool, AtomicU16, AtomicU32, Ordering};
    pub(crate) use std::sync::{Mutex, MutexGuard};

    /// Stands for a block's bytes, whose uses loom cannot see by itself.
    #[derive(Default)]
    pub(crate) struct Witness(());

    impl Witness {
        #[inline(always)]
        pub(crate) fn read(&self) {}

        #[inline(always)]
        pub(crate) fn write(&self) {}
    }
}

#[cfg(loom)]
mod modelled {
    pub(crate) use loom::cell::Cell;
    pub(crate) use loom::sync::atomic::{AtomicBool, AtomicU16, AtomicU32, Ordering};
    pub(crate) use loom::sync::{Mutex, MutexGuard};

    #[derive(Default)]
    pub(crate) struct Witness(loom::cell::UnsafeCell<()>);

    impl Witness {
        pub(crate) fn read(&self) {
            self.0.with(|_| ());
        }

        pub(crate) fn write(&self) {
            self.0.with_mut(|_| ());
        }
    }
}
