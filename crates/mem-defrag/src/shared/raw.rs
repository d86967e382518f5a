//! Blocks behind a table of slots that never moves, without their types.
//!
//! Invariants:
//! 1. A live block has the slot of its name's index, which is built with the block. The slot's
//!    `home` keeps the heap, and so the slot, alive until the block is freed.
//! 2. Blocks are allocated, copied, moved and freed only under the lock. No user code runs there,
//!    and nothing there waits for a guard.
//! 3. `address` changes only under the lock, and in a live block only during a move or at its
//!    writer's request. So either the lock or a use of `access` lets a thread read it.
//! 4. `len` changes during the first write, and later only as `address` does. `home` and `index`
//!    are set with the block. `pins` is used under the lock.
//! 5. A live block's slot is only ever borrowed shared, so the column is never borrowed as a slice.
//! 6. `keepers` counts the weak pointers, and one more for all the owners together. The block is
//!    live until that is 0, and whoever makes it so gives up the count in `home`. A block with no
//!    owner is empty, and only its slot's counts are used.
//! 7. A block that slides onto itself in parts stays taken in `access` while the lock is let go. So it
//!    has no guard and no writer to resize it, and it gets no pin. Its last owner may free it.

use core::alloc::Layout;
use core::any::TypeId;
use core::mem::MaybeUninit;
use core::ops::Range;
use core::panic::RefUnwindSafe;
use core::ptr::NonNull;
use std::sync::Arc;

use mem_alloc::internal::{Column, Owner};
use mem_alloc::{AllocError, AllocErrorKind, Backing, Virtual};

use super::SharedHeap;
use super::access::{Access, BusyError, wait_for};
use super::hook::Hook;
use super::lock::Lock;
use super::payers::Payers;
use super::requests::{Manner, Requests};
use super::turns::Turns;
use crate::blocks::record::Index;
use crate::column::prefault;
use crate::heap::handle::Stored;
use crate::names::{Entries, FIRST_GENERATION, Name};
use crate::space::{Space, Tenants, grains};
use crate::sync::Ordering::{AcqRel, Acquire, Relaxed};
use crate::sync::{AtomicU32, Cell, Witness};
use crate::{Move, ResizeError};

pub(super) struct Slot {
    pub(super) access: Access,
    pub(super) turns: Turns,
    index: Index,
    address: Cell<NonNull<u8>>,
    /// How many elements are built.
    pub(super) len: Cell<usize>,
    pub(super) owners: AtomicU32,
    pub(super) keepers: AtomicU32,
    /// Once this has reached its largest value, the block stays pinned.
    pins: Cell<u32>,
    /// Whether one of its owners is a cache, or was until that evicted it. This is only a hint.
    pub(super) is_cached: core::sync::atomic::AtomicBool,
    /// In a live block, it holds one count of the heap's `Arc`.
    home: Cell<HomePointer>,
    pub(super) bytes: Witness,
}

// SAFETY: the cells are never written while another thread uses them (3, 4), and they point to a
// `Home` and a `Stored` value, which are `Send + Sync`.
unsafe impl Send for Slot {}
// SAFETY: as above.
unsafe impl Sync for Slot {}

#[cfg(all(target_pointer_width = "64", not(loom)))]
static_assertions::const_assert_eq!(size_of::<Slot>(), 64);

impl Slot {
    fn new(index: Index, address: NonNull<u8>) -> Self {
        Self {
            access: Access::default(),
            turns: Turns::default(),
            index,
            address: Cell::new(address),
            len: Cell::new(0),
            owners: AtomicU32::new(1),
            keepers: AtomicU32::new(1),
            pins: Cell::new(0),
            is_cached: false.into(),
            home: Cell::new(HomePointer::Virtual(NonNull::dangling())),
            bytes: Witness::default(),
        }
    }

    /// The block's contents.
    ///
    /// # Safety
    ///
    /// The caller is its reader or its writer, or has pinned it (3).
    #[inline(always)]
    pub(super) unsafe fn value<T: Stored + ?Sized>(&self) -> NonNull<T> {
        T::at(self.address.get(), || self.len.get())
    }

    fn home(&self) -> &dyn Home {
        // SAFETY: a pointer leads only to a live block's slot, whose `home` is set and alive (1).
        unsafe { self.home.get().erased().as_ref() }
    }

    /// Gives the block room for `len` elements, and keeps the old ones that fit. The slot then
    /// counts all `len` as built, so the caller builds the new ones.
    ///
    /// # Safety
    ///
    /// The caller is the writer or the last owner. Unless `len` is 0, the block's elements have the
    /// layout `element`.
    pub(super) unsafe fn resize(&self, len: usize, element: Layout) -> Result<(), AllocError> {
        // SAFETY: the caller's promise.
        unsafe { self.home().resize(self, len, element) }
    }
}

/// A live block. Whoever holds one is among its owners or its weak pointers.
pub(super) struct Block(NonNull<Slot>);

// SAFETY: it acts as a `&Slot`.
unsafe impl Send for Block {}
// SAFETY: as above.
unsafe impl Sync for Block {}

impl Block {
    #[inline(always)]
    pub(super) fn slot(&self) -> &Slot {
        // SAFETY: the slot lives as long as the block (1), and is only borrowed shared (5).
        unsafe { self.0.as_ref() }
    }

    /// # Safety
    ///
    /// The copy is not used after the block is freed.
    #[inline]
    pub(super) unsafe fn alias(&self) -> Self {
        Self(self.0)
    }

    /// Adds a pin, and gives the contents.
    pub(super) fn pin<T: Stored + ?Sized>(&self) -> NonNull<T> {
        let (address, len) = self.change_pins(1).expect("the block was just pinned");
        T::at(address, || len)
    }

    /// Takes a pin away, and says whether the block is still pinned.
    pub(super) fn unpin(&self) -> bool {
        self.change_pins(-1).is_some()
    }

    fn change_pins(&self, change: i32) -> Pinned {
        wait_for(|| self.slot().home().change_pins(self.slot(), change))
    }

    /// Frees the block's bytes without dropping its contents, and its slot too unless a weak
    /// pointer needs that.
    ///
    /// # Safety
    ///
    /// The caller is the last owner, and does not use the block again.
    #[inline]
    pub(super) unsafe fn free(&self) {
        // SAFETY: with no other owner, a weak pointer comes only from another, so a count of 1 is
        // final (6). If there are some, none of them reaches the contents any more.
        unsafe {
            if self.slot().keepers.load(Acquire) == 1 {
                self.free_slot();
            } else {
                self.leave_to_weak_pointers();
            }
        }
    }

    /// # Safety
    ///
    /// As for [`free`](Self::free).
    #[inline(never)]
    unsafe fn leave_to_weak_pointers(&self) {
        // SAFETY: the caller is the last owner, and so holds the owners' count (6).
        unsafe {
            let emptied = self.slot().resize(0, Layout::new::<()>());
            debug_assert!(emptied.is_ok(), "an empty block needs no room");
            self.release();
        }
    }

    /// Gives up one count of `keepers`, and frees the block if that was the last.
    ///
    /// # Safety
    ///
    /// The caller holds that count, and does not use the block again.
    #[inline]
    pub(super) unsafe fn release(&self) {
        if self.slot().keepers.fetch_sub(1, AcqRel) == 1 {
            // SAFETY: no other pointer is left (6).
            unsafe { self.free_slot() };
        }
    }

    /// # Safety
    ///
    /// The caller has the only pointer to the block, and does not use it again.
    #[inline]
    unsafe fn free_slot(&self) {
        let slot = self.slot();
        // SAFETY: a live block's `home` is set and holds a count (1), which is taken once (6).
        let home = unsafe { Arc::from_raw(slot.home.get().erased().as_ptr()) };
        home.free(slot.index);
    }
}

/// Points to a heap in an `Arc`, without its backing's type.
#[derive(Clone, Copy)]
pub(super) enum HomePointer {
    /// The usual backing needs no table of methods, which would be unloaded with its library.
    Virtual(NonNull<Lock<RawHeap<Virtual>>>),
    /// The table is that of the code which made the heap, whichever code allocates.
    Other(NonNull<dyn Home>),
}

// SAFETY: it is only an address, of a `Home`, which is `Send + Sync`.
unsafe impl Send for HomePointer {}
// SAFETY: as above.
unsafe impl Sync for HomePointer {}

impl HomePointer {
    pub(super) fn to<B: Backing + Send + 'static>(heap: &Arc<Lock<RawHeap<B>>>) -> Self {
        let heap = NonNull::new(Arc::as_ptr(heap).cast_mut()).expect("an `Arc` is not null");
        match TypeId::of::<B>() == TypeId::of::<Virtual>() {
            true => Self::Virtual(heap.cast()),
            false => Self::Other(heap),
        }
    }

    #[inline]
    fn erased(self) -> NonNull<dyn Home> {
        match self {
            Self::Virtual(heap) => heap,
            Self::Other(heap) => heap,
        }
    }
}

/// A block's address and length, if it is pinned.
type Pinned = Option<(NonNull<u8>, usize)>;

/// A heap as its blocks see it, so that a pointer's type need not name the backing.
pub(super) trait Home: Send + Sync + RefUnwindSafe {
    fn free(&self, index: Index);

    /// Refuses while the block is sliding (7).
    fn change_pins(&self, slot: &Slot, change: i32) -> Result<Pinned, BusyError>;

    /// As [`Slot::resize`].
    ///
    /// # Safety
    ///
    /// As there, and the slot is this heap's.
    unsafe fn resize(&self, slot: &Slot, len: usize, element: Layout) -> Result<(), AllocError>;
}

impl<B: Backing + Send> Home for Lock<RawHeap<B>> {
    fn free(&self, index: Index) {
        self.with(|heap| {
            heap.tenants.slot(index).bytes.write();
            heap.tenants.hook.tell(|| {
                let record = heap.plot.record(index);
                [record.offset, 0, record.size]
            });
            if let Some(payers) = &mut heap.tenants.payers {
                payers.refund(index, heap.plot.record(index).size as usize);
            }
            // No pointer outlives its block, so generations have nothing to tell apart.
            heap.plot.free(Name { index, generation: FIRST_GENERATION });
            heap.tidy();
        });
    }

    fn change_pins(&self, slot: &Slot, change: i32) -> Result<Pinned, BusyError> {
        self.with(|heap| {
            if heap.plot.is_sliding(slot.index) {
                return Err(BusyError::Moving);
            }
            let pins = match slot.pins.get() {
                u32::MAX => u32::MAX,
                pins => pins.saturating_add_signed(change),
            };
            slot.pins.set(pins);
            heap.plot.set_pinned(slot.index, pins != 0);
            Ok((pins != 0).then(|| (slot.address.get(), slot.len.get())))
        })
    }

    unsafe fn resize(&self, slot: &Slot, len: usize, element: Layout) -> Result<(), AllocError> {
        self.with(|heap| {
            let old = *heap.plot.record(slot.index);
            let size = heap.layout(len.checked_mul(element.size()), old.align() as usize)?.size();
            let kept = slot.len.get().min(len) * element.size();
            let (old_bytes, new_bytes) = (old.size as usize, grains(size) as usize);
            let growth = new_bytes.saturating_sub(old_bytes);
            if growth != 0 {
                heap.tenants.requests.note(Manner::Plain);
            }
            if heap.tenants.payers.as_ref().is_some_and(|it| !it.charge_more(slot.index, growth)) {
                return Err(heap.error(AllocErrorKind::BackingRefused, size, old.align() as usize));
            }
            slot.bytes.write();
            // SAFETY: no guard uses the block, nor does a step while we have the lock (2). The kept
            // elements are in both sizes.
            let address = match unsafe { heap.resize(slot.index, size, kept) } {
                Ok(address) => address,
                Err(ResizeError::NoRoom(error)) => {
                    heap.tenants.payers.iter().for_each(|it| it.of(slot.index).refund(growth));
                    return Err(heap.error(error.kind(), size, old.align() as usize));
                }
                Err(ResizeError::Stale(_)) => unreachable!("the block is live"),
            };
            slot.address.set(address);
            slot.len.set(len);
            if let Some(payers) = &mut heap.tenants.payers {
                payers.resized(slot.index, old_bytes, new_bytes);
            }
            let new = heap.plot.record(slot.index);
            heap.tenants.hook.tell(|| [old.offset, 0, old.size]);
            heap.tenants.hook.tell(|| [0, new.offset, new.size]);
            Ok(())
        })
    }
}

pub(super) type RawHeap<B> = Space<B, Slots>;

#[inline]
fn new_block<B: Backing>(
    heap: &mut RawHeap<B>,
    layout: Layout,
    divisible: bool,
    manner: Manner,
) -> Result<Block, AllocError> {
    let (id, address) = heap.allocate(layout, divisible)?;
    if let Some(payers) = &mut heap.tenants.payers
        && !payers.charge(id.index, heap.plot.record(id.index).size as usize, manner)
    {
        heap.plot.free(Name { index: id.index, generation: FIRST_GENERATION });
        heap.tidy();
        return Err(heap.error(AllocErrorKind::BackingRefused, layout.size(), layout.align()));
    }
    let place = heap.tenants.place(id.index);
    // SAFETY: the place is in the column, and its last block has no owner left (1).
    unsafe { place.write(Slot::new(id.index, address)) };
    let block = Block(place);
    block.slot().access.begin_first_write();
    heap.tenants.hook.tell(|| [0, address.addr().get() as u64, heap.plot.record(id.index).size]);
    Ok(block)
}

/// Has the blocks pay in place of the pages, unless they already do.
pub(super) fn count_by_block<B: Backing>(heap: &mut RawHeap<B>) -> Result<(), AllocError> {
    if heap.tenants.payers.is_none() {
        let (names, live) = (heap.tenants.slots.capacity(), heap.defrag_stats().used as usize);
        heap.tenants.payers = Some(Payers::try_new(names, live, || heap.stop_charging())?);
    }
    Ok(())
}

/// What to allocate.
#[derive(Clone, Copy)]
pub(super) struct Request {
    /// `None` if it overflowed.
    pub(super) size: Option<usize>,
    pub(super) align: usize,
    /// Only if nothing can change the contents through a shared reference.
    pub(super) divisible: bool,
}

/// A new block with no elements, of which the caller is the only owner and the writer.
#[inline]
pub(super) fn allocate<B: Backing + Send + 'static>(
    shared @ SharedHeap { raw, home, manner, .. }: &SharedHeap<B>,
    Request { size, align, divisible }: Request,
) -> Result<Block, AllocError> {
    let take = |heap: &mut RawHeap<B>| {
        let layout = heap.layout(size, align)?;
        heap.tenants.requests.note(*manner);
        new_block(heap, layout, divisible, *manner)
    };
    let block = match (raw.with(take), size) {
        (Err(error), Some(size))
            if *manner != Manner::Plain && error.kind() == AllocErrorKind::Fragmented =>
        {
            shared.with_room(size, align, |heap, _| take(heap))
        }
        (result, _) => result,
    }?;
    // The block's count of the heap (1).
    let _ = Arc::into_raw(Arc::clone(raw));
    block.slot().home.set(*home);
    Ok(block)
}

/// The entries of a heap's names.
pub(super) struct Slots {
    slots: Column<MaybeUninit<Slot>>,
    pub(super) hook: Hook,
    payers: Option<Payers>,
    pub(super) requests: Requests,
}

impl Slots {
    #[inline]
    fn place(&self, index: Index) -> NonNull<Slot> {
        assert!((index as usize) < self.slots.len());
        // SAFETY: the column has that many places.
        unsafe { self.slots.as_ptr().add(index as usize).cast() }
    }

    /// Only a live block's index comes here: from its own slot, or from its record.
    #[inline]
    fn slot(&self, index: Index) -> &Slot {
        // SAFETY: a live block's slot is built (1), and is only borrowed shared (5).
        unsafe { self.place(index).as_ref() }
    }

    /// Whether a cache is the only owner of a live block, or is freeing it.
    pub(super) fn is_evictable(&self, index: Index) -> bool {
        let slot = self.slot(index);
        slot.is_cached.load(Relaxed) && slot.owners.load(Relaxed) <= 1
    }
}

impl Entries for Slots {
    #[inline]
    fn cover(&mut self, len: usize) -> bool {
        self.slots.grow_uninit(len)
    }

    fn discard(&mut self, indices: Range<usize>) {
        self.payers.iter_mut().for_each(|payers| payers.discard(indices.clone()));
        self.slots.give_back(indices);
    }

    fn truncate(&mut self, len: usize) {
        self.payers.iter_mut().for_each(|payers| payers.truncate(len));
        self.slots.truncate(len);
    }
}

impl Tenants for Slots {
    const BYTES: usize = size_of::<Slot>();
    const HAS_GUARDS: bool = true;

    fn try_new(names: usize, _: usize, _: usize) -> Result<Self, AllocError> {
        Ok(Self {
            slots: Column::try_new(names, Owner::MOVING_HEAPS)?,
            hook: Hook::default(),
            payers: None,
            requests: Requests::default(),
        })
    }

    fn prefault(&mut self, names: usize) -> bool {
        prefault(&mut self.slots, names)
    }

    fn is_guarded(&self, index: Index) -> bool {
        self.slot(index).access.is_guarded()
    }

    #[inline]
    fn prefetch(&self, index: Index) {
        self.slots.prefetch(index as usize);
    }

    #[inline]
    fn may_copy(&mut self, index: Index, first: bool, last: bool) -> bool {
        self.slot(index).access.begin_copy(first, last)
    }

    #[inline]
    fn copied(&mut self, index: Index, moved_to: Option<NonNull<u8>>) {
        let slot = self.slot(index);
        slot.bytes.read();
        let Some(address) = moved_to else { return slot.access.end_copy() };
        // The old place is anyone's from here on.
        slot.bytes.write();
        slot.address.set(address);
        slot.access.end_move();
    }

    #[inline]
    fn moved(&mut self, done: &Move) -> u32 {
        self.hook.tell(|| [done.from, done.to, done.size]);
        FIRST_GENERATION
    }
}
