//! The methods and traits that both lists have.

/// The safe methods and the traits of a list that has `new_in`, `empty_in`, `allocator`, `len`,
/// `iter`, `iter_mut`, `back_mut`, `try_push_front`, `try_push_back`, `pop_front`, `free_spares` and
/// `try_append`. It defines the iterators. The list may have a third parameter, after `T` and `A`.
macro_rules! list_shell {
    ($list:ident $(, $nodes:ident: $bound:ident = $default:ident)?) => {
        impl<T> $list<T> {
            /// An empty list on the global allocator.
            #[must_use]
            pub const fn new() -> Self {
                Self::new_in(Global)
            }
        }

        impl<T, A: Allocator$(, $nodes: $bound)?> $list<T, A$(, $nodes)?> {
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

            /// [`push_front`](Self::push_front), which lends the new value.
            #[inline]
            #[track_caller]
            #[must_use = "use `push_front` if the reference is not needed"]
            pub fn push_front_mut(&mut self, value: T) -> &mut T {
                mem_alloc::internal::or_panic(self.try_push_front_mut(value))
            }

            /// As [`push_front_mut`](Self::push_front_mut), but a refusal gives the value back.
            #[inline]
            pub fn try_push_front_mut(&mut self, value: T) -> Result<&mut T, ReserveError<T>> {
                self.try_push_front(value).map(|()| self.front_mut().expect("a value was just added"))
            }

            /// [`push_back`](Self::push_back), which lends the new value.
            #[inline]
            #[track_caller]
            #[must_use = "use `push_back` if the reference is not needed"]
            pub fn push_back_mut(&mut self, value: T) -> &mut T {
                mem_alloc::internal::or_panic(self.try_push_back_mut(value))
            }

            /// As [`push_back_mut`](Self::push_back_mut), but a refusal gives the value back.
            #[inline]
            pub fn try_push_back_mut(&mut self, value: T) -> Result<&mut T, ReserveError<T>> {
                self.try_push_back(value).map(|()| self.back_mut().expect("a value was just added"))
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
                struct Rest<'a, T, A: Allocator$(, $nodes: $bound)?>(&'a mut $list<T, A$(, $nodes)?>);

                impl<T, A: Allocator$(, $nodes: $bound)?> Drop for Rest<'_, T, A$(, $nodes)?> {
                    fn drop(&mut self) {
                        while self.0.pop_front().is_some() {}
                        self.0.free_spares();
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
                let mut copy = Self::empty_in(self.allocator().clone());
                copy.try_extend(self.iter().cloned()).map_err(|error| error.without_value())?;
                Ok(copy)
            }
        }

        impl<T, A: Allocator$(, $nodes: $bound)?> Drop for $list<T, A$(, $nodes)?> {
            fn drop(&mut self) {
                self.clear();
            }
        }

        impl<T, A: Allocator + Default$(, $nodes: $bound)?> Default for $list<T, A$(, $nodes)?> {
            fn default() -> Self {
                Self::empty_in(A::default())
            }
        }

        impl<T: Clone, A: Allocator + Clone$(, $nodes: $bound)?> Clone for $list<T, A$(, $nodes)?> {
            #[track_caller]
            fn clone(&self) -> Self {
                mem_alloc::internal::or_panic(self.try_clone())
            }
        }

        impl<T: core::fmt::Debug, A: Allocator$(, $nodes: $bound)?> core::fmt::Debug for $list<T, A$(, $nodes)?> {
            fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
                f.debug_list().entries(self).finish()
            }
        }

        impl<T: PartialEq, A: Allocator$(, $nodes: $bound)?> PartialEq for $list<T, A$(, $nodes)?> {
            fn eq(&self, other: &Self) -> bool {
                self.len() == other.len() && self.iter().eq(other)
            }
        }

        impl<T: Eq, A: Allocator$(, $nodes: $bound)?> Eq for $list<T, A$(, $nodes)?> {}

        impl<T: PartialOrd, A: Allocator$(, $nodes: $bound)?> PartialOrd for $list<T, A$(, $nodes)?> {
            fn partial_cmp(&self, other: &Self) -> Option<core::cmp::Ordering> {
                self.iter().partial_cmp(other)
            }
        }

        impl<T: Ord, A: Allocator$(, $nodes: $bound)?> Ord for $list<T, A$(, $nodes)?> {
            fn cmp(&self, other: &Self) -> core::cmp::Ordering {
                self.iter().cmp(other)
            }
        }

        impl<T: core::hash::Hash, A: Allocator$(, $nodes: $bound)?> core::hash::Hash for $list<T, A$(, $nodes)?> {
            fn hash<S: core::hash::Hasher>(&self, state: &mut S) {
                state.write_usize(self.len());
                self.iter().for_each(|value| value.hash(state));
            }
        }

        impl<T, A: Allocator$(, $nodes: $bound)?> Extend<T> for $list<T, A$(, $nodes)?> {
            #[track_caller]
            fn extend<I: IntoIterator<Item = T>>(&mut self, values: I) {
                mem_alloc::internal::or_panic(self.try_extend(values));
            }
        }

        impl<'a, T: Copy + 'a, A: Allocator$(, $nodes: $bound)?> Extend<&'a T> for $list<T, A$(, $nodes)?> {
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

        impl<'a, T, A: Allocator$(, $nodes: $bound)?> IntoIterator for &'a $list<T, A$(, $nodes)?> {
            type Item = &'a T;
            type IntoIter = Iter<'a, T>;

            fn into_iter(self) -> Iter<'a, T> {
                self.iter()
            }
        }

        impl<'a, T, A: Allocator$(, $nodes: $bound)?> IntoIterator for &'a mut $list<T, A$(, $nodes)?> {
            type Item = &'a mut T;
            type IntoIter = IterMut<'a, T>;

            fn into_iter(self) -> IterMut<'a, T> {
                self.iter_mut()
            }
        }

        /// A list's values, moved out from the front.
        pub struct IntoIter<T, A: Allocator = Global $(, $nodes: $bound = $default)?>(
            $list<T, A$(, $nodes)?>,
        );

        impl<T: Clone, A: Allocator + Clone$(, $nodes: $bound)?> Clone for IntoIter<T, A$(, $nodes)?> {
            fn clone(&self) -> Self {
                Self(self.0.clone())
            }
        }

        impl<T> Default for IntoIter<T> {
            fn default() -> Self {
                Self($list::new())
            }
        }

        impl<T, A: Allocator$(, $nodes: $bound)?> IntoIterator for $list<T, A$(, $nodes)?> {
            type Item = T;
            type IntoIter = IntoIter<T, A$(, $nodes)?>;

            fn into_iter(self) -> IntoIter<T, A$(, $nodes)?> {
                IntoIter(self)
            }
        }

        impl<T, A: Allocator$(, $nodes: $bound)?> Iterator for IntoIter<T, A$(, $nodes)?> {
            type Item = T;

            #[inline]
            fn next(&mut self) -> Option<T> {
                self.0.pop_front()
            }

            fn size_hint(&self) -> (usize, Option<usize>) {
                (self.0.len(), Some(self.0.len()))
            }
        }

        impl<T, A: Allocator$(, $nodes: $bound)?> ExactSizeIterator for IntoIter<T, A$(, $nodes)?> {}
        impl<T, A: Allocator$(, $nodes: $bound)?> core::iter::FusedIterator for IntoIter<T, A$(, $nodes)?> {}

        impl<T: core::fmt::Debug, A: Allocator$(, $nodes: $bound)?> core::fmt::Debug for IntoIter<T, A$(, $nodes)?> {
            fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
                f.debug_tuple("IntoIter").field(&self.0).finish()
            }
        }

        // Moving the list moves no value.
        impl<T, A: Allocator + Unpin$(, $nodes: $bound)?> Unpin for $list<T, A$(, $nodes)?> {}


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
