//! Counts the entries that passed a full window, so that a removal leaves no tombstone.
//!
//! The windows that start in one group share its counters, by classes of their `start`.

const CLASSES: usize = u8::BITS as usize;

/// One bit for each class of windows: whether an entry lies beyond one of them.
#[derive(Clone, Copy)]
pub(super) struct Passed(u8);

impl Passed {
    pub(super) const NONE: Self = Self(0);

    #[inline(always)]
    pub(super) fn may_include(self, start: usize) -> bool {
        u32::from(self.0) >> class(start) & 1 != 0
    }
}

/// The counts behind a group's [`Passed`]. Lookups never read them.
///
/// A count that saturates has lost track, so it stays until `total` shows that all have left.
/// A key whose hash changes can make the counts wrong, which costs only time or a missed key.
#[derive(Clone, Copy)]
pub(super) struct Counters {
    total: u32,
    by_class: [u8; CLASSES],
}

impl Counters {
    pub(super) const NONE: Self = Self { total: 0, by_class: [0; CLASSES] };

    pub(super) fn add(&mut self, start: usize, passed: &mut Passed) {
        self.total = self.total.saturating_add(1);
        self.by_class[class(start)] = self.by_class[class(start)].saturating_add(1);
        passed.0 |= 1 << class(start);
    }

    pub(super) fn remove(&mut self, start: usize, passed: &mut Passed) {
        self.total = self.total.saturating_sub(1);
        let count = &mut self.by_class[class(start)];
        if self.total == 0 {
            (*self, *passed) = (Self::NONE, Passed::NONE);
        } else if *count != u8::MAX {
            *count = count.saturating_sub(1);
            passed.0 &= !(u8::from(*count == 0) << class(start));
        }
    }
}

#[inline(always)]
fn class(start: usize) -> usize {
    start % CLASSES
}
