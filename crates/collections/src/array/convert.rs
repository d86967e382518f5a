//! Conversions to and from an array.

use alloc::borrow::Cow;
use alloc::boxed::Box as StdBox;
use alloc::rc::Rc;
use alloc::vec::Vec;
use core::ptr::{self, NonNull};

use mem_alloc::api::{Allocator, Box, Global, Layout};
use mem_alloc::internal::or_panic;

use super::{Array, Block};
use crate::Rejected;
use crate::elements::Storage;
use crate::error::{ReserveError, ReserveErrorKind};
use crate::growth::Growth;

impl<T: Clone> Array<T> {
    /// An array of `len` clones of `value`. O(`len`).
    #[inline]
    #[track_caller]
    #[must_use]
    pub fn from_elem(value: T, len: usize) -> Self {
        Self::from_elem_in(value, len, Global)
    }

    /// [`from_elem`](Self::from_elem), or an error that holds `value`.
    #[inline]
    pub fn try_from_elem(value: T, len: usize) -> Result<Self, ReserveError<T>> {
        Self::try_from_elem_in(value, len, Global)
    }
}

impl<T, A: Allocator> Array<T, A> {
    /// Collects `items` on `allocator`. Takes time in proportion to their number.
    #[inline]
    #[track_caller]
    #[must_use]
    pub fn from_iter_in(items: impl IntoIterator<Item = T>, allocator: A) -> Self {
        or_panic(Self::try_from_iter_in(items, allocator))
    }

    /// [`from_iter_in`](Self::from_iter_in), or an error that holds every item: an array of those
    /// that fitted, and an iterator over the rest.
    #[inline]
    pub fn try_from_iter_in<I: IntoIterator<Item = T>>(
        items: I,
        allocator: A,
    ) -> Result<Self, ReserveError<(Self, Rejected<I>)>> {
        let mut array = Self::new_in(allocator);
        match array.try_extend(items) {
            Ok(()) => Ok(array),
            Err(error) => Err(error.map(|rest| (array, rest))),
        }
    }

    /// Clones `values` onto `allocator`. Takes time in proportion to their number.
    #[inline]
    #[track_caller]
    #[must_use]
    pub fn from_slice_in(values: &[T], allocator: A) -> Self
    where
        T: Clone,
    {
        or_panic(Self::try_from_slice_in(values, allocator))
    }

    /// [`from_slice_in`](Self::from_slice_in), or an error.
    #[inline]
    pub fn try_from_slice_in(values: &[T], allocator: A) -> Result<Self, ReserveError>
    where
        T: Clone,
    {
        let mut array = Self::try_with_capacity_in(values.len(), allocator)?;
        array.try_extend_from_slice(values)?;
        Ok(array)
    }

    /// An array of `len` clones of `value` on `allocator`. O(`len`).
    #[inline]
    #[track_caller]
    #[must_use]
    pub fn from_elem_in(value: T, len: usize, allocator: A) -> Self
    where
        T: Clone,
    {
        or_panic(Self::try_from_elem_in(value, len, allocator))
    }

    /// [`from_elem_in`](Self::from_elem_in), or an error that holds `value`.
    #[inline]
    pub fn try_from_elem_in(value: T, len: usize, allocator: A) -> Result<Self, ReserveError<T>>
    where
        T: Clone,
    {
        match Self::try_with_capacity_in(len, allocator) {
            Ok(mut array) => array.try_resize(len, value).map(|()| array),
            Err(error) => Err(error.with(value)),
        }
    }
}

impl<T, A: Allocator, G: Growth> Array<T, A, G> {
    /// Gives up the elements for as long as the allocator lives. They are never dropped.
    #[inline]
    pub fn leak<'a>(self) -> &'a mut [T]
    where
        A: 'a,
    {
        let mut this = core::mem::ManuallyDrop::new(self);
        // SAFETY: neither the block nor the allocator is ever dropped, and the allocator is valid
        // for `'a`.
        unsafe { core::slice::from_raw_parts_mut(this.as_mut_ptr(), this.len()) }
    }

    /// Gives the unused capacity back, and boxes the elements. Shrinking may copy every element.
    #[inline]
    #[track_caller]
    pub fn into_boxed_slice(self) -> Box<[T], A> {
        or_panic(self.try_into_boxed_slice())
    }

    /// [`into_boxed_slice`](Self::into_boxed_slice), or an error that holds the array if the
    /// allocator refuses to shrink its block.
    #[inline]
    pub fn try_into_boxed_slice(mut self) -> Result<Box<[T], A>, ReserveError<Self>> {
        let base = match self.try_block_for_box() {
            Ok(base) => base,
            Err(error) => return Err(error.with(self)),
        };
        let (block, len) = self.elements.into_parts();
        let values = ptr::slice_from_raw_parts_mut(base.as_ptr(), len);
        // SAFETY: the slice's layout fits the block, which was handed over with its values.
        Ok(unsafe { Box::from_raw_in(values, block.into_parts().1) })
    }

    /// Where the elements are, in a block that a box may free with their layout.
    #[inline]
    fn try_block_for_box(&mut self) -> Result<NonNull<T>, ReserveError> {
        self.try_shrink_to(0)?;
        let layout = Layout::for_value(self.as_slice());
        // Unlike std's box, allocator-api2's frees even an empty block, so it needs a real one.
        if layout.size() == 0 && !cfg!(feature = "nightly") {
            let block = self.allocator().allocate(layout);
            return Ok(block.map_err(|_| ReserveErrorKind::Refused(layout))?.cast());
        }
        Ok(self.elements.storage().base())
    }

    /// [`clone`](Clone::clone), or an error. O(n).
    pub fn try_clone(&self) -> Result<Self, ReserveError>
    where
        T: Clone,
        A: Clone,
    {
        let mut clone = self.try_sibling(self.len())?;
        clone.try_extend_from_slice(self)?;
        Ok(clone)
    }
}

impl<T> Array<T> {
    /// Takes over a block of the global allocator, as `Vec`'s does.
    ///
    /// # Safety
    ///
    /// The three are from [`into_raw_parts`](Self::into_raw_parts), or would do for a `Vec`.
    #[must_use]
    pub unsafe fn from_raw_parts(base: *mut T, len: usize, capacity: usize) -> Self {
        let capacity = if size_of::<T>() == 0 { usize::MAX } else { capacity };
        // SAFETY: the caller's promise. `Global` is the allocator that a `Vec` uses.
        unsafe {
            Self::from_block(Block::from_parts(NonNull::new_unchecked(base), capacity, Global), len)
        }
    }

    /// Gives up the block without freeing it: its address, the length and the capacity.
    #[must_use = "losing the address leaks the block"]
    pub fn into_raw_parts(self) -> (*mut T, usize, usize) {
        let mut this = core::mem::ManuallyDrop::new(self);
        (this.as_mut_ptr(), this.len(), this.capacity())
    }
}

impl<T, const N: usize, A: Allocator, G: Growth> Array<[T; N], A, G> {
    /// The elements of all the inner arrays, in the same block. Panics if there are more than
    /// `usize::MAX`, as only zero-sized ones can be.
    #[must_use]
    #[track_caller]
    pub fn into_flattened(self) -> Array<T, A, G> {
        let len = self.len().checked_mul(N).expect("the flattened length overflows");
        let capacity = self.capacity().saturating_mul(N);
        let (base, allocator) = self.into_block().0.into_parts();
        // SAFETY: `N` values have the layout of one inner array, so the block and its values are
        // the same. The capacity saturates only if they take no bytes.
        unsafe { Array::from_block(Block::from_parts(base.cast(), capacity, allocator), len) }
    }
}

/// `From` for whatever lends a slice.
macro_rules! impl_from_slice {
    ($([$($generics:tt)*] $source:ty;)*) => {$(
        impl<T: Clone, $($generics)*> From<$source> for Array<T> {
            fn from(values: $source) -> Self {
                Self::from_slice_in(&values[..], Global)
            }
        }
    )*};
}

impl_from_slice! {
    [] &[T];
    [] &mut [T];
    [const N: usize] &[T; N];
    [const N: usize] &mut [T; N];
}

impl From<&str> for Array<u8> {
    fn from(text: &str) -> Self {
        text.as_bytes().into()
    }
}

impl<T, const N: usize> From<[T; N]> for Array<T> {
    fn from(values: [T; N]) -> Self {
        let mut array = Self::with_capacity(N);
        array.extend(values);
        array
    }
}

/// Takes over the block, in O(1).
impl<T> From<Vec<T>> for Array<T> {
    fn from(values: Vec<T>) -> Self {
        let (base, len, capacity) = values.into_raw_parts();
        // SAFETY: they are a `Vec`'s.
        unsafe { Self::from_raw_parts(base, len, capacity) }
    }
}

/// Takes over the block, in O(1).
impl<T> From<StdBox<[T]>> for Array<T> {
    fn from(values: StdBox<[T]>) -> Self {
        values.into_vec().into()
    }
}

impl<T: Clone> From<Cow<'_, [T]>> for Array<T> {
    fn from(values: Cow<'_, [T]>) -> Self {
        values.into_owned().into()
    }
}

impl<'a, T: Clone, A: Allocator, G: Growth> From<&'a Array<T, A, G>> for Cow<'a, [T]> {
    fn from(array: &'a Array<T, A, G>) -> Self {
        Cow::Borrowed(array)
    }
}

/// `From` an array, for whatever std makes of a `Vec`.
macro_rules! impl_into_std {
    ($($target:ty $(where T: $bound:ident)?;)*) => {$(
        /// Moves the elements to a new block.
        impl<T $(: $bound)?, A: Allocator, G: Growth> From<Array<T, A, G>> for $target {
            fn from(array: Array<T, A, G>) -> Self {
                array.into_iter().collect()
            }
        }
    )*};
}

impl_into_std! {
    Vec<T>;
    StdBox<[T]>;
    Rc<[T]>;
    Cow<'_, [T]> where T: Clone;
}

/// Moves the elements to a new block.
#[cfg(target_has_atomic = "ptr")]
impl<T, A: Allocator, G: Growth> From<Array<T, A, G>> for alloc::sync::Arc<[T]> {
    fn from(array: Array<T, A, G>) -> Self {
        array.into_iter().collect()
    }
}

/// Gives the array back if its length is not `N`.
impl<T, A: Allocator, G: Growth, const N: usize> TryFrom<Array<T, A, G>> for [T; N] {
    type Error = Array<T, A, G>;

    fn try_from(array: Array<T, A, G>) -> Result<Self, Self::Error> {
        if array.len() != N {
            return Err(array);
        }
        let mut values = array.into_iter();
        Ok(core::array::from_fn(|_| values.next().expect("the length is N")))
    }
}
