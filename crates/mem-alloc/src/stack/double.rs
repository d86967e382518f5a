//! Two stacks in one backing. They grow towards each other, and the free bytes between them are the
//! *gap*.
//!
//! Invariants:
//! 1. `raw` is the only user of `backing`'s span.
//! 2. Blocks are made and freed only through the two ends, which borrow the stack mutably.

use core::fmt;

use super::end::{End, EndState};
use super::raw::RawStack;
use super::side::{Bottom, Top};
use crate::error::or_panic;
use crate::{AllocError, Backing, FrameRef, Stats, Virtual};

/// Two stacks in one budget: a level loads at the bottom, while its loader's temporaries come and
/// go at the top. Neither has a size of its own, so a request fails only when the two meet. Every
/// call is O(1) but for the bytes that it copies.
///
/// Choose it for data that is built once and then only read. If the level's containers must go on
/// changing, choose `engine-facade`'s `Level`. If one end would do, choose a
/// [`Stack`](crate::Stack).
///
/// When an end is reset or rewound, the free pages more than 2 MiB beyond it go back to the OS
/// within seconds, unless they were [prefaulted](Self::prefault).
///
/// ```
/// let mut memory = mem_alloc::DoubleStack::with_capacity(4096);
/// let (level, mut temporary) = memory.split();
///
/// let file = temporary.alloc_str("3 1 4");
/// let numbers = file.split(' ').map(|word| word.parse::<u32>().unwrap());
/// let heights = level.alloc_iter([0; 3]);
/// heights.iter_mut().zip(numbers).for_each(|(height, number)| *height = number);
/// temporary.reset(); // The file is gone, and `heights` is still borrowed.
/// assert_eq!(heights, [3, 1, 4]);
///
/// // What is kept can be stored, and read after the split has ended.
/// let name = level.keep_str("forest");
/// assert_eq!(memory.get(name), Some("forest"));
/// memory.split().0.reset();
/// assert_eq!(memory.get(name), None);
/// ```
pub struct DoubleStack<B: Backing = Virtual> {
    raw: RawStack,
    bottom: EndState,
    top: EndState,
    _backing: B,
}

static_assertions::assert_impl_all!(DoubleStack: Send);
static_assertions::assert_not_impl_any!(DoubleStack: Sync);

impl Default for DoubleStack {
    #[track_caller]
    fn default() -> Self {
        Self::new()
    }
}

impl DoubleStack {
    /// A double stack whose ends grow as they are used, up to [`Virtual::DEFAULT_BYTES`] together.
    ///
    /// # Panics
    ///
    /// If the OS refuses the address space.
    #[must_use]
    #[track_caller]
    pub fn new() -> Self {
        or_panic(Self::try_new())
    }

    /// As [`new`](Self::new), but a refusal is an error.
    pub fn try_new() -> Result<Self, AllocError> {
        Virtual::try_default().map(Self::with_backing)
    }

    /// A double stack of exactly `bytes`. Only the pages that it touches cost memory.
    ///
    /// # Panics
    ///
    /// If the OS refuses the address space.
    #[must_use]
    #[track_caller]
    pub fn with_capacity(bytes: usize) -> Self {
        or_panic(Self::try_with_capacity(bytes))
    }

    /// As [`with_capacity`](Self::with_capacity), but a refusal is an error.
    pub fn try_with_capacity(bytes: usize) -> Result<Self, AllocError> {
        Virtual::try_new(bytes).map(Self::with_backing)
    }
}

impl<B: Backing> DoubleStack<B> {
    /// A double stack over all of `backing`.
    #[must_use]
    pub fn with_backing(backing: B) -> Self {
        // SAFETY: we own the backing and give its span to nothing else (1).
        let raw = unsafe { RawStack::new(backing.span(), true) };
        Self { raw, bottom: EndState::new(), top: EndState::new(), _backing: backing }
    }

    /// Names the stack in its errors.
    #[must_use]
    pub fn named(mut self, name: &'static str) -> Self {
        self.raw.name = crate::process::lasting(name);
        self
    }

    /// Lends the bottom and the top, each of which allocates and resets as a stack does. Their
    /// blocks stay when the loan ends, so you can split again at any time. Neither can be sent to
    /// another thread.
    #[inline]
    pub fn split(&mut self) -> (End<'_, Bottom>, End<'_, Top>) {
        // SAFETY: the mutable borrow makes these the only ends (2), and neither is `Send`.
        unsafe {
            (End::new(self.raw.end(), &mut self.bottom), End::new(self.raw.end(), &mut self.top))
        }
    }

    /// Reads a value that was kept at either end. `None` once that end has been reset or rewound.
    #[inline]
    #[must_use]
    pub fn get<T: ?Sized>(&self, kept: FrameRef<T>) -> Option<&T> {
        // SAFETY: the stamps cannot change while the stack is borrowed (2).
        unsafe { kept.read(&self.bottom.stamp).or_else(|| kept.read(&self.top.stamp)) }
    }

    /// Both ends' use of the backing, together.
    #[must_use]
    pub fn stats(&self) -> Stats {
        self.raw.stats()
    }

    /// Brings the first `bottom` and the last `top` bytes into memory (`usize::MAX` for all), in
    /// time that grows with them. Using them then takes no page fault. They stay until a
    /// [`trim`](Self::trim).
    pub fn prefault(&mut self, bottom: usize, top: usize) -> Result<(), AllocError> {
        self.raw.prefault(bottom, top)
    }

    /// Gives up to `max_bytes` of the free pages between the ends back to the OS now, in time that
    /// grows with `max_bytes`, and returns how many bytes that was.
    pub fn trim(&mut self, max_bytes: usize) -> usize {
        self.raw.trim(max_bytes)
    }
}

impl<B: Backing> fmt::Debug for DoubleStack<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DoubleStack")
            .field("name", &self.raw.name)
            .field("stats", &self.stats())
            .finish()
    }
}
