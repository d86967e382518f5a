//! The owner of the nodes and their entries. The parent module's invariants hold, and:
//!
//! 6. `root` and the nodes below it are live, came from `allocator` or from one that is the same,
//!    and belong to this tree alone.
//! 7. `len` counts the entries, except after [`Tree::disown_entries`].

use alloc::boxed::Box;
use core::marker::PhantomData;
use core::mem;
use core::ptr::NonNull;

use mem_alloc::api::{Allocator, Layout};
use mem_alloc::internal::Address;

use super::layout::{Header, Shape};
use super::walk::Span;
use super::{Alias, End, Node, NodeMut, Shared, order};
use crate::error::{ReserveError, ReserveErrorKind};

pub(crate) struct Tree<K, V, A: Allocator> {
    pub(super) root: Option<Alias<K, V>>,
    pub(super) len: usize,
    pub(super) allocator: A,
    owns: PhantomData<Box<(K, V)>>,
}

/// Nodes that are in no tree. They are freed unless they are taken, and their entries are not dropped.
pub(super) struct Loose<'a, K, V, A: Allocator> {
    /// It is a new node, which has no children yet, unless `is_subtree`.
    node: Alias<K, V>,
    is_subtree: bool,
    allocator: &'a A,
}

impl<'a, K, V, A: Allocator> Loose<'a, K, V, A> {
    /// A node with no entries, parent or children.
    pub(super) fn new(height: u8, allocator: &'a A) -> Result<Self, ReserveError> {
        let layout = Shape::<K, V>::layout(height);
        let block = allocator.allocate(layout).map_err(|_| ReserveErrorKind::Refused(layout))?;
        let node = Alias::<K, V>::new(Address(block.cast()), PhantomData);
        // SAFETY: the block is ours, and its layout starts with a header and an order (1, 2).
        unsafe {
            node.header.write(Header { parent: None, position: 0, len: 0, height, order: [] });
            let (straight, order) = (NonNull::from_ref(&order::STRAIGHT), node.order());
            order.cast::<u8>().copy_from_nonoverlapping(straight.cast(), order.len());
        }
        Ok(Self { node, is_subtree: false, allocator })
    }

    /// The caller gives a branch its first child before any handle sees it (3).
    pub(super) fn take(self) -> Alias<K, V> {
        mem::ManuallyDrop::new(self).node
    }
}

impl<K, V, A: Allocator> Drop for Loose<'_, K, V, A> {
    fn drop(&mut self) {
        // SAFETY: the nodes came from this allocator, and nothing else names them.
        unsafe { self.node.free(self.is_subtree, self.allocator) }
    }
}

impl<K, V> Alias<K, V> {
    /// Frees this node, and if `with_subtree` all below it. It drops no entry.
    ///
    /// # Safety
    /// Those nodes came from `allocator`, and are not used again.
    pub(super) unsafe fn free(self, with_subtree: bool, allocator: &impl Allocator) {
        // SAFETY: each child has only this parent (3), and the block has this layout (1).
        unsafe {
            if with_subtree {
                self.children().for_each(|child| child.free(true, allocator));
            }
            allocator.deallocate(self.header.cast(), Shape::<K, V>::layout(self.height()));
        }
    }
}

impl<K, V, A: Allocator> Tree<K, V, A> {
    pub(crate) const NODE_LAYOUT: Layout = Shape::<K, V>::layout(1);

    pub(crate) const fn new(allocator: A) -> Self {
        Self { root: None, len: 0, allocator, owns: PhantomData }
    }

    pub(crate) const fn len(&self) -> usize {
        self.len
    }

    pub(crate) const fn allocator(&self) -> &A {
        &self.allocator
    }

    #[inline(always)]
    pub(crate) fn root(&self) -> Option<Node<Shared<'_>, K, V>> {
        self.root
    }

    /// A tree that has no node gives itself back.
    #[inline(always)]
    pub(crate) fn root_mut(&mut self) -> Result<NodeMut<'_, K, V, A>, &mut Self> {
        match self.root {
            Some(root) => Ok(Node::new(root.header, self)),
            None => Err(self),
        }
    }

    /// The root, which is first allocated if there is none.
    pub(crate) fn plant(&mut self) -> Result<NodeMut<'_, K, V, A>, ReserveError> {
        let root = match self.root {
            Some(root) => root,
            None => *self.root.insert(Loose::new(0, &self.allocator)?.take()),
        };
        Ok(Node::new(root.header, self))
    }

    /// All the entries.
    pub(crate) fn span(&self) -> Span<'_, K, V> {
        self.root().map_or_else(Span::default, Span::below)
    }

    /// Hands the entries to the caller. Dropping the tree then only frees its nodes.
    ///
    /// # Safety
    /// The tree is not used again, except to drop it, and the span is not used after that.
    pub(crate) unsafe fn disown_entries(&mut self) -> Span<'static, K, V> {
        self.len = 0;
        self.root.map_or_else(Span::default, Span::below)
    }

    /// Drops every entry and frees every node, even if one drop panics.
    pub(crate) fn clear(&mut self) {
        let Some(node) = self.root.take() else { return };
        let nodes = Loose { node, is_subtree: true, allocator: &self.allocator };
        if mem::take(&mut self.len) > 0 {
            // SAFETY: the entries were the tree's (7), and their nodes are freed only after this.
            unsafe { Span::below(nodes.node).drop_entries() }
        }
    }
}

impl<K, V, A: Allocator> Drop for Tree<K, V, A> {
    fn drop(&mut self) {
        self.clear();
    }
}

impl<K, V> Span<'_, K, V> {
    /// Drops the entries in place, even if one drop panics.
    ///
    /// # Safety
    /// The caller owns the entries.
    pub(crate) unsafe fn drop_entries(&mut self) {
        struct Rest<'a, 'tree, K, V>(&'a mut Span<'tree, K, V>);

        impl<K, V> Drop for Rest<'_, '_, K, V> {
            fn drop(&mut self) {
                // SAFETY: the same contract, for the entries that were not yet taken.
                unsafe { self.0.drop_entries() }
            }
        }

        if mem::needs_drop::<(K, V)>() {
            let rest = Rest(self);
            while let Some(slot) = rest.0.take(End::Front) {
                // SAFETY: the caller owns the entries, and `take` gives each once.
                drop(unsafe { slot.read() });
            }
            mem::forget(rest);
        }
    }
}
