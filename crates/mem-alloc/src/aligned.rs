//! Any alignment from a parent that lacks it.
//!
//! ```text
//! | header | padding | block |      one block of the parent
//! ```
//!
//! A pointer that comes back to be freed may cover only its own block, so it cannot reach a header
//! beside it. The headers therefore form a digital search tree, keyed by block address.
//!
//! Invariants:
//! 1. Each live over-aligned block has one header in the tree, at the start of its parent block,
//!    and the link to it has the provenance of that whole parent block.
//! 2. The path to a header spells the leading bits of its block's key.

use core::alloc::Layout;
use core::cell::Cell;
use core::fmt;
use core::ptr::NonNull;

use crate::api::{Allocator, Refused};

type Link = Cell<Option<NonNull<Header>>>;

/// Packed, since the parent may give no alignment at all.
#[repr(C, packed)]
struct Header {
    block: usize,
    children: [Option<NonNull<Header>>; 2],
}

/// An adapter that gives any alignment from a parent that lacks it, in time that grows with the
/// logarithm of the number of such blocks.
///
/// A request that the parent can align goes straight to it. Any other takes up to its alignment
/// and three words more, and is copied whenever it grows or shrinks. The adapter serves one thread
/// at a time.
///
/// ```
/// use mem_alloc::api::{Box, Layout};
/// use mem_alloc::{Aligned, BlockPool};
///
/// #[repr(align(256))]
/// struct Matrix([f32; 16]);
///
/// let pool = BlockPool::with_capacity(Layout::from_size_align(1024, 8)?, 4);
/// let aligned = Aligned::new(&pool, 8);
/// let matrix = Box::new_in(Matrix([1.0; 16]), &aligned);
/// assert!(matrix.0.as_ptr().addr().is_multiple_of(256));
/// # Ok::<(), core::alloc::LayoutError>(())
/// ```
pub struct Aligned<A> {
    parent: A,
    parent_align: usize,
    root: Link,
}

// SAFETY: the headers are ours alone (1), and travel with the parent that they came from.
unsafe impl<A: Send> Send for Aligned<A> {}

impl<A: Allocator> Aligned<A> {
    /// Wraps `parent`, which is never asked for more alignment than `parent_align`.
    ///
    /// # Panics
    ///
    /// If `parent_align` is not a power of two.
    #[must_use]
    pub const fn new(parent: A, parent_align: usize) -> Self {
        assert!(parent_align.is_power_of_two(), "an alignment must be a power of two");
        Self { parent, parent_align, root: Cell::new(None) }
    }

    /// The parent, for its statistics.
    pub const fn parent(&self) -> &A {
        &self.parent
    }

    fn parent_layout(layout: Layout) -> Option<Layout> {
        let size =
            layout.size().checked_add(layout.align() - 1)?.checked_add(size_of::<Header>())?;
        Layout::from_size_align(size, 1).ok()
    }

    /// The link that holds the header of `block`, or the empty one where it belongs.
    fn link_to(&self, block: usize) -> *mut Option<NonNull<Header>> {
        // An odd factor maps addresses one to one, and spreads their differences to the high bits.
        let mut key = block.wrapping_mul(0x9E37_79B9_7F4A_7C15_u64 as usize);
        let mut link = self.root.as_ptr();
        // SAFETY: every link is the root or lies in a live header (1).
        unsafe {
            while let Some(header) = link.read_unaligned().filter(|h| (*h.as_ptr()).block != block)
            {
                link = child(header, key >> (usize::BITS - 1));
                key <<= 1;
            }
        }
        link
    }

    /// Takes the header of `block` out of the tree. Any leaf below it can take its place (2).
    ///
    /// # Safety
    ///
    /// `block` is a live over-aligned block of this adapter.
    unsafe fn unlink(&self, block: usize) -> NonNull<Header> {
        let link = self.link_to(block);
        // SAFETY: the block has a header, and every link is the root or lies in a live one (1).
        unsafe {
            let header = link.read_unaligned().unwrap_unchecked();
            let (mut leaf, mut leaf_link) = (header, link);
            while let Some((below, below_link)) = [child(leaf, 0), child(leaf, 1)]
                .into_iter()
                .find_map(|link| Some((link.read_unaligned()?, link)))
            {
                (leaf, leaf_link) = (below, below_link);
            }
            leaf_link.write_unaligned(None);
            if leaf != header {
                (*leaf.as_ptr()).children = (*header.as_ptr()).children;
                link.write_unaligned(Some(leaf));
            }
            header
        }
    }

    /// # Safety
    ///
    /// As for `Allocator::grow` or `Allocator::shrink`.
    unsafe fn relocate(&self, block: NonNull<u8>, old: Layout, new: Layout) -> BlockResult {
        let moved = self.allocate(new)?;
        // SAFETY: both blocks are live, so they are disjoint, and the caller gives up the old one.
        unsafe {
            moved.cast::<u8>().copy_from_nonoverlapping(block, old.size().min(new.size()));
            self.deallocate(block, old);
        }
        Ok(moved)
    }
}

/// # Safety
///
/// `header` is live and `side` is 0 or 1.
unsafe fn child(header: NonNull<Header>, side: usize) -> *mut Option<NonNull<Header>> {
    // SAFETY: the caller's promise.
    unsafe { (&raw mut (*header.as_ptr()).children).cast::<Option<NonNull<Header>>>().add(side) }
}

type BlockResult = Result<NonNull<[u8]>, Refused>;

// SAFETY: every block is, or lies in, a block of the parent, which lives as long as we do. Its
// alignment says which, and a block comes back with the alignment that it was asked for with.
unsafe impl<A: Allocator> Allocator for Aligned<A> {
    #[inline]
    fn allocate(&self, layout: Layout) -> BlockResult {
        if layout.align() <= self.parent_align {
            return self.parent.allocate(layout);
        }
        if layout.size() == 0 {
            return Ok(NonNull::slice_from_raw_parts(layout.dangling_ptr(), 0));
        }
        let parent_layout = Self::parent_layout(layout).ok_or(Refused)?;
        let header = self.parent.allocate(parent_layout)?.cast::<Header>();
        // SAFETY: the parent block holds a header, the padding and the block. No live block has
        // this address, so its link is empty.
        unsafe {
            let after = header.add(1).cast::<u8>();
            let block = after.add(after.addr().get().wrapping_neg() & (layout.align() - 1));
            header.write(Header { block: block.addr().get(), children: [None; 2] });
            self.link_to(block.addr().get()).write_unaligned(Some(header));
            Ok(NonNull::slice_from_raw_parts(block, layout.size()))
        }
    }

    #[inline]
    unsafe fn deallocate(&self, block: NonNull<u8>, layout: Layout) {
        // SAFETY: each branch undoes the same branch of `allocate`, which had the same layout.
        unsafe {
            if layout.align() <= self.parent_align {
                self.parent.deallocate(block, layout);
            } else if layout.size() != 0 {
                let header = self.unlink(block.addr().get());
                self.parent
                    .deallocate(header.cast(), Self::parent_layout(layout).unwrap_unchecked());
            }
        }
    }

    #[inline]
    unsafe fn grow(&self, block: NonNull<u8>, old: Layout, new: Layout) -> BlockResult {
        let direct = old.align().max(new.align()) <= self.parent_align;
        // SAFETY: the caller's promise; a direct block is the parent's own.
        unsafe {
            if direct { self.parent.grow(block, old, new) } else { self.relocate(block, old, new) }
        }
    }

    #[inline]
    unsafe fn shrink(&self, block: NonNull<u8>, old: Layout, new: Layout) -> BlockResult {
        let direct = old.align().max(new.align()) <= self.parent_align;
        // SAFETY: the caller's promise; a direct block is the parent's own.
        unsafe {
            if direct {
                self.parent.shrink(block, old, new)
            } else {
                self.relocate(block, old, new)
            }
        }
    }
}

impl<A: fmt::Debug> fmt::Debug for Aligned<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Aligned")
            .field("parent", &self.parent)
            .field("parent_align", &self.parent_align)
            .finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Stack;

    fn depth(link: Option<NonNull<Header>>) -> usize {
        // SAFETY: a link that is not empty leads to a live header (1).
        let below = |header, side| depth(unsafe { child(header, side).read_unaligned() });
        link.map_or(0, |header| 1 + below(header, 0).max(below(header, 1)))
    }

    #[test]
    fn the_tree_stays_shallow_for_evenly_spaced_blocks() {
        let stack = Stack::with_capacity(64 << 10);
        let aligned = Aligned::new(&stack, 1);
        for _ in 0..256 {
            aligned.allocate(Layout::from_size_align(64, 64).unwrap()).unwrap();
        }
        assert!(depth(aligned.root.get()) <= 24);
    }
}
