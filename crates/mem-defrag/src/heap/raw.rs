//! Blocks behind a table of addresses, without their types.
//!
//! Invariants:
//! 1. Every `BlockId` that this heap has given out has a slot and an entry of `extras`.
//! 2. A slot's generation equals an ID's exactly while that block is live. Then the slot has the
//!    block's address, and the block holds `len` built elements.
//! 3. `drop` is set exactly for a live block whose contents need dropping.
//! 4. Whatever lends a block mutably first cancels any copy of it that is under way.

use core::alloc::Layout;
use core::mem::needs_drop;
use core::ptr::NonNull;

use mem_alloc::{AllocError, Backing, Cause};

use super::handle::Stored;
use crate::range::record::Index;
use crate::space::{Space, Tenants};
use crate::table::Table;
use crate::{BlockId, Budget, Move, ResizeError, StaleError, Step};

/// All that a lookup reads.
#[derive(Clone, Copy)]
pub(super) struct Slot {
    address: NonNull<u8>,
    generation: u32,
    /// `u32::MAX` if only [`Extra::len`] can hold it.
    len: u32,
}

// SAFETY: a slot points into its own heap, which holds only `Send + Sync` values.
unsafe impl Send for Slot {}
// SAFETY: as above.
unsafe impl Sync for Slot {}

#[derive(Clone, Copy, Default)]
pub(super) struct Extra {
    len: usize,
    drop: Option<unsafe fn(NonNull<u8>, usize)>,
    pins: u64,
}

pub(super) struct RawHeap<B: Backing> {
    pub(super) space: Space<B>,
    slots: Table<Slot>,
    extras: Table<Extra>,
    /// How many blocks have a `drop`.
    to_drop: usize,
}

impl<B: Backing> RawHeap<B> {
    pub(super) fn try_new(
        kind: &'static str,
        backing: B,
        max_blocks: Option<usize>,
    ) -> Result<Self, AllocError> {
        let tables = |records| Ok((Table::try_new(records)?, Table::try_new(records)?));
        let (space, (slots, extras)) = Space::try_new(kind, backing, max_blocks, tables)?;
        Ok(Self { space, slots, extras, to_drop: 0 })
    }

    #[inline(always)]
    pub(super) fn owns(&self, id: BlockId) -> bool {
        id.owner == self.space.ranges.id
    }

    /// A new block with no elements yet.
    #[inline]
    pub(super) fn allocate(
        &mut self,
        layout: Layout,
        divisible: bool,
    ) -> Result<(BlockId, NonNull<u8>), AllocError> {
        let (id, address) = self.space.allocate(layout, divisible)?;
        if id.index as usize >= self.slots.len() && !self.extend_tables(id.index) {
            self.space.ranges.free(id).expect("the block is new");
            return Err(self.space.error(Cause::BackingRefused, layout.size(), layout.align()));
        }
        self.slots[id.index as usize] = Slot { address, generation: id.generation, len: 0 };
        self.extras[id.index as usize] = Extra::default();
        Ok((id, address))
    }

    #[cold]
    fn extend_tables(&mut self, index: Index) -> bool {
        const UNUSED: Slot = Slot { address: NonNull::dangling(), generation: u32::MAX, len: 0 };
        while self.slots.len() <= index as usize {
            if !(self.slots.reserve_one()
                && self.extras.push(Extra::default())
                && self.slots.push(UNUSED))
            {
                return false;
            }
        }
        true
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

        self.slots[id.index as usize].len = len.try_into().unwrap_or(u32::MAX);
        let extra = &mut self.extras[id.index as usize];
        extra.len = len;
        if needs_drop::<T>() && extra.drop.replace(drop_at::<T>).is_none() {
            self.to_drop += 1;
        }
    }

    /// The contents of a block, if it is live.
    ///
    /// # Safety
    ///
    /// The heap [owns](Self::owns) `id`.
    #[inline(always)]
    pub(super) unsafe fn locate<T: Stored + ?Sized>(&self, id: BlockId) -> Option<NonNull<T>> {
        // SAFETY: an ID cannot be forged, so this one was given out here and has a slot (1).
        let slot = unsafe { self.slots.get_unchecked(id.index as usize) };
        let len = || if slot.len == u32::MAX { self.long_len(id.index) } else { slot.len as usize };
        (slot.generation == id.generation).then(|| T::at(slot.address, len))
    }

    #[cold]
    fn long_len(&self, index: Index) -> usize {
        self.extras[index as usize].len
    }

    /// Frees a block without dropping its contents, which stay readable until the next call that
    /// takes `&mut self`. Gives their address and length.
    #[inline]
    pub(super) fn release(&mut self, id: BlockId) -> Result<(NonNull<u8>, usize), StaleError> {
        self.space.ranges.free(id)?;
        let (slot, extra) =
            (&mut self.slots[id.index as usize], &mut self.extras[id.index as usize]);
        // No ID has this generation: a record is retired when it reaches it.
        slot.generation = u32::MAX;
        self.to_drop -= usize::from(extra.drop.take().is_some());
        Ok((slot.address, extra.len))
    }

    /// Gives a block a new size, and keeps its first `kept` bytes.
    ///
    /// # Safety
    ///
    /// `kept` is at most the old size and the new one. The caller restores invariant 2.
    pub(super) unsafe fn resize(
        &mut self,
        id: BlockId,
        size: usize,
        kept: usize,
    ) -> Result<NonNull<u8>, ResizeError> {
        // SAFETY: `&mut self` rules out any borrow of the block, and the caller vouches for `kept`.
        let address = unsafe { self.space.resize(id, size, kept) }?;
        self.slots[id.index as usize].address = address;
        Ok(address)
    }

    /// Adds a pin or takes one away, and says whether any is left.
    pub(super) fn change_pins(&mut self, id: BlockId, change: i64) -> Result<bool, StaleError> {
        let pins = &mut self.extras[self.space.ranges.index_of(id)? as usize].pins;
        *pins = pins.saturating_add_signed(change);
        self.space.ranges.set_pinned(id, *pins != 0)?;
        Ok(*pins != 0)
    }

    pub(super) fn step(&mut self, budget: Budget, report: impl FnMut(Move)) -> Step {
        self.space.step(budget, &mut Addresses { slots: &mut self.slots, report })
    }

    pub(super) fn make_room(
        &mut self,
        size: usize,
        align: usize,
        report: impl FnMut(Move),
    ) -> Result<Step, AllocError> {
        self.space.make_room(size, align, &mut Addresses { slots: &mut self.slots, report })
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
            let (slot, extra) = (heap.slots[*next], &mut heap.extras[*next]);
            *next += 1;
            if let Some(drop) = extra.drop.take() {
                heap.to_drop -= 1;
                // SAFETY: the block is live and built (2, 3), and the heap is going away.
                unsafe { drop(slot.address, extra.len) };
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
            self.slots[index as usize].address = address;
        }
    }

    #[inline]
    fn report(&mut self, moved: Move) {
        (self.report)(moved);
    }
}
