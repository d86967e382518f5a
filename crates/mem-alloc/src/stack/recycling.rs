//! A stack that uses small freed blocks again, so that churning a list or a map does not use it up.
//!
//! Invariants:
//! 1. The stack knows each block by its [`padded`] layout, so a small one has room for a link, and
//!    suits every request of its class.
//! 2. `freed[class]` is 0, or the address of a block of that class which the stack counts as live
//!    and nobody owns. That block's first word goes on in the same way.

use core::cell::Cell;
use core::num::NonZeroUsize;
use core::ptr::NonNull;

use super::Stack;
use crate::Stats;
use crate::api::{AllocError, Allocator, Layout};
use crate::bump::{Arena, Bump};
use crate::debug_checks::{self, Record};

const GRAIN: usize = 8;
/// Blocks of up to this size and alignment are used again, for requests of their own layout.
const LARGEST: usize = 4096;

type BlockResult = Result<NonNull<[u8]>, AllocError>;

/// What is under `engine-facade`'s `Level`.
#[derive(Debug)]
pub struct RecyclingStack {
    stack: Stack,
    freed: [Cell<usize>; 2 * LARGEST / GRAIN],
}

/// Each alignment has its own classes. On a shared list, one block that is aligned too loosely
/// would hide all behind it, and the list could grow for ever.
#[inline]
fn class(layout: Layout) -> Option<usize> {
    let is_small = (1..=LARGEST).contains(&layout.size()) && layout.align() <= LARGEST;
    is_small.then(|| (LARGEST + layout.size() - 1) >> layout.align().max(GRAIN).trailing_zeros())
}

#[inline]
fn padded(layout: Layout) -> Layout {
    let aligned = class(layout).and_then(|_| layout.align_to(GRAIN).ok());
    aligned.map_or(layout, |aligned| aligned.pad_to_align())
}

impl RecyclingStack {
    /// Takes over `stack`.
    #[must_use]
    pub fn new(stack: Stack) -> Self {
        Self { stack, freed: [const { Cell::new(0) }; _] }
    }

    /// As [`Stack::reset`].
    pub fn reset(&mut self) {
        self.freed.fill(Cell::new(0));
        self.stack.reset();
    }

    /// As [`Stack::stats`]. Blocks that wait to be used again count as used.
    #[must_use]
    pub fn stats(&self) -> Stats {
        self.stack.stats()
    }

    /// As [`Stack::prefault`].
    pub fn prefault(&mut self, bytes: usize) -> Result<(), crate::AllocError> {
        self.stack.prefault(bytes)
    }

    /// As [`Stack::trim`].
    pub fn trim(&mut self, max_bytes: usize) -> usize {
        self.stack.trim(max_bytes)
    }

    /// A pointer that may reach all of the block at `address`, which its owner's need not.
    #[inline]
    fn whole(&self, address: NonZeroUsize) -> NonNull<u8> {
        self.stack.arena().cursor().whole(NonNull::without_provenance(address))
    }

    #[inline]
    fn take_freed(&self, layout: Layout) -> Option<NonNull<[u8]>> {
        let first = &self.freed[class(layout)?];
        let block = self.whole(NonZeroUsize::new(first.get())?);
        // SAFETY: the block is nobody's, and starts with a link (2).
        first.set(unsafe { Record::at(block.cast::<usize>()).read() });
        let size = padded(layout).size();
        Some(NonNull::slice_from_raw_parts(debug_checks::hand_out(block, size), size))
    }

    /// The list for a block when it is freed. The stack itself takes back its last one.
    #[inline]
    fn list_for(&self, block: NonNull<u8>, layout: Layout) -> Option<&Cell<usize>> {
        let list = &self.freed[class(layout)?];
        (!self.stack.arena().cursor().is_last(block, padded(layout).size())).then_some(list)
    }

    /// Moves the block if a freed one suits it, or if the stack would lose its old place.
    /// Otherwise one size's list could grow while its blocks were always made from another's.
    ///
    /// # Safety
    ///
    /// `block` is live with the layout `old`.
    unsafe fn try_move(
        &self,
        block: NonNull<u8>,
        old: Layout,
        new: Layout,
    ) -> Option<NonNull<[u8]>> {
        let fresh = || self.list_for(block, old).and_then(|_| (&self).allocate(new).ok());
        let moved = self.take_freed(new).or_else(fresh)?;
        // SAFETY: two live blocks do not overlap, and the caller gives up the old one.
        unsafe {
            moved.cast::<u8>().copy_from_nonoverlapping(block, old.size().min(new.size()));
            (&self).deallocate(block, old);
        }
        Some(moved)
    }

    /// # Safety
    ///
    /// `block` is live with the layout `old`.
    unsafe fn resize(&self, block: NonNull<u8>, old: Layout, new: Layout) -> BlockResult {
        // SAFETY: the caller's promise, and (1). A change of alignment can reverse the order of
        // two sizes, so it is the padded ones that are compared.
        unsafe {
            if let Some(moved) = self.try_move(block, old, new) {
                return Ok(moved);
            }
            let (block, old, new) = (self.whole(block.addr()), padded(old), padded(new));
            match new.size() < old.size() {
                true => (&self.stack).shrink(block, old, new),
                false => (&self.stack).grow(block, old, new),
            }
        }
    }
}

// SAFETY: each block is the stack's, and has one owner (2). Only `reset` ends them, with `&mut`.
unsafe impl Allocator for &RecyclingStack {
    #[inline]
    fn allocate(&self, layout: Layout) -> BlockResult {
        self.take_freed(layout).map_or_else(|| (&self.stack).allocate(padded(layout)), Ok)
    }

    #[inline]
    unsafe fn deallocate(&self, block: NonNull<u8>, layout: Layout) {
        let Some(list) = self.list_for(block, layout) else {
            // SAFETY: the caller's promise, and (1).
            return unsafe { (&self.stack).deallocate(block, padded(layout)) };
        };
        let block = self.whole(block.addr());
        // SAFETY: the caller gives up the block, which has room for an aligned link (1).
        unsafe {
            debug_checks::retire(block, padded(layout).size());
            Record::at(block.cast::<usize>()).write(list.replace(block.addr().get()));
        }
    }

    unsafe fn grow(&self, block: NonNull<u8>, old: Layout, new: Layout) -> BlockResult {
        // SAFETY: the caller's promise.
        unsafe { self.resize(block, old, new) }
    }

    unsafe fn grow_zeroed(&self, block: NonNull<u8>, old: Layout, new: Layout) -> BlockResult {
        // SAFETY: the caller's promise, by which the grown block is no shorter than the old.
        unsafe {
            let grown = self.resize(block, old, new)?;
            grown.cast::<u8>().add(old.size()).write_bytes(0, grown.len() - old.size());
            Ok(grown)
        }
    }

    unsafe fn shrink(&self, block: NonNull<u8>, old: Layout, new: Layout) -> BlockResult {
        // SAFETY: the caller's promise.
        unsafe { self.resize(block, old, new) }
    }
}
