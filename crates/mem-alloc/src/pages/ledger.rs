//! The bytes that are committed, by owner.
#![forbid(unsafe_code)]

#[cfg(page_layer)]
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// The part of Keel whose bytes a reservation counts as.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Owner(pub(super) u8);

impl Owner {
    /// Stacks, frame rings, pools and TLSFs, and whatever has named no other owner.
    pub const ALLOCATORS: Self = Self(0);
    /// `GlobalHeap`, with its tables.
    pub const GLOBAL_HEAP: Self = Self(1);
    /// The threads' scratches.
    pub const SCRATCHES: Self = Self(2);
    /// The heaps that move their blocks, with their tables.
    pub const MOVING_HEAPS: Self = Self(3);
    /// Containers that reserve their own addresses.
    pub const CONTAINERS: Self = Self(4);
    /// The tracker's tables.
    pub const TRACKER: Self = Self(5);
    /// Allocators whose blocks are counted one by one, as a level's are.
    pub const LENDERS: Self = Self(6);
    /// The layer itself: pages that their owners have left, and that are not yet given back.
    pub const IDLE: Self = Self(7);

    /// Whether its pages count under the tag that made the allocator. The others serve many tags.
    #[cfg(page_layer)]
    pub(super) fn has_payer(self) -> bool {
        matches!(self, Self::ALLOCATORS | Self::MOVING_HEAPS | Self::CONTAINERS)
    }
}

#[cfg(page_layer)]
#[derive(Default)]
pub(super) struct Ledger([AtomicUsize; Owner::IDLE.0 as usize + 1]);

#[cfg(page_layer)]
impl Ledger {
    /// Notes that something of the owner's has gone from `old` bytes to `new`.
    pub(super) fn change(&self, owner: Owner, old: usize, new: usize) {
        if old != new {
            self.0[usize::from(owner.0)].fetch_add(new.wrapping_sub(old), Relaxed);
        }
    }

    pub(super) fn bytes(&self, owner: Owner) -> usize {
        self.0[usize::from(owner.0)].load(Relaxed)
    }
}
