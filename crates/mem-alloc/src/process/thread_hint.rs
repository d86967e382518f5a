//! Thread locals for hints, which leave nothing behind in a library that is unloaded.

/// Defines `fn NAME(work)`, which runs `work` on the calling thread's value, if it can have one.
///
/// The value has no destructor, and holds only numbers. It is a native thread local where there are
/// such. Elsewhere it is a seat's, and may be what an ended thread left, so nothing may rest on it.
#[doc(hidden)]
#[macro_export]
macro_rules! __thread_hint {
    (fn $name:ident: $type:ty = $first:expr;) => {
        #[inline(always)]
        fn $name<R>(work: impl FnOnce(&$type) -> R) -> Option<R> {
            use $crate::internal::{NATIVE_THREAD_LOCALS, PerThread, ProcessWide, Tenant};

            struct Hint($type);

            impl Tenant for Hint {
                fn new() -> Self {
                    Self($first)
                }
            }

            static SEATS: ProcessWide<PerThread<Hint>> =
                // SAFETY: the type's path names this function, and the value holds only numbers.
                unsafe { ProcessWide::new("thread hint", PerThread::new) };
            #[cfg(not(loom))]
            std::thread_local!(static NATIVE: $type = const { $first });
            #[cfg(loom)]
            loom::thread_local!(static NATIVE: $type = $first);

            if NATIVE_THREAD_LOCALS {
                NATIVE.try_with(work).ok()
            } else {
                SEATS.get().with(|hint| hint.map(|Hint(value)| work(value)))
            }
        }
    };
}
