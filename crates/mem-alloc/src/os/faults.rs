//! A system that refuses one call of this thread's, for tests. The invariants are those of `range`.

use core::cell::Cell;
use core::ptr::NonNull;

use super::range::{DeadPages, PageRange};
#[cfg(unix)]
use super::unix as real;
#[cfg(windows)]
use super::windows as real;

std::thread_local! {
    /// The calls that still succeed, and how many then fail.
    static PLAN: Cell<Option<(usize, usize)>> = const { Cell::new(None) };
}

/// Runs `work` again and again. In each run the system refuses a later call, and once more it
/// refuses that call and all after it. Says how many calls there were.
pub(crate) fn at_every_call(mut work: impl FnMut()) -> usize {
    let mut was_reached = |call, failures| {
        PLAN.set(Some((call, failures)));
        work();
        PLAN.take().is_some_and(|(_, left)| left != failures)
    };
    (0..).take_while(|&call| was_reached(call, 1) | was_reached(call, usize::MAX)).count()
}

/// How many calls `work` makes. None is refused.
pub(crate) fn count_calls(work: impl FnOnce()) -> usize {
    PLAN.set(Some((usize::MAX, 0)));
    work();
    PLAN.take().map_or(0, |(left, _)| usize::MAX - left)
}

fn succeeds() -> bool {
    let Some((successes, failures)) = PLAN.get() else { return true };
    let fails = successes == 0 && failures != 0;
    PLAN.set(Some((successes.saturating_sub(1), failures - usize::from(fails))));
    !fails
}

pub(crate) fn reserve(len: usize) -> Option<NonNull<u8>> {
    succeeds().then(|| real::reserve(len))?
}

pub(crate) fn reserve_aligned(len: usize, align: usize) -> Option<NonNull<u8>> {
    succeeds().then(|| real::reserve_aligned(len, align))?
}

pub(crate) fn commit(pages: PageRange<'_>) -> bool {
    succeeds() && real::commit(pages)
}

pub(crate) fn decommit(pages: DeadPages<'_>) -> bool {
    succeeds() && real::decommit(pages)
}

pub(crate) fn purge(pages: DeadPages<'_>) -> bool {
    succeeds() && real::purge(pages)
}

pub(crate) fn discard(pages: DeadPages<'_>) {
    if succeeds() {
        real::discard(pages);
    }
}

pub(crate) fn resident_bytes(pages: PageRange<'_>) -> Option<usize> {
    succeeds().then(|| super::resident::resident_bytes(pages))?
}
