//! How much address space a default reservation may take, and how it is mapped.
#![forbid(unsafe_code)]

use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::record::{Kind, Owned};
use crate::os::{self, Mapping};

/// A default reservation takes at most one part in this many of the addresses that Keel has left.
const PARTS: usize = 16;
/// Linux gives a process 65,530 mappings, and a reservation takes two for each part of it that is
/// committed by itself: ten for a pool. Beyond this many reservations, new ones are *open*. They are
/// accessible from end to end, so they all merge into one mapping.
const CROWD: usize = 1024;

#[derive(Default)]
pub(super) struct Addresses {
    bytes: AtomicUsize,
    count: AtomicUsize,
}

impl Addresses {
    pub(super) fn reserve(&self, len: usize) -> Option<Owned> {
        match (self.count.load(Relaxed) >= CROWD).then(|| Mapping::open(len)).flatten() {
            Some(open) => self.take(open, Kind::Open),
            None => self.take(Mapping::reserve(len)?, Kind::Guarded),
        }
    }

    pub(super) fn take(&self, mapping: Mapping, kind: Kind) -> Option<Owned> {
        let record = Owned::new(mapping, kind)?;
        self.bytes.fetch_add(record.len(), Relaxed);
        self.count.fetch_add(1, Relaxed);
        Some(record)
    }

    pub(super) fn note_released(&self, len: usize) {
        self.bytes.fetch_sub(len, Relaxed);
        self.count.fetch_sub(1, Relaxed);
    }

    /// The most that the next default reservation may take.
    pub(super) fn fair_share(&self) -> usize {
        share(os::address_limit(), self.bytes.load(Relaxed), self.count.load(Relaxed))
    }
}

/// Keel aims to leave a quarter of the `limit` to stacks, libraries and other allocators. Beyond
/// that, as when the limit was set late, it goes on far more slowly. The more reservations there
/// are, the more are likely to follow, so the smaller a part each one gets.
fn share(limit: usize, taken: usize, count: usize) -> usize {
    let left = limit.saturating_sub(taken);
    left.saturating_sub(limit / 4).max(left / 8) / (PARTS + count / 2)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The sizes that default reservations get, one after the other.
    fn defaults(limit: usize, wanted: usize) -> impl Iterator<Item = usize> {
        (0..).scan(0, move |taken, count| {
            let len = share(limit, *taken, count).min(wanted);
            *taken += len;
            Some(len)
        })
    }

    #[test]
    fn under_a_limit_many_reservations_are_useful_and_together_leave_some() {
        const GIB: usize = 1 << 30;
        assert!(defaults(GIB, GIB).take(100).all(|len| len >= 512 << 10));
        assert!(defaults(GIB, GIB).take(1000).sum::<usize>() <= GIB / 8 * 7);
    }

    #[test]
    #[cfg(all(target_pointer_width = "64", not(miri)))]
    fn without_a_limit_fifty_thousand_get_all_that_they_ask() {
        assert!(defaults(1 << 47, 1 << 30).take(50_000).all(|len| len == 1 << 30));
    }
}
