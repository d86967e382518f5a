//! A node's layout, and pointers to its parts.
//!
//! ```text
//! leaf    | header | order | keys | values |
//! branch  | header | order | keys | values | children |
//! ```
//!
//! Invariants:
//! 1. A *live* node is a block of `layout(height)` with an initialised header.
//! 2. Its [`order`] maps each *index* below `CAPACITY` to a *place* of its own among the keys and
//!    values. The first `len` indices hold entries, and `len <= CAPACITY`.
//! 3. A branch has `len + 1` live children, one level lower. Each names it as its parent, and
//!    knows its own slot.
//! 4. In a branch, each index is its own place: branches are searched far more than changed.
//!
//! No reference to a whole node is ever made, so references to entries stay valid during a walk.

use core::marker::PhantomData;
use core::mem::offset_of;
use core::ptr::NonNull;

use mem_alloc::api::{Allocator, Layout};
use mem_alloc::internal::{Address, prefetch};

use super::order;
use crate::error::{ReserveError, ReserveErrorKind};

/// The most bytes of keys in a node: few enough cache lines to fetch all at once.
const KEY_BYTES: usize = 512;
/// The most bytes of values in a node, which bounds what a split moves.
const VALUE_BYTES: usize = 2048;
const NARROWEST: usize = 8;
const WIDEST: usize = order::LONGEST;

#[repr(C)]
struct Header {
    parent: Option<NonNull<Header>>,
    slot: u8,
    len: u8,
    height: u8,
    /// Starts in what would be padding.
    order: [u8; 0],
}

/// The header and the order of a node for `capacity` entries.
const fn head(capacity: usize) -> Layout {
    let size = offset_of!(Header, order) + order::size(capacity);
    assert!(size >= size_of::<Header>());
    match Layout::from_size_align(size, align_of::<Header>()) {
        Ok(layout) => layout,
        Err(_) => unreachable!(),
    }
}

/// The address of a node. It owns and borrows nothing: its holder has a marker for that.
pub(super) struct Node<K, V>(Address<Header>, Names<K, V>);

type Names<K, V> = PhantomData<fn() -> (K, V)>;

impl<K, V> Clone for Node<K, V> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<K, V> Copy for Node<K, V> {}

impl<K, V> PartialEq for Node<K, V> {
    fn eq(&self, other: &Self) -> bool {
        *self.0 == *other.0
    }
}

/// Adds an array of `T` to a layout, and returns its offset too.
const fn with_array<T>(layout: Layout, len: usize) -> (Layout, usize) {
    if let Ok(array) = Layout::array::<T>(len)
        && let Ok(extended) = layout.extend(array)
    {
        return extended;
    }
    panic!("the keys or values are too large for a tree's node")
}

impl<K, V> Node<K, V> {
    /// The most entries in a node. Short of a power of two by what the header and the order take,
    /// so that a leaf fills an allocator's size class, unless that is too many entries to give up.
    pub(super) const CAPACITY: usize = {
        let mut width = WIDEST;
        while width > NARROWEST
            && (size_of::<K>() > KEY_BYTES / width || size_of::<V>() > VALUE_BYTES / width)
        {
            width /= 2;
        }
        let (head, entry) = (head(width).size(), size_of::<K>() + size_of::<V>());
        width - if head <= entry * (width / 4) { head.div_ceil(entry) } else { 1 }
    };
    /// The fewest entries in any node but the root. Below half, so that a node which was just
    /// split is not merged again by the next removal.
    pub(super) const MIN_LEN: usize = Self::CAPACITY * 3 / 8;

    const KEYS: (Layout, usize) = with_array::<K>(head(Self::CAPACITY), Self::CAPACITY);
    const VALUES: (Layout, usize) = with_array::<V>(Self::KEYS.0, Self::CAPACITY);
    const CHILDREN: (Layout, usize) = with_array::<Self>(Self::VALUES.0, Self::CAPACITY + 1);

    pub(super) const fn layout(height: u8) -> Layout {
        if height == 0 { Self::VALUES.0 } else { Self::CHILDREN.0 }
    }

    /// A node with no entries, parent or children.
    pub(super) fn allocate(height: u8, allocator: &impl Allocator) -> Result<Self, ReserveError> {
        let layout = Self::layout(height);
        let block = allocator.allocate(layout).map_err(|_| ReserveErrorKind::Refused(layout))?;
        let node = Self(Address(block.cast()), PhantomData);
        // SAFETY: the block is ours, and its layout starts with a header and an order.
        unsafe {
            node.0.write(Header { parent: None, slot: 0, len: 0, height, order: [] });
            let (straight, order) = (NonNull::from_ref(&order::STRAIGHT), node.order());
            order.cast::<u8>().copy_from_nonoverlapping(straight.cast(), order.len());
        }
        Ok(node)
    }

    /// Frees this node alone, and drops no entry.
    ///
    /// # Safety
    /// The node is live, came from `allocator`, and is not used again.
    pub(super) unsafe fn free(self, allocator: &impl Allocator) {
        // SAFETY: the block has this layout (1).
        unsafe { allocator.deallocate(self.0.cast(), Self::layout(self.height())) }
    }

    /// Frees this node and all below it, and drops no entry.
    ///
    /// # Safety
    /// As for [`free`](Self::free), for all of them.
    pub(super) unsafe fn free_subtree(self, allocator: &impl Allocator) {
        // SAFETY: the children are live (3), and each has only this parent.
        unsafe {
            if !self.is_leaf() {
                (0..=self.len()).for_each(|slot| self.child(slot).free_subtree(allocator));
            }
            self.free(allocator);
        }
    }

    /// Counts the entries of this node and all below it.
    ///
    /// # Safety
    /// The node is live.
    pub(super) unsafe fn count(self) -> usize {
        // SAFETY: the children are live (3).
        unsafe {
            let children = if self.is_leaf() { 0 } else { self.len() + 1 };
            self.len() + (0..children).map(|slot| self.child(slot).count()).sum::<usize>()
        }
    }

    /// Starts to load the header and the keys into the cache, and then a branch's links or a leaf's
    /// values, unless those are large.
    #[inline(always)]
    pub(super) fn prefetch_for_search(self, height: u8) {
        self.prefetch(0, Self::KEYS.0.size().min(Self::KEYS.1 + KEY_BYTES));
        if height > 0 {
            self.prefetch(Self::CHILDREN.1, Self::CHILDREN.0.size());
        } else if size_of::<V>() * Self::CAPACITY <= KEY_BYTES {
            self.prefetch(Self::VALUES.1, Self::VALUES.0.size());
        }
    }

    #[inline(always)]
    fn prefetch(self, start: usize, end: usize) {
        /// The shortest cache line of the processors that `prefetch_line` knows.
        const LINE: usize = 64;
        for line in 0..(end - start).div_ceil(LINE) {
            prefetch(self.0.as_ptr().cast::<u8>().wrapping_add(start + line * LINE));
        }
    }
}

/// # Safety
/// For each of these the node is live, an index is below `CAPACITY`, a place or slot is at most
/// that, and only a branch is asked about children.
/// Those that write need exclusive access to the tree.
#[allow(clippy::missing_safety_doc, reason = "they share one contract")]
impl<K, V> Node<K, V> {
    #[inline(always)]
    pub(super) unsafe fn len(self) -> usize {
        // SAFETY: the header is initialised (1).
        unsafe { (*self.0.as_ptr()).len.into() }
    }

    #[inline(always)]
    pub(super) unsafe fn set_len(self, len: usize) {
        debug_assert!(len <= Self::CAPACITY);
        // SAFETY: the header is initialised (1).
        unsafe { (*self.0.as_ptr()).len = len as u8 }
    }

    #[inline(always)]
    pub(super) unsafe fn height(self) -> u8 {
        // SAFETY: the header is initialised (1).
        unsafe { (*self.0.as_ptr()).height }
    }

    #[inline(always)]
    pub(super) unsafe fn is_leaf(self) -> bool {
        // SAFETY: the same contract.
        unsafe { self.height() == 0 }
    }

    /// The parent, and this node's slot among its children.
    #[inline(always)]
    pub(super) unsafe fn parent(self) -> Option<(Self, usize)> {
        // SAFETY: the header is initialised (1).
        let Header { parent, slot, .. } = unsafe { self.0.read() };
        Some((Self(Address(parent?), PhantomData), slot.into()))
    }

    #[inline(always)]
    pub(super) unsafe fn set_parent(self, parent: Option<Self>, slot: usize) {
        // SAFETY: the header is initialised (1).
        unsafe {
            (*self.0.as_ptr()).parent = parent.map(|parent| *parent.0);
            (*self.0.as_ptr()).slot = slot as u8;
        }
    }

    #[inline(always)]
    pub(super) unsafe fn order(self) -> NonNull<[u8]> {
        // SAFETY: inside the block (1).
        let start = unsafe { self.0.byte_add(offset_of!(Header, order)) };
        NonNull::slice_from_raw_parts(start.cast(), order::size(Self::CAPACITY))
    }

    #[inline(always)]
    pub(super) unsafe fn place(self, index: usize) -> usize {
        debug_assert!(index < Self::CAPACITY);
        // SAFETY: the order covers the index (2).
        unsafe { self.order().cast::<u8>().add(index).read().into() }
    }

    /// The key and the value in a place.
    #[inline(always)]
    pub(super) unsafe fn entry_in(self, place: usize) -> (NonNull<K>, NonNull<V>) {
        // SAFETY: inside the block, or at its end (1).
        unsafe {
            let (keys, values) = (self.0.byte_add(Self::KEYS.1), self.0.byte_add(Self::VALUES.1));
            (keys.cast::<K>().add(place), values.cast::<V>().add(place))
        }
    }

    /// The key and the value at an index.
    #[inline(always)]
    pub(super) unsafe fn entry(self, index: usize) -> (NonNull<K>, NonNull<V>) {
        // SAFETY: the order holds only places (2).
        unsafe { self.entry_in(self.place(index)) }
    }

    /// Where the child in `slot` is named. Here `slot` may be `CAPACITY + 1`, the end.
    #[inline(always)]
    pub(super) unsafe fn link(self, slot: usize) -> NonNull<Self> {
        // SAFETY: inside a branch's block, or at its end (1).
        unsafe { self.0.byte_add(Self::CHILDREN.1).cast::<Self>().add(slot) }
    }

    /// Also needs `slot <= len`.
    #[inline(always)]
    pub(super) unsafe fn child(self, slot: usize) -> Self {
        // SAFETY: that slot is in use (3).
        unsafe { self.link(slot).read() }
    }

    /// Makes `child` the child in `slot`.
    #[inline]
    pub(super) unsafe fn adopt(self, slot: usize, child: Self) {
        // SAFETY: both nodes are live, and the slot is inside this one (1).
        unsafe {
            self.link(slot).write(child);
            child.set_parent(Some(self), slot);
        }
    }
}
