//! Blocks behind a table of addresses, without their types.
//!
//! Invariants:
//! 1. Every block has a slot, a place, and room in `extras`, which is built exactly if its record has
//!    [`Hints::HAS_EXTRA`]. A slot that was given back reads as it did before, or as zeroes.
//! 2. A slot has a handle's generation, which is never 0, exactly while that block is live. A near
//!    block's slot has its offset in the region. Any other's place is written, with the offset and
//!    the number of built elements, or if those do not fit there, [`Extra::len`] has that number.
//! 3. `drop` is set exactly for a live block whose contents need dropping, and `len` and `origin`
//!    with it.
//! 4. Whatever lends a block mutably first cancels any copy of it that is under way.

use core::alloc::Layout;
use core::mem::{MaybeUninit, needs_drop};
use core::ops::Range;
use core::ptr::NonNull;

use mem_alloc::internal::{Column, Origin, Owner};
use mem_alloc::{AllocError, Backing};

use super::handle::{Handle, Stored};
use super::slot::{Packing, Slot};
use crate::blocks::record::{Hints, Index};
use crate::column::prefault;
use crate::names::{Entries, FIRST_INDEX};
use crate::space::{Space, Tenants};
use crate::{BlockId, Move, StaleError};

/// What few blocks need.
#[derive(Clone, Copy, Default)]
pub(super) struct Extra {
    len: usize,
    drop: Option<unsafe fn(NonNull<u8>, usize)>,
    /// Whose code `drop` is.
    origin: Origin,
    pins: u64,
}

/// The entries of a heap's names.
pub(super) struct Slots {
    slots: Column<Slot>,
    /// Only the pages of those that are written are ever touched.
    places: Column<MaybeUninit<u64>>,
    packing: Packing,
    /// The address that offsets count from.
    base: usize,
    /// Only the pages of those that are built are ever touched.
    extras: Column<MaybeUninit<Extra>>,
    /// How many extras are built.
    built: usize,
}

pub(super) struct RawHeap<B: Backing> {
    pub(super) space: Space<B, Slots>,
    /// How many blocks have a `drop`.
    to_drop: usize,
}

impl<B: Backing> RawHeap<B> {
    pub(super) fn try_new(
        kind: &'static str,
        backing: B,
        max_blocks: Option<usize>,
    ) -> Result<Self, AllocError> {
        Ok(Self { space: Space::try_new(kind, backing, max_blocks)?, to_drop: 0 })
    }

    #[inline(always)]
    pub(super) fn owns(&self, id: BlockId) -> bool {
        id.owner == self.space.plot.ranges.id
    }

    /// Whether the block is this heap's, and live.
    pub(super) fn check(&self, id: BlockId) -> Result<(), StaleError> {
        let slot = self.space.tenants.slots.get(id.index as usize);
        match self.owns(id) {
            true if slot.is_some_and(|slot| slot.generation() == id.generation) => Ok(()),
            true => Err(StaleError::Freed),
            false => Err(StaleError::Foreign),
        }
    }

    /// A new block, which no handle finds until its contents are [set](Self::set_contents).
    #[inline]
    pub(super) fn allocate(
        &mut self,
        layout: Layout,
        divisible: bool,
    ) -> Result<(BlockId, NonNull<u8>), AllocError> {
        self.space.allocate(layout, divisible)
    }

    /// A live block's extra, if it has one.
    #[inline]
    fn extra(&self, index: Index) -> Option<Extra> {
        let is_built = self.space.plot.record(index).hints.contains(Hints::HAS_EXTRA);
        // SAFETY: invariant 1.
        is_built.then(|| unsafe { self.space.tenants.extras[index as usize].assume_init() })
    }

    /// A live block's extra, which is built if need be.
    #[inline]
    fn extra_mut(&mut self, index: Index) -> &mut Extra {
        let extra = self.extra(index);
        self.space.tenants.built += usize::from(extra.is_none());
        self.space.plot.hints(index).insert(Hints::HAS_EXTRA);
        self.space.tenants.extras[index as usize].write(extra.unwrap_or_default())
    }

    #[inline]
    fn take_extra(&mut self, index: Index) -> Option<Extra> {
        let extra = self.extra(index)?;
        self.space.plot.hints(index).remove(Hints::HAS_EXTRA);
        self.space.tenants.built -= 1;
        self.to_drop -= usize::from(extra.drop.is_some());
        Some(extra)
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
        let Slots { slots, places, packing, .. } = &mut self.space.tenants;
        let place = if T::HAS_LEN { packing.pack(offset, len) } else { offset as u64 };
        let near = Slot::near(id.generation, offset).filter(|_| !T::HAS_LEN);
        slots[id.index as usize] = near.unwrap_or_else(|| {
            places[id.index as usize].write(place);
            Slot::far(id.generation)
        });
        if needs_drop::<T>() || (T::HAS_LEN && packing.unpack(place).is_none()) {
            let extra = self.extra_mut(id.index);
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
        let Slots { slots, places, packing, .. } = &self.space.tenants;
        let index = usize::try_from(handle.key.index_for(self.space.plot.ranges.id)).ok()?;
        let (slot, generation) = (slots.get(index)?, handle.key.generation);
        if !T::HAS_LEN {
            if slot.is_near_with(generation) {
                // SAFETY: it is a live block's offset (2).
                return Some(T::at(unsafe { self.space.at(slot.near_offset()) }, || 1));
            }
            core::hint::cold_path();
        }
        if *slot != Slot::far(generation) {
            return None;
        }
        // SAFETY: the block is live and not near, so its place is written (1, 2).
        let place = unsafe { places.get_unchecked(index).assume_init() };
        let found = if T::HAS_LEN { packing.unpack(place) } else { Some((place as usize, 1)) };
        let (address, len) = match found {
            // SAFETY: it is a live block's offset (2).
            Some((offset, len)) => (unsafe { self.space.at(offset) }, len),
            None => self.locate_slowly(index as Index),
        };
        Some(T::at(address, || len))
    }

    #[cold]
    fn locate_slowly(&self, index: Index) -> (NonNull<u8>, usize) {
        let extra = self.extra(index).expect("what a slot lacks is in an extra");
        (self.space.address(index), extra.len)
    }

    /// Frees a block of this heap, and gives its contents to `consume`, which can read them.
    #[inline]
    pub(super) fn release<T: Stored + ?Sized, R>(
        &mut self,
        handle: Handle<T>,
        consume: impl FnOnce(NonNull<T>) -> R,
    ) -> Result<R, StaleError> {
        let (id, value) = (handle.block(), self.locate(handle).ok_or(StaleError::Freed)?);
        self.take_extra(id.index);
        self.space.tenants.slots[id.index as usize] = Slot::default();
        self.space.plot.free(id.name());
        let result = consume(value);
        self.space.tidy();
        Ok(result)
    }

    /// Adds a pin or takes one away, and says whether any is left.
    pub(super) fn change_pins(&mut self, id: BlockId, change: i64) -> Result<bool, StaleError> {
        self.check(id)?;
        let pins = &mut self.extra_mut(id.index).pins;
        *pins = pins.saturating_add_signed(change);
        let is_pinned = *pins != 0;
        self.space.plot.set_pinned(id.index, is_pinned);
        Ok(is_pinned)
    }

    /// Drops the contents of the blocks, from the record `from` on.
    fn drop_contents(&mut self, from: Index) {
        /// Goes on with the rest if a destructor panics.
        struct Resume<'a, B: Backing>(&'a mut RawHeap<B>, Index);

        impl<B: Backing> Drop for Resume<'_, B> {
            fn drop(&mut self) {
                if self.0.to_drop != 0 {
                    self.0.drop_contents(self.1);
                }
            }
        }

        let Resume(heap, next) = &mut Resume(self, from);
        while heap.to_drop != 0 {
            let index = heap.space.plot.ranges.blocks[*next].tag;
            *next += 1;
            if let Some(Extra { drop: Some(drop), len, origin, .. }) = heap.take_extra(index)
                && origin.is_loaded()
            {
                // SAFETY: the block is live and built (2, 3), and the heap is going away.
                unsafe { drop(heap.space.address(index), len) };
            }
        }
    }
}

impl<B: Backing> Drop for RawHeap<B> {
    fn drop(&mut self) {
        self.drop_contents(FIRST_INDEX);
    }
}

impl Entries for Slots {
    #[inline]
    fn cover(&mut self, len: usize) -> bool {
        self.slots.grow_to(len, |_| Slot::default())
            && self.places.grow_uninit(len)
            && self.extras.grow_uninit(len)
    }

    fn discard(&mut self, indices: Range<usize>) {
        self.slots.give_back(indices.clone());
        self.places.give_back(indices.clone());
        self.extras.give_back(indices);
    }

    fn truncate(&mut self, len: usize) {
        self.slots.truncate(len);
        self.places.truncate(len);
        self.extras.truncate(len);
    }
}

impl Tenants for Slots {
    const BYTES: usize = size_of::<Slot>() + size_of::<u64>();
    const RESERVED: usize = Self::BYTES + size_of::<Extra>();
    const HOLDS_A_TABLE: bool = true;

    fn try_new(names: usize, base: usize, capacity: usize) -> Result<Self, AllocError> {
        Ok(Self {
            slots: Column::try_new(names, Owner::MOVING_HEAPS)?,
            places: Column::try_new(names, Owner::MOVING_HEAPS)?,
            packing: Packing::new(capacity),
            base,
            extras: Column::try_new(names, Owner::MOVING_HEAPS)?,
            built: 0,
        })
    }

    fn prefault(&mut self, names: usize) -> bool {
        prefault(&mut self.slots, names)
            && self.places.prefault(names)
            && self.extras.prefault(names)
    }

    fn further_bytes(&self) -> usize {
        self.built * size_of::<Extra>()
    }

    #[inline]
    fn prefetch(&self, index: Index) {
        self.slots.prefetch(index as usize);
    }

    /// The heap is mutably borrowed, and a write has already cancelled its block's copy (4).
    #[inline]
    fn may_copy(&mut self, _: Index, _: bool, _: bool) -> bool {
        true
    }

    #[inline]
    fn copied(&mut self, index: Index, moved_to: Option<NonNull<u8>>) {
        let Some(address) = moved_to else { return };
        let (slot, place) = (&mut self.slots[index as usize], &mut self.places[index as usize]);
        let (generation, offset) = (slot.generation(), address.addr().get() - self.base);
        if slot.is_near() {
            *slot = Slot::near(generation, offset).unwrap_or_else(|| {
                place.write(offset as u64);
                Slot::far(generation)
            });
        } else if generation != 0 {
            // SAFETY: the block is live and not near, so its place is written (2).
            place.write(self.packing.moved(unsafe { place.assume_init() }, offset));
        }
    }

    #[inline]
    fn moved(&mut self, done: &Move) -> u32 {
        self.slots[done.block.index as usize].generation()
    }
}

#[cfg(test)]
mod tests {
    use crate::Heap;

    #[test]
    #[cfg(not(miri))]
    fn a_trim_takes_the_tables_that_were_prefaulted_and_never_used() {
        let mut heap = Heap::with_capacity(8 << 20);
        let committed = |heap: &Heap| {
            let crate::space::Space { plot, tenants, .. } = &heap.moving.space;
            let (slots, extras) = (&tenants.slots, &tenants.extras);
            [
                slots.committed_bytes(),
                extras.committed_bytes(),
                plot.ranges.blocks.committed_bytes(),
            ]
        };
        let first = heap.alloc(std::vec![7]);
        heap.prefault_blocks(20_000).unwrap();
        let before = committed(&heap);
        heap.trim(0);
        for (before, after) in before.into_iter().zip(committed(&heap)) {
            assert!(after <= before / 4 || !mem_alloc::Virtual::IS_PAGED, "{after} of {before}");
        }
        let later = std::vec::Vec::from_iter((0..5000).map(|at| (heap.alloc(at), at)));
        assert!(heap[first] == [7] && later.iter().all(|&(block, at)| heap[block] == at));
    }

    #[test]
    fn only_a_block_that_needs_dropping_starts_with_an_extra() {
        let mut heap = Heap::with_capacity(256);
        let blocks = [
            heap.alloc(0u8).block(),
            heap.alloc_str("keel").block(),
            heap.alloc(std::vec![0]).block(),
        ];
        let has_extra = blocks.map(|block| heap.moving.extra(block.index).is_some());
        assert_eq!(has_extra, [false, false, true]);
    }
}
