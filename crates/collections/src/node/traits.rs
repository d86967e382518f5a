//! The traits that both lists have.

/// The traits and the iterators of a list that has `new`, `empty_in`, `len`, `iter`, `iter_mut`,
/// `pop_front`, `clear`, `try_extend` and `try_clone`. The list may have a third parameter, after `T`
/// and `A`.
macro_rules! impl_list_traits {
    ($list:ident $(, $nodes:ident: $bound:ident = $default:ident)?) => {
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
pub(crate) use impl_list_traits;
