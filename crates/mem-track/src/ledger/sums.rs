//! Adding up a tag's account and every thread's tally for it, on request and when a frame ends.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::fence;

use collections::Array;
use mem_alloc::internal::System;

use super::mark_changed;
use crate::budget::Limit;
use crate::table::{Hold, table};
use crate::threads::{Tallies, records};
use crate::usage::Usage;
use crate::warning::Warning;

/// Bounded, since in a forked child the thread that was closing its tally never finishes.
const MOST_REREADS: usize = 1000;

/// In frames. A tag that is used less often than this takes the slow path once each time.
const REVIEW_EVERY: u64 = 64;

pub(super) struct Sum {
    live: i64,
    pub(super) frame_peak: i64,
    /// All so far.
    calls: usize,
}

/// A tally that closes meanwhile may be missed, but is not counted twice.
pub(super) fn sum(hold: &Hold, ends_frame: bool) -> Sum {
    let (account, slot) = (hold.account(), hold.tag().slot());
    let (mut live, mut above, mut calls) =
        (account.settled.load(SeqCst), 0, account.calls.load(SeqCst));
    for tally in records().open_for(slot) {
        let (change, high, its_calls) = (tally.change(), tally.high(), tally.calls());
        fence(Acquire);
        if !tally.is_open_for(slot) {
            continue;
        }
        live = live.wrapping_add(change);
        above = above.max(high - change);
        calls = calls.wrapping_add(its_calls);
        // A needless store would take the line from the thread that owns it.
        if ends_frame && high != change {
            tally.set_high(change);
        }
    }
    Sum { live, frame_peak: account.frame_peak.load(Relaxed).max(live.wrapping_add(above)), calls }
}

/// As [`sum`], again if a tally closed meanwhile. A program can keep its threads from allocating
/// under a tag while it reads, but cannot know when they end or need the tally for another.
fn steady_sum(hold: &Hold) -> Sum {
    let account = hold.account();
    for _ in 0..MOST_REREADS {
        let done = account.closes_done.load(Acquire);
        let figures = sum(hold, false);
        fence(Acquire);
        if account.closes_begun.load(Relaxed) == done {
            return figures;
        }
        std::thread::yield_now();
    }
    sum(hold, false)
}

/// A sum can be below 0 if it races with a thread that settles, or if some heap calls go past
/// `Tracked`, as they do when std is linked dynamically.
fn bytes(sum: i64) -> usize {
    sum.try_into().unwrap_or(0)
}

pub(crate) fn usage(hold: &Hold) -> Usage {
    let Sum { live, frame_peak, calls } = steady_sum(hold);
    let peak = hold.account().peak.load(Relaxed).max(frame_peak);
    Usage { live: bytes(live), peak: bytes(peak), calls }
}

/// Ends the frame for each tag whose figures it has changed. The others' last frame is already
/// right: what is live, with no higher peak and no calls.
pub(crate) fn end_frame(mut warn: impl FnMut(&Warning)) {
    let (table, frame) = (table(), records().count_frame());
    for tallies in records().counting() {
        tallies.take_news(|tally| table.mark_changed(tally.tag().slot()));
        if frame.is_multiple_of(REVIEW_EVERY) {
            tallies.review();
        }
    }
    table.for_each_changed(|hold| end_frame_of(hold).iter().for_each(&mut warn));
}

/// How many tags have no owner and no live block, and are held only by threads' tallies. `None` if
/// there is no memory to count them.
pub(crate) fn count_only_tallied() -> Option<usize> {
    let mut open = Array::new_in(System);
    for tally in records().counting().flat_map(Tallies::iter) {
        open.try_push((tally.tag(), tally.change())).ok()?;
    }
    open.sort_unstable();
    let by_tag = open.chunk_by(|one, next| one.0 == next.0).filter(|tallies| {
        let unsettled = tallies.iter().map(|&(_, change)| change).sum();
        table().is_only_tallied(tallies[0].0, tallies.len(), unsettled)
    });
    Some(by_tag.count())
}

fn end_frame_of(hold: &Hold) -> Option<Warning> {
    let account = hold.account();
    // Before the sum, which then cannot be less, even if another engine is ending a frame too.
    let before = account.calls_before_frame.load(Acquire);
    let Sum { live, frame_peak, calls } = sum(hold, true);
    let peak = frame_peak.max(account.frame_peak.swap(live, Relaxed));
    account.peak.fetch_max(peak, Relaxed);
    // If the sum missed a tally that was closing, those calls count in the next frame.
    let new_calls = calls.wrapping_sub(before);
    let is_claimed = new_calls.cast_signed() > 0
        && account.calls_before_frame.compare_exchange(before, calls, Release, Relaxed).is_ok();
    let calls = if is_claimed { new_calls } else { 0 };
    let (live, peak, refused) = (bytes(live), bytes(peak), account.frame_refusals.swap(0, SeqCst));

    let warning = account.budget().and_then(|limit| {
        // What is refused is known exactly, and a peak only nearly.
        let held = if let Limit::Fail(_) = limit { live } else { peak };
        let (tag, budget) = (*hold.tag(), limit.bytes());
        let warning = Warning::TagOverBudget { tag, peak, budget, refused };
        (held > budget || refused != 0).then_some(warning)
    });
    let (usage, was_live) = (Usage { live, peak, calls }, account.last_frame().live);
    account.set_last_frame(usage, warning.is_some());
    if warning.is_some() || usage != (Usage { live: was_live, peak: was_live, calls: 0 }) {
        mark_changed(hold);
    }
    warning
}
