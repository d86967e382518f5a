//! A node's layout, and pointers to its parts.
//!
//! ```text
//! leaf    | header | keys | values |
//! branch  | header | keys | values | children |
//! ```
//!
//! Invariants:
//! 1. A *live* node is a block of `layout(height)` with an initialised header.
//! 2. Its first `len` keys and values are initialised, and `len <= CAPACITY`.
//! 3. A branch has `len + 1` live children, one level lower. Each names it as its parent, and
//!    knows its own slot.
//!
//! No reference to a node is ever made, so references to entries stay valid during a walk.

use core::marker::PhantomData;
use core::ptr::NonNull;

use mem_alloc::api::{Allocator, Layout};

use crate::error::{ReserveError, ReserveErrorKind};
use crate::prefetch::prefetch_line;

/// The most bytes of keys in a node: few enough cache lines to fetch all at once.
const KEY_BYTES: usize = 512;
/// The most bytes of values in a node, which bounds what an insertion shifts.
const VALUE_BYTES: usize = 2048;
const NARROWEST: usize = 8;
const WIDEST: usize = 64;

struct Header {
    parent: Option<NonNull<Header>>,
    slot: u16,
    len: u16,
    height: u8,
}

/// The address of a node. It owns and borrows nothing.
pub(super) struct Node<K, V>(NonNull<Header>, Names<K, V>);

type Names<K, V> = PhantomData<fn() -> (K, V)>;

// SAFETY: every access through a `Node` is unsafe; its holder has a marker for what it may reach.
unsafe impl<K, V> Send for Node<K, V> {}
// SAFETY: as for `Send`.
unsafe impl<K, V> Sync for Node<K, V> {}

impl<K, V> Clone for Node<K, V> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<K, V> Copy for Node<K, V> {}

impl<K, V> PartialEq for Node<K, V> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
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
    /// The most entries in a node. One short of a power of two, which leaves room for the
    /// header in an allocator's size class.
    pub(super) const CAPACITY: usize = {
        let mut capacity = WIDEST;
        while capacity > NARROWEST
            && (size_of::<K>() > KEY_BYTES / capacity || size_of::<V>() > VALUE_BYTES / capacity)
        {
            capacity /= 2;
        }
        capacity - 1
    };
    /// The fewest entries in any node but the root. Below half, so that a node which was just
    /// split is not merged again by the next removal.
    pub(super) const MIN_LEN: usize = Self::CAPACITY * 3 / 8;

    const KEYS: (Layout, usize) = with_array::<K>(Layout::new::<Header>(), Self::CAPACITY);
    const VALUES: (Layout, usize) = with_array::<V>(Self::KEYS.0, Self::CAPACITY);
    const CHILDREN: (Layout, usize) = with_array::<Self>(Self::VALUES.0, Self::CAPACITY + 1);

    pub(super) const fn layout(height: u8) -> Layout {
        if height == 0 { Self::VALUES.0 } else { Self::CHILDREN.0 }
    }

    /// A node with no entries, parent or children.
    pub(super) fn allocate(height: u8, allocator: &impl Allocator) -> Result<Self, ReserveError> {
        let layout = Self::layout(height);
        let block = allocator.allocate(layout).map_err(|_| ReserveErrorKind::Refused(layout))?;
        let header = block.cast::<Header>();
        // SAFETY: the block is ours, and its layout starts with a header.
        unsafe { header.write(Header { parent: None, slot: 0, len: 0, height }) };
        Ok(Self(header, PhantomData))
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

    /// Starts to load the header and the keys into the cache.
    #[inline(always)]
    pub(super) fn prefetch_keys(self) {
        self.prefetch(0, Self::KEYS.0.size().min(Self::KEYS.1 + KEY_BYTES));
    }

    /// Starts to load the values into the cache, unless they are large.
    #[inline(always)]
    pub(super) fn prefetch_values(self) {
        if size_of::<V>() * Self::CAPACITY <= KEY_BYTES {
            self.prefetch(Self::VALUES.1, Self::VALUES.0.size());
        }
    }

    /// Starts to load a branch's links to its children into the cache.
    #[inline(always)]
    pub(super) fn prefetch_links(self) {
        self.prefetch(Self::CHILDREN.1, Self::CHILDREN.0.size());
    }

    #[inline(always)]
    fn prefetch(self, start: usize, end: usize) {
        /// The shortest cache line of the processors that `prefetch_line` knows.
        const LINE: usize = 64;
        for line in 0..(end - start).div_ceil(LINE) {
            prefetch_line(self.0.as_ptr().cast::<u8>().wrapping_add(start + line * LINE));
        }
    }
}

/// # Safety
/// For each of these the node is live, an index is at most `CAPACITY`, and only a branch is asked
/// about children. Those that write need exclusive access to the tree.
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
        unsafe { (*self.0.as_ptr()).len = len as u16 }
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
        Some((Self(parent?, PhantomData), slot.into()))
    }

    #[inline(always)]
    pub(super) unsafe fn set_parent(self, parent: Option<Self>, slot: usize) {
        // SAFETY: the header is initialised (1).
        unsafe {
            (*self.0.as_ptr()).parent = parent.map(|parent| parent.0);
            (*self.0.as_ptr()).slot = slot as u16;
        }
    }

    #[inline(always)]
    pub(super) unsafe fn key(self, index: usize) -> NonNull<K> {
        // SAFETY: inside the block, or at its end (1).
        unsafe { self.0.byte_add(Self::KEYS.1).cast::<K>().add(index) }
    }

    #[inline(always)]
    pub(super) unsafe fn value(self, index: usize) -> NonNull<V> {
        // SAFETY: inside the block, or at its end (1).
        unsafe { self.0.byte_add(Self::VALUES.1).cast::<V>().add(index) }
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
