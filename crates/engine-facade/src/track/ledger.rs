//! What each tag holds.
//!
//! `live = account.settled + the sum of every thread's change`. A thread settles when its change
//! passes the account's `slack`, which is 0 under [`Limit::Fail`].
#![forbid(unsafe_code)]

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64, AtomicUsize, fence};

use super::tallies::{self, Tallies, Tally};
use super::{Limit, Tag, Usage, stderr};
use crate::Warning;

const MOST_SLACK: usize = 32 << 10;
const SLACK_PER_BUDGET: usize = 64;
/// Bounded, since in a forked child the thread that was settling never finishes.
const MOST_REREADS: usize = 1000;

/// Apart from the accounts, since every call reads this and nothing writes it.
static SLACKS: [AtomicUsize; Tag::COUNT] = [const { AtomicUsize::new(MOST_SLACK) }; Tag::COUNT];
static ACCOUNTS: [Account; Tag::COUNT] = [const { Account::new() }; Tag::COUNT];

/// Sums have 64 bits, since a tag can hold more than half of a 32-bit address space.
#[repr(align(128))]
struct Account {
    settled: AtomicI64,
    /// Of the frames that have ended, and of this one as far as it is settled.
    peak: AtomicI64,
    frame_peak: AtomicI64,
    /// By threads that have no tallies.
    calls: AtomicUsize,
    budget: AtomicU64,
    frame_refusals: AtomicUsize,
    has_refused: AtomicBool,
    calls_before_frame: AtomicUsize,
    /// Live, peak and calls.
    last_frame: [AtomicUsize; 3],
    /// How many threads have begun to settle for the last time, and how many are done.
    ends_begun: AtomicUsize,
    ends_done: AtomicUsize,
}

impl Account {
    const fn new() -> Self {
        Self {
            settled: AtomicI64::new(0),
            peak: AtomicI64::new(0),
            frame_peak: AtomicI64::new(0),
            calls: AtomicUsize::new(0),
            budget: AtomicU64::new(0),
            frame_refusals: AtomicUsize::new(0),
            has_refused: AtomicBool::new(false),
            calls_before_frame: AtomicUsize::new(0),
            last_frame: [const { AtomicUsize::new(0) }; 3],
            ends_begun: AtomicUsize::new(0),
            ends_done: AtomicUsize::new(0),
        }
    }

    fn note_peak(&self, live: i64) {
        if live > self.frame_peak.load(Relaxed) {
            self.frame_peak.fetch_max(live, Relaxed);
        }
    }
}

fn settle(tallies: &Tallies, owner: Tag) {
    let tally = tallies.of(owner);
    let (change, high) = (tally.change.load(Relaxed), tally.high.load(Relaxed));
    if change != 0 || high != 0 {
        tally.change.store(0, Relaxed);
        tally.high.store(0, Relaxed);
        add(owner, change as i64, high.max(change) as i64);
    }
}

/// Settles a `change` that had been as much as `high`.
fn add(owner: Tag, change: i64, high: i64) {
    let account = &ACCOUNTS[owner.index()];
    let before = account.settled.fetch_add(change, Relaxed);
    // A warning hangs on this peak, and an idle thread may never settle what it counted.
    let others = budget(owner).map_or(0, |_| unsettled(owner));
    account.note_peak(before.wrapping_add(others).wrapping_add(high));
}

fn unsettled(owner: Tag) -> i64 {
    tallies::all().map(|tallies| tallies.of(owner).change.load(Relaxed) as i64).sum()
}

/// Whether a call must ask the budget first. If not, it is counted afterwards with [`gain`].
#[inline(always)]
pub(super) fn is_strict(owner: Tag) -> bool {
    SLACKS[owner.index()].load(Relaxed) == 0
}

/// Counts a call that has added `bytes` to what `owner` holds.
#[inline(always)]
pub(super) fn gain(tallies: &Tallies, owner: Tag, bytes: usize) {
    let tally = tallies.of(owner);
    tally.count_call();
    let change = tally.change.load(Relaxed).wrapping_add_unsigned(bytes);
    if !is_within_slack(owner, change) {
        return settle_and_add(Some(tallies), owner, bytes as i64);
    }
    tally.change.store(change, Relaxed);
    if change > tally.high.load(Relaxed) {
        tally.high.store(change, Relaxed);
    }
}

/// Counts a free, if the thread can do so alone.
#[inline(always)]
fn lose_alone(tallies: &Tallies, owner: Tag, bytes: usize) -> bool {
    let tally = tallies.of(owner);
    let change = tally.change.load(Relaxed).wrapping_sub_unsigned(bytes);
    if !is_within_slack(owner, change) {
        return false;
    }
    tally.change.store(change, Relaxed);
    true
}

#[inline(always)]
fn is_within_slack(owner: Tag, change: isize) -> bool {
    change.unsigned_abs() < SLACKS[owner.index()].load(Relaxed)
}

/// Runs `call`, by which a block of `owner` goes from `old` to `new` bytes, and counts it if it
/// succeeds. `None` also if the budget refuses.
pub(super) fn resize<T>(
    tallies: Option<&Tallies>,
    owner: Tag,
    (old, new): (usize, usize),
    call: impl FnOnce() -> Option<T>,
) -> Option<T> {
    let (account, more) = (&ACCOUNTS[owner.index()], new.saturating_sub(old));
    let may_refuse = || owner != Tag::TOOLS && !std::thread::panicking();
    let reserved = match budget(owner) {
        Some(Limit::Fail(most)) if more != 0 && may_refuse() => {
            tallies.inspect(|tallies| settle(tallies, owner));
            Some(reserve(owner, more, most)?)
        }
        _ => None,
    };
    let Some(result) = call() else {
        if reserved.is_some() {
            account.settled.fetch_sub(more as i64, Relaxed);
        }
        return None;
    };
    match (reserved, tallies) {
        (Some(live), _) => account.note_peak(live),
        _ if new < old => lose(tallies, owner, old - new),
        (None, Some(tallies)) => {
            gain(tallies, owner, more);
            return Some(result);
        }
        (None, None) => settle_and_add(None, owner, more as i64),
    }
    match tallies {
        Some(tallies) => tallies.of(owner).count_call(),
        None => drop(account.calls.fetch_add(1, Relaxed)),
    }
    Some(result)
}

#[inline(always)]
pub(super) fn lose(tallies: Option<&Tallies>, owner: Tag, bytes: usize) {
    if !tallies.is_some_and(|tallies| lose_alone(tallies, owner, bytes)) {
        settle_and_add(tallies, owner, -(bytes as i64));
    }
}

/// Counts bytes as `to`'s that were counted as `from`'s.
#[cold]
pub(super) fn transfer(from: Tag, to: Tag, bytes: usize) {
    lose(None, from, bytes);
    settle_and_add(None, to, bytes as i64);
}

#[cold]
#[inline(never)]
fn settle_and_add(tallies: Option<&Tallies>, owner: Tag, change: i64) {
    tallies.inspect(|tallies| settle(tallies, owner));
    add(owner, change, change);
}

/// Adds `bytes` unless that passes `most`, and says what is then live.
fn reserve(owner: Tag, bytes: usize, most: usize) -> Option<i64> {
    let account = &ACCOUNTS[owner.index()];
    // What threads counted before the budget was set.
    let unsettled = unsettled(owner);
    let live_after = |settled: i64| settled.wrapping_add(unsettled).checked_add(bytes as i64);
    let fits = |settled| live_after(settled).is_some_and(|live| live <= most as i64);
    let add = |settled: i64| fits(settled).then(|| settled.wrapping_add(bytes as i64));
    account.settled.try_update(Relaxed, Relaxed, add).map_or_else(
        |settled| {
            account.frame_refusals.fetch_add(1, Relaxed);
            if !account.has_refused.swap(true, Relaxed) {
                let live = settled.wrapping_add(unsettled);
                // An abort is likely to follow, and would not say why.
                stderr::print(format_args!(
                    "error: tag \"{owner}\" is full: asked for {bytes} bytes, with {live} of its \
                     budget of {most} in use\n"
                ));
            }
            None
        },
        live_after,
    )
}

pub(super) fn settle_all(tallies: &Tallies) {
    for tag in Tag::all() {
        let (account, change) = (&ACCOUNTS[tag.index()], tallies.of(tag).change.load(Relaxed));
        if change == 0 {
            settle(tallies, tag);
            continue;
        }
        // It may have freed what another thread has not settled, and then only it knows the peak.
        if change < 0 {
            account.note_peak(sum(tag, |_, _| ()).1);
        }
        account.ends_begun.fetch_add(1, Relaxed);
        fence(Release);
        settle(tallies, tag);
        account.ends_done.fetch_add(1, Release);
    }
}

/// As [`sum`], again if a thread's end moved its change meanwhile. A program can keep its threads
/// from allocating while it reads, but seldom knows when they end.
fn steady_sum(tag: Tag) -> (i64, i64, usize) {
    let account = &ACCOUNTS[tag.index()];
    for _ in 0..MOST_REREADS {
        let done = account.ends_done.load(Acquire);
        let figures = sum(tag, |_, _| ());
        fence(Acquire);
        if account.ends_begun.load(Relaxed) == done {
            return figures;
        }
        std::thread::yield_now();
    }
    sum(tag, |_, _| ())
}

/// What is live, this frame's peak, and all calls so far.
fn sum(tag: Tag, mut each: impl FnMut(&Tally, isize)) -> (i64, i64, usize) {
    let account = &ACCOUNTS[tag.index()];
    let (mut live, mut above, mut calls) =
        (account.settled.load(Relaxed), 0, account.calls.load(Relaxed));
    for tally in tallies::all().map(|tallies| tallies.of(tag)) {
        let change = tally.change.load(Relaxed);
        live = live.wrapping_add(change as i64);
        above = above.max(tally.high.load(Relaxed).wrapping_sub(change) as i64);
        calls = calls.wrapping_add(tally.calls.load(Relaxed));
        each(tally, change);
    }
    (live, account.frame_peak.load(Relaxed).max(live.wrapping_add(above)), calls)
}

/// A sum that races with a thread that settles can be below 0.
fn bytes(sum: i64) -> usize {
    sum.try_into().unwrap_or(0)
}

pub(super) fn usage(tag: Tag) -> Usage {
    let (live, frame_peak, calls) = steady_sum(tag);
    let peak = ACCOUNTS[tag.index()].peak.load(Relaxed).max(frame_peak);
    Usage { live: bytes(live), peak: bytes(peak), calls }
}

pub(super) fn last_frame(tag: Tag) -> Usage {
    let [live, peak, calls] = ACCOUNTS[tag.index()].last_frame.each_ref().map(|n| n.load(Relaxed));
    Usage { live, peak, calls }
}

pub(super) fn end_frame(tag: Tag) -> Option<Warning> {
    let account = &ACCOUNTS[tag.index()];
    // Before the sum, which then cannot be less, even if another engine is ending a frame too.
    let before = account.calls_before_frame.load(Acquire);
    let (live, peak, calls) = sum(tag, |tally, change| {
        // A needless store would take the line from the thread that owns it.
        if tally.high.load(Relaxed) != change {
            tally.high.store(change, Relaxed);
        }
    });
    let peak = peak.max(account.frame_peak.swap(live, Relaxed));
    account.peak.fetch_max(peak, Relaxed);
    let claimed = account.calls_before_frame.compare_exchange(before, calls, Release, Relaxed);
    let calls = claimed.map_or(0, |before| calls.wrapping_sub(before));
    let figures = [bytes(live), bytes(peak), calls];
    account.last_frame.iter().zip(figures).for_each(|(place, n)| place.store(n, Relaxed));

    let (refused, peak) = (account.frame_refusals.swap(0, Relaxed), bytes(peak));
    let limit = budget(tag)?;
    // What is refused is known exactly, and a peak only nearly.
    let held = if let Limit::Fail(_) = limit { bytes(live) } else { peak };
    let budget = limit.bytes();
    (held > budget || refused != 0).then_some(Warning::TagOverBudget { tag, peak, budget, refused })
}

pub(super) fn budget(tag: Tag) -> Option<Limit> {
    Limit::unpack(ACCOUNTS[tag.index()].budget.load(Relaxed))
}

pub(super) fn set_budget(tag: Tag, budget: Option<Limit>) {
    ACCOUNTS[tag.index()].budget.store(budget.map_or(0, Limit::pack), Relaxed);
    ACCOUNTS[tag.index()].has_refused.store(false, Relaxed);
    let slack = match budget {
        None => MOST_SLACK,
        Some(Limit::Warn(bytes)) => MOST_SLACK.min(bytes / SLACK_PER_BUDGET),
        Some(Limit::Fail(_)) => 0,
    };
    SLACKS[tag.index()].store(slack, Relaxed);
}
