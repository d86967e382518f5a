//! A table in which most indices have no entry, and cost one bit and no page.
//!
//! Invariants:
//! 1. The places of the `present.len() * WORD` first entries are committed, as far as they are in
//!    the region.
//! 2. An entry whose bit is set in `present` is in the region, and is built.

use core::marker::PhantomData;
use core::ptr::NonNull;

use mem_alloc::AllocError;
use mem_alloc::internal::Region;

use super::{Table, region_for};

const WORD: usize = u64::BITS as usize;

#[derive(Debug)]
pub(crate) struct SparseTable<T> {
    region: Region,
    present: Table<u64>,
    owns: PhantomData<T>,
}

impl<T: Copy + Default> SparseTable<T> {
    pub(crate) fn try_new(capacity: usize) -> Result<Self, AllocError> {
        let present = Table::try_new(capacity.div_ceil(WORD))?;
        Ok(Self { region: region_for::<T>(capacity)?, present, owns: PhantomData })
    }

    fn capacity(&self) -> usize {
        self.region.capacity() / size_of::<T>()
    }

    /// Makes sure that the first `len` indices can have entries. False if the table is too small
    /// or the OS refuses.
    #[must_use]
    pub(crate) fn reserve(&mut self, len: usize) -> bool {
        while self.present.len() * WORD < len {
            let end = ((self.present.len() + 1) * WORD).min(self.capacity());
            if !(self.region.commit(end * size_of::<T>()) && self.present.push(0)) {
                return false;
            }
        }
        len <= self.capacity()
    }

    #[inline]
    fn has(&self, index: usize) -> bool {
        self.present[index / WORD] >> (index % WORD) & 1 != 0
    }

    #[inline]
    fn place(&self, index: usize) -> NonNull<T> {
        assert!(index < self.capacity());
        // SAFETY: the place is in the region.
        unsafe { self.region.as_ptr().cast().add(index) }
    }

    /// Panics unless `index` is reserved, as do the other calls.
    #[inline]
    pub(crate) fn get(&self, index: usize) -> Option<T> {
        // SAFETY: invariant 2.
        self.has(index).then(|| unsafe { self.place(index).read() })
    }

    #[inline]
    pub(crate) fn take(&mut self, index: usize) -> Option<T> {
        let entry = self.get(index)?;
        self.present[index / WORD] &= !(1 << (index % WORD));
        Some(entry)
    }

    #[inline]
    pub(crate) fn get_or_default(&mut self, index: usize) -> &mut T {
        let (entry, mut place) = (self.get(index).unwrap_or_default(), self.place(index));
        self.present[index / WORD] |= 1 << (index % WORD);
        // SAFETY: the place is committed (1) and aligned, and is borrowed with the table.
        unsafe {
            place.write(entry);
            place.as_mut()
        }
    }

    /// Touches the pages of the first `len` entries. False if the OS refuses.
    #[must_use]
    pub(crate) fn prefault(&mut self, len: usize) -> bool {
        let len = len.min(self.capacity());
        let reserved = self.reserve(len);
        for index in (0..len).take_while(|_| reserved) {
            if !self.has(index) {
                // SAFETY: the place is committed (1) and aligned, and holds no entry.
                unsafe { self.place(index).write_volatile(T::default()) };
            }
        }
        reserved
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn entries_come_and_go_as_in_an_array_of_options() {
        const LEN: usize = 2 * WORD + 3;
        let (mut table, mut model) = (SparseTable::<usize>::try_new(LEN).unwrap(), [None; LEN]);
        assert!(table.reserve(LEN) && !table.reserve(LEN + 1) && !table.reserve(9 * LEN));
        for step in 0..5 * LEN {
            let index = step * 37 % LEN;
            if step % 3 == 0 {
                assert_eq!(table.take(index), model[index].take());
            } else {
                *table.get_or_default(index) += step;
                *model[index].get_or_insert(0) += step;
            }
            assert!(step != 2 * LEN || table.prefault(usize::MAX));
        }
        assert!((0..LEN).map(|index| table.get(index)).eq(model));
    }
}
