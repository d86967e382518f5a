//! The borrowing iterators of both lists.

/// A borrowing iterator over the module's `Walk`, which yields a pointer to each value once.
macro_rules! list_iterator {
    ($(#[$doc:meta])* $name:ident, $item:ty, $lend:ident) => {
        $(#[$doc])*
        pub struct $name<'a, T> {
            walk: Walk<'a, T>,
            borrow: PhantomData<$item>,
        }


        impl<'a, T> Iterator for $name<'a, T> {
            type Item = $item;

            #[inline]
            #[allow(unused_mut, reason = "only one of the iterators needs it")]
            fn next(&mut self) -> Option<$item> {
                // SAFETY: the list is borrowed for `'a`, and each value comes up once.
                self.walk.next().map(|mut value| unsafe { value.$lend() })
            }

            fn size_hint(&self) -> (usize, Option<usize>) {
                (self.walk.left, Some(self.walk.left))
            }
        }

        impl<T> Default for $name<'_, T> {
            fn default() -> Self {
                Self { walk: Walk::EMPTY, borrow: PhantomData }
            }
        }

        impl<T> ExactSizeIterator for $name<'_, T> {}
        impl<T> core::iter::FusedIterator for $name<'_, T> {}

        impl<T> core::fmt::Debug for $name<'_, T> {
            fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
                f.debug_struct(stringify!($name)).field("left", &self.walk.left).finish()
            }
        }
    };
}
pub(crate) use list_iterator;
