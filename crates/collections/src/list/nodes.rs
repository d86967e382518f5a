//! Where a list's nodes come from and go to, and how a handle is checked.
//!
//! A node that has been freed cannot be read, so it could not tell a handle that it is stale. A list
//! with [`Handles`] therefore keeps the nodes that leave it as *spares*, for later values.
//!
//! Invariants of [`Handles`]:
//! 1. Each node of the list, and each spare, lies in a [`Numbered`] from the list's allocator.
//! 2. A spare's serial is 0, and it holds only a link to the next spare. Any other node's serial is
//!    in `1..=last_serial`, and rises each time that the node is used again.
//! 3. Before a node is freed or goes to another list, the identity changes. No identity is used
//!    twice in a process, so a handle that has this one points at a node of this list, or a spare.

use core::fmt;
use core::hash::{Hash, Hasher};
use core::mem::offset_of;

use mem_alloc::api::{Allocator, Layout};
use mem_alloc::internal::{Address, unique_number};

use super::chain::Node;
use crate::{ReserveError, node};

/// Whether a [`List`](super::List) gives handles: [`NoHandles`] or [`Handles`]. Sealed.
pub trait Nodes: Source {}

/// The part of [`Nodes`] that users cannot name. Every call is given the list's allocator.
#[allow(unreachable_pub, reason = "sealed: it bounds public impls, but users cannot name it")]
pub trait Source: Default {
    /// Whether nodes must stay with their list when it is split.
    const KEEPS_NODES: bool;

    /// What is allocated for one `N`.
    type Block<N>;

    /// Room for one node, not yet written.
    ///
    /// # Safety
    ///
    /// `N` is the list's type of node.
    unsafe fn allocate<N>(
        &mut self,
        allocator: &impl Allocator,
    ) -> Result<Address<N>, ReserveError>;

    /// Moves a node out, and takes its room back.
    ///
    /// # Safety
    ///
    /// `node` is written, is this list's, and has left its chain.
    unsafe fn take<N>(&mut self, allocator: &impl Allocator, node: Address<N>) -> N;

    /// Allocates `count` spare nodes, if the list keeps any.
    ///
    /// # Safety
    ///
    /// `N` is the list's type of node.
    unsafe fn add_spares<N>(
        &mut self,
        _: &impl Allocator,
        _count: usize,
    ) -> Result<(), ReserveError> {
        Ok(())
    }

    /// Frees the spare nodes.
    ///
    /// # Safety
    ///
    /// `N` is the list's type of node.
    unsafe fn free_spares<N>(&mut self, _allocator: &impl Allocator) {}

    /// Notes that every node of `other`'s chain becomes ours.
    fn adopt(&mut self, _other: &mut Self) {}
}

/// The nodes of a list that gives no handles. Each is freed as its value leaves.
#[derive(Debug, Default)]
pub struct NoHandles;

impl Nodes for NoHandles {}

impl Source for NoHandles {
    const KEEPS_NODES: bool = false;

    type Block<N> = N;

    #[inline(always)]
    unsafe fn allocate<N>(
        &mut self,
        allocator: &impl Allocator,
    ) -> Result<Address<N>, ReserveError> {
        node::allocate(allocator)
    }

    #[inline(always)]
    unsafe fn take<N>(&mut self, allocator: &impl Allocator, node: Address<N>) -> N {
        // SAFETY: the caller's promise.
        unsafe { node::take(allocator, node) }
    }
}

/// The nodes of a [`HandleList`](super::HandleList). Each has a serial number, and is kept for a
/// later value when its own leaves.
pub struct Handles {
    identity: u64,
    last_serial: u64,
    first_spare: Spare,
}

/// The address of a spare node, which starts with another of these.
type Spare = Option<Address<u8>>;

/// A node with its serial number.
#[allow(unreachable_pub, reason = "a sealed trait names it, but users cannot")]
#[derive(Debug)]
#[repr(C)]
pub struct Numbered<N> {
    serial: u64,
    node: N,
}

impl<N> Numbered<N> {
    /// The node of a new one of these. Nothing is written.
    #[inline]
    fn allocate(allocator: &impl Allocator) -> Result<Address<N>, ReserveError> {
        let block = node::allocate::<Self>(allocator)?;
        // SAFETY: a field is inside its block.
        Ok(Address(unsafe { block.byte_add(offset_of!(Self, node)) }.cast()))
    }

    /// # Safety
    ///
    /// `node` lies in one of these.
    #[inline(always)]
    unsafe fn around(node: Address<N>) -> *mut Self {
        // SAFETY: the caller's promise.
        unsafe { node.byte_sub(offset_of!(Self, node)).cast().as_ptr() }
    }
}

impl Default for Handles {
    fn default() -> Self {
        Self { identity: unique_number(), last_serial: 0, first_spare: None }
    }
}

impl fmt::Debug for Handles {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Handles").finish_non_exhaustive()
    }
}

impl Nodes for Handles {}

impl Source for Handles {
    const KEEPS_NODES: bool = true;

    type Block<N> = Numbered<N>;

    #[inline(always)]
    unsafe fn allocate<N>(
        &mut self,
        allocator: &impl Allocator,
    ) -> Result<Address<N>, ReserveError> {
        // SAFETY: either node lies in a `Numbered` that is ours (1).
        unsafe {
            let node = self.pop_spare().map_or_else(|| Numbered::allocate(allocator), Ok)?;
            // At one a nanosecond, this takes five centuries to overflow.
            self.last_serial += 1;
            (*Numbered::around(node)).serial = self.last_serial;
            Ok(node)
        }
    }

    #[inline(always)]
    unsafe fn take<N>(&mut self, _: &impl Allocator, node: Address<N>) -> N {
        // SAFETY: the caller's promise.
        unsafe {
            let taken = node.read();
            self.push_spare(node);
            taken
        }
    }

    unsafe fn add_spares<N>(
        &mut self,
        allocator: &impl Allocator,
        count: usize,
    ) -> Result<(), ReserveError> {
        for _ in 0..count {
            let node = Numbered::<N>::allocate(allocator)?;
            // SAFETY: the node is new, and from our allocator (1).
            unsafe { self.push_spare(node) };
        }
        Ok(())
    }

    unsafe fn free_spares<N>(&mut self, allocator: &impl Allocator) {
        if self.first_spare.is_some() {
            self.renew();
        }
        // SAFETY: each spare is from this allocator (1), and no handle leads to it any more (3).
        unsafe {
            while let Some(node) = self.pop_spare::<N>() {
                let block = core::ptr::NonNull::new_unchecked(Numbered::around(node));
                allocator.deallocate(block.cast(), Layout::new::<Numbered<N>>());
            }
        }
    }

    fn adopt(&mut self, other: &mut Self) {
        other.renew();
        self.last_serial = self.last_serial.max(other.last_serial);
    }
}

impl Handles {
    /// Makes every handle that was given so far foreign.
    pub(super) fn renew(&mut self) {
        self.identity = unique_number();
    }

    /// # Safety
    ///
    /// `node` meets invariant 1, holds no value, and is in no chain.
    #[inline(always)]
    unsafe fn push_spare<N>(&mut self, node: Address<N>) {
        const { assert!(size_of::<N>() >= size_of::<Spare>() && align_of::<N>() >= align_of::<Spare>()) };
        // SAFETY: the caller's promise. The node has room for a link, and becomes a spare (2).
        unsafe {
            (*Numbered::around(node)).serial = 0;
            node.cast::<Spare>().write(self.first_spare.replace(Address(node.cast())));
        }
    }

    #[inline(always)]
    fn pop_spare<N>(&mut self) -> Option<Address<N>> {
        let node = self.first_spare?;
        // SAFETY: a spare holds a link to the next (2).
        self.first_spare = unsafe { node.cast::<Spare>().read() };
        Some(Address(node.cast()))
    }

    /// # Safety
    ///
    /// `node` is in this list's chain.
    #[inline(always)]
    pub(super) unsafe fn handle<T>(&self, node: Address<Node<T>>) -> Handle {
        // SAFETY: the caller's promise (1).
        let serial = unsafe { (*Numbered::around(node)).serial };
        Handle { list: self.identity, serial, node: Address(node.cast()) }
    }

    /// The handle's node, if that is in this list's chain and still holds the handle's value.
    ///
    /// # Safety
    ///
    /// `T` is the list's type of value.
    #[inline(always)]
    pub(super) unsafe fn find<T>(&self, handle: Handle) -> Option<Address<Node<T>>> {
        let node = Address(handle.node.cast::<Node<T>>());
        // SAFETY: with our identity, the node is ours (3). A spare or a later value has another
        // serial (2).
        (handle.list == self.identity
            && unsafe { (*Numbered::around(node)).serial } == handle.serial)
            .then_some(node)
    }
}

/// Names a value in a [`HandleList`](super::HandleList), until that value leaves it.
///
/// Handles hash and print by the calls that made them, and not by an address, so those repeat from
/// run to run.
#[derive(Clone, Copy)]
pub struct Handle {
    list: u64,
    serial: u64,
    node: Address<u8>,
}

impl PartialEq for Handle {
    fn eq(&self, other: &Self) -> bool {
        (self.list, self.serial, *self.node) == (other.list, other.serial, *other.node)
    }
}

impl Eq for Handle {}

impl Hash for Handle {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.serial.hash(state);
    }
}

impl fmt::Debug for Handle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Handle").field(&self.serial).finish()
    }
}
