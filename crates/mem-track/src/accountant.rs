//! Counts the pages of Keel's own allocators under tags. A payer's number is its tag's.
#![forbid(unsafe_code)]

use mem_alloc::internal::{Accountant, Answer, Need, Payer};

use crate::current::{NotTracked, as_tools, with, with_tallies};
use crate::owners::owners;
use crate::profile::sampling::{record_block, resize_block, sample_block};
use crate::tag::Tag;
use crate::{fork, ledger};

const _: () = assert!(Tag::UNTAGGED.0 == Payer::UNNAMED.0);

/// Allocators that are made from now on count under tags.
#[inline]
pub(crate) fn appoint() {
    Accountant { current, charge, refund, sample, resize_sample, tend }.appoint();
}

/// Whether the global allocator's blocks count under no tag, since the program has no `Tracked`.
#[must_use]
pub fn is_global_uncounted() -> bool {
    // The check can miss a `Tracked` on a thread that is ending, but that has its tables by then.
    owners().regions().is_none() && NotTracked::check().is_err()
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

extern "C" fn sample(Payer(tag): Payer, key: usize, bytes: usize, is_whole: bool) -> bool {
    let take = if is_whole { record_block } else { sample_block };
    // A program with no `Tracked` has not asked to pay for call stacks.
    owners().regions().is_some() && take(key as u64, bytes, Tag(tag))
}

extern "C" fn resize_sample(key: usize, bytes: usize) {
    if owners().regions().is_some() {
        resize_block(key as u64, bytes);
    }
}

extern "C" fn tend() {
    owners().tend(|| as_tools(fork::prepare));
}
