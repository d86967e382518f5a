//! A growing array of plain values that never moves, so that growing it is never a pause.
//!
//! Invariants:
//! 1. The first `len` elements are committed and built.
//! 2. The elements from `zero_from` on are all zeroes once they are committed.

use core::fmt;
use core::marker::PhantomData;
use core::mem::MaybeUninit;
use core::ops::{Deref, DerefMut, Range};
use core::ptr::NonNull;

use super::region::Region;
use super::span::Span;
use super::virtual_memory::Virtual;
use crate::AllocError;
use crate::pages::{Contents, Owner};

/// # Safety
///
/// All zeroes are a valid value of the type, and so is a valid value with any of its bytes zeroed.
pub unsafe trait Zeroable {}

macro_rules! zeroable {
    ($($type:ty),*) => {
        // SAFETY: every pattern of bits is a number.
        $(unsafe impl Zeroable for $type {})*
    };
}
zeroable!(u8, u16, u32, u64, usize);
// SAFETY: each element is valid with any of its bytes zeroed.
unsafe impl<T: Zeroable, const N: usize> Zeroable for [T; N] {}
// SAFETY: any bytes will do.
unsafe impl<T> Zeroable for MaybeUninit<T> {}

/// The column under every table that grows in place. Only the pages that it has written cost
/// memory, and its elements are never dropped.
pub struct Column<T> {
    region: Region,
    len: usize,
    zero_from: usize,
    owns: PhantomData<T>,
}

impl<T> Column<T> {
    /// Reserves room for `capacity` elements. Neither this nor growing waits for a lock, unless the
    /// column has been truncated.
    pub fn try_new(capacity: usize, owner: Owner) -> Result<Self, AllocError> {
        Self::try_on(capacity, |backing| backing.owned_by(owner))
    }

    /// An empty column to take this one's place, with the same capacity and the same payer.
    pub fn try_successor(&self, owner: Owner) -> Result<Self, AllocError> {
        let payer = self.region.span().payer();
        Self::try_on(self.capacity(), |backing| backing.owned_by(owner).paid_by(payer))
    }

    fn try_on(capacity: usize, own: impl FnOnce(Virtual) -> Virtual) -> Result<Self, AllocError> {
        const { assert!(size_of::<T>() != 0 && !core::mem::needs_drop::<T>()) };
        const { assert!(align_of::<T>() <= Span::ALIGN) };
        let backing = Virtual::reserve(capacity.saturating_mul(size_of::<T>()), Contents::Zeroes)?;
        let zero_from = if Virtual::IS_PAGED { 0 } else { capacity };
        Ok(Self { region: Region::new(own(backing)), len: 0, zero_from, owns: PhantomData })
    }

    /// How many elements there are. Unlike the slice's method, it makes no reference to them.
    #[inline(always)]
    #[must_use]
    #[allow(clippy::len_without_is_empty, reason = "the slice has it")]
    pub fn len(&self) -> usize {
        self.len
    }

    /// The most elements that there can be.
    #[inline]
    #[must_use]
    pub fn capacity(&self) -> usize {
        self.region.capacity() / size_of::<T>()
    }

    /// The bytes that are committed. Pages that have become idle are the page layer's.
    #[must_use]
    pub fn committed_bytes(&self) -> usize {
        self.region.committed()
    }

    /// How many of those are in memory, in time that grows with them. Where the system does not
    /// tell, all count.
    #[cfg(feature = "std")]
    #[must_use]
    pub fn resident_bytes(&self) -> usize {
        use crate::os::{HUGE_PAGE, resident_bytes};

        let (span, end) = (self.region.span(), self.committed_bytes());
        let parts = (0..end).step_by(HUGE_PAGE).map(|start| start..end.min(start + HUGE_PAGE));
        parts
            .map(|part| span.pages_in(part.clone()).and_then(resident_bytes).unwrap_or(part.len()))
            .sum()
    }

    /// The first element, with the provenance of them all.
    #[inline(always)]
    #[must_use]
    pub fn as_ptr(&self) -> NonNull<T> {
        self.region.as_ptr().cast()
    }

    /// Starts to load the start of an element, which need not exist.
    #[inline(always)]
    pub fn prefetch(&self, index: usize) {
        crate::prefetch::prefetch(self.as_ptr().as_ptr().wrapping_add(index));
    }

    /// False, and nothing changes, if the column is full or the OS refuses.
    #[inline]
    #[must_use]
    pub fn push(&mut self, value: T) -> bool {
        let has_room = self.region.commit((self.len + 1) * size_of::<T>());
        if has_room {
            // SAFETY: the element's place is committed, and a region is aligned for `T`.
            unsafe { self.as_ptr().add(self.len).write(value) };
            self.len += 1;
        }
        has_room
    }

    /// Takes away the last element. Its page stays.
    #[inline]
    pub fn pop(&mut self) -> Option<T> {
        self.zero_from = self.zero_from.max(self.len);
        self.len = self.len.checked_sub(1)?;
        // SAFETY: the element was built (1), and is no longer among those that are.
        Some(unsafe { self.as_ptr().add(self.len).read() })
    }

    /// Builds elements, each from its index, until there are `len`. It fails as `push` does.
    #[must_use]
    pub fn grow_to(&mut self, len: usize, element: impl Fn(usize) -> T) -> bool {
        let has_room = self.region.commit(len.saturating_mul(size_of::<T>()));
        // Found once, since thousands of elements may follow, and Miri inlines nothing.
        let first = self.as_ptr().as_ptr();
        while has_room && self.len < len {
            // SAFETY: the places below `len` are committed, and a region is aligned for `T`.
            unsafe { core::ptr::write(first.add(self.len), element(self.len)) };
            self.len += 1;
        }
        has_room
    }

    /// Keeps the first `len` elements. The pages above them become idle.
    pub fn truncate(&mut self, len: usize) {
        (self.zero_from, self.len) = (self.zero_from.max(self.len), self.len.min(len));
        // SAFETY: nothing beyond the built elements is in use (1).
        unsafe { self.region.retire(self.len * size_of::<T>()) }
    }

    /// Gives back, now, up to `max_bytes` of the pages above the elements, and says how many.
    pub fn trim(&mut self, max_bytes: usize) -> usize {
        // SAFETY: nothing beyond the built elements is in use (1).
        unsafe { self.region.trim(self.len * size_of::<T>(), max_bytes) }
    }

    /// Brings in the pages of some elements, where the OS can do so without writing to them.
    #[cfg(feature = "std")]
    pub(crate) fn populate(&self, elements: Range<usize>) {
        self.region.span().populate(elements.start * size_of::<T>()..elements.end * size_of::<T>());
    }

    /// Touches the pages that the elements up to `len` will have. False if the OS refuses.
    #[must_use]
    pub fn prefault(&mut self, len: usize) -> bool {
        let [live, end] = [self.len, len].map(|len| len.saturating_mul(size_of::<T>()));
        // SAFETY: nothing beyond the built elements is in use (1). Touching writes zeroes (2).
        unsafe { self.region.prefault(live, end) }
    }
}

impl<T: Zeroable> Column<T> {
    /// Adds zeroes until there are `len` elements, and touches no page that is zero already. It
    /// fails as `push` does.
    #[must_use]
    pub fn grow_zeroed(&mut self, len: usize) -> bool {
        let has_room = self.region.commit(len.saturating_mul(size_of::<T>()));
        if has_room && self.len < len {
            let stale = self.zero_from.min(len).saturating_sub(self.len);
            // SAFETY: the places are committed, and all beyond the stale ones are zero (2).
            unsafe { self.as_ptr().add(self.len).write_bytes(0, stale) };
            self.len = len;
        }
        has_room
    }

    /// Gives back the whole pages among `elements`, and says how many bytes that is. Until a byte of
    /// those pages is next written, each read of it finds either its old value or zero.
    ///
    /// # Safety
    ///
    /// No reference to these elements is in use, on any thread, unless they are used as atomics.
    /// A write to one of those that races with this call may be lost.
    pub unsafe fn discard(&self, elements: Range<usize>) -> usize {
        let [start, end] =
            [elements.start, elements.end].map(|at| at.min(self.len) * size_of::<T>());
        // SAFETY: the caller's promise, and zeroed bytes leave the elements valid (1).
        unsafe { self.region.discard(start..end) }
    }

    /// As [`discard`](Self::discard), for an owner that has no pointer to these elements in use.
    pub fn give_back(&mut self, elements: Range<usize>) {
        // SAFETY: the column is borrowed exclusively.
        unsafe { self.discard(elements) };
    }
}

impl<T> Column<MaybeUninit<T>> {
    /// Adds places until there are `len`, and touches none. It fails as `push` does.
    #[inline]
    #[must_use]
    pub fn grow_uninit(&mut self, len: usize) -> bool {
        let has_room = self.region.commit(len.saturating_mul(size_of::<T>()));
        self.len = self.len.max(if has_room { len } else { 0 });
        has_room
    }
}

impl<T> Deref for Column<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        // SAFETY: invariant 1.
        unsafe { NonNull::slice_from_raw_parts(self.as_ptr(), self.len).as_ref() }
    }
}

impl<T> DerefMut for Column<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: invariant 1.
        unsafe { NonNull::slice_from_raw_parts(self.as_ptr(), self.len).as_mut() }
    }
}

impl<T> fmt::Debug for Column<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Column").field("len", &self.len).field("region", &self.region).finish()
    }
}

#[cfg(test)]
mod tests {
    use test_support::{Random, seed};

    use super::*;

    #[test]
    fn a_column_grows_and_shrinks_as_a_vector_does_and_refuses_beyond_its_capacity() {
        const MOST: usize = if cfg!(miri) { 600 } else { 12_000 };
        let (mut column, mut model) =
            (Column::<u64>::try_new(MOST, Owner::TRACKER).unwrap(), std::vec![]);
        let mut random = Random::new(seed(1));
        for _ in 0..if cfg!(miri) { 10 } else { 80 } {
            let len = random.below(MOST + MOST / 8);
            match random.below(5) {
                0 if column.grow_to(len, |at| at as u64 + 1) => {
                    model.extend((model.len()..len).map(|at| at as u64 + 1));
                }
                1 if column.grow_zeroed(len) => model.resize(len.max(model.len()), 0),
                0 | 1 => assert!(len > MOST),
                2 => {
                    column.truncate(len / 2);
                    model.truncate(len / 2);
                }
                3 => assert!(column.trim(len) <= len && column.prefault(len / 2)),
                _ if column.push(7) => model.push(7),
                _ => assert_eq!(model.len(), MOST),
            }
            assert!(*column == *model);
        }
    }
}
