//! The nodes whose hashes select one bucket: seven in slots, and any more on a chain.
//!
//! ```text
//! tags  | t0 | t1 | .. | t6 | filter |    a byte each
//! row   | p0 | p1 | .. | p6 | chain  | -> node -> node
//! ```
//!
//! A lookup compares all tags at once, so a miss seldom reads the row, let alone a node.
//!
//! Invariants:
//! 1. A slot's tag is zero, or else is the tag of the live node that the slot points to.
//! 2. The filter is zero, or else `chain` starts a list of live nodes, each of which has its bit
//!    set in the filter. Bits of nodes that have left may stay set until the chain is empty.

use core::mem::MaybeUninit;
use core::ptr::{self, NonNull};

const SLOTS: usize = 7;
const LOW_BITS: u64 = u64::MAX / 0xff;
/// The top bit of each slot's tag, which is set in every node's.
const SLOT_BITS: u64 = (LOW_BITS << 7) >> 8;
const FILTER: u64 = 0xff << (8 * SLOTS);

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

// The low bits of a hash select the bucket, so tags and filters use the high ones.
#[inline]
fn tag(hash: u64) -> u64 {
    hash >> 56 | 0x80
}

#[inline]
fn filter_bit(hash: u64) -> u64 {
    1 << (hash >> 53 & 7 | 56)
}

/// A set of slots, as some of [`SLOT_BITS`].
#[derive(Clone, Copy, Default)]
struct Slots(u64);

impl Iterator for Slots {
    type Item = usize;

    #[inline]
    fn next(&mut self) -> Option<usize> {
        let slot = (self.0 != 0).then(|| self.0.trailing_zeros() as usize / 8)?;
        self.0 &= self.0 - 1;
        Some(slot)
    }
}

/// Where a bucket's two parts are.
#[derive(Clone, Copy)]
pub(super) struct Bucket {
    tags: NonNull<u64>,
    row: *mut NonNull<Link>,
}

impl Bucket {
    /// # Safety
    /// While the bucket is used, both parts must be readable and meet the invariants. The row is
    /// not read if the tags are zero.
    #[inline]
    pub(super) unsafe fn new(tags: NonNull<u64>, row: *mut Row) -> Self {
        Self { tags, row: row.cast() }
    }

    #[inline]
    fn tags(self) -> u64 {
        // SAFETY: `new`'s caller promised that they are readable.
        unsafe { self.tags.read() }
    }

    #[inline]
    fn chain(self) -> Option<NonNull<Link>> {
        // SAFETY: the filter vouches for the chain (2).
        (self.tags() & FILTER != 0).then(|| unsafe { self.row.add(SLOTS).read() })
    }

    /// The slots with this hash's tag. A borrow may add a slot above one, but never an empty one.
    #[inline]
    fn candidates(self, hash: u64) -> Slots {
        let differences = self.tags() ^ (tag(hash) * LOW_BITS);
        Slots(differences.wrapping_sub(LOW_BITS) & !differences & SLOT_BITS)
    }

    /// The first node that may have this hash and that `is_wanted` accepts.
    #[inline]
    pub(super) fn find(
        self,
        hash: u64,
        mut is_wanted: impl FnMut(NonNull<Link>) -> bool,
    ) -> Option<NonNull<Link>> {
        for slot in self.candidates(hash) {
            // SAFETY: the slot has a tag (1).
            let node = unsafe { self.row.add(slot).read() };
            if is_wanted(node) {
                return Some(node);
            }
        }
        if self.tags() & filter_bit(hash) == 0 {
            return None;
        }
        core::hint::cold_path();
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
        unsafe { self.tags.write(0) }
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
            if let Some(slot) = Slots(!tags & SLOT_BITS).next() {
                self.row.add(slot).write(node);
                self.tags.write(tags | tag(hash) << (8 * slot));
            } else {
                (*node.as_ptr()).next = self.chain();
                self.row.add(SLOTS).write(node);
                self.tags.write(tags | filter_bit(hash));
            }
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
            let mut candidates = self.candidates((*node.as_ptr()).hash);
            let Some(slot) = candidates.find(|&slot| self.row.add(slot).read() == node) else {
                return self.unchain(node);
            };
            self.tags.write(self.tags() & !(0xff << (8 * slot)));
            if let Some(first) = self.chain() {
                self.unchain(first);
                self.row.add(slot).write(first);
                self.tags.write(self.tags() | tag((*first.as_ptr()).hash) << (8 * slot));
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
            let head = self.row.add(SLOTS).cast::<Option<NonNull<Link>>>();
            let mut place = head;
            while let Some(before) = (*place).filter(|&other| other != node) {
                place = &raw mut (*before.as_ptr()).next;
            }
            *place = (*node.as_ptr()).next;
            if (*head).is_none() {
                self.tags.write(self.tags() & !FILTER);
            }
        }
    }

    /// Starts a walk over the nodes that the bucket has now.
    #[inline]
    pub(super) fn walk(self) -> Walk {
        Walk { chain: self.chain(), slots: Slots(self.tags() & SLOT_BITS), row: self.row }
    }
}

/// The rest of a bucket's nodes. The chain comes first, so that removing a node that was just
/// visited moves none that is still to come.
#[derive(Clone, Copy)]
pub(super) struct Walk {
    chain: Option<NonNull<Link>>,
    slots: Slots,
    row: *mut NonNull<Link>,
}

impl Walk {
    pub(super) const DONE: Self = Self { chain: None, slots: Slots(0), row: ptr::null_mut() };

    /// The same walk over `copy`, so that the bucket itself can be refilled meanwhile.
    ///
    /// # Safety
    /// The walk came from a bucket with a readable row.
    #[inline]
    pub(super) unsafe fn detach(self, copy: &mut MaybeUninit<Row>) -> Self {
        // SAFETY: the row is readable, and need not be initialised.
        let row = copy.write(unsafe { self.row.cast::<Row>().read() });
        Self { row: ptr::from_mut(row).cast(), ..self }
    }

    /// # Safety
    /// The nodes still to come, and their slots, are as they were when the walk began.
    #[inline]
    pub(super) unsafe fn next(&mut self) -> Option<NonNull<Link>> {
        // SAFETY: the chain's nodes are still live (2), and the slots had tags (1).
        unsafe {
            if let Some(node) = self.chain {
                self.chain = (*node.as_ptr()).next;
                return Some(node);
            }
            self.slots.next().map(|slot| self.row.add(slot).read())
        }
    }
}
