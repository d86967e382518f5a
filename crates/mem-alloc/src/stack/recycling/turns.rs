//! The classes of a [`RecyclingStack`](super::RecyclingStack) whose lists may have blocks, as a
//! queue in which each stands once at most. Each call is O(1).
#![forbid(unsafe_code)]

use core::cell::Cell;

use super::CLASSES;

/// A ring of classes. No block has the class 0, so that stands for none.
#[derive(Debug)]
pub(super) struct Turns {
    /// The class after each one that is in the ring.
    next: [Cell<u16>; CLASSES],
    last: Cell<u16>,
}

static_assertions::const_assert!(CLASSES <= u16::MAX as usize);

impl Turns {
    pub(super) const fn new() -> Self {
        Self { next: [const { Cell::new(0) }; _], last: Cell::new(0) }
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.last.get() == 0
    }

    /// Puts `class` at the back, unless it is in the queue.
    #[inline]
    pub(super) fn push(&self, class: usize) {
        if self.next[class].get() == 0 {
            let first = match self.last.replace(class as u16) {
                0 => class as u16,
                last => self.next[usize::from(last)].replace(class as u16),
            };
            self.next[class].set(first);
        }
    }

    pub(super) fn pop(&self) -> Option<usize> {
        let last = usize::from(self.last.get());
        let first = Some(usize::from(self.next[last].get())).filter(|&first| first != 0)?;
        let second = self.next[first].take();
        if first == last {
            self.last.set(0);
        } else {
            self.next[last].set(second);
        }
        Some(first)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::VecDeque;

    use test_support::Random;

    use super::*;

    #[test]
    fn classes_leave_in_the_order_of_their_first_push() {
        let (turns, mut model, mut random) = (Turns::new(), VecDeque::new(), Random::new(1));
        for _ in 0..if cfg!(miri) { 50 } else { 2000 } {
            let class = [1, 2, 500, CLASSES - 1][random.below(4)];
            if random.one_in(2) {
                assert_eq!(turns.pop(), model.pop_front());
            } else {
                turns.push(class);
                if !model.contains(&class) {
                    model.push_back(class);
                }
            }
            assert_eq!(turns.is_empty(), model.is_empty());
        }
    }
}
