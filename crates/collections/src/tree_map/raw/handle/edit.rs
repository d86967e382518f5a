//! The changes to a tree's shape. Each checks what it needs, and panics before it changes anything
//! if that is not so. Each calls the allocator only while the invariants hold, and runs no other
//! user code. The numbers are the invariants of the parent module and of [`tree`](super::tree).

use core::marker::PhantomData;
use core::ptr::NonNull;

use mem_alloc::api::Allocator;

use super::layout::Shape;
use super::tree::{Loose, Tree};
use super::{Alias, End, Gap, GapMut, Node, NodeMut, Slot, SlotMut, order};
use crate::SameAllocator;
use crate::error::ReserveError;
use crate::node::clone_same;

/// A node, and an index in it.
type At<K, V> = (Alias<K, V>, usize);

impl<K, V> Alias<K, V> {
    /// # Safety
    /// The caller has exclusive access to the tree, and restores invariants 2 and 3.
    #[inline(always)]
    unsafe fn set_len(self, len: usize) {
        debug_assert!(len <= Shape::<K, V>::CAPACITY);
        // SAFETY: the header is initialised (1).
        unsafe { (*self.header.as_ptr()).len = len as u8 }
    }

    /// Makes `child` the child in `position`.
    ///
    /// # Safety
    /// As for [`set_len`](Self::set_len). This is a branch, and `position <= CAPACITY`.
    #[inline]
    unsafe fn adopt(self, position: usize, child: Self) {
        // SAFETY: the link is inside this node, and the child's header is initialised (1).
        unsafe {
            self.link(position).write(child.header);
            (*child.header.as_ptr()).parent = Some(self.header);
            (*child.header.as_ptr()).position = position as u8;
        }
    }
}

/// Moves entries, perhaps within one node. Changes no length.
///
/// # Safety
/// The caller has exclusive access to both nodes, and both ranges are within the capacity.
#[inline(always)]
unsafe fn move_entries<K, V>(from: At<K, V>, to: At<K, V>, count: usize) {
    type Entry<K, V> = (NonNull<K>, NonNull<V>);
    // SAFETY: both ranges are inside their blocks (1), and in branches they are unbroken (4). In a
    // leaf, each entry has moved before its index is written.
    unsafe {
        let copy = |from: Entry<K, V>, to: Entry<K, V>, count| {
            from.0.copy_to(to.0, count);
            from.1.copy_to(to.1, count);
        };
        let copy_nth = |nth| copy(from.0.entry(from.1 + nth), to.0.entry(to.1 + nth), 1);
        if !from.0.is_leaf() && !to.0.is_leaf() {
            copy(from.0.entry_in(from.1), to.0.entry_in(to.1), count);
        } else if from.1 < to.1 {
            (0..count).rev().for_each(copy_nth);
        } else {
            (0..count).for_each(copy_nth);
        }
    }
}

/// Moves children, and tells them where they are now. Does nothing to leaves.
///
/// # Safety
/// The caller has exclusive access to both nodes, which are equally high. In branches, the source
/// positions are in use and the target positions exist.
unsafe fn move_children<K, V>(from: At<K, V>, to: At<K, V>, count: usize) {
    // SAFETY: both ranges are inside their blocks (1), and the children are live (3).
    unsafe {
        if !from.0.is_leaf() {
            from.0.link(from.1).copy_to(to.0.link(to.1), count);
            for position in to.1..to.1 + count {
                to.0.adopt(position, Node::new(to.0.link(position).read(), PhantomData));
            }
        }
    }
}

impl<'a, K, V, A: Allocator> GapMut<'a, K, V, A> {
    /// Puts an entry in this gap of a leaf that is not full.
    #[inline(always)]
    pub(crate) fn put(self, key: K, value: V) -> SlotMut<'a, K, V, A> {
        let Self { node, index } = self;
        assert!(node.is_leaf() && !node.is_full(), "only a leaf with room takes an entry");
        // SAFETY: `index <= len < CAPACITY` (5), so the last place is vacant (2). It is filled at once.
        unsafe {
            node.alias().set_len(node.len() + 1);
            let place = order::open(node.order().as_mut(), Shape::<K, V>::CAPACITY, index);
            node.entry_in(place).0.write(key);
            node.entry_in(place).1.write(value);
        }
        node.tree.len += 1;
        Slot { node, index }
    }

    /// Moves all that is after this gap of a leaf into a new tree. The nodes along the two new
    /// borders may be left short or empty. A failure comes before any change.
    #[track_caller]
    pub(crate) fn cut(self) -> Result<Tree<K, V, A>, ReserveError>
    where
        A: SameAllocator + Clone,
    {
        assert!(self.node.is_leaf(), "a cut starts in a leaf");
        let mut back = Tree::new(clone_same(&self.node.tree.allocator));
        // SAFETY: this is the tree's only handle (5), and a leaf needs no first child. `back` has
        // the same allocator, so it may own the nodes (6).
        let [_, root] = unsafe { cut((self.node.alias(), self.index), &self.node.tree.allocator) }?;
        (back.root, back.len) = (Some(root), root.count());
        self.node.tree.len -= back.len;
        Ok(back)
    }
}

/// Moves all that is after a gap, and after the path to it in its ancestors, into new nodes.
/// Returns the new node of this level, whose first child is the caller's to set, and the new root.
/// Each call allocates on the way up and cuts on the way back.
///
/// # Safety
/// The caller has exclusive access to the node's tree, and `index <= len`.
unsafe fn cut<K, V>(
    (node, index): At<K, V>,
    allocator: &impl Allocator,
) -> Result<[Alias<K, V>; 2], ReserveError> {
    let right = Loose::new(node.height(), allocator)?;
    // SAFETY: the ancestors are in the same tree. Every entry and child is moved once, and the
    // lengths then match (2, 3).
    unsafe {
        let above = node.ascend().ok().map(|gap| cut((gap.node, gap.index), allocator));
        let (above, right, moved) = (above.transpose()?, right.take(), node.len() - index);
        move_entries((node, index), (right, 0), moved);
        move_children((node, index + 1), (right, 1), moved);
        node.set_len(index);
        right.set_len(moved);
        let Some([parent, root]) = above else { return Ok([right, right]) };
        parent.adopt(0, right);
        Ok([right, root])
    }
}

/// Splits a node in two, after its full ancestors, and returns where its middle entry went. Each call
/// allocates on the way up and changes the tree on the way back.
///
/// # Safety
/// The node is full. The caller has exclusive access to its tree, which has this root and allocator.
unsafe fn split<K, V>(
    left: Alias<K, V>,
    root: &mut Option<Alias<K, V>>,
    allocator: &impl Allocator,
) -> Result<At<K, V>, ReserveError> {
    let kept = Shape::<K, V>::CAPACITY / 2;
    let moved = Shape::<K, V>::CAPACITY - kept - 1;
    let right = Loose::new(left.height(), allocator)?;
    // SAFETY: the ancestors are in the same tree. After the match the node has a parent with room.
    // Every entry and child is moved once, and the lengths then match (2, 3).
    unsafe {
        match left.ascend() {
            Ok(above) if above.node.is_full() => _ = split(above.node, root, allocator)?,
            Ok(_) => {}
            Err(_) => root.insert(Loose::new(left.height() + 1, allocator)?.take()).adopt(0, left),
        }
        let Gap { node: parent, index } = left.ascend().ok().expect("the node has a parent now");
        let right = right.take();
        move_entries((left, kept + 1), (right, 0), moved);
        move_children((left, kept + 1), (right, 0), moved + 1);
        left.set_len(kept);
        right.set_len(moved);

        move_children((parent, index + 1), (parent, index + 2), parent.len() - index);
        move_entries((parent, index), (parent, index + 1), parent.len() - index);
        parent.set_len(parent.len() + 1);
        move_entries((left, kept), (parent, index), 1);
        parent.adopt(index + 1, right);
        Ok((parent, index))
    }
}

impl<'a, K, V, A: Allocator> NodeMut<'a, K, V, A> {
    /// Splits this full node in two, and returns its middle entry, which moves up between them. A
    /// failure comes before any change.
    pub(crate) fn split(self) -> Result<SlotMut<'a, K, V, A>, ReserveError> {
        assert!(self.is_full(), "only a full node splits");
        let (node, tree) = (self.alias(), self.tree);
        // SAFETY: the node is full, and this was its tree's only handle (5).
        let (parent, index) = unsafe { split(node, &mut tree.root, &tree.allocator) }?;
        Ok(Slot { node: Node::new(parent.header, tree), index })
    }

    /// While this is the root and has only one child, frees it and goes on to that child.
    pub(crate) fn collapse(mut self) -> Self {
        while self.is_root() && self.len() == 0 && !self.is_leaf() {
            let old = self.alias();
            self = self.gap(0).child();
            self.tree.root = Some(self.alias());
            // SAFETY: this is the tree's only handle (5). Once the child is the root (3), nothing
            // names the old one, which is the allocator's (6).
            unsafe {
                (*self.header.as_ptr()).parent = None;
                old.free(false, &self.tree.allocator);
            }
        }
        self
    }
}

impl<'a, K, V, A: Allocator> SlotMut<'a, K, V, A> {
    /// Takes this entry out of a leaf, and returns the gap that it leaves too.
    #[inline(always)]
    pub(crate) fn take(self) -> ((K, V), GapMut<'a, K, V, A>) {
        assert!(self.node.is_leaf(), "only a leaf gives up an entry");
        // SAFETY: `index < len <= CAPACITY` (5). The entry is read once, and its place joins the
        // vacant ones (2).
        let entry = unsafe {
            let entry = self.shared().read();
            self.node.alias().set_len(self.node.len() - 1);
            order::close(self.node.order().as_mut(), Shape::<K, V>::CAPACITY, self.index);
            entry
        };
        self.node.tree.len -= 1;
        (entry, Gap { node: self.node, index: self.index })
    }

    /// This branch, and the children on both sides of this entry.
    fn family(&self) -> [Alias<K, V>; 3] {
        let slot = Slot { node: self.node.alias(), index: self.index };
        [slot.node, slot.gap_beside(End::Front).child(), slot.gap_beside(End::Back).child()]
    }

    /// Makes one node of this entry of a branch and the children on both sides, which must fit.
    pub(crate) fn merge_children(self) -> NodeMut<'a, K, V, A> {
        let ([parent, left, right], index) = (self.family(), self.index);
        let start = left.len() + 1;
        assert!(start + right.len() <= Shape::<K, V>::CAPACITY, "the children fit in one node");
        // SAFETY: this was the tree's only handle (5). Every entry and child is moved once, and the
        // lengths then match (2, 3). Nothing names `right` after that (6).
        unsafe {
            move_entries((parent, index), (left, start - 1), 1);
            move_entries((right, 0), (left, start), right.len());
            move_children((right, 0), (left, start), right.len() + 1);
            left.set_len(start + right.len());

            parent.set_len(parent.len() - 1);
            move_entries((parent, index + 1), (parent, index), parent.len() - index);
            move_children((parent, index + 2), (parent, index + 1), parent.len() - index);
            right.free(false, &self.node.tree.allocator);
        }
        Node::new(left.header, self.node.tree)
    }

    /// Rotates entries through this one, which is in a branch, until the lengths of the children on
    /// both sides differ by at most one.
    pub(crate) fn level_children(&mut self) {
        let ([parent, left, right], index) = (self.family(), self.index);
        let (left_len, right_len) = (left.len(), right.len());
        let count = left_len.abs_diff(right_len) / 2;
        if count == 0 {
            return;
        }
        // SAFETY: this is the tree's only handle (5), and its node keeps its length. Both children's
        // end between their old ones. Every entry and child is moved once (2, 3).
        unsafe {
            if left_len > right_len {
                let kept = left_len - count;
                move_entries((right, 0), (right, count), right_len);
                move_children((right, 0), (right, count), right_len + 1);
                move_entries((parent, index), (right, count - 1), 1);
                move_entries((left, kept + 1), (right, 0), count - 1);
                move_children((left, kept + 1), (right, 0), count);
                move_entries((left, kept), (parent, index), 1);
                left.set_len(kept);
            } else {
                let kept = right_len - count;
                move_entries((parent, index), (left, left_len), 1);
                move_entries((right, 0), (left, left_len + 1), count - 1);
                move_children((right, 0), (left, left_len + 1), count);
                move_entries((right, count - 1), (parent, index), 1);
                move_entries((right, count), (right, 0), kept);
                move_children((right, count), (right, 0), kept + 1);
                left.set_len(left_len + count);
            }
            right.set_len(left_len + right_len - left.len());
        }
    }
}
