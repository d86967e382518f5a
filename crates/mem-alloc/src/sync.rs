//! The atomics and thread locals of every protocol in this crate. Under `--cfg loom` they are
//! loom's.

#[cfg(not(loom))]
use core::sync::atomic;

#[cfg(target_has_atomic = "64")]
pub(crate) use atomic::{AtomicU32, AtomicU64};
pub(crate) use atomic::{AtomicUsize, Ordering};
#[cfg(loom)]
use loom::sync::atomic;

/// A thread local with a constant first value. loom's macro does not take `const`.
#[cfg(all(feature = "std", target_has_atomic = "64"))]
macro_rules! const_thread_local {
    (static $name:ident: $type:ty = $value:expr;) => {
        #[cfg(not(loom))]
        std::thread_local!(static $name: $type = const { $value });
        #[cfg(loom)]
        loom::thread_local!(static $name: $type = $value);
    };
}
#[cfg(all(feature = "std", target_has_atomic = "64"))]
pub(crate) use const_thread_local;
