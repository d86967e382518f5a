//! One budgeted slice of upkeep.
#![forbid(unsafe_code)]
#![cfg_attr(not(page_layer), allow(dead_code, reason = "without the layer no step begins"))]

use std::time::{Duration, Instant};

/// A reading of the layer's clock, in milliseconds. It wraps after 49 days.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Moment(pub(crate) u32);

impl Moment {
    /// The milliseconds from `earlier` to this. Threads read the clock in any order, so a moment
    /// that seems to lie a little ahead counts as now.
    pub(crate) fn since(self, earlier: Self) -> u32 {
        const MINUTE: u32 = 60_000;
        if earlier.0.wrapping_sub(self.0) < MINUTE { 0 } else { self.0.wrapping_sub(earlier.0) }
    }
}

/// Why upkeep may run now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Occasion {
    /// An ordinary call, which does upkeep only if no loop does.
    Call,
    /// An arena with idle pages is reset. Its step cannot reach `GlobalHeap`, so it is done only if
    /// no other has just been, and takes the place of none.
    Reset,
    /// A frame of an engine has ended.
    Frame,
    /// A loop has this much time to spare.
    Spare(Duration),
    /// A loop asks for up to this many bytes to be given back.
    Bytes(usize),
}

/// What a step may still do. It works in *turns*, each of one system call at most.
#[derive(Debug)]
pub(crate) struct Step {
    pub(crate) now: Moment,
    deadline: Option<Instant>,
    is_spare: bool,
    turns: usize,
    bytes: usize,
    given: usize,
}

impl Step {
    /// The most that a turn gives back. That is one huge page, which it thus need not split.
    pub(crate) const TURN_BYTES: usize = crate::os::HUGE_PAGE;
    /// As small pages they take from a quarter of this to all of it.
    const TURN_TIME: Duration = Duration::from_micros(200);

    pub(crate) fn until(now: Moment, deadline: Instant) -> Self {
        Self {
            now,
            deadline: Some(deadline),
            is_spare: false,
            turns: usize::MAX,
            bytes: usize::MAX,
            given: 0,
        }
    }

    /// A step in time that a loop has to spare, which must end by its deadline.
    pub(crate) fn spare(now: Moment, deadline: Instant) -> Self {
        Self { is_spare: true, ..Self::until(now, deadline) }
    }

    pub(crate) fn is_spare(&self) -> bool {
        self.is_spare
    }

    pub(crate) fn counted(now: Moment, turns: usize, bytes: usize) -> Self {
        Self { now, deadline: None, is_spare: false, turns, bytes, given: 0 }
    }

    /// Begins a turn, and says how many bytes it may give back. `None` once the step is over.
    pub(crate) fn turn(&mut self) -> Option<usize> {
        let time_left = self.time_left();
        if time_left == Some(Duration::ZERO) {
            self.turns = 0;
        }
        self.turns = self.turns.checked_sub(1)?;
        let mut bytes = Self::TURN_BYTES.min(self.bytes.saturating_sub(self.given));
        if let Some(time) = time_left.filter(|&time| self.is_spare && time < Self::TURN_TIME) {
            bytes = bytes / Self::TURN_TIME.as_micros() as usize * time.as_micros() as usize;
        }
        (bytes >= crate::os::page_size()).then_some(bytes)
    }

    /// How long the step may still take, if it goes by the clock.
    pub(crate) fn time_left(&self) -> Option<Duration> {
        Some(self.deadline?.saturating_duration_since(Instant::now()))
    }

    pub(crate) fn note_given(&mut self, bytes: usize) {
        self.given += bytes;
    }

    /// The bytes that the step has given back so far.
    pub(crate) fn given(&self) -> usize {
        self.given
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_clock_may_wrap_and_be_read_out_of_order() {
        assert_eq!(Moment(5).since(Moment(u32::MAX - 4)), 10);
        assert_eq!(Moment(5).since(Moment(9)), 0);
        assert_eq!(Moment(3 << 30).since(Moment(0)), 3 << 30);
    }

    #[test]
    fn a_step_ends_with_its_turns_or_its_bytes() {
        let turns = |mut step: Step| {
            let turn = || step.turn().inspect(|&bytes| step.note_given(bytes));
            std::vec::Vec::from_iter(core::iter::from_fn(turn))
        };
        assert_eq!(turns(Step::counted(Moment(0), 2, usize::MAX)), [Step::TURN_BYTES; 2]);
        assert_eq!(turns(Step::counted(Moment(0), 9, 3 << 20)), [2 << 20, 1 << 20]);
    }
}
