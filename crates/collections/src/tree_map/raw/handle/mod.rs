//! Handles to the nodes of a tree, and to the places in them.
//!
//! ```text
//! Node   |   a   |   b   |   c   |
//! Slot       0       1       2          an entry
//! Gap    0       1       2       3      a place between entries; in a branch, a child hangs there
//! ```
//!
//! A handle holds the borrow of its whole tree, `B`. With [`Shared`] it is `Copy`, and only reads.
//! With `&mut Tree` it is the only one, since every move and every change consumes it. So no handle
//! can see a change that it did not make itself, and its index stays in bounds.
//!
//! Invariants:
//! 1. A *live* node is a block of [`Shape::layout`] with an initialised header.
//! 2. Its [`order`] maps each *index* below `CAPACITY` to a *place* of its own among the keys and
//!    values. The first `len` indices hold entries, and `len <= CAPACITY`.
//! 3. A branch has `len + 1` live children, one level lower. Each names it as its parent, and knows
//!    its own position. Only the root has no parent.
//! 4. In a branch, each index is its own place: branches are searched far more than changed.
//! 5. A handle's node is live, and in the tree that it borrows. A slot has `index < len`, and a gap
//!    has `index <= len`.
//!
//! No reference to a whole node is ever made, so references to entries stay valid during a walk.

mod edit;
mod layout;
mod order;
mod rank;
mod tree;
mod walk;

use core::cmp::Ordering;
use core::marker::PhantomData;
use core::mem::{self, offset_of};
use core::ptr::NonNull;

use mem_alloc::api::Allocator;
use mem_alloc::internal::{Address, prefetch};

pub(crate) use layout::Shape;
use layout::{Header, KEY_BYTES};
pub(crate) use tree::Tree;
pub(crate) use walk::Span;

/// A shared borrow of a tree. Whatever keeps such a handle has a marker that says which threads may
/// have it.
pub(crate) type Shared<'a> = PhantomData<&'a ()>;

pub(crate) type NodeMut<'a, K, V, A> = Node<&'a mut Tree<K, V, A>, K, V>;
pub(crate) type GapMut<'a, K, V, A> = Gap<&'a mut Tree<K, V, A>, K, V>;
pub(crate) type SlotMut<'a, K, V, A> = Slot<&'a mut Tree<K, V, A>, K, V>;

/// A handle that borrows nothing. It never leaves this module, and is not used once its node is freed.
type Alias<K, V> = Node<Shared<'static>, K, V>;

/// One end of a tree, or the direction toward it.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum End {
    Front,
    Back,
}

pub(crate) struct Node<B, K, V> {
    header: Address<Header>,
    tree: B,
    entries: PhantomData<fn() -> (K, V)>,
}

pub(crate) struct Gap<B, K, V> {
    node: Node<B, K, V>,
    index: usize,
}

pub(crate) struct Slot<B, K, V> {
    node: Node<B, K, V>,
    index: usize,
}

// Derives would demand each trait of `K` and `V`.
macro_rules! copy_if_shared {
    ($($handle:ident),*) => {$(
        impl<K, V> Copy for $handle<Shared<'_>, K, V> {}

        impl<K, V> Clone for $handle<Shared<'_>, K, V> {
            fn clone(&self) -> Self {
                *self
            }
        }
    )*};
}
copy_if_shared!(Node, Gap, Slot);

impl<K, V> PartialEq for Node<Shared<'_>, K, V> {
    fn eq(&self, other: &Self) -> bool {
        *self.header == *other.header
    }
}

impl<K, V> PartialEq for Gap<Shared<'_>, K, V> {
    fn eq(&self, other: &Self) -> bool {
        self.node == other.node && self.index == other.index
    }
}

// The parts of a node, for this module alone.
impl<B, K, V> Node<B, K, V> {
    /// `header` starts a live node of `tree` (5).
    #[inline(always)]
    fn new(header: Address<Header>, tree: B) -> Self {
        Self { header, tree, entries: PhantomData }
    }

    #[inline(always)]
    fn alias(&self) -> Alias<K, V> {
        Node::new(self.header, PhantomData)
    }

    #[inline(always)]
    fn read_header(&self) -> Header {
        // SAFETY: the node is live (5), so its header is initialised (1).
        unsafe { self.header.read() }
    }

    #[inline(always)]
    fn order(&self) -> NonNull<[u8]> {
        // SAFETY: every node has an order (1).
        let start = unsafe { self.header.byte_add(offset_of!(Header, order)) };
        NonNull::slice_from_raw_parts(start.cast(), order::size(Shape::<K, V>::CAPACITY))
    }

    /// The key and the value in a place.
    ///
    /// # Safety
    /// `place <= CAPACITY`.
    #[inline(always)]
    unsafe fn entry_in(&self, place: usize) -> (NonNull<K>, NonNull<V>) {
        // SAFETY: both are inside the block, or at its end (1).
        unsafe {
            let keys = self.header.byte_add(Shape::<K, V>::KEYS.1).cast::<K>();
            let values = self.header.byte_add(Shape::<K, V>::VALUES.1).cast::<V>();
            (keys.add(place), values.add(place))
        }
    }

    /// The key and the value at an index.
    ///
    /// # Safety
    /// `index < CAPACITY`.
    #[inline(always)]
    unsafe fn entry(&self, index: usize) -> (NonNull<K>, NonNull<V>) {
        debug_assert!(index < Shape::<K, V>::CAPACITY);
        // SAFETY: the order covers the index, and holds only places (2).
        unsafe { self.entry_in(self.order().cast::<u8>().add(index).read().into()) }
    }

    /// Where a child is named.
    ///
    /// # Safety
    /// This is a branch, and `position <= CAPACITY + 1`.
    #[inline(always)]
    unsafe fn link(&self, position: usize) -> NonNull<Address<Header>> {
        // SAFETY: that is inside a branch's block, or at its end (1).
        unsafe { self.header.byte_add(Shape::<K, V>::CHILDREN.1).cast().add(position) }
    }
}

impl<B, K, V> Node<B, K, V> {
    #[inline(always)]
    pub(crate) fn len(&self) -> usize {
        self.read_header().len.into()
    }

    #[inline(always)]
    pub(crate) fn is_full(&self) -> bool {
        self.len() >= Shape::<K, V>::CAPACITY
    }

    /// How many levels lie below this node.
    #[inline(always)]
    pub(crate) fn height(&self) -> u8 {
        self.read_header().height
    }

    #[inline(always)]
    pub(crate) fn is_leaf(&self) -> bool {
        self.height() == 0
    }

    #[inline(always)]
    pub(crate) fn is_root(&self) -> bool {
        self.read_header().parent.is_none()
    }

    #[inline(always)]
    pub(crate) fn shared(&self) -> Node<Shared<'_>, K, V> {
        self.alias()
    }

    /// Panics if the node has no such gap.
    #[inline(always)]
    pub(crate) fn gap(self, index: usize) -> Gap<B, K, V> {
        assert!(index <= self.len(), "a gap is outside its node");
        Gap { node: self, index }
    }

    /// The gap of the parent from which this node hangs. The root gives itself back.
    #[inline(always)]
    pub(crate) fn ascend(self) -> Result<Gap<B, K, V>, Self> {
        let Header { parent: Some(parent), position, .. } = self.read_header() else {
            return Err(self);
        };
        Ok(Gap { node: Self::new(parent, self.tree), index: position.into() })
    }

    /// The gap after the keys for which `is_below` holds, by [`rank::rank`].
    #[inline(always)]
    pub(crate) fn rank(self, is_below: impl Fn(&K) -> bool) -> Gap<B, K, V> {
        let (len, capacity) = (self.len(), Shape::<K, V>::CAPACITY);
        // SAFETY: `rank` asks only for indices below the length, which hold entries (2), and in a
        // branch are places (4). It answers with at most the length (5).
        let index = unsafe {
            if self.is_leaf() {
                rank::rank(len, capacity, |index| is_below(self.entry(index).0.as_ref()))
            } else {
                rank::rank(len, capacity, |index| is_below(self.entry_in(index).0.as_ref()))
            }
        };
        Gap { node: self, index }
    }

    /// The key that compares equal, or else the gap after those that compare less, by [`rank::scan`].
    #[inline(always)]
    pub(crate) fn scan(
        self,
        compare: impl Fn(&K) -> Ordering,
    ) -> Result<Slot<B, K, V>, Gap<B, K, V>> {
        let (len, capacity) = (self.len(), Shape::<K, V>::CAPACITY);
        // SAFETY: as in `rank`, and an index that is found is below the length (5).
        let found = unsafe {
            if self.is_leaf() {
                rank::scan(len, capacity, |index| compare(self.entry(index).0.as_ref()))
            } else {
                rank::scan(len, capacity, |index| compare(self.entry_in(index).0.as_ref()))
            }
        };
        match found {
            Ok(index) => Ok(Slot { node: self, index }),
            Err(index) => Err(Gap { node: self, index }),
        }
    }

    /// Starts to load the header and the keys into the cache, and then a branch's links or a leaf's
    /// values, unless those are large. It is told the height, since reading that would wait.
    #[inline(always)]
    pub(crate) fn prefetch_for_search(&self, height: u8) {
        /// The shortest cache line of the processors that `prefetch` knows.
        const LINE: usize = 64;
        let fetch = |start: usize, end: usize| {
            for line in 0..(end - start).div_ceil(LINE) {
                prefetch(self.header.as_ptr().wrapping_byte_add(start + line * LINE));
            }
        };
        let [keys, values, children] =
            const { [Shape::<K, V>::KEYS, Shape::<K, V>::VALUES, Shape::<K, V>::CHILDREN] };
        fetch(0, keys.0.size().min(keys.1 + KEY_BYTES));
        if height > 0 {
            fetch(children.1, children.0.size());
        } else if size_of::<V>() * Shape::<K, V>::CAPACITY <= KEY_BYTES {
            fetch(values.1, values.0.size());
        }
    }

    /// Whether the order keeps invariants 2 and 4.
    pub(crate) fn is_order_sound(&self) -> bool {
        // SAFETY: the order is initialised (2), and nothing writes to it while we are borrowed (5).
        let places = &unsafe { self.order().as_ref() }[..Shape::<K, V>::CAPACITY];
        let straight = &order::STRAIGHT[..places.len()];
        if self.is_leaf() {
            straight.iter().all(|it| places.contains(it))
        } else {
            places == straight
        }
    }
}

impl<B, K, V> Gap<B, K, V> {
    #[inline(always)]
    pub(crate) fn index(&self) -> usize {
        self.index
    }

    #[inline(always)]
    pub(crate) fn node(&self) -> Node<Shared<'_>, K, V> {
        self.node.shared()
    }

    #[inline(always)]
    pub(crate) fn into_node(self) -> Node<B, K, V> {
        self.node
    }

    #[inline(always)]
    pub(crate) fn shared(&self) -> Gap<Shared<'_>, K, V> {
        Gap { node: self.node(), index: self.index }
    }

    /// The child that hangs here. A leaf's gap gives itself back.
    #[inline(always)]
    pub(crate) fn descend(self) -> Result<Node<B, K, V>, Self> {
        if self.node.is_leaf() {
            return Err(self);
        }
        // SAFETY: a branch has a live child in each gap (3, 5).
        Ok(Node::new(unsafe { self.node.link(self.index).read() }, self.node.tree))
    }

    /// The entry of the same node on the side of `end`, or the node if it has none there.
    #[inline(always)]
    pub(crate) fn slot_beside(self, end: End) -> Result<Slot<B, K, V>, Node<B, K, V>> {
        let Self { node, index } = self;
        match end {
            End::Front if index > 0 => Ok(Slot { node, index: index - 1 }),
            End::Back if index < node.len() => Ok(Slot { node, index }),
            _ => Err(node),
        }
    }
}

impl<B, K, V> Slot<B, K, V> {
    #[inline(always)]
    pub(crate) fn node(&self) -> Node<Shared<'_>, K, V> {
        self.node.shared()
    }

    #[inline(always)]
    pub(crate) fn shared(&self) -> Slot<Shared<'_>, K, V> {
        Slot { node: self.node(), index: self.index }
    }

    /// The gap of the same node on the side of `end`.
    #[inline(always)]
    pub(crate) fn gap_beside(self, end: End) -> Gap<B, K, V> {
        Gap { node: self.node, index: self.index + usize::from(end == End::Back) }
    }

    #[inline(always)]
    fn entry(&self) -> (NonNull<K>, NonNull<V>) {
        // SAFETY: the index is below the length (5).
        unsafe { self.node.entry(self.index) }
    }
}

impl<'a, K, V> Slot<Shared<'a>, K, V> {
    #[inline(always)]
    pub(crate) fn pair(self) -> (&'a K, &'a V) {
        let (key, value) = self.entry();
        // SAFETY: the entry is initialised (2, 5), and the tree is borrowed for `'a`.
        unsafe { (key.as_ref(), value.as_ref()) }
    }

    /// For an iterator, which needs two handles at once and so cannot hold `&mut Tree`.
    ///
    /// # Safety
    /// The tree is borrowed mutably for `'a`, and nothing else uses this entry meanwhile.
    #[inline(always)]
    pub(crate) unsafe fn lend_mutably(self) -> (&'a K, &'a mut V) {
        let (key, mut value) = self.entry();
        // SAFETY: the entry is initialised (2, 5), and is the caller's alone.
        unsafe { (key.as_ref(), value.as_mut()) }
    }

    /// # Safety
    /// The caller owns the entry, which is neither used nor dropped in the tree afterwards.
    #[inline(always)]
    pub(crate) unsafe fn read(self) -> (K, V) {
        let (key, value) = self.entry();
        // SAFETY: the entry is initialised (2, 5), and is the caller's.
        unsafe { (key.read(), value.read()) }
    }
}

impl<'a, K, V, A: Allocator> SlotMut<'a, K, V, A> {
    #[inline(always)]
    pub(crate) fn pair_mut(&mut self) -> (&mut K, &mut V) {
        let (mut key, mut value) = self.entry();
        // SAFETY: the entry is initialised (2), and the tree's only handle stays borrowed (5).
        unsafe { (key.as_mut(), value.as_mut()) }
    }

    #[inline(always)]
    pub(crate) fn into_value(self) -> &'a mut V {
        // SAFETY: the entry is initialised (2), and the result takes over the tree's borrow (5).
        unsafe { self.entry().1.as_mut() }
    }

    #[inline(always)]
    pub(crate) fn replace(&mut self, (key, value): (K, V)) -> (K, V) {
        let old = self.pair_mut();
        (mem::replace(old.0, key), mem::replace(old.1, value))
    }
}

impl<'a, K, V, A: Allocator> GapMut<'a, K, V, A> {
    pub(crate) fn tree(&self) -> &Tree<K, V, A> {
        self.node.tree
    }

    #[inline(always)]
    pub(crate) fn into_tree(self) -> &'a mut Tree<K, V, A> {
        self.node.tree
    }
}
