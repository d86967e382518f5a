//! The smart pointers.
//!
//! Invariants:
//! 1. A pointer's block is live and holds a `T`, in which the pointer is invariant.
//! 2. A `HeapBox` is its block's only owner. A slot's `owners` counts its `HeapArc`s, and
//!    never rises from 0. So that one word decides between the last drop and an upgrade.
//! 3. A guard borrows the pointer that made it, mutably for a `HeapBox`'s write guard.

use core::fmt;
use core::marker::PhantomData;
use core::mem::{ManuallyDrop, needs_drop};
use core::ptr::NonNull;

use super::access::{BusyError, Rivals, wait_for};
use super::guard::{ReadGuard, WriteGuard};
use super::raw::Block;
use crate::Stored;
use crate::sync::AtomicU32;
use crate::sync::Ordering::{AcqRel, Acquire, Relaxed};

pub(super) type Invariant<T> = PhantomData<fn(*const T) -> *const T>;

/// The most pointers of one kind to one block. Each thread overshoots it by one at most, so the
/// upper half of a count is never used up.
const MOST_POINTERS: u32 = u32::MAX / 2;
const TOO_MANY_POINTERS: &str = "the block has too many pointers";

/// Adds one to a count of pointers that is not 0.
///
/// # Panics
///
/// If the count could wrap.
#[inline]
pub(super) fn count_another(count: &AtomicU32) {
    if count.fetch_add(1, Relaxed) > MOST_POINTERS {
        count.fetch_sub(1, Relaxed);
        panic!("{TOO_MANY_POINTERS}");
    }
}

/// Owns a value in a [`SharedHeap`](crate::SharedHeap), follows it when it moves, and frees it on
/// drop. It is one word, and keeps the heap alive. For several owners, turn it
/// [into](Self::into_shared) a [`HeapArc`].
///
/// It has no `Deref`, since the value may move at any time. [`read`](Self::read) and
/// [`write`](Self::write) give a *guard*, which keeps the value in place until it is dropped.
/// Taking one takes no lock, and waits only while another thread is copying this very block. Drop
/// guards soon, so that the block can move.
///
/// ```
/// let heap = mem_defrag::SharedHeap::with_capacity(1024);
/// let mut heights = heap.alloc_slice(&[0u16; 4]);
/// heights.write()[2] = 70;
/// assert_eq!(*heights.read(), [0, 0, 70, 0]);
/// drop(heights);
/// assert_eq!(heap.stats().used, 0);
/// ```
pub struct HeapBox<T: Stored + ?Sized> {
    block: Block,
    invariant: Invariant<T>,
}

/// A [`HeapBox`] with several owners, such as a texture that many sprites use. The last owner frees
/// the value. To find it without keeping it, [`downgrade`](Self::downgrade) to a
/// [`HeapWeak`](crate::HeapWeak).
///
/// ```
/// let heap = mem_defrag::SharedHeap::with_capacity(1024);
/// let texture = heap.alloc_bytes(64, 16).into_shared();
/// let sprite = texture.clone();
/// texture.write()[0] = 255;
/// assert_eq!(sprite.read()[0], 255);
/// ```
///
/// Its guards exclude each other as a `RwLock`'s do, but without poisoning. Readers and writers
/// take turns: a writer that waits keeps new readers out, and those readers go before the next
/// writer.
///
/// Taking turns adds no deadlock. A thread that already has a read guard gets another at once, even
/// while a writer waits, as long as it holds at most 15 in all. And a writer that has waited for
/// some tens of milliseconds lets other readers through now and then. But as with any lock, a
/// thread waits for ever if it asks for a guard that one of its own excludes.
pub struct HeapArc<T: Stored + ?Sized> {
    block: Block,
    invariant: Invariant<T>,
}

static_assertions::assert_eq_size!(Option<HeapBox<str>>, Option<HeapArc<[u8]>>, usize);

/// Frees a block whose writer is its last owner, even if a destructor panics.
pub(super) struct Vacate<'a>(&'a Block);

impl<'a> Vacate<'a> {
    /// # Safety
    ///
    /// The caller is the last owner, and does not use the block once this is dropped.
    #[inline]
    pub(super) unsafe fn new(block: &'a Block) -> Self {
        Self(block)
    }

    /// Drops the contents, outside the lock, and then frees the block.
    ///
    /// # Safety
    ///
    /// The block holds a `T`, and the caller is its writer.
    #[inline]
    pub(super) unsafe fn drop_contents<T: Stored + ?Sized>(self) {
        self.0.slot().bytes.write();
        // SAFETY: the caller's promise. A block with a writer stays in place.
        unsafe { self.0.slot().value::<T>().drop_in_place() };
    }
}

impl Drop for Vacate<'_> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the promise made to `new`.
        unsafe { self.0.free() };
    }
}

/// Becomes the writer of a block whose guards are all gone or forgotten.
#[inline]
fn seize(block: &Block) {
    wait_for(|| block.slot().access.begin_write(Rivals::Forgotten));
}

/// The `Debug` form of a pointer: its value, or why that could not be read without waiting.
fn show<T: Stored + fmt::Debug + ?Sized>(
    read: Result<ReadGuard<'_, T>, BusyError>,
    f: &mut fmt::Formatter<'_>,
) -> fmt::Result {
    match read {
        Ok(value) => T::fmt(&value, f),
        Err(busy) => write!(f, "<{busy}>"),
    }
}

impl<T: Stored + ?Sized> HeapBox<T> {
    /// # Safety
    ///
    /// The block holds a `T`, and the caller is its last owner.
    #[inline]
    pub(super) unsafe fn new(block: Block) -> Self {
        Self { block, invariant: PhantomData }
    }

    /// Lends the value, after waiting for any thread that is moving it, in time that grows with its size. It
    /// stays in place until the guard is dropped.
    ///
    /// # Panics
    ///
    /// If so many guards were forgotten that their count would wrap.
    #[inline]
    #[track_caller]
    pub fn read(&self) -> ReadGuard<'_, T> {
        wait_for(move || self.try_read())
    }

    /// As [`read`](Self::read), but it never waits or panics.
    #[inline]
    pub fn try_read(&self) -> Result<ReadGuard<'_, T>, BusyError> {
        self.block.slot().access.begin_read(Rivals::Forgotten)?;
        // SAFETY: the block holds a `T` and outlives the borrow (1), which also rules out a write
        // guard (2, 3). We are now a reader.
        Ok(unsafe { ReadGuard::new(self.block.slot(), false) })
    }

    /// Lends the value mutably, after waiting as [`read`](Self::read) does. If it is being copied over several steps, this cancels that move.
    #[inline]
    pub fn write(&mut self) -> WriteGuard<'_, T> {
        seize(&self.block);
        // SAFETY: the block holds a `T` (1), and the borrow rules out any other guard (2, 3). We
        // are now the writer.
        unsafe { WriteGuard::new(self.block.slot()) }
    }

    /// As [`write`](Self::write), but it never waits.
    #[inline]
    pub fn try_write(&mut self) -> Result<WriteGuard<'_, T>, BusyError> {
        self.block.slot().access.begin_write(Rivals::Forgotten)?;
        // SAFETY: as in `write` (1, 2, 3).
        Ok(unsafe { WriteGuard::new(self.block.slot()) })
    }

    /// Keeps the block where it is, until it has been unpinned as often as pinned or is freed, and
    /// gives that address. Compaction works around it, and guards work as before. This takes the
    /// heap's lock, and may wait while another thread is copying this block.
    pub fn pin(&self) -> NonNull<T> {
        self.block.pin()
    }

    /// Takes away one pin, if there is one, and says whether the block is still pinned.
    pub fn unpin(&self) -> bool {
        self.block.unpin()
    }

    /// Lets the value have several owners. It stays where it is.
    #[inline]
    #[must_use]
    pub fn into_shared(mut self) -> HeapArc<T> {
        // Clears any guard that was forgotten.
        drop(self.write());
        // SAFETY: the new pointer takes the place of this one, which is not dropped.
        let block = unsafe { ManuallyDrop::new(self).block.alias() };
        HeapArc { block, invariant: PhantomData }
    }
}

impl<T: Stored> HeapBox<T> {
    /// Moves the value out and frees its block.
    #[inline]
    #[must_use]
    pub fn into_inner(self) -> T {
        let block = &ManuallyDrop::new(self).block;
        seize(block);
        block.slot().bytes.read();
        // SAFETY: we are the only owner (2) and the writer. The value is read before the free.
        unsafe {
            let _vacate = Vacate::new(block);
            block.slot().value::<T>().read()
        }
    }
}

impl<T: Stored + fmt::Debug + ?Sized> fmt::Debug for HeapBox<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        show(self.try_read(), f)
    }
}

impl<T: Stored + ?Sized> Drop for HeapBox<T> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: we are the only owner (2), and going away.
        let vacate = unsafe { Vacate::new(&self.block) };
        if needs_drop::<T>() {
            seize(&self.block);
            // SAFETY: the block holds a `T` (1), and we are its writer.
            unsafe { vacate.drop_contents::<T>() };
        }
    }
}

impl<T: Stored + ?Sized> HeapArc<T> {
    /// Lends the value, once it is not being written or moved and a writer that was waiting has had
    /// its turn. A move takes time that grows with the value's size. It stays in place until the guard is dropped.
    ///
    /// # Panics
    ///
    /// If so many guards were forgotten that their count would wrap.
    #[inline]
    #[track_caller]
    pub fn read(&self) -> ReadGuard<'_, T> {
        let slot = self.block.slot();
        if slot.turns.try_read(&slot.access).is_err() {
            slot.turns.wait_to_read(&slot.access);
        }
        // SAFETY: the block holds a `T` and outlives the borrow (1). We are now a reader.
        unsafe { ReadGuard::new(slot, true) }
    }

    /// As [`read`](Self::read), but it never waits or panics.
    #[inline]
    pub fn try_read(&self) -> Result<ReadGuard<'_, T>, BusyError> {
        let slot = self.block.slot();
        slot.turns.try_read(&slot.access)?;
        // SAFETY: as in `read` (1).
        Ok(unsafe { ReadGuard::new(slot, true) })
    }

    /// Lends the value mutably, once it has no other guard and it is this writer's turn. If it is
    /// being copied over several steps, this cancels that move.
    #[inline]
    pub fn write(&self) -> WriteGuard<'_, T> {
        let slot = self.block.slot();
        if slot.turns.try_write(&slot.access).is_err() {
            slot.turns.wait_to_write(&slot.access);
        }
        // SAFETY: the block holds a `T` and outlives the borrow (1). We are now the writer.
        unsafe { WriteGuard::new(slot) }
    }

    /// As [`write`](Self::write), but it never waits. It claims no turn either, so readers that
    /// always overlap refuse it every time.
    #[inline]
    pub fn try_write(&self) -> Result<WriteGuard<'_, T>, BusyError> {
        let slot = self.block.slot();
        slot.turns.try_write(&slot.access)?;
        // SAFETY: as in `write` (1).
        Ok(unsafe { WriteGuard::new(slot) })
    }

    /// As [`HeapBox::pin`]. All the owners share one count of pins.
    pub fn pin(&self) -> NonNull<T> {
        self.block.pin()
    }

    /// Takes away one pin, if there is one, and says whether the block is still pinned.
    pub fn unpin(&self) -> bool {
        self.block.unpin()
    }

    /// Whether both point to the same block.
    #[inline]
    #[must_use]
    pub fn ptr_eq(&self, other: &Self) -> bool {
        core::ptr::eq(self.block.slot(), other.block.slot())
    }

    #[inline]
    pub(super) fn block(&self) -> &Block {
        &self.block
    }

    /// Another owner of the block, unless it has none.
    ///
    /// # Safety
    ///
    /// The block is that of a `HeapArc<T>`, which may be gone.
    #[inline]
    pub(super) unsafe fn join(block: &Block) -> Option<Self> {
        let another = |owners| {
            assert!(owners <= MOST_POINTERS, "{TOO_MANY_POINTERS}");
            (owners != 0).then_some(owners + 1)
        };
        block.slot().owners.try_update(Acquire, Relaxed, another).ok()?;
        // SAFETY: the block still had an owner, and this one is now counted too (2).
        Some(Self { block: unsafe { block.alias() }, invariant: PhantomData })
    }

    /// Takes the value over if this is its only owner. No weak pointer upgrades from then on.
    #[inline]
    pub(super) fn into_last(self) -> Result<Last<T>, Self> {
        if self.block.slot().owners.compare_exchange(1, 0, AcqRel, Relaxed).is_err() {
            return Err(self);
        }
        // SAFETY: the block holds a `T` (1), and we were its last owner (2).
        Ok(Last(unsafe { HeapBox::new(ManuallyDrop::new(self).block.alias()) }))
    }
}

/// What was a value's last `HeapArc`. It cannot be shared again, since its count is 0 (2).
pub(super) struct Last<T: Stored + ?Sized>(HeapBox<T>);

impl<T: Stored + ?Sized> Last<T> {
    pub(super) fn read(&self) -> ReadGuard<'_, T> {
        self.0.read()
    }
}

impl<T: Stored + ?Sized> Clone for HeapArc<T> {
    /// # Panics
    ///
    /// If so many clones were forgotten that their count could wrap.
    #[inline]
    fn clone(&self) -> Self {
        count_another(&self.block.slot().owners);
        // SAFETY: the clone is counted, so the block outlives it (2).
        Self { block: unsafe { self.block.alias() }, invariant: PhantomData }
    }
}

impl<T: Stored + fmt::Debug + ?Sized> fmt::Debug for HeapArc<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        show(self.try_read(), f)
    }
}

impl<T: Stored + ?Sized> Drop for HeapArc<T> {
    #[inline]
    fn drop(&mut self) {
        if self.block.slot().owners.fetch_sub(1, AcqRel) == 1 {
            // SAFETY: the block holds a `T` (1), and we were its last owner (2).
            drop(unsafe { HeapBox::<T>::new(self.block.alias()) });
        }
    }
}

impl<T: Stored + ?Sized> From<HeapBox<T>> for HeapArc<T> {
    #[inline]
    fn from(unique: HeapBox<T>) -> Self {
        unique.into_shared()
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use std::panic::{AssertUnwindSafe, catch_unwind};

    use super::*;
    use crate::SharedHeap;

    #[test]
    #[cfg_attr(panic = "abort", ignore = "needs unwinding")]
    fn new_pointer_panics_before_a_count_can_wrap() {
        let block = SharedHeap::with_capacity(16).alloc(7).into_shared();
        let (weak, slot) = (block.downgrade(), block.block.slot());
        // Other threads may have overshot.
        for count in [MOST_POINTERS + 1, MOST_POINTERS + 9] {
            slot.owners.store(count, Relaxed);
            slot.keepers.store(count, Relaxed);
            assert!(catch_unwind(AssertUnwindSafe(|| block.clone())).is_err());
            assert!(catch_unwind(AssertUnwindSafe(|| block.downgrade())).is_err());
            assert!(catch_unwind(AssertUnwindSafe(|| weak.clone())).is_err());
            assert!(catch_unwind(AssertUnwindSafe(|| weak.upgrade())).is_err());
            assert_eq!([slot.owners.swap(1, Relaxed), slot.keepers.swap(2, Relaxed)], [count; 2]);
        }
    }
}
