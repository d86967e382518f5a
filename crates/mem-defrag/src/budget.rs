//! What one step may spend, and what it did.
#![forbid(unsafe_code)]

#[cfg(feature = "std")]
use std::time::{Duration, Instant};

/// `Instant::now` panics on bare wasm.
#[cfg(feature = "std")]
const HAS_CLOCK: bool = !cfg!(all(target_family = "wasm", target_os = "unknown"));

/// The most that one step of defragmenting may do: bytes copied, blocks moved, time, or any mix of
/// those. A budget of bytes is the usual choice, since it bounds the time and also gives the same
/// moves in every run.
///
/// ```
/// use mem_defrag::{Budget, Heap};
///
/// let mut heap = Heap::with_capacity(1 << 20);
/// let step = heap.defragment(Budget::bytes(64 << 10).and_moves(100));
/// assert!(step.bytes <= 64 << 10 && step.moves <= 100);
/// ```
///
/// | Limit | What it promises |
/// |---|---|
/// | Bytes | A step never copies more. It takes about as long as copying three or four times that many, however small the blocks are. |
/// | Moves | A step never moves more blocks. |
/// | Time | No move begins after it. So a step can overrun by one move: limit the bytes too if blocks can be large. |
///
/// A limit on bytes bounds the time because a step's other work is charged to it too: each block
/// that is looked at or moved, each page that a move is the first to touch, and each page that is
/// given back. So a step over small blocks copies fewer bytes than it may. Its first move is always
/// made, if that move's own bytes are within the limit.
///
/// Planning is limited as well. A step looks at no more than
/// `max(256, min(16 * moves, bytes / 64))` blocks.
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
    /// How many blocks had to stay in place because of their size. Either they cannot be moved
    /// within this budget, or they may not overlap their old place and fit no other hole.
    pub too_large: usize,
    /// Whether the blocks are as compact as they can be. Until something is allocated, freed or
    /// unpinned, further steps with this budget move nothing.
    pub settled: bool,
}

/// A step under way.
///
/// Its *work* is counted in the bytes that could be copied in the same time. The costs below were
/// measured against a copy that misses the cache, on x86-64 under Linux. They are constants, so
/// that the same calls make the same moves on every machine.
#[derive(Debug)]
pub(crate) struct Meter {
    budget: Budget,
    blocks: usize,
    visits: usize,
    work_left: u64,
    /// The work of reading one record.
    read: u64,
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
    /// Planning and moving may do this many halves of the byte budget in work,
    const HALVES_FOR_MOVES: u64 = 5;
    /// and always this much, which is some tens of microseconds.
    const LEAST_WORK: u64 = 256 << 10;
    /// Reading a record that is in the cache, and one that is not.
    const READ: [u64; 2] = [64, 1216];
    /// The cost of a read goes up by one for this many blocks, until it is the highest.
    const BLOCKS_PER_READ_BYTE: u64 = 64;
    /// A move reads its block's two neighbours at each end, but not one after the other.
    const READS_PER_MOVE: u64 = 2;
    /// The first touch of a page takes about as long as copying it this many times: 4.6 were
    /// measured. Giving it back counts as copying it once, for a measured 0.7.
    const FAULT: u64 = 5;
    /// The largest page of any system.
    const LEAST_FOR_PAGES: u64 = 64 << 10;
    /// What a step may give back if its budget does not limit bytes.
    const DEFAULT_FOR_PAGES: u64 = 4 << 20;

    /// For a step over this many `blocks`.
    pub(crate) fn new(budget: Budget, blocks: usize) -> Self {
        let (by_bytes, work) = match budget.bytes {
            usize::MAX => (usize::MAX, u64::MAX),
            bytes => (
                bytes / Self::BYTES_PER_VISIT,
                (bytes as u64 / 2).saturating_mul(Self::HALVES_FOR_MOVES),
            ),
        };
        let visits = by_bytes.min(budget.moves.saturating_mul(Self::VISITS_PER_MOVE));
        Self {
            budget,
            blocks,
            visits: visits.max(Self::LEAST_VISITS),
            work_left: work.max(Self::LEAST_WORK),
            read: (blocks as u64 / Self::BLOCKS_PER_READ_BYTE).clamp(Self::READ[0], Self::READ[1]),
            #[cfg(feature = "std")]
            deadline: (budget.time.filter(|_| HAS_CLOCK))
                .and_then(|time| Instant::now().checked_add(time)),
            step: Step::default(),
        }
    }

    /// For giving back about this many bytes, outside any step.
    pub(crate) fn for_pages(bytes: usize) -> Self {
        Self { work_left: bytes as u64, ..Self::new(Budget::bytes(bytes), 0) }
    }

    /// Turns from moving blocks to giving pages back. That gets from one byte budget of work, if
    /// the moves have left none, up to four, so that neither can starve the other.
    pub(crate) fn begin_pages(&mut self) {
        self.work_left = match self.largest_move() {
            _ if self.is_unlimited() => u64::MAX,
            u64::MAX => Self::DEFAULT_FOR_PAGES,
            0 => 0,
            bytes => {
                let work = self.work_left.saturating_add(self.work_left / 5).saturating_add(bytes);
                work.min(bytes.saturating_mul(4)).max(Self::LEAST_FOR_PAGES)
            }
        };
    }

    pub(crate) fn is_timed(&self) -> bool {
        cfg_select! {
            feature = "std" => self.budget.time.is_some(),
            _ => false,
        }
    }

    #[inline]
    pub(crate) fn work_left(&self) -> u64 {
        self.work_left
    }

    #[inline]
    pub(crate) fn has_work_left(&self) -> bool {
        self.work_left != 0
    }

    /// Whether there is both work and time left.
    #[inline]
    pub(crate) fn may_go_on(&self) -> bool {
        self.has_work_left() && !self.is_late()
    }

    #[inline]
    pub(crate) fn charge(&mut self, work: u64) {
        self.work_left = self.work_left.saturating_sub(work);
    }

    /// The work of looking at every block and moving it, in reads, if they have these `bytes` and the
    /// `search` for each one's place takes so many.
    pub(crate) fn reads_to_move_all(&self, bytes: u64, search: u64) -> u64 {
        let blocks = self.blocks as u64;
        self.work_of_moves(blocks, bytes) / self.read + blocks * (1 + search)
    }

    /// Counts the work of a search that reads about this many records.
    #[inline]
    pub(crate) fn search(&mut self, reads: u64) {
        self.charge(reads * self.read);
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
        let affordable = usize::try_from(self.work_left / self.read).unwrap_or(usize::MAX);
        (self.visits - self.step.visits).min(affordable.max(self.sure_visits()))
    }

    /// Whether the step has made more visits than moving every block should take, and also more than
    /// a step of 4 MiB may. So a usual budget never comes to this.
    pub(crate) fn has_looked_too_long(&self) -> bool {
        const LEAST: usize = (4 << 20) / Meter::BYTES_PER_VISIT;
        self.step.visits > self.blocks.saturating_mul(Self::VISITS_PER_MOVE).max(LEAST)
    }

    /// The visits that are allowed whatever they cost, so that every step can get as far as a move.
    #[inline]
    fn sure_visits(&self) -> usize {
        if self.step.moves == 0 { Self::LEAST_VISITS.saturating_sub(self.step.visits) } else { 0 }
    }

    /// Counts a look at one block, if the budget has room for it.
    #[inline]
    pub(crate) fn visit(&mut self) -> bool {
        let read_clock = (self.step.visits + 1).is_multiple_of(Self::VISITS_PER_CLOCK);
        let allowed = self.step.visits < self.visits
            && (self.has_work_left() || self.sure_visits() != 0)
            && !(read_clock && self.is_late());
        self.step.visits += usize::from(allowed);
        self.search(allowed.into());
        allowed
    }

    /// Whether one more move may start. It copies `bytes`, and `cold` bytes of pages take a fault.
    #[inline]
    pub(crate) fn affords(&self, bytes: u64, cold: u64) -> bool {
        self.step.moves < self.budget.moves
            && bytes <= self.bytes_left()
            && (self.step.moves == 0 || Self::work_of(bytes, cold) <= self.work_left)
            && !self.is_late()
    }

    /// How many of `bytes`, of which `cold` take a fault, to copy as one slice of a long move.
    pub(crate) fn slice(&self, bytes: u64, cold: u64) -> u64 {
        let work = self.work_left.max(if self.step.moves == 0 { Self::LEAST_WORK } else { 0 });
        let at_worst = work / (1 + Self::FAULT);
        bytes.min(work.saturating_sub(Self::work_of(0, cold)).max(at_worst))
    }

    #[inline]
    fn work_of(bytes: u64, cold: u64) -> u64 {
        bytes.saturating_add(cold.saturating_mul(Self::FAULT))
    }

    #[inline]
    pub(crate) fn spend(&mut self, bytes: u64, cold: u64) {
        self.step.moves += 1;
        self.step.bytes = self.step.bytes.saturating_add(bytes.try_into().unwrap_or(usize::MAX));
        if self.budget.bytes != usize::MAX {
            self.charge(Self::work_of(self.work_of_moves(1, bytes), cold));
        }
    }

    /// The work of so many `moves`, of these `bytes` in all, on pages that take no fault. Records that
    /// miss the cache arrive while the bytes are copied, so only the longer of those two counts.
    #[inline]
    fn work_of_moves(&self, moves: u64, bytes: u64) -> u64 {
        let reads = moves * Self::READS_PER_MOVE;
        let waiting = reads * (self.read - Self::READ[0]);
        bytes.max(waiting).saturating_add(reads * Self::READ[0])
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
