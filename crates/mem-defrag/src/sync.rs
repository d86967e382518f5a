//! The atomics, cells, mutex and waiting of the shared heap. Under `--cfg loom` they are loom's.

#[cfg(not(loom))]
pub(crate) use native::*;

#[cfg(loom)]
pub(crate) use modelled::*;

#[cfg(not(loom))]
mod native {
    pub(crate) use core::cell::Cell;
    pub(crate) use core::sync::atomic::{AtomicBool, AtomicU16, AtomicU32, AtomicUsize, Ordering};
    use core::time::Duration;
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

    /// Waits for another thread, the longer the more `turns` it has waited already.
    pub(crate) fn pause(turns: u32) {
        match turns {
            0..6 => (0..1 << turns).for_each(|_| core::hint::spin_loop()),
            6..256 => std::thread::yield_now(),
            // On wasm a sleep may panic or trap.
            _ if cfg!(target_family = "wasm") => std::thread::yield_now(),
            // Yielding may never let a thread of lower priority run.
            _ => std::thread::sleep(Duration::from_micros(50)),
        }
    }
}

#[cfg(loom)]
mod modelled {
    pub(crate) use loom::cell::Cell;
    pub(crate) use loom::sync::atomic::{AtomicBool, AtomicU16, AtomicU32, AtomicUsize, Ordering};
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

    pub(crate) fn pause(_turns: u32) {
        loom::thread::yield_now();
    }
}
