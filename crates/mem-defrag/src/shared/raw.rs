//! Blocks behind a table of slots that never moves, without their types.
//!
//! Invariants:
//! 1. A live block has the slot of its record's index. The slot's `home` keeps the heap, and so
//!    the slot, alive until the block is freed.
//! 2. Blocks are allocated, copied, moved and freed only under the lock. No user code runs there,
//!    and nothing there waits for a guard.
//! 3. `address` changes only under the lock, and in a live block only during a move. So either
//!    the lock or a use of `access` lets a thread read it.
//! 4. `len` changes only during the first write. `home`, `index` and `owners` are set with the
//!    block, and its last owner gives up the count in `home`. `pins` is used under the lock.
//! 5. Slots are only ever borrowed shared.

use core::alloc::Layout;
use core::any::TypeId;
use core::panic::RefUnwindSafe;
use core::ptr::NonNull;
use std::sync::Arc;

use mem_alloc::{AllocError, AllocErrorKind, Backing, Virtual};

use super::SharedHeap;
use super::access::Access;
use super::hook::Hook;
use super::lock::Lock;
use super::turns::Turns;
use crate::heap::handle::Stored;
use crate::range::record::Index;
use crate::space::{Space, Tenants};
use crate::sync::{AtomicUsize, Cell, Ordering, Witness};
use crate::table::Table;
use crate::{BlockId, Budget, Move, Step};

pub(super) struct Slot {
    pub(super) access: Access,
    pub(super) turns: Turns,
    index: Cell<Index>,
    address: Cell<NonNull<u8>>,
    /// How many elements are built.
    pub(super) len: Cell<usize>,
    pub(super) owners: AtomicUsize,
    pins: Cell<u64>,
    /// In a live block, it holds one count of the heap's `Arc`.
    home: Cell<HomePointer>,
    pub(super) bytes: Witness,
}

// SAFETY: the cells are never written while another thread uses them (3, 4), and they point to a
// `Home` and a `Stored` value, which are `Send + Sync`.
unsafe impl Send for Slot {}
// SAFETY: as above.
unsafe impl Sync for Slot {}

impl Slot {
    fn unused(index: Index) -> Self {
        Self {
            access: Access::default(),
            turns: Turns::default(),
            index: Cell::new(index),
            address: Cell::new(NonNull::dangling()),
            len: Cell::new(0),
            owners: AtomicUsize::new(0),
            pins: Cell::new(0),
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
}

/// A live block. Whoever holds one is among its owners.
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

    /// Adds a pin or takes one away. Gives the contents if the block is still pinned.
    pub(super) fn change_pins<T: Stored + ?Sized>(&self, change: i64) -> Option<NonNull<T>> {
        let slot = self.slot();
        // SAFETY: a live block's `home` is set, and alive (1).
        let home = unsafe { slot.home.get().erased().as_ref() };
        home.change_pins(slot, change).map(|address| T::at(address, || slot.len.get()))
    }

    /// Frees the block without dropping its contents.
    ///
    /// # Safety
    ///
    /// The caller is the last owner, and does not use the block again.
    #[inline]
    pub(super) unsafe fn free(&self) {
        let slot = self.slot();
        // SAFETY: a live block's `home` is set and holds a count (1), which is taken once (4).
        let home = unsafe { Arc::from_raw(slot.home.get().erased().as_ptr()) };
        home.free(slot.index.get());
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

/// A heap as its blocks see it, so that a pointer's type need not name the backing.
pub(super) trait Home: Send + Sync + RefUnwindSafe {
    fn free(&self, index: Index);

    fn change_pins(&self, slot: &Slot, change: i64) -> Option<NonNull<u8>>;
}

impl<B: Backing + Send> Home for Lock<RawHeap<B>> {
    fn free(&self, index: Index) {
        self.with(|heap| {
            heap.slots[index as usize].bytes.write();
            heap.hook.tell(|| {
                let record = &heap.space.ranges.blocks[index];
                [record.offset, 0, record.size]
            });
            heap.space.ranges.free(heap.id_of(index)).expect("the block is live");
        });
    }

    fn change_pins(&self, slot: &Slot, change: i64) -> Option<NonNull<u8>> {
        self.with(|heap| {
            let (id, pins) = (heap.id_of(slot.index.get()), slot.pins.get());
            let pins = pins.saturating_add_signed(change);
            slot.pins.set(pins);
            heap.space.ranges.set_pinned(id, pins != 0).expect("the block is live");
            (pins != 0).then(|| slot.address.get())
        })
    }
}

pub(super) struct RawHeap<B: Backing> {
    pub(super) space: Space<B>,
    slots: Table<Slot>,
    pub(super) hook: Hook,
}

impl<B: Backing> RawHeap<B> {
    pub(super) fn try_new(backing: B, max_blocks: Option<usize>) -> Result<Self, AllocError> {
        let (space, slots) = Space::try_new("shared heap", backing, max_blocks, Table::try_new)?;
        Ok(Self { space, slots, hook: Hook::default() })
    }

    #[inline]
    fn id_of(&self, index: Index) -> BlockId {
        let ranges = &self.space.ranges;
        BlockId { owner: ranges.id, index, generation: ranges.blocks[index].generation }
    }

    #[inline]
    fn allocate(&mut self, layout: Layout, divisible: bool) -> Result<Block, AllocError> {
        let (id, address) = self.space.allocate(layout, divisible)?;
        while self.slots.len() <= id.index as usize {
            core::hint::cold_path();
            if !self.slots.push(Slot::unused(self.slots.len() as Index)) {
                self.space.ranges.free(id).expect("the block is new");
                return Err(self.space.error(
                    AllocErrorKind::BackingRefused,
                    layout.size(),
                    layout.align(),
                ));
            }
        }
        // SAFETY: the table has that many slots.
        let block = Block(unsafe { self.slots.as_ptr().add(id.index as usize) });
        let slot = block.slot();
        slot.access.begin_first_write();
        slot.address.set(address);
        slot.len.set(0);
        slot.owners.store(1, Ordering::Relaxed);
        slot.pins.set(0);
        self.hook
            .tell(|| [0, address.addr().get() as u64, self.space.ranges.blocks[id.index].size]);
        Ok(block)
    }

    pub(super) fn step(&mut self, budget: Budget) -> Step {
        self.space.step(budget, &mut Slots(&self.slots, self.hook))
    }

    pub(super) fn make_room(&mut self, size: usize, align: usize) -> Result<Step, AllocError> {
        self.space.make_room(size, align, &mut Slots(&self.slots, self.hook))
    }

    pub(super) fn prefault(&mut self, bytes: usize, blocks: usize) -> Result<(), AllocError> {
        let records = blocks.saturating_add(2);
        if self.space.ranges.blocks.prefault(records) && self.slots.prefault(records) {
            self.space.prefault(bytes)
        } else {
            Err(self.space.error(AllocErrorKind::BackingRefused, bytes, 1))
        }
    }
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
    SharedHeap { raw, home, makes_room }: &SharedHeap<B>,
    Request { size, align, divisible }: Request,
) -> Result<Block, AllocError> {
    let block = raw.with(|heap| {
        let layout = heap.space.layout(size, align)?;
        match heap.allocate(layout, divisible) {
            Err(error) if *makes_room && error.kind() == AllocErrorKind::Fragmented => {
                heap.make_room(layout.size(), align)?;
                heap.allocate(layout, divisible)
            }
            result => result,
        }
    })?;
    // The block's count of the heap (1).
    let _ = Arc::into_raw(Arc::clone(raw));
    block.slot().home.set(*home);
    Ok(block)
}

struct Slots<'a>(&'a [Slot], Hook);

impl Tenants for Slots<'_> {
    const HAS_GUARDS: bool = true;

    fn is_guarded(&self, index: Index) -> bool {
        self.0[index as usize].access.is_guarded()
    }

    #[inline]
    fn may_copy(&mut self, index: Index, first: bool, last: bool) -> bool {
        self.0[index as usize].access.begin_copy(first, last)
    }

    #[inline]
    fn copied(&mut self, index: Index, moved_to: Option<NonNull<u8>>) {
        let slot = &self.0[index as usize];
        slot.bytes.read();
        let Some(address) = moved_to else { return slot.access.end_copy() };
        // The old place is anyone's from here on.
        slot.bytes.write();
        slot.address.set(address);
        slot.access.end_move();
    }

    #[inline]
    fn report(&mut self, moved: Move) {
        self.1.tell(|| [moved.from, moved.to, moved.size]);
    }
}
