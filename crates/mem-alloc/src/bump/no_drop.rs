//! Refusing, at compile time, a type whose destructor an arena would never run.
//!
//! No trait bound says "needs no drop", so the check is a constant. When it fails, the compiler
//! names the line that called the function which holds it. The check therefore stands in each
//! public method itself, and such a method calls no other that has one.

/// What to use instead, for each kind of call.
#[derive(Clone, Copy, Debug)]
pub enum Call {
    /// Takes one value.
    Value,
    /// Takes an iterator.
    Values,
    /// Returns a [`FrameRef`](crate::FrameRef).
    Keep,
    /// Turns a container into a plain reference.
    Leak,
    /// Takes a parallel iterator.
    Parallel,
}

impl Call {
    /// Panics if dropping a `T` does anything, and otherwise gives `false`.
    // Through `track_caller` the compiler's error quotes our source and not core's macro.
    #[track_caller]
    #[must_use]
    pub const fn refuses<T: ?Sized>(self) -> bool {
        let advice = match self {
            Self::Value => {
                "an arena would never drop this type. Use `alloc_box`, which returns an owner that \
                 drops it, or copy the contents in with `alloc_str` or `alloc_slice`."
            }
            Self::Values => {
                "an arena would never drop this type. Use `alloc_box_iter`, which returns an owner \
                 that drops the values."
            }
            Self::Keep => {
                "a `FrameRef` would never drop this type. Copy the contents in with `keep_str` or \
                 `keep_slice`, or use `alloc_box` for a value that lasts only this frame."
            }
            Self::Leak => {
                "a plain reference would never drop this type. Use \
                 `Lane::release(array.into_boxed_slice())`, which returns an owner that drops the \
                 values."
            }
            Self::Parallel => {
                "an arena would never drop this type. Use `par_map_box`, which returns an owner \
                 that drops the results."
            }
        };
        assert!(!core::mem::needs_drop::<T>(), "{}", advice);
        false
    }
}

/// Never called. See [`refuse_drop!`](crate::refuse_drop).
#[inline(never)]
pub fn ballast() {}

/// Fails the build if dropping a `$type` does anything. Not part of the API.
///
/// In an optimised build, rustc copies a small function into its caller before it checks constants,
/// and then no longer knows the caller's line. The calls in the dead branch make the method too
/// large for that. No code is generated for them, and LLVM inlines the method as before.
#[doc(hidden)]
#[macro_export]
macro_rules! refuse_drop {
    ($type:ty, $call:ident) => {
        if const { $crate::internal::Call::$call.refuses::<$type>() } {
            use $crate::internal::ballast as b;
            let _ = [b(), b(), b(), b(), b(), b(), b(), b()];
        }
    };
}
