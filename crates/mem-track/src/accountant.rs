//! Counts the pages of Keel's own allocators under tags. A payer's number is its tag's.
#![forbid(unsafe_code)]

use mem_alloc::internal::{Accountant, Answer, Need, Payer};

use crate::current::{with, with_tallies};
use crate::ledger;
use crate::tag::Tag;

/// Allocators that are made from now on count under tags.
#[inline]
pub(crate) fn appoint() {
    Accountant { current, charge, refund }.appoint();
}

extern "C" fn current() -> Payer {
    Payer(Tag::current().0)
}

extern "C" fn charge(Payer(tag): Payer, bytes: usize, need: Need) -> Answer {
    with(|thread| {
        if need != Need::Past && thread.is_some_and(|thread| thread.in_tagged.get()) {
            return Answer::CountedByBlock;
        }
        match ledger::charge(thread.map(|thread| &thread.tallies), Tag(tag), bytes, need) {
            true => Answer::Charged,
            false => Answer::Refused,
        }
    })
}

extern "C" fn refund(Payer(tag): Payer, bytes: usize) {
    with_tallies(|tallies| ledger::lose(tallies, Tag(tag), bytes));
}
