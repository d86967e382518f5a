//! Handles, and the types that they can name.

use core::fmt;
use core::hash::{Hash, Hasher};
use core::marker::PhantomData;
use core::ptr::NonNull;

use crate::BlockId;

/// Names a value in a [`Heap`](crate::Heap), wherever it moves. It is `Copy` and 16 bytes, and
/// owns nothing. Once the value is freed it is dead for ever, and no other heap accepts it.
pub struct Handle<T: ?Sized> {
    pub(super) id: BlockId,
    invariant: PhantomData<fn(*const T) -> *const T>,
}

static_assertions::assert_eq_size!(Option<Handle<[u8]>>, [u64; 2]);

impl<T: ?Sized> Handle<T> {
    #[inline]
    pub(super) fn new(id: BlockId) -> Self {
        Self { id, invariant: PhantomData }
    }

    /// The block's name in a [`Move`](crate::Move).
    #[inline]
    #[must_use]
    pub fn block(self) -> BlockId {
        self.id
    }
}

impl<T: ?Sized> Clone for Handle<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: ?Sized> Copy for Handle<T> {}

impl<T: ?Sized> PartialEq for Handle<T> {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl<T: ?Sized> Eq for Handle<T> {}

impl<T: ?Sized> Hash for Handle<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.id.hash(state);
    }
}

impl<T: ?Sized> fmt::Debug for Handle<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let BlockId { owner, index, generation } = self.id;
        write!(f, "Handle({index}v{generation} of heap {owner})")
    }
}

/// What a heap can hold: any sized type, a slice or a `str`, if it is `Send + Sync + 'static`.
/// The trait is sealed.
pub trait Stored: Send + Sync + 'static + sealed::Shape {}

impl<T: Send + Sync + 'static> Stored for T {}
impl<T: Send + Sync + 'static> Stored for [T] {}
impl Stored for str {}

pub(crate) mod sealed {
    use super::NonNull;

    pub trait Shape {
        /// A pointer to the value at `address`. `len` is called only for a slice or a `str`.
        fn at(address: NonNull<u8>, len: impl FnOnce() -> usize) -> NonNull<Self>;
    }

    impl<T> Shape for T {
        #[inline(always)]
        fn at(address: NonNull<u8>, _: impl FnOnce() -> usize) -> NonNull<T> {
            address.cast()
        }
    }

    impl<T> Shape for [T] {
        #[inline(always)]
        fn at(address: NonNull<u8>, len: impl FnOnce() -> usize) -> NonNull<[T]> {
            NonNull::slice_from_raw_parts(address.cast(), len())
        }
    }

    impl Shape for str {
        #[inline(always)]
        fn at(address: NonNull<u8>, len: impl FnOnce() -> usize) -> NonNull<str> {
            let bytes = NonNull::slice_from_raw_parts(address, len());
            // SAFETY: the address is that of a `NonNull`.
            unsafe { NonNull::new_unchecked(bytes.as_ptr() as *mut str) }
        }
    }
}
