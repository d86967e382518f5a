//! What each thread has counted and not yet settled.
//!
//! A thread has a fixed number of tallies, however many tags there are. A tag can use only the one
//! that its slot's low bits pick, and takes that over from any other tag, as in a processor's
//! cache. A tally is *open* while it belongs to a tag, and it holds that tag meanwhile.
//!
//! The end of a frame reads only the tallies that are *watched*. One that has had no news for a while
//! is disarmed, and after another such while it is no longer watched. Its next use then takes the
//! slow path, which has it watched again. The second wait is for a call that was under way.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicI16, AtomicI64, AtomicU64};

use crate::base::arrays::Atomics;
use crate::base::bits_of;
use crate::owners::{LARGEST_FINE, is_narrow};
use crate::tag::{Slot, Tag};

/// One byte of a slot picks the tally, which takes no instruction of its own.
const TALLIES: usize = 1 << u8::BITS;
const WORD: usize = u64::BITS as usize;

/// Set in a tally's tag while its next call must ask the budget. No [`Tag`] has this bit.
const DISARMED: u64 = 1 << Tag::BITS;
/// Set in a tally's tag if its slot does not fit a block's entry. No [`Tag`] has this bit either.
const WIDE: u64 = DISARMED << 1;

/// The slack of a disarmed tally. With 0, a free could still use up a change that is above 0.
const NO_SLACK: i16 = i16::MIN;

/// What a call adds to a tally's count.
const CALL: i64 = 1 << i16::BITS;

/// One thread's count for one tag. Only that thread adds to it, so it needs no locked instruction.
#[derive(Default)]
#[repr(align(32))]
pub(crate) struct Tally {
    /// `calls * CALL + change`, so that one store counts a call and its bytes. The *change* in live
    /// bytes is since the tally was last settled, and fits an `i16`. The calls are since it opened.
    count: AtomicI64,
    /// The tag that it is open for, or 0.
    tag: AtomicU64,
    /// The most that the change has been since it was last settled, in this frame.
    high: AtomicI16,
    /// The change is settled before it gets this far from 0.
    slack: AtomicI16,
    /// The same, but there is none unless the tally's slot is narrow. It is then the tally's own
    /// index, so a free need not look whose the tally is.
    narrow_slack: NarrowSlack,
    /// The count when a frame last ended.
    seen: AtomicI64,
}

/// Kept as the change that a free must stay above, which saves the fast path a negation.
struct NarrowSlack(AtomicI16);

impl Default for NarrowSlack {
    fn default() -> Self {
        Self(AtomicI16::new(i16::MAX))
    }
}

impl NarrowSlack {
    fn set(&self, slack: i16) {
        self.0.store(slack.saturating_neg(), Relaxed);
    }
}

#[inline(always)]
fn change_in(count: i64) -> isize {
    (count as i16).into()
}

impl Tally {
    /// A change within it still fits an `i16` after one more fine block.
    pub(crate) const MOST_SLACK: usize = i16::MAX as usize + 1 - LARGEST_FINE;

    /// Its slot is that of no one if the tally is closed.
    #[inline(always)]
    pub(crate) fn tag(&self) -> Tag {
        Tag::in_word(self.tag.load(Acquire))
    }

    #[inline(always)]
    pub(crate) fn is_open_for(&self, slot: Slot) -> bool {
        self.tag().slot() == slot
    }

    /// Whether `tag` may count here without asking its budget.
    #[inline(always)]
    pub(crate) fn is_armed_for(&self, tag: Tag) -> bool {
        self.tag.load(Relaxed) & !WIDE == tag.0
    }

    pub(crate) fn has_slack(&self) -> bool {
        self.slack.load(Relaxed) > 0
    }

    /// `slack` is at most [`MOST_SLACK`](Self::MOST_SLACK).
    pub(crate) fn arm(&self, slack: usize) {
        self.slack.store(slack as i16, Relaxed);
        if self.tag.load(Relaxed) & WIDE == 0 {
            self.narrow_slack.set(slack as i16);
        }
        self.tag.fetch_and(!DISARMED, SeqCst);
    }

    /// Sends the tally's next call or free down the slow path. Any thread may do this, at any time.
    pub(crate) fn disarm(&self) {
        self.tag.fetch_or(DISARMED, SeqCst);
        self.take_slack();
    }

    fn take_slack(&self) {
        self.narrow_slack.set(NO_SLACK);
        self.slack.store(NO_SLACK, Relaxed);
    }

    pub(crate) fn change(&self) -> i64 {
        change_in(self.count.load(Relaxed)) as i64
    }

    pub(crate) fn high(&self) -> i64 {
        self.high.load(Relaxed).into()
    }

    pub(crate) fn calls(&self) -> usize {
        let count = self.count.load(Relaxed);
        (count.wrapping_sub(change_in(count) as i64) / CALL) as usize
    }

    /// Starts the next frame's peak from a `change` that was just read. Any thread may do this.
    pub(crate) fn set_high(&self, change: i64) {
        self.high.store(change as i16, Relaxed);
    }

    /// Makes the change and its high 0.
    pub(crate) fn clear_change(&self) {
        self.count.store(self.count.load(Relaxed).wrapping_sub(self.change()), Relaxed);
        self.high.store(0, Relaxed);
    }

    /// Makes the calls 0, and says how many they were.
    pub(crate) fn take_calls(&self) -> usize {
        let calls = self.calls();
        self.count.store(self.change(), Relaxed);
        calls
    }

    pub(crate) fn count_calls(&self, calls: u8) {
        self.count.store(self.count.load(Relaxed).wrapping_add(i64::from(calls) * CALL), Relaxed);
    }

    /// Counts `calls` by which a block went from `old` to `new` bytes, unless that uses up the
    /// slack. Sizes fit an `isize`, and the other figures are small, so nothing here overflows.
    #[inline(always)]
    pub(crate) fn try_count(&self, old: usize, new: usize, calls: u8) -> bool {
        if new < old { self.try_subtract(old - new, calls) } else { self.try_add(new - old, calls) }
    }

    #[inline(always)]
    fn try_add(&self, bytes: usize, calls: u8) -> bool {
        let (count, bytes) = (self.count.load(Relaxed), bytes as isize);
        let change = change_in(count);
        // The high is within the slack, so most calls make only the first comparison.
        if bytes > self.high.load(Relaxed) as isize - change {
            if bytes >= self.slack.load(Relaxed) as isize - change {
                return false;
            }
            self.high.store((change + bytes) as i16, Relaxed);
        }
        self.count.store(count.wrapping_add(i64::from(calls) * CALL + bytes as i64), Relaxed);
        true
    }

    /// As [`try_count`](Self::try_count), for a block that loses `bytes`.
    #[inline(always)]
    pub(crate) fn try_subtract(&self, bytes: usize, calls: u8) -> bool {
        let count = self.count.load(Relaxed);
        let fits = (bytes as isize) < self.slack.load(Relaxed) as isize + change_in(count);
        if fits {
            self.count.store(count.wrapping_add(i64::from(calls) * CALL - bytes as i64), Relaxed);
        }
        fits
    }

    /// Counts a new block of up to [`LARGEST_FINE`] bytes, if the tally is armed for `tag`, the tag's
    /// slot is narrow, and there is slack for it.
    #[inline(always)]
    pub(crate) fn try_add_fine(&self, tag: Tag, bytes: usize) -> bool {
        if self.tag.load(Relaxed) != tag.0 {
            return false;
        }
        let count = self.count.load(Relaxed).wrapping_add(CALL + bytes as i64);
        if count as i16 > self.high.load(Relaxed) {
            std::hint::cold_path();
            if count as i16 >= self.slack.load(Relaxed) {
                return false;
            }
            self.high.store(count as i16, Relaxed);
        }
        self.count.store(count, Relaxed);
        true
    }

    /// Counts the free of such a block, under the narrow slot that is this tally's index. False if
    /// the tally is not open for that slot, or if there is no slack.
    #[inline(always)]
    pub(crate) fn try_subtract_fine(&self, bytes: usize) -> bool {
        let count = self.count.load(Relaxed).wrapping_sub(bytes as i64);
        let fits = count as i16 > self.narrow_slack.0.load(Relaxed);
        if fits {
            self.count.store(count, Relaxed);
        }
        fits
    }

    /// Whether it has counted since the last call of this. A spike that left the count as it was
    /// leaves the high above the change, and the end of a frame makes those equal.
    fn take_news(&self) -> bool {
        let count = self.count.load(Relaxed);
        let has_news = count != self.seen.load(Relaxed) || self.high() != change_in(count) as i64;
        // A needless store would take the line from the thread that owns it.
        if has_news {
            self.seen.store(count, Relaxed);
        }
        has_news
    }
}

type Bits = [AtomicU64; TALLIES / WORD];

/// The word and the bit of the tally that `slot` uses.
fn bit_of(bits: &Bits, slot: Slot) -> (&AtomicU64, u64) {
    (&bits[slot.index() % TALLIES / WORD], 1 << (slot.index() % WORD))
}

/// The part of a thread's state that other threads read.
#[repr(C, align(128))]
pub(crate) struct Tallies {
    tallies: Atomics<Tally, TALLIES>,
    /// A bit for each tally that is open.
    open: Bits,
    watched: Bits,
    /// Those that have had news since the last [review](Self::review).
    lively: Bits,
    /// The index of the record that these are in.
    pub(super) record: usize,
    is_retired: AtomicBool,
}

impl Tallies {
    pub(super) fn new(record: usize) -> Self {
        let (open, watched, lively, is_retired) = Default::default();
        Self { tallies: Atomics::default(), open, watched, lively, record, is_retired }
    }

    /// The one tally that the tag in `slot` can use.
    #[inline(always)]
    pub(crate) fn of(&self, slot: Slot) -> &Tally {
        &self.tallies[slot.index() % TALLIES]
    }

    /// Opens the tally of `slot` for `tag`, or closes it. It is then disarmed.
    pub(crate) fn set_tag(&self, slot: Slot, tag: Option<Tag>) {
        let (tally, (word, bit)) = (self.of(slot), bit_of(&self.open, slot));
        word.store(word.load(Relaxed) & !bit | tag.map_or(0, |_| bit), Relaxed);
        tally.take_slack();
        let width = if is_narrow(slot) { 0 } else { WIDE };
        tally.tag.store(tag.map_or(0, |tag| tag.0) | width | DISARMED, Release);
    }

    /// The tallies that are open.
    pub(crate) fn iter(&self) -> impl Iterator<Item = &Tally> {
        self.open.iter().enumerate().flat_map(move |(index, word)| {
            bits_of(word.load(Relaxed)).map(move |at| &self.tallies[index * WORD + at])
        })
    }

    /// Call this on the slow path, after arming the tally of `slot`.
    pub(crate) fn watch(&self, slot: Slot) {
        let (word, bit) = bit_of(&self.watched, slot);
        if word.load(SeqCst) & bit == 0 {
            word.fetch_or(bit, SeqCst);
        }
    }

    /// Calls `visit` with each watched tally that has counted since the last call of this.
    pub(crate) fn take_news(&self, mut visit: impl FnMut(&Tally)) {
        for (index, (watched, lively)) in self.watched.iter().zip(&self.lively).enumerate() {
            let tally = |at: usize| &self.tallies[index * WORD + at];
            let news = bits_of(watched.load(Relaxed)).filter(|&at| tally(at).take_news());
            let news = news.inspect(|&at| visit(tally(at))).fold(0, |all, at| all | 1 << at);
            if news & !lively.load(Relaxed) != 0 {
                lively.fetch_or(news, Relaxed);
            }
        }
    }

    /// Takes each tally that has had no news since the last review one step towards being unwatched.
    pub(crate) fn review(&self) {
        for (index, (watched, lively)) in self.watched.iter().zip(&self.lively).enumerate() {
            for at in bits_of(watched.load(Relaxed) & !lively.swap(0, Relaxed)) {
                let tally = &self.tallies[index * WORD + at];
                let is_armed = || tally.tag.load(SeqCst) & DISARMED == 0;
                if is_armed() {
                    tally.disarm();
                    continue;
                }
                watched.fetch_and(!(1 << at), SeqCst);
                // Either this sees that its thread has armed it, or that thread's `watch` comes later.
                if is_armed() {
                    watched.fetch_or(1 << at, SeqCst);
                }
            }
        }
    }

    /// Whether their thread is ending. It then opens no tally, since nothing would close that soon.
    pub(crate) fn is_retired(&self) -> bool {
        self.is_retired.load(Relaxed)
    }

    pub(super) fn set_retired(&self, is_retired: bool) {
        self.is_retired.store(is_retired, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quiet_tally_is_disarmed_and_then_no_longer_read() {
        let (tallies, [quiet, busy]) = (Tallies::new(0), [Tag::UNTAGGED, Tag::TOOLS]);
        for tag in [quiet, busy] {
            tallies.set_tag(tag.slot(), Some(tag));
            tallies.of(tag.slot()).arm(100);
            tallies.watch(tag.slot());
        }
        let states = [(); 3].map(|()| {
            tallies.of(busy.slot()).count_calls(1);
            tallies.take_news(|tally| assert!(tally.tag() == busy));
            tallies.review();
            [quiet, busy].map(|tag| {
                let (word, bit) = bit_of(&tallies.watched, tag.slot());
                (tallies.of(tag.slot()).is_armed_for(tag), word.load(Relaxed) & bit != 0)
            })
        });
        let expected = [(false, true), (false, false), (false, false)];
        assert_eq!(states, expected.map(|quiet| [quiet, (true, true)]));
    }

    #[test]
    fn fine_blocks_count_as_any_do_and_only_under_a_narrow_slot() {
        let mut random = test_support::Random::new(test_support::seed(1));
        for slot in [3, 190, 191, 255, 256, 259].map(Slot) {
            let ([fine, plain], tag) = ([0, 1].map(Tallies::new), Tag::in_slot(slot, 5));
            [&fine, &plain].iter().for_each(|tallies| tallies.set_tag(slot, Some(tag)));
            let [fine, plain] = [fine.of(slot), plain.of(slot)];
            assert!(!fine.try_add_fine(tag, 1) && !fine.try_subtract_fine(1));
            [fine, plain].iter().for_each(|tally| tally.arm(Tally::MOST_SLACK));
            assert!(fine.is_armed_for(tag) && !fine.try_add_fine(Tag::in_slot(slot, 4), 1));
            // Each run of 100 calls goes on to one edge of the slack.
            for call in 0..if cfg!(miri) { 200 } else { 4000 } {
                let bytes = LARGEST_FINE - random.below(3) as usize * 100;
                let (found, sizes, calls) = match call / 100 % 2 {
                    0 => (fine.try_add_fine(tag, bytes), (0, bytes), 1),
                    _ => (fine.try_subtract_fine(bytes), (bytes, 0), 0),
                };
                assert_eq!(found, slot.0 < 191 && plain.try_count(sizes.0, sizes.1, calls));
                let [found, expected] =
                    [fine, plain].map(|it| (it.change(), it.high(), it.calls()));
                assert_eq!(found, expected);
            }
            fine.disarm();
            assert!(!fine.try_add_fine(tag, 1) && !fine.try_subtract_fine(1));
        }
    }

    #[test]
    fn calls_and_bytes_stay_apart_up_to_the_edges_of_the_slack() {
        let (tally, most) = (Tally::default(), Tally::MOST_SLACK - 1);
        tally.arm(Tally::MOST_SLACK);
        let figures = || (tally.change(), tally.high(), tally.calls());
        assert!(tally.try_count(most, 0, 0) && !tally.try_count(1, 0, 0));
        assert_eq!(figures(), (-(most as i64), 0, 0));
        assert!(tally.try_count(0, 2 * most, 1) && !tally.try_count(7, 8, 1));
        let largest = isize::MAX as usize;
        assert!(!tally.try_count(0, largest, 1) && !tally.try_count(largest, 0, 0));
        assert!(tally.try_count(2 * most, 1, 1));
        assert_eq!(figures(), (1 - most as i64, most as i64, 2));
        tally.clear_change();
        assert_eq!((figures(), tally.take_calls(), tally.calls()), ((0, 0, 2), 2, 0));
    }
}
