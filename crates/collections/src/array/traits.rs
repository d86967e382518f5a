//! The standard traits, which treat an array as its slice.

use alloc::vec::Vec;
use core::borrow::{Borrow, BorrowMut};
use core::cmp::Ordering;
use core::fmt;
use core::hash::{Hash, Hasher};
use core::ops::{Deref, DerefMut, Index, IndexMut};
use core::slice::SliceIndex;

use mem_alloc::api::Allocator;

use super::{Array, Block};
use crate::error::OrPanic;
use crate::growth::Growth;

impl<T, A: Allocator + Default, G: Growth> Default for Array<T, A, G> {
    #[inline]
    fn default() -> Self {
        Self::on(Block::new(A::default()))
    }
}

impl<T: Clone, A: Allocator + Clone, G: Growth> Clone for Array<T, A, G> {
    #[track_caller]
    fn clone(&self) -> Self {
        self.try_clone().or_panic()
    }

    #[track_caller]
    fn clone_from(&mut self, source: &Self) {
        if self.try_reserve(source.len().saturating_sub(self.len())).is_err() {
            *self = source.clone();
            return;
        }
        self.truncate(source.len());
        let (reused, rest) = source.split_at(self.len());
        self.clone_from_slice(reused);
        self.extend_from_slice(rest);
    }
}

impl<T, A: Allocator, G: Growth> Deref for Array<T, A, G> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        self.as_slice()
    }
}

impl<T, A: Allocator, G: Growth> DerefMut for Array<T, A, G> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        self.as_mut_slice()
    }
}

impl<T, I: SliceIndex<[T]>, A: Allocator, G: Growth> Index<I> for Array<T, A, G> {
    type Output = I::Output;

    #[inline]
    fn index(&self, index: I) -> &I::Output {
        &self.as_slice()[index]
    }
}

impl<T, I: SliceIndex<[T]>, A: Allocator, G: Growth> IndexMut<I> for Array<T, A, G> {
    #[inline]
    fn index_mut(&mut self, index: I) -> &mut I::Output {
        &mut self.as_mut_slice()[index]
    }
}

impl<T, A: Allocator, G: Growth> AsRef<[T]> for Array<T, A, G> {
    fn as_ref(&self) -> &[T] {
        self
    }
}

impl<T, A: Allocator, G: Growth> AsMut<[T]> for Array<T, A, G> {
    fn as_mut(&mut self) -> &mut [T] {
        self
    }
}

impl<T, A: Allocator, G: Growth> Borrow<[T]> for Array<T, A, G> {
    fn borrow(&self) -> &[T] {
        self
    }
}

impl<T, A: Allocator, G: Growth> BorrowMut<[T]> for Array<T, A, G> {
    fn borrow_mut(&mut self) -> &mut [T] {
        self
    }
}

impl<T: fmt::Debug, A: Allocator, G: Growth> fmt::Debug for Array<T, A, G> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_slice().fmt(f)
    }
}

impl<T: Hash, A: Allocator, G: Growth> Hash for Array<T, A, G> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.as_slice().hash(state);
    }
}

macro_rules! impl_eq {
    ($([$($generics:tt)*] $left:ty, $right:ty;)*) => {$(
        impl<T: PartialEq<U>, U, A: Allocator, G: Growth, $($generics)*> PartialEq<$right> for $left {
            #[inline]
            fn eq(&self, other: &$right) -> bool {
                self[..] == other[..]
            }
        }
    )*};
}

impl_eq! {
    [B: Allocator, H: Growth] Array<T, A, G>, Array<U, B, H>;
    [] Array<T, A, G>, [U];
    [] Array<T, A, G>, &[U];
    [] Array<T, A, G>, &mut [U];
    [] Array<T, A, G>, Vec<U>;
    [const N: usize] Array<T, A, G>, [U; N];
    [const N: usize] Array<T, A, G>, &[U; N];
    [] [T], Array<U, A, G>;
    [] &[T], Array<U, A, G>;
    [] Vec<T>, Array<U, A, G>;
}

impl<T: Eq, A: Allocator, G: Growth> Eq for Array<T, A, G> {}

impl<T: PartialOrd, A: Allocator, G: Growth> PartialOrd for Array<T, A, G> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        self.as_slice().partial_cmp(other.as_slice())
    }
}

impl<T: Ord, A: Allocator, G: Growth> Ord for Array<T, A, G> {
    fn cmp(&self, other: &Self) -> Ordering {
        self.as_slice().cmp(other.as_slice())
    }
}

/// A write that does not fit adds nothing, and fails with `OutOfMemory` without using the heap.
#[cfg(feature = "std")]
impl<A: Allocator, G: Growth> std::io::Write for Array<u8, A, G> {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.write_all(bytes).map(|()| bytes.len())
    }

    #[inline]
    fn write_all(&mut self, bytes: &[u8]) -> std::io::Result<()> {
        self.try_push_bytes(bytes).map_err(|_| std::io::ErrorKind::OutOfMemory.into())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}
