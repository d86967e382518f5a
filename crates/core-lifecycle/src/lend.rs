//! Lends several running subsystems at once, by index, with no heap call.
//!
//! The `pub` items here appear in sealed traits. Users cannot name them.

use alloc::boxed::Box;
use core::any::Any;

/// Holds a subsystem while it runs.
pub(crate) type Slot = Option<Box<dyn Any>>;

/// One need, resolved by the plan.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Link {
    /// The needed subsystem's place in start order.
    pub(crate) slot: usize,
    /// The need's place in its tuple.
    pub(crate) position: usize,
    pub(crate) mutable: bool,
    pub(crate) optional: bool,
}

/// One lent subsystem, before its type is restored.
#[derive(Debug)]
pub enum Loan<'a> {
    Absent,
    Shared(&'a dyn Any),
    Exclusive(&'a mut dyn Any),
}

/// The longest tuple of needs.
const MOST_NEEDS: usize = 12;

/// A start's loans in the order of its tuple, then absent ones. They may come from several places.
pub(crate) type Loans<'a> = [Loan<'a>; MOST_NEEDS];

/// What one subsystem may borrow for one call.
#[derive(Debug)]
pub struct Lender<'a> {
    /// The subsystems that start before the borrower.
    pub(crate) slots: &'a mut [Slot],
    /// Sorted by slot, so that one forward pass splits `slots` into disjoint borrows.
    pub(crate) links: &'a [Link],
}

impl<'a> Lender<'a> {
    /// One loan for each need, in the order of the tuple.
    #[inline]
    pub(crate) fn loans<const N: usize>(self) -> [Loan<'a>; N] {
        let mut loans = [const { Loan::Absent }; N];
        let mut slots = self.slots.iter_mut();
        let mut passed = 0;
        for links in self.links.chunk_by(|a, b| a.slot == b.slot) {
            let slot = slots.nth(links[0].slot - passed).expect("a need starts before its user");
            passed = links[0].slot + 1;
            if let Some(value) = slot.as_deref_mut() {
                lend(value, links, &mut loans);
            }
        }
        loans
    }
}

/// Lends `value` to `links`, which are all of one subsystem's links to it.
#[inline]
pub(crate) fn lend<'a>(value: &'a mut dyn Any, links: &[Link], loans: &mut [Loan<'a>]) {
    match links {
        [only] => loans[only.position] = Loan::Exclusive(value),
        _ => lend_shared(value, links, loans),
    }
}

#[inline]
pub(crate) fn lend_shared<'a>(value: &'a dyn Any, links: &[Link], loans: &mut [Loan<'a>]) {
    for link in links {
        loans[link.position] = Loan::Shared(value);
    }
}
