//! When memory that is not in use goes back to the OS. A heap's bytes and each of its tables have a
//! [`Sweeper`], which divides them into equal *units*: pages, or groups of table entries.
//!
//! A *round* walks over the spans that are not in use, a slice in each step. It marks their units,
//! and gives back those that still have the mark of the round before. Using a unit clears its mark,
//! so memory that is freed and allocated again in every frame stays.
//!
//! If the owner makes no steps, its frees run the rounds. There may be no later call to wait for,
//! so those rounds also give back at once any unit that has never gone back before.
//!
//! All of this counts calls and never reads the clock, so the same calls give the same result.
#![forbid(unsafe_code)]

#[cfg(test)]
mod tests;
mod warmth;

use core::ops::Range;

use mem_alloc::AllocError;
use warmth::{Rule, UNITS_PER_WORD, Warmth};

use crate::budget::Meter;

/// The steps from a round's last mark to the start of the next round: about half a second of frames.
pub(crate) const STEPS_BETWEEN_ROUNDS: u32 = 32;
/// Fewer idle bytes than this do not keep a step from being settled.
const NOTEWORTHY: usize = 64 << 10;
/// Without steps, a round begins each time that this much has been freed.
pub(crate) const FREED_PER_ROUND: usize = 1 << 20;
/// Without steps, a free gives back this much, and as much again as it freed, up to the second.
const SLICE_OF_A_FREE: [usize; 2] = [2 << 20, 16 << 20];
/// The frees, beyond two for each block, after which the owner counts as making no steps.
const LEAST_PATIENCE: usize = 1024;
/// Units that are wanted again within this many times the patience are taken to be a loop's.
const SOON: usize = 8;
/// A count cannot tell a frame from a level, so the patience grows this many times at most. In a loop that is
/// longer still, tens of thousands of frees share the cost of each round.
const MOST_DOUBT: usize = 64;
/// The work of one system call, two or three microseconds, in [`Meter`]'s units.
const CALL_WORK: u64 = 24 << 10;
/// The work of reading the state of [`UNITS_PER_WORD`] units.
const WORD_WORK: u64 = 32;
/// How many words are read between two looks at the clock.
const WORDS_PER_CLOCK: usize = 256;

#[derive(Debug)]
pub(crate) struct Sweeper {
    warmth: Warmth,
    /// The size of a unit in bytes.
    unit: usize,
    /// How many units share the largest page of any system.
    margin: usize,
    /// The units below this were touched up front, and stay.
    floor: usize,
    round: Option<Round>,
    /// Whether anything has been freed since the last round of a step began.
    changed: bool,
    /// The units that that round found idle, and did not give back.
    waiting: usize,
    /// Since a round that marks units began, or last marked one.
    steps: u32,
    pace: Unstepped,
}

#[derive(Clone, Copy, Debug)]
struct Round {
    rule: Rule,
    /// Where in the present span it goes on.
    at: usize,
    idle: usize,
}

/// The counts that stand in for steps when the owner makes none.
#[derive(Debug)]
struct Unstepped {
    since_step: Frees,
    since_marking: Frees,
    /// How many blocks were live at the last report.
    live_blocks: usize,
    bytes_since_round: usize,
    /// How many frees stand for the time between two rounds. It covers the most blocks that there have been,
    /// since a loop may free them all in each frame.
    patience: usize,
    /// How many times as long as was first thought the owner's loop has proved to be.
    doubt: usize,
    /// The frees since a round gave back units that had been wanted again before, if that was lately.
    since_bold: Option<usize>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Frees {
    all: usize,
    /// Those that an allocation has made up for. The others may all be one unloading, in one frame.
    replaced: usize,
}

impl Frees {
    fn add(&mut self, more: Self) {
        self.all = self.all.saturating_add(more.all);
        self.replaced = self.replaced.saturating_add(more.replaced);
    }

    fn exceed(self, patience: Self) -> bool {
        self.all > patience.all || self.replaced > patience.replaced
    }
}

/// What the owner is doing during a step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Activity {
    Busy,
    /// It has nothing left to move, and wants to know whether pages are waiting.
    AtRest,
    /// It has allocated nothing for [`STEPS_BETWEEN_ROUNDS`], so no unit needs to age.
    Quiet,
}

/// What has been freed since the last report.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Freed {
    pub(crate) blocks: usize,
    /// Of the memory that this sweeper looks after.
    pub(crate) bytes: usize,
    /// How many blocks are left.
    pub(crate) live_blocks: usize,
}

impl Sweeper {
    pub(crate) fn try_new(units: usize, unit: usize, margin: usize) -> Result<Self, AllocError> {
        Ok(Self {
            warmth: Warmth::try_new(units)?,
            unit,
            margin,
            floor: 0,
            round: None,
            changed: false,
            waiting: 0,
            steps: STEPS_BETWEEN_ROUNDS,
            pace: Unstepped {
                since_step: Frees { all: usize::MAX, replaced: 0 },
                since_marking: Frees::default(),
                live_blocks: 0,
                bytes_since_round: 0,
                patience: LEAST_PATIENCE,
                doubt: 1,
                since_bold: None,
            },
        })
    }

    /// Notes that these units are in use. False if the OS refuses the memory for the note.
    #[inline]
    #[must_use]
    pub(crate) fn touch(&mut self, units: Range<usize>) -> bool {
        let Some(came_back) = self.warmth.touch(units) else { return false };
        if came_back && self.pace.since_bold.take().is_some() && self.pace.doubt < MOST_DOUBT {
            // The owner has a loop that is longer than was thought.
            self.pace.patience = self.pace.patience.saturating_mul(4);
            self.pace.doubt = self.pace.doubt.saturating_mul(4);
        }
        true
    }

    /// Notes that some units may no longer be in use.
    #[inline]
    pub(crate) fn note_change(&mut self) {
        self.changed = true;
    }

    pub(crate) fn keep_at_least(&mut self, units: usize) {
        self.floor = self.floor.max(units);
    }

    /// Lets go of what was kept. True if the [`end`](Self::end) has come down.
    pub(crate) fn keep_nothing(&mut self) -> bool {
        let floor = core::mem::take(&mut self.floor);
        self.changed |= floor != 0;
        floor > self.end()
    }

    /// The bytes of these units that would take a page fault.
    #[inline]
    pub(crate) fn cold_bytes(&self, units: Range<usize>) -> usize {
        self.warmth.count_cold(units) * self.unit
    }

    /// The bytes that have been used and not given back.
    pub(crate) fn warm_bytes(&self) -> usize {
        self.warmth.count_warm().saturating_mul(self.unit)
    }

    /// No unit from this one on is in use, warm, or to be kept.
    pub(crate) fn end(&self) -> usize {
        self.warmth.end().max(self.floor)
    }

    pub(crate) fn is_in_round(&self) -> bool {
        self.round.is_some()
    }

    /// Whether further steps would give back next to nothing.
    pub(crate) fn is_settled(&self) -> bool {
        self.round.is_none() && !self.changed && !self.has_much_waiting()
    }

    fn has_much_waiting(&self) -> bool {
        self.waiting.saturating_mul(self.unit) >= NOTEWORTHY
    }

    /// This step's slice of the work. `walk` goes on through the unused spans, and says whether it
    /// has passed the last, after which it begins anew. True if the [`end`](Self::end) has
    /// come down.
    pub(crate) fn step(
        &mut self,
        meter: &mut Meter,
        activity: Activity,
        mut walk: impl FnMut(&mut Sweep<'_>) -> bool,
    ) -> bool {
        (self.pace.since_step, self.pace.since_bold) = (Frees::default(), None);
        self.steps = self.steps.saturating_add(1);
        let end = self.end();
        self.advance(meter, &mut walk);
        let has_work = self.changed || self.waiting != 0;
        let rule = match () {
            () if !has_work || self.is_in_round() => None,
            () if meter.is_unlimited() || activity == Activity::Quiet => Some(Rule::All),
            () if self.steps >= STEPS_BETWEEN_ROUNDS => Some(Rule::Aged),
            () => (activity == Activity::AtRest && self.changed && !self.has_much_waiting())
                .then_some(Rule::Count),
        };
        if let Some(rule) = rule {
            self.changed = false;
            self.begin(rule);
            self.advance(meter, &mut walk);
        }
        self.end() < end
    }

    /// As [`step`](Self::step), after some frees. It does nothing if the owner makes steps.
    pub(crate) fn after_frees(
        &mut self,
        freed: Freed,
        mut walk: impl FnMut(&mut Sweep<'_>) -> bool,
    ) -> bool {
        let (end, is_in_round, pace) = (self.end(), self.is_in_round(), &mut self.pace);
        let for_the_live = LEAST_PATIENCE + freed.live_blocks.saturating_mul(2);
        pace.patience = pace.patience.max(for_the_live);
        let patience =
            Frees { all: pace.patience, replaced: for_the_live.saturating_mul(pace.doubt) };
        let fall = pace.live_blocks.saturating_sub(freed.live_blocks);
        let frees = Frees { all: freed.blocks, replaced: freed.blocks.saturating_sub(fall) };
        pace.live_blocks = freed.live_blocks;
        pace.since_step.add(frees);
        let since_bold = pace.since_bold.map(|earlier| earlier.saturating_add(frees.all));
        pace.since_bold = since_bold.filter(|&frees| frees / SOON <= pace.patience);
        if !pace.since_step.exceed(patience) {
            return false;
        }
        pace.since_marking.add(frees);
        pace.bytes_since_round = pace.bytes_since_round.saturating_add(freed.bytes);
        let marks = pace.since_marking.exceed(patience) && (self.changed || self.waiting != 0);
        if !is_in_round && (marks || pace.bytes_since_round >= FREED_PER_ROUND) {
            pace.bytes_since_round = 0;
            self.begin(if marks { Rule::AgedOrFirst } else { Rule::First });
        }
        if self.is_in_round() {
            let [least, most] = SLICE_OF_A_FREE;
            self.advance(&mut Meter::for_pages(least + freed.bytes.min(most)), &mut walk);
        }
        self.end() < end
    }

    fn begin(&mut self, rule: Rule) {
        if rule.marks() {
            self.warmth.age_marks();
            self.steps = 0;
        }
        self.round = Some(Round { rule, at: 0, idle: 0 });
    }

    fn advance(&mut self, meter: &mut Meter, walk: &mut impl FnMut(&mut Sweep<'_>) -> bool) {
        let Some(round) = self.round.take() else { return };
        let mut sweep = Sweep { sweeper: self, round, meter };
        let (is_over, round) = (sweep.meter.has_work_left() && walk(&mut sweep), sweep.round);
        if !is_over {
            self.round = Some(round);
            return;
        }
        self.warmth.lower_end();
        if round.rule.marks() {
            self.pace.since_marking = Frees::default();
        }
        if !round.rule.is_hasty() {
            self.waiting = round.idle;
        }
    }
}

/// One slice of a round.
pub(crate) struct Sweep<'a> {
    sweeper: &'a mut Sweeper,
    round: Round,
    pub(crate) meter: &'a mut Meter,
}

impl Sweep<'_> {
    /// Whether it runs inside a free, and gives back units without waiting.
    pub(crate) fn is_hasty(&self) -> bool {
        self.round.rule.is_hasty()
    }

    /// Says that the walk leaves out some span that a later round should see.
    pub(crate) fn skip(&mut self) {
        self.sweeper.changed = true;
    }

    /// Goes on through units that are not in use, and calls `give_back` with parts of them. False
    /// if the budget has run out; the next call then goes on from there if it has the same span.
    pub(crate) fn span(
        &mut self,
        span: Range<usize>,
        mut give_back: impl FnMut(Range<usize>),
    ) -> bool {
        let Self { sweeper, round, meter } = self;
        let span = span.start.max(sweeper.floor)..span.end;
        let (end, margin) = (span.end.min(sweeper.warmth.end()), sweeper.margin);
        // A page of the system may reach into neighbours that went back at another time.
        let mut flush = |run: Range<usize>| {
            if !run.is_empty() {
                give_back(
                    run.start.saturating_sub(margin).max(span.start)
                        ..span.end.min(run.end + margin),
                );
            }
        };
        let mut at = if span.contains(&round.at) { round.at } else { span.start };
        let mut run = 0..0;
        while at < end && meter.has_work_left() {
            let most =
                usize::try_from(meter.work_left() / sweeper.unit as u64).unwrap_or(usize::MAX);
            let found = sweeper.warmth.take_due(at..end, round.rule, most.max(1));
            (at, round.idle) = (found.end, round.idle + found.idle);
            if found.idle != 0 && round.rule.marks() {
                sweeper.steps = 0;
            }
            if found.went_back_before && round.rule.is_hasty() {
                sweeper.pace.since_bold = Some(0);
            }
            meter.charge(WORD_WORK + (found.due.len() * sweeper.unit) as u64);
            let reads_clock = at.is_multiple_of(WORDS_PER_CLOCK * UNITS_PER_WORD);
            if !found.due.is_empty() {
                // Under a budget of time the runs stay short, so that the clock is read often.
                if run.is_empty() || run.end != found.due.start || meter.is_timed() {
                    flush(core::mem::replace(&mut run, found.due.clone()));
                    meter.charge(CALL_WORK);
                }
                run.end = found.due.end;
            }
            if (reads_clock || !found.due.is_empty()) && meter.is_late() {
                break;
            }
        }
        flush(run);
        round.at = if at < end { at } else { 0 };
        at >= end
    }
}
