//! The lengths of the blocks from `malloc` that have mappings of their own, by address.
//!
//! Such a block has been remapped, or had no room in the heap, so there are seldom many.
#![forbid(unsafe_code)]

use allocator_api2::vec::Vec;

use crate::os::system::System;

/// A prime, since mappings are aligned to large powers of two.
const BUCKETS: usize = 1021;

struct Entry {
    address: usize,
    len: usize,
}

/// It has no buckets until the first block comes.
pub(super) struct Lengths(Vec<Vec<Entry, System>, System>);

impl Lengths {
    pub(super) const fn new() -> Self {
        Self(Vec::new_in(System))
    }

    /// `None`, and nothing changes, if there is no memory.
    pub(super) fn insert(&mut self, address: usize, len: usize) -> Option<()> {
        self.0.try_reserve_exact(BUCKETS - self.0.len()).ok()?;
        self.0.resize_with(BUCKETS, || Vec::new_in(System));
        let bucket = &mut self.0[address % BUCKETS];
        bucket.try_reserve(1).ok()?;
        bucket.push(Entry { address, len });
        Some(())
    }

    pub(super) fn get(&self, address: usize) -> Option<usize> {
        Some(self.0.get(address % BUCKETS)?.iter().find(|entry| entry.address == address)?.len)
    }

    /// The next `insert` of this address needs no memory.
    pub(super) fn remove(&mut self, address: usize) {
        if let Some(bucket) = self.0.get_mut(address % BUCKETS) {
            bucket.retain(|entry| entry.address != address);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_address_keeps_its_length_until_it_is_removed() {
        let mut lengths = Lengths::new();
        assert_eq!(lengths.get(1 << 21), None);
        (0..3000).for_each(|at| lengths.insert(at << 20, at).unwrap());
        (0..3000).step_by(2).for_each(|at| lengths.remove(at << 20));
        assert!((0..3000).all(|at| lengths.get(at << 20) == (at % 2 == 1).then_some(at)));
    }
}
