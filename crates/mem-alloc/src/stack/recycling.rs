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

#[cfg(test)]
mod tests {
    use std::vec::Vec;

    use super::*;

    fn layout(size: usize, align: usize) -> Layout {
        Layout::from_size_align(size, align).unwrap()
    }

    fn filled(stack: &RecyclingStack, layout: Layout, fill: u8) -> NonNull<u8> {
        let block = stack.allocate(layout).unwrap().cast::<u8>();
        // SAFETY: the block is ours and has that many bytes.
        unsafe { block.write_bytes(fill, layout.size()) };
        block
    }

    #[test]
    fn a_freed_block_serves_exactly_the_small_requests_of_its_padded_layout() {
        let stack = &RecyclingStack::new(Stack::new());
        let sizes = |align| (align..=LARGEST).step_by(align).map(move |size| layout(size, align));
        let small = (GRAIN.ilog2()..=LARGEST.ilog2()).flat_map(|log| sizes(1 << log));
        let others = [layout(LARGEST + GRAIN, GRAIN), layout(2 * LARGEST, 2 * LARGEST)];
        let layouts = small.step_by(if cfg!(miri) { 101 } else { 1 }).chain(others);
        let blocks = Vec::from_iter(layouts.map(|layout| (filled(stack, layout, 1), layout)));
        let last = filled(stack, layout(1, 1), 1);
        let used = stack.stats().used;
        // SAFETY: each block is live, and has this layout.
        unsafe {
            blocks.iter().for_each(|&(block, layout)| stack.deallocate(block, layout));
            stack.deallocate(last, layout(1, 1));
        }
        assert_eq!(stack.stats().used, used - GRAIN);
        for (block, old) in blocks {
            let again = filled(stack, layout(old.size() - old.align() + 1, old.align()), 2);
            assert_eq!(again == block, old.size() <= LARGEST, "{old:?}");
        }
    }

    #[test]
    fn a_zeroed_grow_and_a_shrink_change_only_their_own_block() {
        for (short, long) in [(16, 64), (5000, 6000)] {
            let stack = &RecyclingStack::new(Stack::with_capacity(1 << 15));
            let (old, new) = (layout(short, 1), layout(long, 1));
            let [block, freed, neighbour] = [old, new, old].map(|layout| filled(stack, layout, 7));
            // SAFETY: each block is live with its layout, and is read only where it was written.
            unsafe {
                let all = |start: NonNull<u8>, len, fill| {
                    NonNull::slice_from_raw_parts(start, len).as_ref().iter().all(|&b| b == fill)
                };
                stack.deallocate(freed, new);
                let grown = stack.grow_zeroed(block, old, new).unwrap().cast::<u8>();
                assert!(all(grown, short, 7) && all(grown.add(short), long - short, 0));
                let shrunk = stack.shrink(grown, new, old).unwrap().cast::<u8>();
                assert!(all(shrunk, short, 7) && all(neighbour, short, 7));
                assert_eq!([grown == freed, shrunk == block], [long <= LARGEST; 2]);
            }
        }
    }

    #[test]
    fn a_reset_forgets_the_freed_blocks_and_lets_a_trim_take_every_page() {
        let mut stack = RecyclingStack::new(Stack::with_capacity(1 << 17));
        stack.prefault(usize::MAX).unwrap();
        let word = Layout::new::<u64>();
        let [first, _] = [word; 2].map(|word| filled(&stack, word, 1));
        // SAFETY: the block is live, and has this layout.
        unsafe { (&stack).deallocate(first, word) };
        stack.reset();
        assert_eq!(stack.trim(usize::MAX), if crate::Virtual::IS_PAGED { 1 << 17 } else { 0 });
        assert_eq!((filled(&stack, word, 2), stack.stats().used), (first, 8));
    }
}
