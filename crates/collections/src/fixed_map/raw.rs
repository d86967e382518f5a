//! The entries and their [`Index`], in one block.
//!
//! Invariants:
//! 1. With a capacity of 0 the index is the empty one and nothing is allocated. Otherwise `entries` starts
//!    a live block of `layout`: a `T` for each slot of the index, then the index's memory.
//! 2. A slot holds an entry exactly if its tag is not `VACANT`, and `len` counts those.
//! 3. `len` is at most the capacity, which is less than the number of slots.
//! 4. `stride` is that of the index's number of groups, so a cursor gives each slot once.

use core::marker::PhantomData;
use core::mem::{self, needs_drop};

use mem_alloc::api::{Allocator, Layout};
use mem_alloc::internal::{Address, prefetch};

use super::group::{VACANT, WIDTH};
use super::index::Index;
use super::walk::{CACHE_LINE, Cursor, first_start, stride};
use crate::{ReserveError, ReserveErrorKind};

/// The hand of a table from which nothing has been removed. It is no slot.
const NO_HAND: usize = usize::MAX;

/// Apart from the table, so that it is freed even if an entry's `Drop` panics.
struct Block<A: Allocator> {
    memory: Option<(Address<u8>, Layout)>,
    allocator: A,
}

impl<A: Allocator> Drop for Block<A> {
    fn drop(&mut self) {
        if let Some((Address(start), layout)) = self.memory {
            // SAFETY: (1).
            unsafe { self.allocator.deallocate(start, layout) }
        }
    }
}

pub(crate) struct Table<T, A: Allocator> {
    index: Index,
    entries: Address<T>,
    len: usize,
    capacity: usize,
    stride: usize,
    /// The slot of the last removal. Iteration starts at its group, so that a cache which evicts
    /// what it sees first goes round the table, and never walks over what it has just emptied.
    hand: usize,
    block: Block<A>,
    marker: PhantomData<T>,
}

impl<T, A: Allocator> Table<T, A> {
    pub(crate) fn try_new(capacity: usize, allocator: A) -> Result<Self, ReserveError> {
        let mut block = Block { memory: None, allocator };
        let (mut index, mut entries) = (Index::empty(), Address::DANGLING);
        if capacity != 0 {
            let groups = Index::groups_for(capacity);
            let (layout, offset) = Self::layout(groups).ok_or(ReserveErrorKind::Overflow)?;
            let start = block.allocator.allocate(layout);
            let start = start.map_err(|_| ReserveErrorKind::Refused(layout))?.cast::<u8>();
            block.memory = Some((Address(start), layout));
            // SAFETY: the index's part of the new block starts at `offset`.
            index = unsafe { Index::new(start.add(offset), groups) };
            entries = Address(start.cast());
        }
        let stride = stride(index.tags().len());
        Ok(Self {
            index,
            entries,
            len: 0,
            capacity,
            stride,
            hand: NO_HAND,
            block,
            marker: PhantomData,
        })
    }

    /// The block's layout, and the index's offset in it. Its alignment keeps small entries from
    /// straddling lines of the cache.
    fn layout(groups: usize) -> Option<(Layout, usize)> {
        let entries = Layout::array::<T>(groups.checked_mul(WIDTH)?).ok()?;
        entries.align_to(CACHE_LINE).ok()?.extend(Index::layout(groups)?).ok()
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub(crate) fn capacity(&self) -> usize {
        self.capacity
    }

    #[inline]
    pub(crate) fn allocator(&self) -> &A {
        &self.block.allocator
    }

    #[inline]
    pub(super) fn index(&self) -> &Index {
        &self.index
    }

    /// Every slot is below this.
    pub(crate) fn slots(&self) -> usize {
        self.index.tags().len() * WIDTH
    }

    #[cfg(test)]
    pub(super) fn index_mut(&mut self) -> &mut Index {
        &mut self.index
    }

    /// The start of a walk in the order of iteration.
    #[inline]
    pub(super) fn cursor(&self) -> Cursor {
        let tags = self.index.tags();
        let start = match self.hand {
            _ if self.len == 0 => 0,
            NO_HAND => first_start(tags),
            slot => slot / WIDTH,
        };
        Cursor::scattered(self.len, start, self.stride, tags.len())
    }

    /// The next slot of a walk over this table.
    #[inline]
    pub(super) fn advance(&self, cursor: &mut Cursor) -> Option<usize> {
        cursor.next(self.index.tags(), self.entries.as_ptr())
    }

    /// The first slot.
    #[inline]
    pub(crate) fn entries(&self) -> Address<T> {
        self.entries
    }

    /// # Safety
    ///
    /// `slot` is occupied.
    #[inline(always)]
    pub(crate) unsafe fn get(&self, slot: usize) -> &T {
        // SAFETY: (2).
        unsafe { self.entries.add(slot).as_ref() }
    }

    /// # Safety
    ///
    /// `slot` is occupied.
    #[inline(always)]
    pub(crate) unsafe fn get_mut(&mut self, slot: usize) -> &mut T {
        // SAFETY: (2).
        unsafe { self.entries.add(slot).as_mut() }
    }

    /// A closure that starts to load a slot. Any number will do.
    #[inline(always)]
    fn prefetcher(&self) -> impl Fn(usize) + use<T, A> {
        let entries = self.entries.as_ptr();
        move |slot| prefetch(entries.wrapping_add(slot))
    }

    /// The occupied slot of the entry with this hash that `is_it` accepts.
    #[inline(always)]
    pub(crate) fn find(&self, hash: u64, mut is_it: impl FnMut(&T) -> bool) -> Option<usize> {
        // SAFETY: the index offers only occupied slots.
        self.index.find(hash, self.prefetcher(), move |slot| is_it(unsafe { self.get(slot) }))
    }

    /// Adds an entry, and returns the slot that it occupies. Others may change theirs.
    #[inline(always)]
    pub(super) fn try_insert(&mut self, hash: u64, entry: T) -> Result<usize, ReserveError<T>> {
        // SAFETY: the closure does nothing.
        unsafe { self.try_insert_noting(hash, entry, |_, _| {}) }
    }

    /// [`try_insert`](Self::try_insert), which tells `moved` the old and the new slot of each entry
    /// that has just moved.
    ///
    /// # Safety
    ///
    /// `moved` does not panic.
    #[inline(always)]
    pub(crate) unsafe fn try_insert_noting(
        &mut self,
        hash: u64,
        entry: T,
        mut moved: impl FnMut(usize, usize),
    ) -> Result<usize, ReserveError<T>> {
        if self.len == self.capacity {
            core::hint::cold_path();
            let needed = Layout::array::<T>(self.capacity + 1);
            let kind = needed.map_or(ReserveErrorKind::Overflow, ReserveErrorKind::Fixed);
            return Err(ReserveError::from(kind).with(entry));
        }
        // SAFETY: the capacity is not 0 (1) and a slot is vacant (3). It is filled at once, and
        // each other entry follows its tag (2).
        unsafe {
            let entries = self.entries;
            let hop = move |from, to| {
                entries.add(from).copy_to_nonoverlapping(entries.add(to), 1);
                moved(from, to);
            };
            let slot = self.index.occupy(hash, self.prefetcher(), hop);
            self.entries.add(slot).write(entry);
            self.len += 1;
            Ok(slot)
        }
    }

    /// # Safety
    ///
    /// `slot` is occupied.
    #[inline(always)]
    pub(crate) unsafe fn remove(&mut self, slot: usize, hash: u64) -> T {
        self.hand = slot;
        self.index.uncount(slot, hash);
        // SAFETY: the caller's promise.
        unsafe { self.take(slot) }
    }

    /// Removes an entry but leaves it counted, which slows lookups until the next `clear`.
    ///
    /// # Safety
    ///
    /// `slot` is occupied.
    #[inline(always)]
    pub(super) unsafe fn take(&mut self, slot: usize) -> T {
        self.len -= 1;
        // SAFETY: the slot holds an entry, and is vacant from here on (2).
        unsafe {
            self.index.set_tag(slot, VACANT);
            self.entries.add(slot).read()
        }
    }

    /// Drops every entry, even if one drop panics.
    pub(crate) fn clear(&mut self) {
        struct Rest<'a, T, A: Allocator>(&'a mut Table<T, A>);

        impl<T, A: Allocator> Drop for Rest<'_, T, A> {
            fn drop(&mut self) {
                self.0.clear();
            }
        }

        if self.capacity == 0 {
            return;
        }
        if needs_drop::<T>() {
            let mut cursor = Cursor::straight(self.len);
            let rest = Rest(self);
            while let Some(slot) = rest.0.advance(&mut cursor) {
                // SAFETY: the cursor gives occupied slots.
                drop(unsafe { rest.0.take(slot) });
            }
            mem::forget(rest);
        }
        self.index.reset();
        (self.len, self.hand) = (0, NO_HAND);
    }

    /// Clones each entry into the same slot. Panics unless this is empty and of equal capacity.
    pub(crate) fn fill_from(&mut self, source: &Self)
    where
        T: Clone,
    {
        assert!(self.len == 0 && self.capacity == source.capacity);
        self.hand = source.hand;
        if source.len == 0 {
            return;
        }
        self.index.copy_overflow(&source.index);
        let tags = source.index.tags();
        let mut cursor = Cursor::straight(source.len);
        // SAFETY: both have the same slots (1), ours vacant. Each is tagged once it is filled (2).
        unsafe {
            while let Some(slot) = source.advance(&mut cursor) {
                self.entries.add(slot).write(source.get(slot).clone());
                self.index.set_tag(slot, tags[slot / WIDTH].0[slot % WIDTH]);
                self.len += 1;
            }
        }
    }
}

#[cfg(feature = "serde")]
impl<T, A: Allocator> Table<T, A> {
    pub(super) fn hand(&self) -> Option<usize> {
        (self.hand != NO_HAND).then_some(self.hand)
    }

    /// Panics if there is no such slot.
    pub(super) fn set_hand(&mut self, slot: usize) {
        assert!(slot / WIDTH < self.index.tags().len());
        self.hand = slot;
    }

    /// Adds an entry in this very slot, or says that the slot is taken. Panics if there is no such
    /// slot, or the table is full.
    pub(super) fn insert_at(&mut self, slot: usize, hash: u64, entry: T) -> bool {
        assert!(self.len < self.capacity);
        let is_ours = self.index.occupy_at(slot, hash);
        if is_ours {
            // SAFETY: the slot exists and was vacant. It is filled as soon as it is tagged (2).
            unsafe { self.entries.add(slot).write(entry) };
            self.len += 1;
        }
        is_ours
    }
}

impl<T, A: Allocator> Drop for Table<T, A> {
    fn drop(&mut self) {
        if needs_drop::<T>() && self.len != 0 {
            self.clear();
        }
    }
}
