//! The constructors that allocators over [`Virtual`](super::Virtual) share.

/// Gives an allocator `new`, `try_new`, `with_capacity` and `Default`, with these docs. It must
/// have `with_backing` and `try_with_capacity`.
macro_rules! impl_constructors {
    (
        [$($generics:tt)*] $allocator:ty;
        $(#[$new_doc:meta])*
        fn new();
        $(#[$with_capacity_doc:meta])*
        fn with_capacity($capacity:ident);
    ) => {
        impl<$($generics)*> $allocator {
            $(#[$new_doc])*
            ///
            /// # Panics
            ///
            /// If the OS gives no address space.
            #[must_use]
            #[track_caller]
            pub fn new() -> Self {
                $crate::error::or_panic(Self::try_new())
            }

            /// As [`new`](Self::new), but a refusal is an error.
            pub fn try_new() -> Result<Self, $crate::AllocError> {
                $crate::Virtual::try_default().map(Self::with_backing)
            }

            $(#[$with_capacity_doc])*
            #[must_use]
            #[track_caller]
            pub fn with_capacity($capacity: usize) -> Self {
                $crate::error::or_panic(Self::try_with_capacity($capacity))
            }
        }

        impl<$($generics)*> Default for $allocator {
            #[track_caller]
            fn default() -> Self {
                Self::new()
            }
        }
    };
}
pub(crate) use impl_constructors;
