//! A table with its nodes and its allocator.
//!
//! Invariants:
//! 1. Every link in the table starts an initialised `Node<K, V>` that the map owns.
//! 2. The nodes and the table's blocks came from `allocator`.

use core::borrow::Borrow;
use core::marker::PhantomData;
use core::ptr::NonNull;

use mem_alloc::api::{Allocator, Layout};
use mem_alloc::internal::{Address, or_panic};

use super::bucket::Link;
use super::segments::allocate;
use super::table::{Cursor, Table};
use crate::error::ReserveError;

#[repr(C)]
struct Node<K, V> {
    link: Link,
    key: K,
    value: V,
}

/// A pointer to a node. References made from it never cover the link, which the table writes.
/// It is followed only under a borrow of its map, which says what threads may have it.
pub(super) struct NodePtr<K, V>(Address<Node<K, V>>);

impl<K, V> Clone for NodePtr<K, V> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<K, V> Copy for NodePtr<K, V> {}

impl<K, V> NodePtr<K, V> {
    pub(super) const LAYOUT: Layout = Layout::new::<Node<K, V>>();

    #[inline]
    pub(super) fn new(link: NonNull<Link>) -> Self {
        Self(Address(link.cast()))
    }

    /// # Safety
    /// The node is live, and its entry is not written, for `'a`.
    #[inline]
    pub(super) unsafe fn pair<'a>(self) -> (&'a K, &'a V) {
        // SAFETY: the caller's promise.
        unsafe { (&(*self.0.as_ptr()).key, &(*self.0.as_ptr()).value) }
    }

    /// # Safety
    /// The node is live, and nothing else uses its entry, for `'a`.
    #[inline]
    pub(super) unsafe fn pair_mut<'a>(self) -> (&'a K, &'a mut V) {
        // SAFETY: the caller's promise.
        unsafe { (&(*self.0.as_ptr()).key, &mut (*self.0.as_ptr()).value) }
    }
}

pub(super) struct RawMap<K, V, A: Allocator> {
    table: Table,
    allocator: A,
    entries: PhantomData<(K, V)>,
}

impl<K, V, A: Allocator> RawMap<K, V, A> {
    #[inline]
    pub(super) const fn new(allocator: A) -> Self {
        Self { table: Table::EMPTY, allocator, entries: PhantomData }
    }

    #[inline]
    pub(super) fn table(&self) -> &Table {
        &self.table
    }

    #[inline]
    pub(super) fn allocator(&self) -> &A {
        &self.allocator
    }

    #[inline]
    pub(super) fn reserve(&mut self, additional: usize) -> Result<(), ReserveError> {
        // SAFETY: this is the table's allocator (2).
        unsafe { self.table.reserve(additional, &self.allocator) }
    }

    pub(super) fn shrink_to(&mut self, capacity: usize) {
        // SAFETY: this is the table's allocator (2).
        unsafe { self.table.shrink_to(capacity, &self.allocator) }
    }

    #[inline]
    pub(super) fn find<Q: Eq + ?Sized>(&self, hash: u64, key: &Q) -> Option<NodePtr<K, V>>
    where
        K: Borrow<Q>,
    {
        // SAFETY: the table offers only its own nodes (1), and the map is borrowed.
        let has_key = move |link| unsafe { NodePtr::<K, V>::new(link).pair() }.0.borrow() == key;
        self.table.find(hash, has_key).map(NodePtr::new)
    }

    #[inline]
    pub(super) fn get<Q: Eq + ?Sized>(&self, hash: u64, key: &Q) -> Option<(&K, &V)>
    where
        K: Borrow<Q>,
    {
        // SAFETY: the node is ours (1), and the map stays borrowed.
        self.find(hash, key).map(|node| unsafe { node.pair() })
    }

    /// The values of several keys, each given with its hash. Panics if two find the same entry.
    #[track_caller]
    pub(super) fn get_disjoint_mut<Q: Eq + ?Sized, const N: usize>(
        &mut self,
        keys: [(u64, &Q); N],
    ) -> [Option<&mut V>; N]
    where
        K: Borrow<Q>,
    {
        let nodes = keys.map(|(hash, key)| self.find(hash, key));
        crate::map::assert_disjoint(&nodes.map(|node| node.map(|node| *node.0)));
        // SAFETY: the nodes are ours (1) and distinct, and the map stays borrowed exclusively.
        nodes.map(|node| node.map(|node| unsafe { node.pair_mut() }.1))
    }

    /// Adds an entry, without looking for its key.
    #[inline]
    pub(super) fn add(
        &mut self,
        hash: u64,
        key: K,
        value: V,
    ) -> Result<NodePtr<K, V>, ReserveError<(K, V)>> {
        self.table.prefetch(hash);
        let layout = NodePtr::<K, V>::LAYOUT;
        let node = match self.reserve(1).and_then(|()| allocate(&self.allocator, layout)) {
            Ok(node) => node,
            Err(error) => return Err(error.with((key, value))),
        };
        // SAFETY: the block is new and fits a node (1, 2), and `reserve` made room.
        unsafe {
            node.write(Node { link: Link::new(hash), key, value });
            self.table.add(node.cast());
        }
        Ok(NodePtr(Address(node)))
    }

    /// # Safety
    /// `node` is in this map.
    #[inline]
    pub(super) unsafe fn remove(&mut self, node: NodePtr<K, V>) -> (K, V) {
        // SAFETY: the caller's promise.
        let entry = unsafe { self.take(node) };
        self.table.contract(1);
        entry
    }

    /// Like `remove`, but moves no other node to another bucket, so that a cursor can go on.
    ///
    /// # Safety
    /// `node` is in this map.
    #[inline]
    unsafe fn take(&mut self, node: NodePtr<K, V>) -> (K, V) {
        // SAFETY: the map is borrowed exclusively. Once the node is out of the table, nothing else
        // owns it (1), and it is this allocator's (2).
        unsafe {
            self.table.remove(node.0.cast());
            let Node { key, value, .. } = node.0.read();
            self.allocator.deallocate(node.0.cast(), NodePtr::<K, V>::LAYOUT);
            (key, value)
        }
    }

    /// # Safety
    /// The cursor is this map's, which has changed only by these calls since.
    #[inline]
    pub(super) unsafe fn take_next(&mut self, cursor: &mut Cursor) -> Option<(K, V)> {
        // SAFETY: this removes the node that the cursor has just reached, which is ours (1).
        unsafe { Some(self.take(NodePtr::new(cursor.next(&self.table)?))) }
    }

    /// Takes out the next entry that `select` accepts.
    ///
    /// # Safety
    /// As for [`take_next`](Self::take_next).
    #[inline]
    pub(super) unsafe fn take_next_if(
        &mut self,
        cursor: &mut Cursor,
        mut select: impl FnMut(&K, &mut V) -> bool,
    ) -> Option<(K, V)> {
        // SAFETY: only the node last returned is removed, after its borrows end (1).
        unsafe {
            loop {
                let node = NodePtr::new(cursor.next(&self.table)?);
                let (key, value) = node.pair_mut();
                if select(key, value) {
                    return Some(self.take(node));
                }
            }
        }
    }

    /// Lets the table follow the length down, after a cursor has taken `removed` entries.
    pub(super) fn contract(&mut self, removed: usize) {
        self.table.contract(removed);
    }

    pub(super) fn retain(&mut self, mut keep: impl FnMut(&K, &mut V) -> bool) {
        self.extract_if(|key: &K, value: &mut V| !keep(key, value)).for_each(drop);
    }

    /// Drops every entry, even if one drop panics.
    pub(super) fn clear(&mut self) {
        struct Rest<'a, K, V, A: Allocator>(&'a mut RawMap<K, V, A>);

        impl<K, V, A: Allocator> Drop for Rest<'_, K, V, A> {
            fn drop(&mut self) {
                self.0.retain(|_, _| false);
            }
        }

        Rest(self).0.retain(|_, _| false);
    }
}

impl<K: Clone, V: Clone, A: Allocator + Clone> RawMap<K, V, A> {
    /// A copy that iterates in the same order, so that a game goes on from it as from the original.
    pub(super) fn try_clone(&self) -> Result<Self, ReserveError> {
        let mut copy = Self::new(self.allocator.clone());
        copy.reserve(self.table.used_capacity())?;
        let clone_node = |link: NonNull<Link>| {
            // SAFETY: the table offers only its own nodes (1), and the map is borrowed.
            let (hash, (key, value)) =
                unsafe { ((*link.as_ptr()).hash, NodePtr::<K, V>::new(link).pair()) };
            let node = Node { link: Link::new(hash), key: key.clone(), value: value.clone() };
            let room = allocate(&copy.allocator, NodePtr::<K, V>::LAYOUT)?;
            // SAFETY: the block is new and fits a node, which the copy then owns (1, 2).
            unsafe { room.write(node) };
            Ok(room.cast())
        };
        // SAFETY: the copy is empty and has that capacity. Each clone is a new node (1) with the
        // hash of its original.
        unsafe { copy.table.fill_from(&self.table, clone_node) }?;
        Ok(copy)
    }
}

impl<K: Clone, V: Clone, A: Allocator + Clone> Clone for RawMap<K, V, A> {
    #[track_caller]
    fn clone(&self) -> Self {
        or_panic(self.try_clone())
    }
}

impl<K, V, A: Allocator> Drop for RawMap<K, V, A> {
    fn drop(&mut self) {
        /// Frees the table even if an entry's drop panics.
        struct FreeTable<'a, K, V, A: Allocator>(&'a mut RawMap<K, V, A>);

        impl<K, V, A: Allocator> Drop for FreeTable<'_, K, V, A> {
            fn drop(&mut self) {
                // SAFETY: this is the table's allocator (2).
                unsafe { self.0.table.free(&self.0.allocator) }
            }
        }

        let map = FreeTable(self);
        map.0.clear();
    }
}
