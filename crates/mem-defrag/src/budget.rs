//! What one step may spend, and what it did.
#![forbid(unsafe_code)]

#[cfg(feature = "std")]
use std::time::{Duration, Instant};

/// `Instant::now` panics on bare wasm.
#[cfg(feature = "std")]
const HAS_CLOCK: bool = !cfg!(all(target_family = "wasm", target_os = "unknown"));

/// The most that one step may do: bytes copied, blocks moved, time, or any mix.
///
/// A step never exceeds its bytes or its moves. It exceeds its time by one move at most, so limit
/// the bytes too if blocks can be large. Planning is limited with the rest: a step looks at 16
/// blocks for each move allowed or one for each 64 bytes, whichever is fewer, and at least 256.
///
/// ```
/// let budget = mem_defrag::Budget::bytes(1 << 20).and_moves(100);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Budget {
    bytes: usize,
    moves: usize,
    #[cfg(feature = "std")]
    time: Option<Duration>,
}

impl Budget {
    /// No limit: the step compacts everything that can move, however long that takes.
    pub const UNLIMITED: Self = Self {
        bytes: usize::MAX,
        moves: usize::MAX,
        #[cfg(feature = "std")]
        time: None,
    };

    /// At most this many bytes copied.
    pub const fn bytes(bytes: usize) -> Self {
        Self::UNLIMITED.and_bytes(bytes)
    }

    /// At most this many blocks moved.
    pub const fn moves(moves: usize) -> Self {
        Self::UNLIMITED.and_moves(moves)
    }

    /// No move starts after this long. Where blocks end up then differs from run to run, though a
    /// heap still gives out the same handles.
    ///
    /// `wasm32-unknown-unknown` has no clock. There a byte copied counts as a nanosecond, and a
    /// block looked at as 64.
    #[cfg(feature = "std")]
    pub const fn time(time: Duration) -> Self {
        Self::UNLIMITED.and_time(time)
    }

    /// The same budget with this limit on bytes.
    pub const fn and_bytes(self, bytes: usize) -> Self {
        Self { bytes, ..self }
    }

    /// The same budget with this limit on moves.
    pub const fn and_moves(self, moves: usize) -> Self {
        Self { moves, ..self }
    }

    /// The same budget with this limit on time.
    #[cfg(feature = "std")]
    pub const fn and_time(self, time: Duration) -> Self {
        Self { time: Some(time), ..self }
    }
}

/// What one step did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Step {
    /// The moves made. A slice of a move that takes several steps counts as one.
    pub moves: usize,
    /// The bytes copied.
    pub bytes: usize,
    /// The blocks that the planner looked at.
    pub visits: usize,
    /// Blocks that stay in place, as if pinned, because they cannot move within this budget, or
    /// must not overlap their old place and fit no other hole.
    pub too_large: usize,
    /// Whether the blocks are as compact as they can be. Until something is allocated, freed or
    /// unpinned, further steps with this budget move nothing.
    pub settled: bool,
}

/// A step under way.
#[derive(Debug)]
pub(crate) struct Meter {
    budget: Budget,
    visits: usize,
    #[cfg(feature = "std")]
    deadline: Option<Instant>,
    pub(crate) step: Step,
}

impl Meter {
    const LEAST_VISITS: usize = 256;
    const VISITS_PER_MOVE: usize = 16;
    const BYTES_PER_VISIT: usize = 64;
    /// A visit is much cheaper than reading the clock.
    const VISITS_PER_CLOCK: usize = 64;

    pub(crate) fn new(budget: Budget) -> Self {
        let by_bytes = match budget.bytes {
            usize::MAX => usize::MAX,
            bytes => bytes / Self::BYTES_PER_VISIT,
        };
        let visits = by_bytes.min(budget.moves.saturating_mul(Self::VISITS_PER_MOVE));
        Self {
            budget,
            visits: visits.max(Self::LEAST_VISITS),
            #[cfg(feature = "std")]
            deadline: (budget.time.filter(|_| HAS_CLOCK))
                .and_then(|time| Instant::now().checked_add(time)),
            step: Step::default(),
        }
    }

    pub(crate) fn is_unlimited(&self) -> bool {
        self.budget == Budget::UNLIMITED
    }

    /// The largest block that a step of this budget can move whole.
    #[inline]
    pub(crate) fn largest_move(&self) -> u64 {
        if self.budget.bytes == usize::MAX { u64::MAX } else { self.budget.bytes as u64 }
    }

    #[inline]
    pub(crate) fn bytes_left(&self) -> u64 {
        self.largest_move() - self.step.bytes as u64
    }

    #[inline]
    pub(crate) fn visits_left(&self) -> usize {
        self.visits - self.step.visits
    }

    /// Counts a look at one block, if the budget has room for it.
    #[inline]
    pub(crate) fn visit(&mut self) -> bool {
        let read_clock = (self.step.visits + 1).is_multiple_of(Self::VISITS_PER_CLOCK);
        let allowed = self.visits_left() > 0 && !(read_clock && self.is_late());
        self.step.visits += usize::from(allowed);
        allowed
    }

    /// Whether one more move, of `bytes`, may start.
    #[inline]
    pub(crate) fn affords(&self, bytes: u64) -> bool {
        self.step.moves < self.budget.moves && bytes <= self.bytes_left() && !self.is_late()
    }

    #[inline]
    pub(crate) fn spend(&mut self, bytes: u64) {
        self.step.moves += 1;
        self.step.bytes = self.step.bytes.saturating_add(bytes.try_into().unwrap_or(usize::MAX));
    }

    #[inline]
    pub(crate) fn is_late(&self) -> bool {
        cfg_select! {
            feature = "std" => {
                if HAS_CLOCK {
                    return self.deadline.is_some_and(|deadline| Instant::now() >= deadline);
                }
                let looks = self.step.visits as u64 * Self::BYTES_PER_VISIT as u64;
                let spent = Duration::from_nanos(self.step.bytes as u64 + looks);
                self.budget.time.is_some_and(|time| spent >= time)
            }
            _ => false,
        }
    }
}
