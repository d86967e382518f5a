//! A virtual vector's storage: the committed part of a region.
//!
//! ```text
//!   0         start        capacity          max_len
//!   | padding  | committed  | only reserved   |
//! ```
//!
//! Invariants:
//! 1. `start` of the region's bytes and then `max_len` slots fit in it. `base` is the first slot,
//!    or dangling if the slots take no bytes.
//! 2. `capacity <= max_len`, and that many slots are committed.

use core::marker::PhantomData;
use core::ptr::NonNull;

use mem_alloc::api::Layout;
use mem_alloc::internal::{Address, Owner, Region};
use mem_alloc::{Backing, Virtual};

use crate::elements::{Elements, Storage, detached};
use crate::{ReserveError, ReserveErrorKind};

/// A vector with no more bytes than this keeps them however many single values are removed.
const LEAST_TO_FOLLOW: usize = 1 << 20;

pub(super) struct Pages<T, B: Backing> {
    base: Address<T>,
    capacity: usize,
    /// A length below this is so far under the capacity that the pages should follow it.
    low_len: usize,
    max_len: usize,
    start: usize,
    region: Region<B>,
    values: PhantomData<T>,
}

impl<T> Pages<T, Virtual> {
    pub(super) fn try_new() -> Result<Self, ReserveError> {
        if size_of::<T>() == 0 {
            return Self::try_exactly(usize::MAX);
        }
        let refused = |_| ReserveErrorKind::Refused(Layout::new::<T>());
        Ok(Self::on(
            Virtual::try_default().map_err(refused)?.owned_by(Owner::CONTAINERS),
            usize::MAX,
        ))
    }

    pub(super) fn try_exactly(max_len: usize) -> Result<Self, ReserveError> {
        let layout = layout_of::<T>(max_len)?;
        // A layout's size can be padded to its alignment without overflow.
        let bytes = if layout.size() == 0 { 0 } else { layout.size() + (layout.align() - 1) };
        let backing = Virtual::try_new(bytes).map_err(|_| ReserveErrorKind::Refused(layout))?;
        Ok(Self::on(backing.owned_by(Owner::CONTAINERS), max_len))
    }
}

impl<T, B: Backing> Pages<T, B> {
    /// As many slots as fit in `backing`, up to `limit`.
    pub(super) fn on(backing: B, limit: usize) -> Self {
        let region = Region::new(backing);
        let padding = region.as_ptr().addr().get().wrapping_neg() % align_of::<T>();
        let max_len = slots_in::<T>(region.capacity().saturating_sub(padding)).min(limit);
        let (start, base) = if max_len == 0 || size_of::<T>() == 0 {
            (0, Address::DANGLING)
        } else {
            // SAFETY: at least one slot of the region follows the padding.
            (padding, Address(unsafe { region.as_ptr().add(padding).cast() }))
        };
        let mut pages =
            Self { base, capacity: 0, low_len: 0, max_len, start, region, values: PhantomData };
        pages.count_committed();
        pages
    }

    pub(super) const fn max_len(&self) -> usize {
        self.max_len
    }

    #[cold]
    #[inline(never)]
    fn try_commit(&mut self, len: usize, additional: usize) -> Result<(), ReserveError> {
        let needed = len.checked_add(additional).ok_or(ReserveErrorKind::Overflow)?;
        let layout = layout_of::<T>(needed)?;
        if needed > self.max_len {
            return Err(ReserveErrorKind::Fixed(layout).into());
        }
        if !self.region.commit(self.offset(needed)) {
            return Err(ReserveErrorKind::Refused(layout).into());
        }
        self.count_committed();
        Ok(())
    }

    /// # Safety
    ///
    /// As for [`Storage::settle`].
    #[cold]
    #[inline(never)]
    unsafe fn retire_surplus(&mut self, len: usize) {
        // SAFETY: the caller's promise, as an offset into the region (1). The count restores (2).
        unsafe { self.region.settle(self.offset(len)) };
        self.count_committed();
        // What is left may have been promised, and then no removal need come here until that changes.
        self.low_len = if len < self.low_len { 0 } else { self.low_len };
    }

    /// Where slot `index`, at most `max_len`, starts in the region.
    fn offset(&self, index: usize) -> usize {
        self.start + index * size_of::<T>()
    }

    fn count_committed(&mut self) {
        let bytes = self.region.committed().saturating_sub(self.start);
        self.capacity = slots_in::<T>(bytes).min(self.max_len);
        self.low_len = if bytes > LEAST_TO_FOLLOW { self.capacity / 4 } else { 0 };
    }
}

/// A sequence knows which of its slots are in use, so it can safely work on the pages of the rest.
impl<T, B: Backing> Elements<Pages<T, B>> {
    /// Reserves `additional` more slots, and touches their pages.
    pub(super) fn try_prefault(&mut self, additional: usize) -> Result<(), ReserveError> {
        self.try_promise(additional)?;
        let (len, pages) = (self.len(), self.storage());
        let (live, end) = (pages.offset(len), pages.offset(len + additional));
        // SAFETY: the slots in use all lie below `live` (1), and stay as they are.
        if !unsafe { self.storage_mut().region.prefault(live, end) } {
            return Err(ReserveErrorKind::Refused(layout_of::<T>(len + additional)?).into());
        }
        Ok(())
    }

    /// Gives back up to `max_bytes` of the pages above the values, and says how many bytes.
    pub(super) fn trim(&mut self, max_bytes: usize) -> usize {
        let live = self.storage().offset(self.len());
        // SAFETY: the slots in use all lie below `live` (1), and stay as they are.
        let pages = unsafe { self.storage_mut() };
        // SAFETY: as above, and the count restores (2).
        let trimmed = unsafe { pages.region.trim(live, max_bytes) };
        pages.count_committed();
        trimmed
    }

    /// Gives up all the pages above both the values and `capacity` slots.
    pub(super) fn shrink_to(&mut self, capacity: usize) {
        let kept = capacity.max(self.len()).min(self.storage().max_len);
        // SAFETY: the slots in use are among those that are kept, and stay as they are.
        let pages = unsafe { self.storage_mut() };
        // SAFETY: as above, as an offset into the region (1). The count restores (2).
        unsafe { pages.region.shrink(pages.offset(kept)) };
        pages.count_committed();
    }
}

// SAFETY: the slots are in a region that is ours alone and never moves (1), and are committed (2).
unsafe impl<T, B: Backing> Storage for Pages<T, B> {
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
        detached(self, |pages| pages.try_commit(len, additional))
    }

    #[inline]
    fn promise(&mut self, slots: usize) {
        self.region.keep(self.offset(slots));
    }

    #[inline]
    unsafe fn settle(&mut self, len: usize) {
        if self.region.is_unsettled(self.offset(len)) {
            // SAFETY: the caller's promise.
            detached(self, |pages| unsafe { pages.retire_surplus(len) });
        }
    }

    #[inline]
    unsafe fn settle_if_low(&mut self, len: usize) {
        if len < self.low_len {
            // SAFETY: the caller's promise.
            detached(self, |pages| unsafe { pages.retire_surplus(len) });
        }
    }
}

const fn slots_in<T>(bytes: usize) -> usize {
    match bytes.checked_div(size_of::<T>()) {
        Some(slots) => slots,
        None => usize::MAX,
    }
}

fn layout_of<T>(slots: usize) -> Result<Layout, ReserveErrorKind> {
    Layout::array::<T>(slots).map_err(|_| ReserveErrorKind::Overflow)
}
