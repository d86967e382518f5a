//! Size classes: steps of 16 bytes up to 1 KiB, then four to each doubling up to 16 KiB.
#![forbid(unsafe_code)]

const STEP: usize = 16;
const FINE_LIMIT: usize = 1 << 10;
const FINE_CLASSES: usize = FINE_LIMIT / STEP;
const STEPS_LOG: u32 = 2;
const LIMIT: usize = 16 << 10;
/// What moves between a thread and the shared lists at a time.
const BATCH_BYTES: usize = 16 << 10;

/// A size of block. Every block of a class is aligned for each request that maps to it, if
/// blocks lie end to end from an address aligned to 16 KiB.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Class(usize);

impl Class {
    pub(super) const COUNT: usize =
        FINE_CLASSES + (((LIMIT / FINE_LIMIT).ilog2() as usize) << STEPS_LOG);

    /// `None` if the request is large. `size` is not 0.
    #[inline(always)]
    pub(super) fn of(size: usize, align: usize) -> Option<Self> {
        // The last byte of the size rounded up to the alignment.
        let last = size.wrapping_sub(1) | (align - 1);
        if last < FINE_LIMIT {
            return Some(Self(last / STEP));
        }
        core::hint::cold_path();
        (last < LIMIT).then(|| {
            let doublings = (last.ilog2() - FINE_LIMIT.ilog2()) as usize;
            let step = (last >> (last.ilog2() - STEPS_LOG)) & ((1 << STEPS_LOG) - 1);
            Self((FINE_CLASSES + (doublings << STEPS_LOG) + step).min(Self::COUNT - 1))
        })
    }

    pub(super) fn all() -> impl Iterator<Item = Self> + Clone {
        (0..Self::COUNT).map(Self)
    }

    /// The class with this index, counted round and round.
    pub(super) fn nth(index: usize) -> Self {
        Self(index % Self::COUNT)
    }

    #[inline(always)]
    pub(super) fn index(self) -> usize {
        self.0
    }

    #[inline]
    pub(super) const fn size(self) -> usize {
        if self.0 < FINE_CLASSES {
            return (self.0 + 1) * STEP;
        }
        let coarse = self.0 - FINE_CLASSES;
        let floor = FINE_LIMIT << (coarse >> STEPS_LOG);
        floor + (floor >> STEPS_LOG) * (coarse % (1 << STEPS_LOG) + 1)
    }

    /// How many blocks make a batch. A thread keeps up to two batches.
    #[inline]
    pub(super) fn batch(self) -> usize {
        const BATCHES: [u8; Class::COUNT] = {
            let (mut batches, mut index) = ([0; Class::COUNT], 0);
            while index < Class::COUNT {
                let count = BATCH_BYTES / Class(index).size();
                batches[index] = if count > 128 { 128 } else { count as u8 };
                index += 1;
            }
            batches
        };
        BATCHES[self.0].into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_request_gets_the_smallest_class_that_holds_and_aligns_it() {
        for align in (0..16).map(|log| 1 << log) {
            for size in (1..=LIMIT + 1).step_by(if cfg!(miri) { 1021 } else { 1 }) {
                let fits =
                    |class: &Class| class.size() >= size && class.size().is_multiple_of(align);
                assert_eq!(Class::of(size, align), Class::all().find(fits), "{size} at {align}");
            }
        }
        assert!(Class::all().all(|class| class.batch() >= 1));
    }
}
