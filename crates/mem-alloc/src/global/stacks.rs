//! Where each bin's stack lies among a thread's slots.
//!
//! ```text
//! | every class's first stack | the largest stacks, in the order that bins came to need them | untouched |
//! ```
//!
//! A stack is an empty slot, and then room for two batches. Most bins never outgrow their first, so
//! most of the slots' pages are never written, and cost no memory.
#![forbid(unsafe_code)]

use core::ops::Range;

use super::batch::Batch;
use super::class::Class;

const fn slots_for(blocks: usize) -> usize {
    1 + 2 * blocks
}

#[derive(Clone, Copy)]
pub(super) struct Stacks {
    starts: [u16; Class::COUNT],
    /// The first slot that no stack has.
    end: u16,
}

impl Stacks {
    pub(super) const FIRST: Self = {
        let (mut stacks, mut index) = (Self { starts: [0; Class::COUNT], end: 0 }, 0);
        while let Some(class) = Class::nth(index) {
            stacks.starts[index] = stacks.end;
            stacks.end += slots_for(Batch::FIRST.blocks(class)) as u16;
            index += 1;
        }
        stacks
    };

    /// Enough for every class's first stack and its largest.
    pub(super) const SLOTS: usize = {
        let (mut slots, mut index) = (Self::FIRST.end, 0);
        while let Some(class) = Class::nth(index) {
            slots += slots_for(class.shape().batch()) as u16;
            index += 1;
        }
        slots as usize
    };

    /// The class's slots while it has this batch. They move once, when it outgrows the first.
    #[inline]
    pub(super) fn of(&mut self, class: Class, batch: Batch) -> Range<usize> {
        let (start, blocks) = (&mut self.starts[class.index()], batch.blocks(class));
        if *start < Self::FIRST.end && blocks > Batch::FIRST.blocks(class) {
            *start = self.end;
            self.end += slots_for(class.shape().batch()) as u16;
        }
        usize::from(*start)..usize::from(*start) + slots_for(blocks)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_two_classes_share_a_slot_however_their_batches_grow_and_shrink() {
        let (mut stacks, mut batches) = (Stacks::FIRST, [Batch::FIRST; Class::COUNT]);
        let mut owners = std::vec![None; Stacks::SLOTS];
        let mut random = test_support::Random::new(test_support::seed(1));
        for _ in 0..if cfg!(miri) { 30 } else { 3000 } {
            let class = Class::nth(random.below(Class::COUNT)).unwrap();
            let batch = &mut batches[class.index()];
            match random.below(3) {
                0 => batch.shrink(),
                _ => (0..random.below(64)).for_each(|_| batch.note_slow_path()),
            }
            let slots = &mut owners[stacks.of(class, *batch)];
            assert_eq!(slots.len(), slots_for(batch.blocks(class)));
            assert!(slots.iter_mut().all(|owner| *owner.get_or_insert(class) == class));
        }
    }
}
