//! The nodes whose hashes select one bucket: seven in slots, and any more on a chain.
//!
//! ```text
//! tags  | t0 | t1 | .. | t6 | filter |    a byte each
//! row   | p0 | p1 | .. | p6 | chain  | -> node -> node
//! ```
//!
//! A lookup compares all tags at once, so a miss seldom waits for the row, let alone a node.
//!
//! Invariants:
//! 1. A slot's tag is zero, or else is the tag of the live node that the slot points to.
//! 2. The filter is zero, or else `chain` starts a list of live nodes, each of which has its bit
//!    set in the filter. Bits of nodes that have left may stay set until the chain is empty.

use core::mem::MaybeUninit;
use core::ptr::NonNull;

use mem_alloc::internal::{Address, prefetch};

use super::tags::{SLOTS, Slots, Tags};

/// The start of every node.
pub(super) struct Link {
    pub(super) hash: u64,
    /// Meaningful only on a chain.
    next: Option<NonNull<Link>>,
}

impl Link {
    #[inline]
    pub(super) fn new(hash: u64) -> Self {
        Self { hash, next: None }
    }
}

/// A bucket's pointers. Only those that its tags vouch for are initialised.
pub(super) type Row = [MaybeUninit<NonNull<Link>>; SLOTS + 1];

/// Where a bucket's two parts are.
#[derive(Clone, Copy)]
pub(super) struct Bucket {
    tags: NonNull<Tags>,
    row: NonNull<NonNull<Link>>,
}

impl Bucket {
    /// # Safety
    /// While the bucket is used, both parts must be readable and meet the invariants. The row is
    /// not read if the tags are zero.
    #[inline]
    pub(super) unsafe fn new(tags: NonNull<Tags>, row: NonNull<Row>) -> Self {
        Self { tags, row: row.cast() }
    }

    #[inline]
    fn tags(self) -> Tags {
        // SAFETY: `new`'s caller promised that they are readable.
        unsafe { self.tags.read() }
    }

    #[inline]
    fn chain(self) -> Option<NonNull<Link>> {
        // SAFETY: the filter vouches for the chain (2).
        self.tags().has_chain().then(|| unsafe { self.row.add(SLOTS).read() })
    }

    /// How many nodes it has. A chain counts as one.
    #[inline]
    pub(super) fn load(self) -> usize {
        self.tags().taken().len() + usize::from(self.tags().has_chain())
    }

    #[inline]
    pub(super) fn prefetch_row(self) {
        prefetch(self.row.as_ptr());
    }

    /// The first node in a slot that may have this hash. Nearly always it is the only one.
    #[inline]
    pub(super) fn first_candidate(self, hash: u64) -> Option<NonNull<Link>> {
        let slot = self.tags().candidates(hash).next()?;
        // A processor that predicts a hit gets here early, and need not wait for the tags and then
        // for the row.
        self.prefetch_row();
        // SAFETY: the slot has a tag (1).
        Some(unsafe { self.row.add(slot).read() })
    }

    #[inline]
    pub(super) fn chain_may_have(self, hash: u64) -> bool {
        // Read anew, or the compiler takes the tags to a vector by way of a scalar register.
        // SAFETY: `new`'s caller promised that they are readable.
        unsafe { self.tags.read_volatile() }.chain_may_have(hash)
    }

    /// The first node after `first_candidate` that may have this hash and that `is_wanted` accepts.
    #[inline]
    pub(super) fn find_rest(
        self,
        hash: u64,
        mut is_wanted: impl FnMut(NonNull<Link>) -> bool,
    ) -> Option<NonNull<Link>> {
        for slot in self.tags().candidates(hash).skip(1) {
            // SAFETY: the slot has a tag (1).
            let node = unsafe { self.row.add(slot).read() };
            if is_wanted(node) {
                return Some(node);
            }
        }
        if !self.tags().chain_may_have(hash) {
            return None;
        }
        let mut next = self.chain();
        while let Some(node) = next {
            // SAFETY: nodes on the chain are live (2).
            let link = unsafe { node.read() };
            if link.hash == hash && is_wanted(node) {
                break;
            }
            next = link.next;
        }
        next
    }

    /// Forgets every node.
    ///
    /// # Safety
    /// The caller may write to the bucket.
    #[inline]
    pub(super) unsafe fn reset(self) {
        // SAFETY: the caller may write, and zero vouches for nothing (1, 2).
        unsafe { self.tags.write(Tags::EMPTY) }
    }

    /// # Safety
    /// The caller may write to the bucket and to `node`, which is in no bucket and stays live
    /// until it is removed.
    #[inline]
    pub(super) unsafe fn add(self, node: NonNull<Link>) {
        let tags = self.tags();
        // SAFETY: the caller may write. Each arm stores the pointer with what vouches for it (1, 2).
        unsafe {
            let hash = (*node.as_ptr()).hash;
            if let Some(slot) = tags.free().next() {
                self.row.add(slot).write(node);
                self.tags.write(tags.with_slot(slot, hash));
            } else {
                (*node.as_ptr()).next = self.chain();
                self.row.add(SLOTS).write(node);
                self.tags.write(tags.with_chained(hash));
            }
        }
    }

    /// Gives the bucket a clone of each of `source`'s nodes, in the same slot or the same place on
    /// the chain. The bucket meets the invariants whenever `clone` is called.
    ///
    /// # Safety
    /// The caller may write to the bucket, which is empty. `clone` gives a node as `add` needs it.
    #[inline]
    pub(super) unsafe fn fill_from<E>(
        self,
        source: Self,
        mut clone: impl FnMut(NonNull<Link>) -> Result<NonNull<Link>, E>,
    ) -> Result<(), E> {
        // SAFETY: the caller may write. The source's tags and filter vouch for what is read, and
        // each pointer is stored with what vouches for it (1, 2). A pointer and an optional one
        // have the same layout.
        unsafe {
            for slot in source.tags().taken() {
                let node = clone(source.row.add(slot).read())?;
                self.row.add(slot).write(node);
                self.tags.write(self.tags().with_slot(slot, (*node.as_ptr()).hash));
            }
            let mut end = self.row.add(SLOTS).cast::<Option<NonNull<Link>>>().as_ptr();
            let mut rest = source.chain();
            while let Some(original) = rest {
                let node = clone(original)?;
                (*node.as_ptr()).next = None;
                end.write(Some(node));
                self.tags.write(self.tags().with_chained((*node.as_ptr()).hash));
                (end, rest) = (&raw mut (*node.as_ptr()).next, (*original.as_ptr()).next);
            }
        }
        Ok(())
    }

    /// Moves the nodes whose hashes have `bit` to `other`. Those in slots keep their slot and tag.
    ///
    /// # Safety
    /// The caller may write to both buckets and to the nodes. `other` is another, and is empty.
    #[inline]
    pub(super) unsafe fn split(self, other: Self, bit: u64) {
        // SAFETY: the caller may write. Each tag ends up over a row that has its node (1). The
        // chain's nodes are live (2), and each link is read before `add` changes it.
        unsafe {
            let moves = |node: NonNull<Link>| (*node.as_ptr()).hash & bit != 0;
            let mut chain = self.chain();
            let (kept, moved) = self.tags().partition(|slot| moves(self.row.add(slot).read()));
            self.copy_to(other);
            self.tags.write(kept);
            other.tags.write(moved);
            while let Some(node) = chain {
                chain = (*node.as_ptr()).next;
                if moves(node) { other } else { self }.add(node);
            }
        }
    }

    /// Moves every node to `other`.
    ///
    /// # Safety
    /// The caller may write to both buckets and to the nodes. `other` is another.
    pub(super) unsafe fn empty_into(self, other: Self) {
        let mut walk = self.walk();
        // SAFETY: the caller may write. The walk is past each node before `add` changes its link.
        unsafe {
            self.reset();
            while let Some(node) = walk.next() {
                other.add(node);
            }
        }
    }

    /// Makes `other` lead to the same nodes.
    ///
    /// # Safety
    /// The caller may write to `other`, which is another bucket, and uses only one of them from now.
    pub(super) unsafe fn copy_to(self, other: Self) {
        // SAFETY: the caller may write, and the tags go with the row that they vouch for (1, 2).
        unsafe {
            self.row.cast::<Row>().copy_to_nonoverlapping(other.row.cast(), 1);
            other.tags.write(self.tags());
        }
    }

    /// Removes `node`. If that frees a slot, the first node of the chain takes it.
    ///
    /// # Safety
    /// The caller may write to the bucket, and `node` is in it.
    #[inline]
    pub(super) unsafe fn remove(self, node: NonNull<Link>) {
        // SAFETY: the caller may write. Candidates have tags (1), and a node that is in no slot is
        // on the chain, whose nodes are live (2).
        unsafe {
            let mut candidates = self.tags().candidates((*node.as_ptr()).hash);
            let Some(slot) = candidates.find(|&slot| self.row.add(slot).read() == node) else {
                return self.unchain(node);
            };
            self.tags.write(self.tags().without_slot(slot));
            if let Some(first) = self.chain() {
                self.unchain(first);
                self.row.add(slot).write(first);
                self.tags.write(self.tags().with_slot(slot, (*first.as_ptr()).hash));
            }
        }
    }

    /// # Safety
    /// The caller may write to the bucket, and `node` is on its chain.
    #[cold]
    unsafe fn unchain(self, node: NonNull<Link>) {
        // SAFETY: the chain's nodes are live (2), and the walk ends at `node`. A pointer and an
        // optional one have the same layout, and the filter is cleared if the head becomes `None`.
        unsafe {
            let head = self.row.add(SLOTS).cast::<Option<NonNull<Link>>>().as_ptr();
            let mut place = head;
            while let Some(before) = (*place).filter(|&other| other != node) {
                place = &raw mut (*before.as_ptr()).next;
            }
            *place = (*node.as_ptr()).next;
            if (*head).is_none() {
                self.tags.write(self.tags().without_chain());
            }
        }
    }

    /// Starts a walk over the nodes that the bucket has now.
    #[inline]
    pub(super) fn walk(self) -> Walk {
        Walk {
            chain: self.chain().map(Address),
            slots: self.tags().taken(),
            row: Address(self.row),
        }
    }
}

/// The rest of a bucket's nodes. The chain comes first, so that removing a node that was just
/// visited moves none that is still to come.
#[derive(Clone, Copy)]
pub(super) struct Walk {
    chain: Option<Address<Link>>,
    slots: Slots,
    row: Address<NonNull<Link>>,
}

impl Walk {
    pub(super) const DONE: Self = Self { chain: None, slots: Slots::NONE, row: Address::DANGLING };

    /// # Safety
    /// The nodes still to come, and their slots, are as they were when the walk began.
    #[inline]
    pub(super) unsafe fn next(&mut self) -> Option<NonNull<Link>> {
        // SAFETY: the chain's nodes are still live (2), and the slots had tags (1).
        unsafe {
            if let Some(Address(node)) = self.chain {
                self.chain = (*node.as_ptr()).next.map(Address);
                return Some(node);
            }
            self.slots.next().map(|slot| self.row.add(slot).read())
        }
    }
}
