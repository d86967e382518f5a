//! A lock-free stack of free blocks, of any length.
//!
//! ```text
//! head:  | tag: the number of pushes       | top block, or 0    |
//! link:  | blocks from this one down       | block below, or 0  |
//! ```
//!
//! Invariants:
//! 1. A block's link does not change while the block is on a stack.
//! 2. Every push raises the tag. So a head that reads the same twice did not change in between.
//! 3. The head changes only by a `Release` exchange, and is acquired before its top's link is read.
//!    So a block's last owner, and its link, happen before its next owner.

use super::ledger::Ledger;
use super::miss::Miss;
use crate::sync::{AtomicU64, Ordering};

pub(super) struct Stack {
    head: AtomicU64,
    /// The bits of the head that hold a block. The tag has all the others.
    block_mask: u64,
}

/// A head and its top's link. The link is right if the head has not changed since (1, 2).
struct View {
    head: u64,
    top: u32,
    below: u32,
    len: u32,
}

impl Stack {
    /// An empty stack for the blocks `1..=capacity`.
    pub(super) fn new(capacity: u32) -> Self {
        let block_mask = (u64::from(capacity) + 1).next_power_of_two() - 1;
        Self { head: AtomicU64::new(0), block_mask }
    }

    /// # Safety
    ///
    /// `ledger` is the one given to every push.
    #[inline]
    pub(super) unsafe fn try_pop(&self, ledger: &Ledger) -> Result<u32, Miss> {
        // SAFETY: the caller's promise.
        let View { head, top, below, .. } = unsafe { self.view(ledger) };
        if top == 0 {
            return Err(Miss::Empty { version: head });
        }
        let popped = head & !self.block_mask | u64::from(below);
        match self.head.compare_exchange(head, popped, Ordering::Release, Ordering::Relaxed) {
            Ok(_) => Ok(top),
            Err(_) => Err(Miss::Raced),
        }
    }

    /// # Safety
    ///
    /// As for [`try_pop`](Self::try_pop), and the caller owns `block`, and gives it up on success.
    #[inline]
    pub(super) unsafe fn try_push(&self, ledger: &Ledger, block: u32) -> bool {
        // SAFETY: the caller's promise.
        let (View { head, top, len, .. }, link) =
            unsafe { (self.view(ledger), ledger.link(block)) };
        link.store(u64::from(len.wrapping_add(1)) << u32::BITS | u64::from(top), Ordering::Relaxed);
        let pushed = (head | self.block_mask).wrapping_add(1) | u64::from(block);
        self.head.compare_exchange(head, pushed, Ordering::Release, Ordering::Relaxed).is_ok()
    }

    /// Higher after a push than it was while the stack was empty (2).
    pub(super) fn version(&self) -> u64 {
        self.head.load(Ordering::Relaxed)
    }

    /// # Safety
    ///
    /// As for [`try_pop`](Self::try_pop).
    pub(super) unsafe fn len(&self, ledger: &Ledger) -> usize {
        // SAFETY: the caller's promise.
        unsafe { self.view(ledger) }.len as usize
    }

    /// # Safety
    ///
    /// As for [`try_pop`](Self::try_pop).
    #[inline]
    unsafe fn view(&self, ledger: &Ledger) -> View {
        let head = self.head.load(Ordering::Acquire);
        let top = (head & self.block_mask) as u32;
        // SAFETY: the block was handed out before it was pushed, which happened before this (3).
        let link = if top == 0 { 0 } else { unsafe { ledger.link(top) }.load(Ordering::Relaxed) };
        View { head, top, below: link as u32, len: (link >> u32::BITS) as u32 }
    }
}
