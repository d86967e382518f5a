//! Handles, and the types that they can name.

use core::fmt;
use core::hash::{Hash, Hasher};
use core::marker::PhantomData;
use core::num::NonZeroU64;
use core::ptr::NonNull;

use crate::BlockId;
use crate::blocks::id::Owner;

/// Names a value in a [`Heap`](crate::Heap), wherever it moves. It is `Copy` and 12 bytes, and
/// owns nothing. Once the value is freed it is dead for ever, and no other heap accepts it.
///
/// It hashes and prints alike in every run that allocates and frees alike, however the heap was
/// defragmented meanwhile.
pub struct Handle<T: ?Sized> {
    pub(super) key: Key,
    invariant: PhantomData<fn(*const T) -> *const T>,
}

static_assertions::assert_eq_size!(Option<Handle<[u8]>>, [u32; 3]);

/// A [`BlockId`] in the form that is quickest to look up.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(C, packed(4))]
pub(super) struct Key {
    /// The owner, and below it the index.
    name: NonZeroU64,
    pub(super) generation: u32,
}

impl Key {
    /// The index if this is `owner`'s key, and otherwise a number above every index. So the check
    /// of a table's bounds also refuses a foreign handle.
    #[inline(always)]
    pub(super) fn index_for(self, owner: Owner) -> u64 {
        let name = self.name;
        name.get() ^ u64::from(owner.get()) << u32::BITS
    }
}

impl From<BlockId> for Key {
    #[inline(always)]
    fn from(BlockId { owner, index, generation }: BlockId) -> Self {
        let name = u64::from(owner.get()) << u32::BITS | u64::from(index);
        Self { name: NonZeroU64::new(name).expect("an owner is not 0"), generation }
    }
}

impl<T: ?Sized> Handle<T> {
    #[inline]
    pub(super) fn new(id: BlockId) -> Self {
        Self { key: id.into(), invariant: PhantomData }
    }

    /// The block's name in a [`Move`](crate::Move).
    #[inline]
    #[must_use]
    pub fn block(self) -> BlockId {
        let Key { name, generation } = self.key;
        let owner = Owner::new((name.get() >> u32::BITS) as u32).expect("a name has an owner");
        BlockId { owner, index: name.get() as u32, generation }
    }
}

/// Undoes [`Handle::block`].
///
/// # Safety
///
/// The handle is used only with heaps in which every block is a `[u8]`.
#[inline]
#[must_use]
pub unsafe fn handle_of_bytes(block: BlockId) -> Handle<[u8]> {
    Handle::new(block)
}

impl<T: ?Sized> Clone for Handle<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: ?Sized> Copy for Handle<T> {}

impl<T: ?Sized> PartialEq for Handle<T> {
    fn eq(&self, other: &Self) -> bool {
        self.key == other.key
    }
}

impl<T: ?Sized> Eq for Handle<T> {}

impl<T: ?Sized> Hash for Handle<T> {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.block().hash(state);
    }
}

impl<T: ?Sized> fmt::Debug for Handle<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Handle({}v{})", self.block().index, self.block().version())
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
        /// Whether it is a slice or a `str`.
        const HAS_LEN: bool = true;

        /// A pointer to the value at `address`. `len` is called only for a slice or a `str`.
        fn at(address: NonNull<u8>, len: impl FnOnce() -> usize) -> NonNull<Self>;
    }

    impl<T> Shape for T {
        const HAS_LEN: bool = false;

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
