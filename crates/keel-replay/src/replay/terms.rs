//! The terms of a comparison, which the scoreboard shares.

/// A worst figure is each operation's minimum over this many runs from a fresh start.
pub const FRESH_STARTS: usize = 5;

/// A contender's part in the ratio.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The divisor.
    Keel,
    /// The dividend, if it is the best.
    Peer,
    /// None.
    Shown,
}

/// The worst operation of a sequence, in nanoseconds. Both are zero if nothing was timed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct WorstTimes {
    /// The largest of the operations' minima.
    pub worst: f64,
    /// The longest single time, the machine's pauses included.
    pub raw_max: f64,
}
