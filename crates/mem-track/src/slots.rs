//! Dense numbers for live blocks, and tables by those numbers. They grow in chunks and copy no
//! entry, so the recorder never falls behind for their sake.
#![forbid(unsafe_code)]

const CHUNK: usize = if cfg!(miri) { 16 } else { 4096 };

/// A value for each slot, at first the default.
#[derive(Default)]
struct BySlot<T>(Vec<Box<[T]>>);

impl<T: Copy + Default> BySlot<T> {
    /// Allocates only for a slot that is higher than any before.
    fn of(&mut self, slot: usize) -> &mut T {
        while self.0.len() <= slot / CHUNK {
            self.0.push(vec![T::default(); CHUNK].into());
        }
        &mut self.0[slot / CHUNK][slot % CHUNK]
    }
}

/// Hands out the slot that was given back last, or else the lowest new one.
#[derive(Default)]
pub(crate) struct Slots {
    /// A stack of `free_count` slots, with room for all.
    free: BySlot<usize>,
    free_count: usize,
    count: usize,
}

impl Slots {
    pub(crate) fn take(&mut self) -> usize {
        if self.free_count == 0 {
            self.free.of(self.count);
            self.count += 1;
            return self.count - 1;
        }
        self.free_count -= 1;
        *self.free.of(self.free_count)
    }

    /// Never allocates, so a free works on a full heap.
    pub(crate) fn give_back(&mut self, slot: usize) {
        *self.free.of(self.free_count) = slot;
        self.free_count += 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slots_stay_dense_and_giving_them_back_takes_no_memory() {
        let (mut slots, count) = (Slots::default(), 2 * CHUNK + 1);
        assert!((0..count).all(|slot| slots.take() == slot));
        let chunks = slots.free.0.len();
        (0..count).for_each(|slot| slots.give_back(slot));
        assert_eq!(slots.free.0.len(), chunks);
        assert!((0..count).rev().chain([count]).all(|slot| slots.take() == slot));
    }
}
