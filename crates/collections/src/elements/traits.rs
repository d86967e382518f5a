//! The standard traits, which treat a sequence as its slice.

/// Takes the type with its bounds, as in `Name<T, A: Allocator>`.
macro_rules! impl_slice_traits {
    ($name:ident<T, $($param:ident: $bound:ident),*>) => {
        impl<T, $($param: $bound),*> core::ops::Deref for $name<T, $($param),*> {
            type Target = [T];

            #[inline]
            fn deref(&self) -> &[T] {
                self.as_slice()
            }
        }

        impl<T, $($param: $bound),*> core::ops::DerefMut for $name<T, $($param),*> {
            #[inline]
            fn deref_mut(&mut self) -> &mut [T] {
                self.as_mut_slice()
            }
        }

        impl<T, I: core::slice::SliceIndex<[T]>, $($param: $bound),*> core::ops::Index<I>
            for $name<T, $($param),*>
        {
            type Output = I::Output;

            #[inline]
            fn index(&self, index: I) -> &I::Output {
                &self.as_slice()[index]
            }
        }

        impl<T, I: core::slice::SliceIndex<[T]>, $($param: $bound),*> core::ops::IndexMut<I>
            for $name<T, $($param),*>
        {
            #[inline]
            fn index_mut(&mut self, index: I) -> &mut I::Output {
                &mut self.as_mut_slice()[index]
            }
        }

        impl<T, $($param: $bound),*> AsRef<[T]> for $name<T, $($param),*> {
            fn as_ref(&self) -> &[T] {
                self
            }
        }

        impl<T, $($param: $bound),*> AsMut<[T]> for $name<T, $($param),*> {
            fn as_mut(&mut self) -> &mut [T] {
                self
            }
        }

        impl<T, $($param: $bound),*> core::borrow::Borrow<[T]> for $name<T, $($param),*> {
            fn borrow(&self) -> &[T] {
                self
            }
        }

        impl<T, $($param: $bound),*> core::borrow::BorrowMut<[T]> for $name<T, $($param),*> {
            fn borrow_mut(&mut self) -> &mut [T] {
                self
            }
        }

        impl<T: core::fmt::Debug, $($param: $bound),*> core::fmt::Debug for $name<T, $($param),*> {
            fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
                core::fmt::Debug::fmt(self.as_slice(), f)
            }
        }

        impl<T: core::hash::Hash, $($param: $bound),*> core::hash::Hash for $name<T, $($param),*> {
            fn hash<H: core::hash::Hasher>(&self, state: &mut H) {
                core::hash::Hash::hash(self.as_slice(), state);
            }
        }

        impl<T: Eq, $($param: $bound),*> Eq for $name<T, $($param),*> {}

        impl<T: PartialOrd, $($param: $bound),*> PartialOrd for $name<T, $($param),*> {
            fn partial_cmp(&self, other: &Self) -> Option<core::cmp::Ordering> {
                self.as_slice().partial_cmp(other.as_slice())
            }
        }

        impl<T: Ord, $($param: $bound),*> Ord for $name<T, $($param),*> {
            fn cmp(&self, other: &Self) -> core::cmp::Ordering {
                self.as_slice().cmp(other.as_slice())
            }
        }

        impl<'a, T, $($param: $bound),*> IntoIterator for &'a $name<T, $($param),*> {
            type Item = &'a T;
            type IntoIter = core::slice::Iter<'a, T>;

            #[inline]
            fn into_iter(self) -> Self::IntoIter {
                self.iter()
            }
        }

        impl<'a, T, $($param: $bound),*> IntoIterator for &'a mut $name<T, $($param),*> {
            type Item = &'a mut T;
            type IntoIter = core::slice::IterMut<'a, T>;

            #[inline]
            fn into_iter(self) -> Self::IntoIter {
                self.iter_mut()
            }
        }

        impl<T, $($param: $bound),*> Extend<T> for $name<T, $($param),*> {
            #[inline]
            #[track_caller]
            fn extend<I: IntoIterator<Item = T>>(&mut self, items: I) {
                mem_alloc::internal::or_panic(self.try_extend(items));
            }
        }

        impl<'a, T: Copy + 'a, $($param: $bound),*> Extend<&'a T> for $name<T, $($param),*> {
            #[inline]
            #[track_caller]
            fn extend<I: IntoIterator<Item = &'a T>>(&mut self, items: I) {
                self.extend(items.into_iter().copied());
            }
        }

        impl<T: PartialEq<U> + Clone, U, $($param: $bound),*> PartialEq<$name<U, $($param),*>>
            for alloc::borrow::Cow<'_, [T]>
        {
            fn eq(&self, other: &$name<U, $($param),*>) -> bool {
                self[..] == other[..]
            }
        }

        /// A write that does not fit adds nothing, and fails without using the heap.
        #[cfg(feature = "std")]
        impl<$($param: $bound),*> std::io::Write for $name<u8, $($param),*> {
            #[inline]
            fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
                self.write_all(bytes).map(|()| bytes.len())
            }

            #[inline]
            fn write_all(&mut self, bytes: &[u8]) -> std::io::Result<()> {
                let pushed = self.elements.try_push_bytes(bytes);
                pushed.map_err(|_| std::io::ErrorKind::OutOfMemory.into())
            }

            fn flush(&mut self) -> std::io::Result<()> {
                Ok(())
            }
        }

        $crate::elements::impl_slice_eq! {
            [$($param: $bound),*] $name<T, $($param),*>, [U];
            [$($param: $bound),*] $name<T, $($param),*>, &[U];
            [$($param: $bound),*] $name<T, $($param),*>, &mut [U];
            [$($param: $bound),*] $name<T, $($param),*>, alloc::vec::Vec<U>;
            [$($param: $bound),*, const N: usize] $name<T, $($param),*>, [U; N];
            [$($param: $bound),*, const N: usize] $name<T, $($param),*>, &[U; N];
            [$($param: $bound),*] [T], $name<U, $($param),*>;
            [$($param: $bound),*] &[T], $name<U, $($param),*>;
            [$($param: $bound),*] &mut [T], $name<U, $($param),*>;
            [$($param: $bound),*] alloc::vec::Vec<T>, $name<U, $($param),*>;
        }
    };
}
pub(crate) use impl_slice_traits;

/// `PartialEq` between a sequence of `T` and one of `U`.
macro_rules! impl_slice_eq {
    ($([$($generics:tt)*] $left:ty, $right:ty;)*) => {$(
        impl<T: PartialEq<U>, U, $($generics)*> PartialEq<$right> for $left {
            #[inline]
            fn eq(&self, other: &$right) -> bool {
                self[..] == other[..]
            }
        }
    )*};
}
pub(crate) use impl_slice_eq;
