//! Blocks behind a table of addresses, without their types.
//!
//! Invariants:
//! 1. Every block has a slot, and can have an entry in `extras`. A free index has no entry.
//! 2. A slot has a handle's stamp exactly while that block is live. Then the slot has the block's
//!    offset in the region and its number of built elements, or if those do not fit there,
//!    [`Extra::len`] has that number.
//! 3. `drop` is set exactly for a live block whose contents need dropping, and `len` and `origin`
//!    with it.
//! 4. Whatever lends a block mutably first cancels any copy of it that is under way.

use core::alloc::Layout;
use core::mem::needs_drop;
use core::ptr::NonNull;

use mem_alloc::internal::Origin;
use mem_alloc::{AllocError, AllocErrorKind, Backing};

use super::handle::{Handle, Key, Stored};
use super::slot::{Packing, Slot};
use crate::range::record::Index;
use crate::space::{Space, Tenants};
use crate::table::{SparseTable, Table};
use crate::{BlockId, Budget, Move, ResizeError, StaleError, Step};

/// What few blocks need.
#[derive(Clone, Copy, Default)]
pub(super) struct Extra {
    len: usize,
    drop: Option<unsafe fn(NonNull<u8>, usize)>,
    /// Whose code `drop` is.
    origin: Origin,
    pins: u64,
}

pub(super) struct RawHeap<B: Backing> {
    pub(super) space: Space<B>,
    slots: Table<Slot>,
    packing: Packing,
    extras: SparseTable<Extra>,
    /// How many blocks have a `drop`.
    to_drop: usize,
}

impl<B: Backing> RawHeap<B> {
    pub(super) fn try_new(
        kind: &'static str,
        backing: B,
        max_blocks: Option<usize>,
    ) -> Result<Self, AllocError> {
        let tables = |records| Ok((Table::try_new(records)?, SparseTable::try_new(records)?));
        let (space, (slots, extras)) = Space::try_new(kind, backing, max_blocks, tables)?;
        let packing = Packing::new(space.capacity());
        Ok(Self { space, slots, packing, extras, to_drop: 0 })
    }

    #[inline(always)]
    pub(super) fn owns(&self, id: BlockId) -> bool {
        id.owner == self.space.ranges.id
    }

    /// A new block, which no handle finds until its contents are [set](Self::set_contents).
    #[inline]
    pub(super) fn allocate(
        &mut self,
        layout: Layout,
        divisible: bool,
    ) -> Result<(BlockId, NonNull<u8>), AllocError> {
        let (id, address) = self.space.allocate(layout, divisible)?;
        if id.index as usize >= self.slots.len() && !self.extend_tables(id.index) {
            self.space.ranges.free(id).expect("the block is new");
            return Err(self.space.error(
                AllocErrorKind::BackingRefused,
                layout.size(),
                layout.align(),
            ));
        }
        Ok((id, address))
    }

    #[cold]
    fn extend_tables(&mut self, index: Index) -> bool {
        let len = index as usize + 1;
        self.extras.reserve(len)
            && (self.slots.len()..len).all(|_| self.slots.push(Slot::default()))
    }

    /// Says what a block holds.
    ///
    /// # Safety
    ///
    /// The block is live, and holds a built `T` of `len` elements, which it owns from now on.
    #[inline]
    pub(super) unsafe fn set_contents<T: Stored + ?Sized>(&mut self, id: BlockId, len: usize) {
        /// # Safety
        ///
        /// A built `T` of `len` elements is at `address`, and is not used again.
        unsafe fn drop_at<T: Stored + ?Sized>(address: NonNull<u8>, len: usize) {
            // SAFETY: the caller's promise.
            unsafe { T::at(address, || len).drop_in_place() }
        }

        let offset = self.space.address(id.index).addr().get().wrapping_sub(self.space.base());
        let place = if T::HAS_LEN { self.packing.pack(offset, len) } else { offset as u64 };
        self.slots[id.index as usize] = Slot { stamp: Key::from(id).stamp.get(), place };
        if needs_drop::<T>() || (T::HAS_LEN && self.packing.unpack(place).is_none()) {
            let extra = self.extras.get_or_default(id.index as usize);
            extra.len = len;
            if needs_drop::<T>() {
                extra.origin = Origin::of_code_for::<T>();
            }
            if needs_drop::<T>() && extra.drop.replace(drop_at::<T>).is_none() {
                self.to_drop += 1;
            }
        }
    }

    /// The contents of a block, if it is live and this heap's.
    #[inline(always)]
    pub(super) fn locate<T: Stored + ?Sized>(&self, handle: Handle<T>) -> Option<NonNull<T>> {
        const { assert!(size_of::<Slot>() == 2 * size_of::<u64>()) };
        let Key { stamp, word } = handle.key;
        if word as usize >= 2 * self.slots.len() {
            return None;
        }
        // SAFETY: `word` is even, so a slot starts there, and it is one of those built.
        let slot =
            unsafe { self.slots.as_ptr().cast::<u64>().add(word as usize).cast::<Slot>().as_ref() };
        if slot.stamp != stamp.get() {
            return None;
        }
        let near = if T::HAS_LEN {
            self.packing.unpack(slot.place)
        } else {
            Some((slot.place as usize, 1))
        };
        let (address, len) = match near {
            // SAFETY: it is a live block's offset (2).
            Some((offset, len)) => (unsafe { self.space.at(offset) }, len),
            None => self.locate_slowly(word / 2),
        };
        Some(T::at(address, || len))
    }

    #[cold]
    fn locate_slowly(&self, index: Index) -> (NonNull<u8>, usize) {
        let extra = self.extras.get(index as usize).expect("what a slot lacks is in an extra");
        (self.space.address(index), extra.len)
    }

    /// Frees a block of this heap without dropping its contents, which stay readable until the
    /// next call that takes `&mut self`.
    #[inline]
    pub(super) fn release<T: Stored + ?Sized>(
        &mut self,
        handle: Handle<T>,
    ) -> Result<NonNull<T>, StaleError> {
        let (id, value) = (handle.block(), self.locate(handle).ok_or(StaleError::Freed)?);
        self.space.ranges.free(id)?;
        self.slots[id.index as usize].stamp = 0;
        let extra = self.extras.take(id.index as usize);
        self.to_drop -= usize::from(extra.is_some_and(|extra| extra.drop.is_some()));
        Ok(value)
    }

    /// Gives a block a new size, and keeps its first `kept` bytes.
    ///
    /// # Safety
    ///
    /// `kept` is at most the old size and the new one. The caller then sets the contents (2).
    pub(super) unsafe fn resize(
        &mut self,
        id: BlockId,
        size: usize,
        kept: usize,
    ) -> Result<NonNull<u8>, ResizeError> {
        // SAFETY: `&mut self` rules out any borrow of the block, and the caller vouches for `kept`.
        unsafe { self.space.resize(id, size, kept) }
    }

    /// Adds a pin or takes one away, and says whether any is left.
    pub(super) fn change_pins(&mut self, id: BlockId, change: i64) -> Result<bool, StaleError> {
        let pins = &mut self.extras.get_or_default(self.space.ranges.index_of(id)? as usize).pins;
        *pins = pins.saturating_add_signed(change);
        self.space.ranges.set_pinned(id, *pins != 0)?;
        Ok(*pins != 0)
    }

    pub(super) fn step(&mut self, budget: Budget, report: impl FnMut(Move)) -> Step {
        let (space, mut addresses) = self.with_addresses(report);
        space.step(budget, &mut addresses)
    }

    pub(super) fn make_room(
        &mut self,
        size: usize,
        align: usize,
        report: impl FnMut(Move),
    ) -> Result<Step, AllocError> {
        let (space, mut addresses) = self.with_addresses(report);
        space.make_room(size, align, &mut addresses)
    }

    fn with_addresses<F>(&mut self, report: F) -> (&mut Space<B>, Addresses<'_, F>) {
        let (base, packing) = (self.space.base(), self.packing);
        (&mut self.space, Addresses { slots: &mut self.slots, base, packing, report })
    }

    /// Touches the tables' pages for this many blocks. False if the OS refuses.
    pub(super) fn prefault_tables(&mut self, blocks: usize) -> bool {
        let records = blocks.saturating_add(2);
        self.space.ranges.blocks.prefault(records)
            && self.slots.prefault(records)
            && self.extras.prefault(records)
    }

    fn drop_contents(&mut self, from: usize) {
        /// Goes on with the rest if a destructor panics.
        struct Resume<'a, B: Backing>(&'a mut RawHeap<B>, usize);

        impl<B: Backing> Drop for Resume<'_, B> {
            fn drop(&mut self) {
                if self.0.to_drop != 0 {
                    self.0.drop_contents(self.1);
                }
            }
        }

        let Resume(heap, next) = &mut Resume(self, from);
        while heap.to_drop != 0 {
            let index = *next;
            *next += 1;
            if let Some(Extra { drop: Some(drop), len, origin, .. }) = heap.extras.take(index) {
                heap.to_drop -= 1;
                if origin.is_loaded() {
                    // SAFETY: the block is live and built (2, 3), and the heap is going away.
                    unsafe { drop(heap.space.address(index as Index), len) };
                }
            }
        }
    }
}

impl<B: Backing> Drop for RawHeap<B> {
    fn drop(&mut self) {
        self.drop_contents(0);
    }
}

struct Addresses<'a, F> {
    slots: &'a mut [Slot],
    base: usize,
    packing: Packing,
    report: F,
}

impl<F: FnMut(Move)> Tenants for Addresses<'_, F> {
    /// The heap is mutably borrowed, and a write has already cancelled its block's copy (4).
    #[inline]
    fn may_copy(&mut self, _: Index, _: bool, _: bool) -> bool {
        true
    }

    #[inline]
    fn copied(&mut self, index: Index, moved_to: Option<NonNull<u8>>) {
        if let Some(address) = moved_to {
            let place = &mut self.slots[index as usize].place;
            *place = self.packing.moved(*place, address.addr().get() - self.base);
        }
    }

    #[inline]
    fn report(&mut self, moved: Move) {
        (self.report)(moved);
    }
}

#[cfg(test)]
mod tests {
    use crate::Heap;

    #[test]
    fn only_a_block_that_needs_dropping_starts_with_an_extra() {
        let mut heap = Heap::with_capacity(256);
        let blocks = [
            heap.alloc(0u8).block(),
            heap.alloc_str("keel").block(),
            heap.alloc(std::vec![0]).block(),
        ];
        let has_extra = blocks.map(|block| heap.moving.extras.get(block.index as usize).is_some());
        assert_eq!(has_extra, [false, false, true]);
    }
}
