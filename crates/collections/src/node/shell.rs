//! The methods and traits that both lists have.

/// The safe methods and the traits of a list that has `new_in`, `allocator`, `len`, `iter`,
/// `iter_mut`, `try_push_front`, `try_push_back`, `pop_front` and `try_append`, and the types
/// `Iter` and `IterMut`. It defines `IntoIter`.
macro_rules! list_shell {
    ($list:ident) => {
        impl<T> $list<T> {
            /// An empty list on the global allocator.
            #[must_use]
            pub const fn new() -> Self {
                Self::new_in(Global)
            }
        }

        impl<T, A: Allocator> $list<T, A> {
            /// Whether there are no values.
            #[inline]
            pub const fn is_empty(&self) -> bool {
                self.len() == 0
            }

            /// Adds a value at the front. Panics if the allocator refuses.
            #[inline]
            #[track_caller]
            pub fn push_front(&mut self, value: T) {
                mem_alloc::internal::or_panic(self.try_push_front(value));
            }

            /// Adds a value at the back. Panics if the allocator refuses.
            #[inline]
            #[track_caller]
            pub fn push_back(&mut self, value: T) {
                mem_alloc::internal::or_panic(self.try_push_back(value));
            }

            /// The first value.
            #[inline]
            pub fn front(&self) -> Option<&T> {
                self.iter().next()
            }

            /// The first value, mutably.
            #[inline]
            pub fn front_mut(&mut self) -> Option<&mut T> {
                self.iter_mut().next()
            }

            /// Whether any value equals `value`. O(n).
            pub fn contains(&self, value: &T) -> bool
            where
                T: PartialEq,
            {
                self.iter().any(|other| other == value)
            }

            /// Drops every value. O(n).
            pub fn clear(&mut self) {
                /// Goes on with the rest if a destructor panics.
                struct Rest<'a, T, A: Allocator>(&'a mut $list<T, A>);

                impl<T, A: Allocator> Drop for Rest<'_, T, A> {
                    fn drop(&mut self) {
                        while self.0.pop_front().is_some() {}
                    }
                }

                let rest = Rest(self);
                while rest.0.pop_front().is_some() {}
            }

            /// Keeps only the values that `keep` accepts. O(n).
            pub fn retain(&mut self, mut keep: impl FnMut(&T) -> bool) {
                self.retain_mut(|value| keep(value));
            }

            /// Moves all of `other`'s values to the back, in O(1). Panics if the two are on
            /// different allocators.
            #[track_caller]
            pub fn append(&mut self, other: &mut Self)
            where
                A: $crate::SameAllocator,
            {
                if let Err(error) = self.try_append(other) {
                    panic!("{error}");
                }
            }

            /// Adds values at the back. If the allocator refuses, the error has the rest. Takes
            /// time in proportion to their number.
            pub fn try_extend<I: IntoIterator<Item = T>>(
                &mut self,
                values: I,
            ) -> Result<(), ReserveError<$crate::Rejected<I>>> {
                $crate::error::try_each(values, |value| self.try_push_back(value))
            }

            /// As `clone`, but a refusal by the allocator is an error. O(n).
            pub fn try_clone(&self) -> Result<Self, ReserveError>
            where
                T: Clone,
                A: Clone,
            {
                let mut copy = Self::new_in(self.allocator().clone());
                copy.try_extend(self.iter().cloned()).map_err(|error| error.without_value())?;
                Ok(copy)
            }
        }

        impl<T, A: Allocator> Drop for $list<T, A> {
            fn drop(&mut self) {
                self.clear();
            }
        }

        impl<T, A: Allocator + Default> Default for $list<T, A> {
            fn default() -> Self {
                Self::new_in(A::default())
            }
        }

        impl<T: Clone, A: Allocator + Clone> Clone for $list<T, A> {
            #[track_caller]
            fn clone(&self) -> Self {
                mem_alloc::internal::or_panic(self.try_clone())
            }
        }

        impl<T: core::fmt::Debug, A: Allocator> core::fmt::Debug for $list<T, A> {
            fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
                f.debug_list().entries(self).finish()
            }
        }

        impl<T: PartialEq, A: Allocator> PartialEq for $list<T, A> {
            fn eq(&self, other: &Self) -> bool {
                self.len() == other.len() && self.iter().eq(other)
            }
        }

        impl<T: Eq, A: Allocator> Eq for $list<T, A> {}

        impl<T: PartialOrd, A: Allocator> PartialOrd for $list<T, A> {
            fn partial_cmp(&self, other: &Self) -> Option<core::cmp::Ordering> {
                self.iter().partial_cmp(other)
            }
        }

        impl<T: Ord, A: Allocator> Ord for $list<T, A> {
            fn cmp(&self, other: &Self) -> core::cmp::Ordering {
                self.iter().cmp(other)
            }
        }

        impl<T: core::hash::Hash, A: Allocator> core::hash::Hash for $list<T, A> {
            fn hash<H: core::hash::Hasher>(&self, state: &mut H) {
                state.write_usize(self.len());
                self.iter().for_each(|value| value.hash(state));
            }
        }

        impl<T, A: Allocator> Extend<T> for $list<T, A> {
            #[track_caller]
            fn extend<I: IntoIterator<Item = T>>(&mut self, values: I) {
                mem_alloc::internal::or_panic(self.try_extend(values));
            }
        }

        impl<'a, T: Copy + 'a, A: Allocator> Extend<&'a T> for $list<T, A> {
            #[track_caller]
            fn extend<I: IntoIterator<Item = &'a T>>(&mut self, values: I) {
                self.extend(values.into_iter().copied());
            }
        }

        impl<T> FromIterator<T> for $list<T> {
            fn from_iter<I: IntoIterator<Item = T>>(values: I) -> Self {
                let mut list = Self::new();
                list.extend(values);
                list
            }
        }

        impl<T, const N: usize> From<[T; N]> for $list<T> {
            fn from(values: [T; N]) -> Self {
                Self::from_iter(values)
            }
        }

        impl<'a, T, A: Allocator> IntoIterator for &'a $list<T, A> {
            type Item = &'a T;
            type IntoIter = Iter<'a, T>;

            fn into_iter(self) -> Iter<'a, T> {
                self.iter()
            }
        }

        impl<'a, T, A: Allocator> IntoIterator for &'a mut $list<T, A> {
            type Item = &'a mut T;
            type IntoIter = IterMut<'a, T>;

            fn into_iter(self) -> IterMut<'a, T> {
                self.iter_mut()
            }
        }

        /// A list's values, moved out from the front.
        #[derive(Clone)]
        pub struct IntoIter<T, A: Allocator = Global>($list<T, A>);

        impl<T> Default for IntoIter<T> {
            fn default() -> Self {
                Self($list::new())
            }
        }

        impl<T, A: Allocator> IntoIterator for $list<T, A> {
            type Item = T;
            type IntoIter = IntoIter<T, A>;

            fn into_iter(self) -> IntoIter<T, A> {
                IntoIter(self)
            }
        }

        impl<T, A: Allocator> Iterator for IntoIter<T, A> {
            type Item = T;

            #[inline]
            fn next(&mut self) -> Option<T> {
                self.0.pop_front()
            }

            fn size_hint(&self) -> (usize, Option<usize>) {
                (self.0.len(), Some(self.0.len()))
            }
        }

        impl<T, A: Allocator> ExactSizeIterator for IntoIter<T, A> {}
        impl<T, A: Allocator> core::iter::FusedIterator for IntoIter<T, A> {}

        impl<T: core::fmt::Debug, A: Allocator> core::fmt::Debug for IntoIter<T, A> {
            fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
                f.debug_tuple("IntoIter").field(&self.0).finish()
            }
        }

        // Moving the list moves no value.
        impl<T, A: Allocator + Unpin> Unpin for $list<T, A> {}


        $crate::node::list_iterator!(
            /// A list's values, from the front.
            Iter, &'a T, as_ref
        );
        $crate::node::list_iterator!(
            /// A list's values, mutably, from the front.
            IterMut, &'a mut T, as_mut
        );

        impl<T> Clone for Iter<'_, T> {
            fn clone(&self) -> Self {
                Self { walk: self.walk.clone(), borrow: PhantomData }
            }
        }
    };
}
pub(crate) use list_shell;
