//! A short queue of free blocks. Its slots stay in the cache of the thread that uses it, whereas
//! a block's link shares a cache line with links that other threads write.
//!
//! One thread pushes at a time. Another that wants to does not wait but goes elsewhere, and pops
//! go on meanwhile. The counts have 63 bits, so they never repeat.
//!
//! Invariants:
//! 1. The positions `popped..pushed` hold free blocks, and are no more than the ring's slots.
//! 2. Only the thread that set [`BUSY`] writes a slot or `pushed`. It publishes both at once, so a
//!    block's last owner happens before its next.
//! 3. A pop reads its slot before it releases `popped`, and a push acquires that before it
//!    overwrites the slot.

use super::ledger::Ledger;
use super::miss::Miss;
use crate::sync::{AtomicU64, Ordering};

const BUSY: u64 = 1;
/// What one block adds to a count.
const ONE: u64 = 2;

pub(super) struct Ring {
    pushed: AtomicU64,
    popped: AtomicU64,
}

pub(super) enum Refusal {
    Full,
    Busy,
}

impl Ring {
    pub(super) fn new() -> Self {
        Self { pushed: AtomicU64::new(0), popped: AtomicU64::new(0) }
    }

    /// # Safety
    ///
    /// This is the ring of `list` in `ledger`.
    #[inline]
    pub(super) unsafe fn try_pop(&self, ledger: &Ledger, list: usize) -> Result<u32, Miss> {
        // Acquire: `pushed` must not be read as less than this, and see `Lists::stayed_empty`.
        let popped = self.popped.load(Ordering::Acquire);
        if self.pushed.load(Ordering::Acquire) & !BUSY == popped {
            return Err(Miss::Empty { version: popped });
        }
        // SAFETY: a block was pushed at this position, and that happened before (2).
        let block = unsafe { ledger.slot(list, position(popped)) }.load(Ordering::Relaxed);
        let next = popped.wrapping_add(ONE);
        match self.popped.compare_exchange(popped, next, Ordering::Release, Ordering::Relaxed) {
            Ok(_) => Ok(block),
            Err(_) => Err(Miss::Raced),
        }
    }

    /// It counts as full if it has `room` blocks.
    ///
    /// # Safety
    ///
    /// As for [`try_pop`](Self::try_pop), and the caller owns `block`, and gives it up on success.
    /// `room` is no more than the ring's slots.
    #[inline]
    pub(super) unsafe fn try_push(
        &self,
        ledger: &Ledger,
        list: usize,
        block: u32,
        room: usize,
    ) -> Result<(), Refusal> {
        let popped = self.popped.load(Ordering::Acquire);
        let pushed = self.version();
        if pushed.wrapping_sub(popped) >= room as u64 * ONE {
            return Err(Refusal::Full);
        }
        // Acquire: our store below must pass on the earlier pushes too.
        self.pushed
            .compare_exchange(pushed, pushed | BUSY, Ordering::Acquire, Ordering::Relaxed)
            .map_err(|_| Refusal::Busy)?;
        // SAFETY: the ring has a free slot (1), and the caller was handed `block`.
        unsafe { ledger.slot(list, position(pushed)) }.store(block, Ordering::Relaxed);
        self.pushed.store(pushed.wrapping_add(ONE), Ordering::Release);
        Ok(())
    }

    /// Rises with every push.
    #[inline]
    pub(super) fn version(&self) -> u64 {
        self.pushed.load(Ordering::Relaxed) & !BUSY
    }

    pub(super) fn len(&self) -> usize {
        let pushed = self.version();
        position(pushed.saturating_sub(self.popped.load(Ordering::Relaxed)))
    }
}

#[inline]
fn position(count: u64) -> usize {
    (count / ONE) as usize
}
