//! What each tag holds.
//!
//! `live = account.settled + the sum of every thread's change`. A thread settles when its change
//! uses up its tally's slack, which is 0 under [`Limit::Fail`].
#![forbid(unsafe_code)]

mod pages;
mod sums;

use std::mem::ManuallyDrop;
use std::sync::atomic::Ordering::{Relaxed, Release, SeqCst};
use std::sync::atomic::fence;

pub(crate) use pages::charge;
pub(crate) use sums::{count_only_tallied, end_frame, usage};

use crate::base::stderr;
use crate::budget::Limit;
use crate::table::{Account, Hold, table};
use crate::tag::{Slot, Tag};
use crate::threads::{Tallies, Tally, records};

const SLACK_PER_BUDGET: usize = 64;

/// Whether this thread can count a call under `tag` afterwards, with [`gain`], and need not ask
/// the budget first.
#[inline(always)]
pub(crate) fn is_armed(tallies: &Tallies, tag: Tag) -> bool {
    tallies.of(tag.slot()).is_armed_for(tag)
}

/// The tag in `owner`, if it [is armed](is_armed).
#[inline(always)]
pub(crate) fn armed_tag(tallies: &Tallies, owner: Slot) -> Option<Tag> {
    let tag = tallies.of(owner).tag();
    (tag.slot() == owner && owner != Slot::NONE && is_armed(tallies, tag)).then_some(tag)
}

/// As [`gain`], if the budget need not be asked and nothing has to be settled. Says whether it did.
#[inline(always)]
pub(crate) fn try_gain(tallies: &Tallies, tag: Tag, (old, new): (usize, usize)) -> bool {
    let tally = tallies.of(tag.slot());
    tally.is_armed_for(tag) && tally.try_count(old, new, 1)
}

/// Counts a call by which a block of `tag` went from `old` to `new` bytes. Says whose they are
/// counted as, which is not `tag`'s if that is forgotten.
#[inline(always)]
pub(crate) fn gain(tallies: Option<&Tallies>, tag: Tag, (old, new): (usize, usize)) -> Slot {
    // The call may have used a `Tagged`, so the tally may be another tag's by now.
    if tallies.is_some_and(|tallies| try_gain(tallies, tag, (old, new))) {
        return tag.slot();
    }
    count_slowly(tallies, tag, (old, new), 1)
}

/// Counts the free of a block that was allocated under `tag`.
#[inline(always)]
pub(crate) fn lose(tallies: Option<&Tallies>, tag: Tag, bytes: usize) {
    let tally = tallies.map(|tallies| tallies.of(tag.slot()));
    if !tally.is_some_and(|tally| tally.is_armed_for(tag) && tally.try_subtract(bytes, 0)) {
        count_slowly(tallies, tag, (bytes, 0), 0);
    }
}

/// As [`lose`], for the tag in `owner`. A tag with a live block is not forgotten, so the slot is
/// enough. A block of no one's is not counted.
#[inline(always)]
pub(crate) fn lose_in(tallies: Option<&Tallies>, owner: Slot, bytes: usize) {
    #[cold]
    #[inline(never)]
    fn slowly(tallies: Option<&Tallies>, owner: Slot, bytes: usize) {
        if let Some(tag) = table().tag_in(owner) {
            count_slowly(tallies, tag, (bytes, 0), 0);
        }
    }

    if !tallies.is_some_and(|tallies| try_lose_in(tallies, owner, bytes)) {
        slowly(tallies, owner, bytes);
    }
}

/// As [`lose_in`], if nothing has to be settled. Says whether it did.
#[inline(always)]
pub(crate) fn try_lose_in(tallies: &Tallies, owner: Slot, bytes: usize) -> bool {
    // A closed tally has the slot of no one too, but has no slack.
    let tally = tallies.of(owner);
    tally.is_open_for(owner) && tally.try_subtract(bytes, 0)
}

/// Runs `call`, by which a block of `tag` goes from `old` to `new` bytes, and counts it as [`gain`]
/// does if it succeeds. `None` also if the budget refuses.
#[inline]
pub(crate) fn resize<T>(
    tallies: Option<&Tallies>,
    tag: Tag,
    (old, new): (usize, usize),
    call: impl FnOnce() -> Option<T>,
) -> Option<(T, Slot)> {
    let may_be_refused = new > old && !tallies.is_some_and(|tallies| is_armed(tallies, tag));
    let reserved =
        if may_be_refused { reserve(tallies, tag, new - old, refuse).ok()? } else { None };
    let result = call();
    let Some(Reserved { tag, account, live }) = reserved else {
        return Some((result?, gain(tallies, tag, (old, new))));
    };
    if result.is_none() {
        // The bytes were added to the account itself, so they are taken off there.
        let change = old as i64 - new as i64;
        with_tally(None, tag, |_, hold| add(hold, change, change));
    }
    let result = result?;
    account.note_peak(live);
    match tallies.map(|tallies| tallies.of(tag.slot())).filter(|tally| tally.tag() == tag) {
        Some(tally) => tally.count_calls(1),
        None => drop(count_slowly(None, tag, (0, 0), 1)),
    }
    Some((result, tag.slot()))
}

/// Bytes that a strict budget has granted. They are live, so their tag is not forgotten.
struct Reserved {
    tag: Tag,
    account: &'static Account,
    /// With these bytes.
    live: i64,
}

struct Refused;

/// Under a strict budget, adds `bytes` if they fit. If not, `refuse` is given them, what is live,
/// and the budget.
#[cold]
#[inline(never)]
fn reserve(
    tallies: Option<&Tallies>,
    tag: Tag,
    bytes: usize,
    refuse: fn(&Hold, usize, i64, usize),
) -> Result<Option<Reserved>, Refused> {
    with_tally(tallies, tag, |tally, hold| {
        let (tag, account) = (*hold.tag(), hold.account());
        let most = match account.budget() {
            Some(Limit::Fail(most)) if tag != Tag::TOOLS && !std::thread::panicking() => most,
            _ => return Ok(None),
        };
        tally.inspect(|tally| settle(tally, hold));
        // What threads counted before the budget was set.
        let unsettled = unsettled(hold);
        let live_after = |settled: i64| settled.wrapping_add(unsettled).checked_add(bytes as i64);
        let fits = |settled| live_after(settled).is_some_and(|live| live <= most as i64);
        let add = |settled: i64| fits(settled).then(|| settled.wrapping_add(bytes as i64));
        let outcome = account.settled.try_update(SeqCst, Relaxed, add).inspect_err(|settled| {
            refuse(hold, bytes, settled.wrapping_add(unsettled), most);
        });
        mark_changed(hold);
        Ok(live_after(outcome.map_err(|_| Refused)?).map(|live| Reserved { tag, account, live }))
    })
}

#[cold]
fn refuse(hold: &Hold, bytes: usize, live: i64, most: usize) {
    hold.account().frame_refusals.fetch_add(1, SeqCst);
    if !hold.account().has_refused.swap(true, Relaxed) {
        let (name, live) = (hold.name(), live.max(0));
        // An abort is likely to follow, and would not say why.
        stderr::print(format_args!(
            "error: tag \"{name}\" is full: asked for {bytes} bytes, with {live} of its budget of \
             {most} in use\n"
        ));
    }
}

#[cold]
#[inline(never)]
fn count_slowly(
    tallies: Option<&Tallies>,
    tag: Tag,
    (old, new): (usize, usize),
    calls: u8,
) -> Slot {
    with_tally(tallies, tag, |tally, hold| {
        if !tally.is_some_and(|tally| tally.has_slack() && tally.try_count(old, new, calls)) {
            match tally {
                Some(tally) => {
                    tally.count_calls(calls);
                    settle(tally, hold);
                }
                None if new < old && calls == 0 => keep_peak(hold),
                None => drop(hold.account().calls.fetch_add(calls.into(), SeqCst)),
            }
            add(hold, new as i64 - old as i64, new as i64 - old as i64);
        }
        hold.tag().slot()
    })
}

/// Runs `work` with `tag` held, or with the untagged one if it is forgotten, and with this thread's
/// tally for that. The tally has as much slack as the budget allows.
#[inline(always)]
fn with_tally<R>(
    tallies: Option<&Tallies>,
    tag: Tag,
    work: impl FnOnce(Option<&Tally>, &Hold) -> R,
) -> R {
    let Some(tallies) = tallies.filter(|tallies| !tallies.is_retired()) else {
        let hold = Hold::or_untagged(tag);
        hold.note_use();
        return work(None, &hold);
    };
    let tag = if tallies.of(tag.slot()).tag() == tag { tag } else { open(tallies, tag) };
    let (tally, hold) = (tallies.of(tag.slot()), Hold::existing(tag));
    let budget = hold.account().budget();
    let slack = match budget {
        None => Tally::MOST_SLACK,
        Some(Limit::Warn(bytes)) => Tally::MOST_SLACK.min(bytes / SLACK_PER_BUDGET),
        Some(Limit::Fail(_)) => 0,
    };
    if slack != 0 && !(tally.is_armed_for(tag) && tally.has_slack()) {
        settle(tally, &hold);
        tally.arm(slack);
        // Either this sees a new budget, or `set_budget` sees the tally and disarms it later.
        if hold.account().budget() != budget {
            tally.disarm();
        }
    }
    tallies.watch(tag.slot());
    work(Some(tally), &hold)
}

#[inline]
fn settle(tally: &Tally, hold: &Hold) {
    let (change, high) = (tally.change(), tally.high());
    if change != 0 || high != 0 {
        tally.clear_change();
        add(hold, change, high.max(change));
    }
}

/// Call this before settling a free. Its block may be one that another thread has not settled, and
/// then only the sum of the tallies knows the peak.
fn keep_peak(hold: &Hold) {
    hold.account().note_peak(sums::sum(hold, false).frame_peak);
}

/// Settles a `change` that had been as much as `high`.
fn add(hold: &Hold, change: i64, high: i64) {
    let account = hold.account();
    let before = account.settled.fetch_add(change, SeqCst);
    // A warning hangs on this peak, and an idle thread may never settle what it counted.
    let others = account.budget().map_or(0, |_| unsettled(hold));
    account.note_peak(before.wrapping_add(others).wrapping_add(high));
    mark_changed(hold);
}

fn unsettled(hold: &Hold) -> i64 {
    records().open_for(hold.tag().slot()).map(Tally::change).sum()
}

#[inline]
fn mark_changed(hold: &Hold) {
    table().mark_changed(hold.tag().slot());
}

/// Gives `tag` its tally, or the untagged one if it is forgotten, and says which.
#[inline(never)]
fn open(tallies: &Tallies, tag: Tag) -> Tag {
    let hold = Hold::or_untagged(tag);
    let (tag, tally) = (*hold.tag(), tallies.of(hold.tag().slot()));
    if tally.tag() != tag {
        close(tallies, tally);
        records().set_counting(tallies, true);
        tallies.set_tag(tag.slot(), Some(tag));
        mark_changed(&hold);
        // From here on the hold is the tally's.
        std::mem::forget(hold);
    }
    tag
}

/// Moves all that the tally has counted to its tag's account, and lets the tag go.
fn close(tallies: &Tallies, tally: &Tally) {
    if tally.is_open_for(Slot::NONE) {
        return;
    }
    let hold = ManuallyDrop::into_inner(Hold::existing(tally.tag()));
    let account = hold.account();
    if tally.change() < 0 {
        keep_peak(&hold);
    }
    account.closes_begun.fetch_add(1, Relaxed);
    fence(Release);
    settle(tally, &hold);
    account.calls.fetch_add(tally.take_calls(), SeqCst);
    tallies.set_tag(hold.tag().slot(), None);
    // Whoever reads the next tag's figures must then see that this one is gone.
    fence(Release);
    account.closes_done.fetch_add(1, Release);
    mark_changed(&hold);
    hold.note_use();
}

/// The tallies are this thread's, or those of one that has ended.
pub(crate) fn close_all(tallies: &Tallies) {
    tallies.iter().for_each(|tally| close(tallies, tally));
    records().set_counting(tallies, false);
}

pub(crate) fn set_budget(hold: &Hold, budget: Option<Limit>) {
    hold.account().set_budget(budget);
    fence(SeqCst);
    records().open_for(hold.tag().slot()).for_each(Tally::disarm);
    mark_changed(hold);
}
