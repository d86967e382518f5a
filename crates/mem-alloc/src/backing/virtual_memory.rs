//! Reserved address space as a backing. The invariants are the parent module's, and:
//!
//! 3. `reservation` has at least `len` bytes, and is `None` only if that is 0.

use core::ptr::NonNull;

use super::sealed::Sealed;
use super::{Backing, Span};
use crate::error::or_panic;
use crate::pages::{self, Contents, Owner, Payer, Reservation};
use crate::{AllocError, AllocErrorKind, align_down, align_up, os};

/// The default backing: addresses that are reserved at once, and get memory only as they are used.
/// So a generous size costs next to nothing, and an allocator grows without moving a block.
///
/// ```
/// use mem_alloc::{Stack, Virtual};
///
/// let stack = Stack::with_backing(Virtual::new(1 << 20));
/// stack.alloc(1u8);
/// assert_eq!(stack.stats().capacity, 1 << 20);
/// assert!(stack.stats().committed < 1 << 20 || !Virtual::IS_PAGED);
/// ```
///
/// On wasm and on bare metal, one block of the global allocator stands in, so there the whole size
/// is paid for at once.
///
/// Dropping one is O(1) if the program has an `Engine`, uses [`GlobalHeap`](crate::GlobalHeap) or
/// calls its `idle`. The pages then go back to the OS over the next few seconds, unless a new
/// backing of the same size takes them first. In any other program they go back inside the drop.
///
/// In a program that uses `mem-track`, the committed pages count under the tag that was entered
/// when this was made, and against that tag's budget.
#[derive(Debug)]
pub struct Virtual {
    len: usize,
    reservation: Option<Reservation>,
}

// SAFETY: the reservation is ours alone (1), and any thread may release it.
unsafe impl Send for Virtual {}
// SAFETY: a shared reference does not reach the bytes.
unsafe impl Sync for Virtual {}

impl Virtual {
    /// Whether the platform has virtual memory, so that reserving more than is used costs nothing.
    pub const IS_PAGED: bool = os::PAGED;

    /// How many bytes an allocator's `new()` reserves: 1 GiB, or 64 MiB with 32-bit pointers. It is
    /// 4 MiB on a platform without virtual memory, and 256 KiB under Miri.
    ///
    /// Where addresses are short, as under `ulimit -v`, `new()` takes at most a sixteenth of those
    /// that are left.
    pub const DEFAULT_BYTES: usize = match (os::PAGED, usize::BITS) {
        _ if cfg!(miri) => 256 << 10,
        (true, 64..) => 1 << 30,
        (true, _) => 64 << 20,
        (false, _) => 4 << 20,
    };

    /// Reserves `bytes`.
    ///
    /// # Panics
    ///
    /// If the OS refuses.
    #[must_use]
    #[track_caller]
    pub fn new(bytes: usize) -> Self {
        or_panic(Self::try_new(bytes))
    }

    /// As [`new`](Self::new), but a refusal is an error.
    pub fn try_new(bytes: usize) -> Result<Self, AllocError> {
        Ok(Self::reserve(bytes, Contents::Any)?.owned_by(Owner::ALLOCATORS))
    }

    pub(crate) fn reserve(bytes: usize, contents: Contents) -> Result<Self, AllocError> {
        if bytes == 0 {
            return Ok(Self { len: 0, reservation: None });
        }
        let page = os::page_size();
        let error = |cause| AllocError::new("allocator", cause, bytes, page);
        let reserved = align_up(bytes, page)
            .filter(|&reserved| isize::try_from(reserved).is_ok())
            .ok_or_else(|| error(AllocErrorKind::SizeOverflow))?;
        let reservation = Reservation::new(reserved, contents);
        let reservation = reservation.ok_or_else(|| error(AllocErrorKind::BackingRefused))?;
        Ok(Self { len: bytes, reservation: Some(reservation) })
    }

    /// Reserves `most` bytes, or if the OS refuses, as much as it will give down to `least`.
    pub fn try_between(least: usize, most: usize) -> Result<Self, AllocError> {
        let mut bytes = most.max(least);
        loop {
            match Self::try_new(bytes) {
                Err(_) if bytes > least => bytes = (bytes / 2).max(least),
                result => return result,
            }
        }
    }

    /// The backing of an allocator's `new()`: see [`DEFAULT_BYTES`](Self::DEFAULT_BYTES).
    #[doc(hidden)]
    pub fn try_default() -> Result<Self, AllocError> {
        Self::try_share(1, Self::DEFAULT_BYTES)
    }

    /// Reserves `most` bytes, or where addresses are short a fair share of them, but at least
    /// `least`. Shared with the other Keel crates. Not part of the API.
    #[doc(hidden)]
    pub fn try_share(least: usize, most: usize) -> Result<Self, AllocError> {
        const SHARE: usize = 8;
        let least = least.max(os::page_size());
        let fair = most.min(align_down(pages::fair_share(), os::page_size()));
        let largest = Self::try_between(least, fair)?;
        if largest.len >= fair {
            return Ok(largest);
        }
        // Others have taken more than the layer knows of, and they need some of the rest too.
        let share = largest.len / SHARE;
        drop(largest);
        Self::try_between(least, share)
    }

    /// Says whose bytes these count as. Shared with the other Keel crates. Not part of the API.
    #[doc(hidden)]
    #[must_use]
    pub fn owned_by(mut self, owner: Owner) -> Self {
        if let Some(reservation) = &mut self.reservation {
            reservation.set_owner(owner);
        }
        self
    }

    pub(super) fn paid_by(mut self, payer: Payer) -> Self {
        if let Some(reservation) = &mut self.reservation {
            reservation.set_payer(payer);
        }
        self
    }
}

impl Backing for Virtual {}

impl Sealed for Virtual {
    fn span(&self) -> Span {
        let reservation = self.reservation.as_ref();
        let base = reservation.map_or(NonNull::dangling(), Reservation::base);
        // SAFETY: the reservation is ours (3), and outlasts whatever uses the span (2).
        unsafe { Span::new(base, self.len, reservation.filter(|_| os::PAGED).map(|it| it.pages())) }
    }
}
