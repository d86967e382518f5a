//! The storage of an array or a deque: one block from an allocator.
//!
//! Invariants:
//! 1. If `capacity` slots take no bytes, `base` is dangling and nothing is allocated.
//! 2. Otherwise `base` is a live block of `allocator` that the layout of `capacity` slots fits.

use core::marker::PhantomData;
use core::mem::ManuallyDrop;
use core::ptr::{self, NonNull};

use mem_alloc::api::{Allocator, Layout};
use mem_alloc::internal::Address;

use crate::elements::{Storage, detached};
use crate::growth::{Growth, is_fixed};
use crate::{ReserveError, ReserveErrorKind};

pub(crate) struct Block<T, A: Allocator, G> {
    base: Address<T>,
    capacity: usize,
    allocator: A,
    marker: PhantomData<(T, fn() -> G)>,
}

impl<T, A: Allocator, G> Block<T, A, G> {
    /// A block that has not allocated. It has room for any number of zero-sized values.
    #[inline]
    pub(crate) const fn new(allocator: A) -> Self {
        let capacity = if size_of::<T>() == 0 { usize::MAX } else { 0 };
        Self { base: Address::DANGLING, capacity, allocator, marker: PhantomData }
    }

    /// # Safety
    ///
    /// The three meet the invariants, and nothing else owns the block.
    #[inline]
    pub(crate) unsafe fn from_parts(base: NonNull<T>, capacity: usize, allocator: A) -> Self {
        Self { base: Address(base), capacity, allocator, marker: PhantomData }
    }

    /// A block that reports exactly `capacity`, whatever the allocator rounds it up to.
    #[inline]
    pub(crate) fn try_exactly(capacity: usize, allocator: A) -> Result<Self, ReserveError> {
        let mut block = Self::try_at_least(capacity, allocator)?;
        // Any size from the one asked for to the one returned fits (2).
        block.capacity = capacity;
        Ok(block)
    }

    #[inline]
    pub(crate) fn try_at_least(capacity: usize, allocator: A) -> Result<Self, ReserveError> {
        let mut block = Self::new(allocator);
        block.try_grow_to(capacity, 0)?;
        Ok(block)
    }

    #[inline]
    pub(crate) const fn allocator(&self) -> &A {
        &self.allocator
    }

    /// Gives the block up without freeing it.
    #[inline]
    pub(crate) fn into_parts(self) -> (NonNull<T>, A) {
        let this = ManuallyDrop::new(self);
        // SAFETY: `this` is never dropped or used again, so the allocator keeps one owner.
        (this.base.0, unsafe { ptr::read(&this.allocator) })
    }

    #[inline]
    pub(crate) fn with_growth<H>(self) -> Block<T, A, H> {
        let capacity = self.capacity;
        let (base, allocator) = self.into_parts();
        Block { base: Address(base), capacity, allocator, marker: PhantomData }
    }

    /// If `capacity` is more than the present one, grows to that, and by as much of `surplus` more
    /// as the allocator has.
    #[inline]
    fn try_grow_to(&mut self, capacity: usize, surplus: usize) -> Result<(), ReserveError> {
        let least = Layout::array::<T>(capacity).map_err(|_| ReserveErrorKind::Overflow)?;
        if size_of::<T>() == 0 {
            self.capacity = usize::MAX;
        } else if capacity > self.capacity {
            let (base, old) = (self.base.0, self.capacity);
            // SAFETY: the block is as (1) and (2) say, and `capacity` is more and has a layout.
            let block = lend(&mut self.allocator, |from| unsafe {
                grow(&*from, base, old, capacity, surplus)
            });
            let block = block.ok_or(ReserveErrorKind::Refused(least))?;
            self.base.0 = block.cast();
            self.capacity = block.len();
        }
        Ok(())
    }

    #[inline]
    fn layout(&self) -> Layout {
        // SAFETY: the size is 0 (1) or within a block that exists (2), so it does not overflow.
        unsafe {
            Layout::from_size_align_unchecked(self.capacity * size_of::<T>(), align_of::<T>())
        }
    }
}

impl<T, A: Allocator, G: Growth> Block<T, A, G> {
    /// A block that has not allocated, and has no room if it cannot grow.
    #[inline]
    pub(crate) fn empty(allocator: A) -> Self {
        let mut block = Self::new(allocator);
        if is_fixed::<G, T>() {
            block.capacity = 0;
        }
        block
    }

    /// A block with room for `len` values, on a clone of the allocator. One that cannot grow passes
    /// its whole capacity on.
    pub(crate) fn try_sibling(&self, len: usize) -> Result<Self, ReserveError>
    where
        A: Clone,
    {
        if is_fixed::<G, T>() {
            Self::try_exactly(self.capacity, self.allocator.clone())
        } else {
            Self::try_at_least(len, self.allocator.clone())
        }
    }

    /// Lowers the capacity to exactly `capacity`, if it is more. Keeps the slots below that.
    pub(crate) fn try_shrink_to(&mut self, capacity: usize) -> Result<(), ReserveError> {
        // Slots of no size cost nothing, so only a fixed capacity has a reason to fall.
        if capacity >= self.capacity || (size_of::<T>() == 0 && !is_fixed::<G, T>()) {
            return Ok(());
        }
        let old = self.layout();
        let new = Layout::array::<T>(capacity).map_err(|_| ReserveErrorKind::Overflow)?;
        if new.size() != 0 {
            // SAFETY: the block is live and `old` fits it (2). `new` is smaller.
            let block = unsafe { self.allocator.shrink(self.base.cast(), old, new) };
            self.base.0 = block.map_err(|_| ReserveErrorKind::Refused(new))?.cast();
            self.capacity = capacity;
        } else {
            // Forget the block first, in case the allocator panics.
            let base = core::mem::replace(&mut self.base, Address::DANGLING);
            self.capacity = capacity;
            if old.size() != 0 {
                // SAFETY: the block was live and `old` fits it (2).
                unsafe { self.allocator.deallocate(base.cast(), old) };
            }
        }
        Ok(())
    }

    /// Grows to hold `len + additional`, if the policy allows: by the policy unless `exact`.
    #[inline]
    pub(crate) fn try_fit(
        &mut self,
        len: usize,
        additional: usize,
        exact: bool,
    ) -> Result<(), ReserveError> {
        let needed = len.checked_add(additional).ok_or(ReserveErrorKind::Overflow)?;
        if needed <= self.capacity {
            return Ok(());
        }
        let Some(chosen) = G::next_capacity(self.capacity, needed, size_of::<T>()) else {
            let layout = Layout::array::<T>(needed);
            return Err(layout.map_or(ReserveErrorKind::Overflow, ReserveErrorKind::Fixed).into());
        };
        self.try_grow_to(needed, if exact { 0 } else { chosen.saturating_sub(needed) })
    }
}

// SAFETY: `base` and `capacity` describe a block that is ours alone (1, 2), and `Allocator::grow`
// keeps its contents.
unsafe impl<T, A: Allocator, G: Growth> Storage for Block<T, A, G> {
    type Item = T;

    #[inline]
    fn base(&self) -> NonNull<T> {
        self.base.0
    }

    #[inline]
    fn capacity(&self) -> usize {
        self.capacity
    }

    #[inline]
    fn try_grow(&mut self, len: usize, additional: usize) -> Result<(), ReserveError> {
        core::hint::cold_path();
        self.try_fit(len, additional, false)
    }
}

impl<T, A: Allocator, G> Drop for Block<T, A, G> {
    #[inline]
    fn drop(&mut self) {
        let layout = self.layout();
        if layout.size() != 0 {
            // SAFETY: the block is live and the layout fits it (2).
            unsafe { self.allocator.deallocate(self.base.cast(), layout) }
        }
    }
}

/// Lends a small allocator [`detached`] from its array.
#[inline(always)]
fn lend<A, R>(allocator: &mut A, call: impl FnOnce(&mut A) -> R) -> R {
    if size_of::<A>() > size_of::<usize>() { call(allocator) } else { detached(allocator, call) }
}

/// Asks for `needed + surplus` slots, and for fewer if that is refused. Small arrays come here
/// often, so each element type has its own copy of the first request, with a constant layout.
///
/// # Safety
///
/// As for [`grow_by_less`], and `T` is not zero-sized.
#[inline(never)]
unsafe fn grow<T, A: Allocator>(
    allocator: &A,
    base: NonNull<T>,
    old: usize,
    needed: usize,
    surplus: usize,
) -> Option<NonNull<[T]>> {
    let (base, slot) = (base.cast(), Layout::new::<T>());
    // SAFETY: the caller's promise.
    let block = unsafe {
        match ask(allocator, base, old, needed.saturating_add(surplus), slot) {
            None if surplus != 0 => grow_by_less(allocator, base, old, needed, surplus / 2, slot)?,
            block => block?,
        }
    };
    Some(NonNull::slice_from_raw_parts(block.cast(), block.len() / slot.size()))
}

/// Arrays of every element type share this. Counts are of slots.
///
/// Each refusal halves the surplus. Falling straight to `needed` would make every later push grow.
///
/// # Safety
///
/// `old` is 0, or that many slots fit `base`, a live block of `allocator`. `needed` is no smaller.
#[cold]
#[inline(never)]
unsafe fn grow_by_less<A: Allocator>(
    allocator: &A,
    base: NonNull<u8>,
    old: usize,
    needed: usize,
    mut surplus: usize,
    slot: Layout,
) -> Option<NonNull<[u8]>> {
    loop {
        // SAFETY: the caller's promise.
        let block = unsafe { ask(allocator, base, old, needed.saturating_add(surplus), slot) };
        if block.is_some() || surplus == 0 {
            return block;
        }
        surplus /= 2;
    }
}

/// # Safety
///
/// `old` is 0, or that many slots fit `base`, a live block of `allocator`. `new` is no smaller.
#[inline(always)]
unsafe fn ask<A: Allocator>(
    allocator: &A,
    base: NonNull<u8>,
    old: usize,
    new: usize,
    slot: Layout,
) -> Option<NonNull<[u8]>> {
    let new = Layout::from_size_align(new.checked_mul(slot.size())?, slot.align()).ok()?;
    if old == 0 {
        return allocator.allocate(new).ok();
    }
    // SAFETY: the size is within a block that exists, and the caller's promise is the one that
    // `grow` asks for.
    unsafe {
        let old = Layout::from_size_align_unchecked(old * slot.size(), slot.align());
        allocator.grow(base, old, new).ok()
    }
}
