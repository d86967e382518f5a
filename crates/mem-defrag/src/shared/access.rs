//! Who may use a block: one atomic word.
//!
//! ```text
//! | readers | WRITTEN | COPYING | MOVING | WRITING |
//! ```
//!
//! Invariants, on which the unsafe code around it relies:
//! 1. A writer or a move excludes everyone else. Readers and a copy may overlap.
//! 2. Each use begins with an acquire and ends with a release, so uses that exclude each other
//!    are ordered.
//! 3. `WRITTEN` is set if a writer has had the block since its latest copy began.
#![forbid(unsafe_code)]

use core::fmt;

use mem_alloc::internal::Backoff;

use crate::sync::AtomicU32;
use crate::sync::Ordering::{Acquire, Relaxed, Release};

const WRITING: u32 = 1;
/// The block's last bytes are being copied, and its address is about to change.
const MOVING: u32 = 1 << 1;
/// An earlier part is being copied, which leaves the old place intact.
const COPYING: u32 = 1 << 2;
const WRITTEN: u32 = 1 << 3;
const READER: u32 = 1 << 4;
const READERS: u32 = !(READER - 1);

/// Why a block cannot be had without waiting.
#[derive(Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum BusyError {
    /// It has a read guard, or another thread is waiting for one and goes first.
    Reading,
    /// It has a write guard, or another thread is waiting for one and goes first.
    Writing,
    /// Another thread is copying it at this moment.
    Moving,
    /// It has as many read guards as can be counted, so they are being forgotten.
    TooManyReaders,
}

impl fmt::Display for BusyError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Reading => "the block is being read",
            Self::Writing => "the block is being written",
            Self::Moving => "the block is being moved",
            Self::TooManyReaders => "the block has too many read guards",
        })
    }
}

mem_alloc::internal::debug_as_display!(BusyError);

impl core::error::Error for BusyError {}

/// What a caller knows about the guards that would exclude it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Rivals {
    /// Another pointer may hold one.
    Possible,
    /// A borrow proves that none is alive. Any that the word counts was forgotten.
    Forgotten,
}

impl Rivals {
    #[inline(always)]
    fn among(self, guards: u32) -> u32 {
        if self == Self::Possible { guards } else { 0 }
    }
}

#[derive(Default)]
pub(super) struct Access(AtomicU32);

impl Access {
    /// Gives a new block, which no one else knows of, to its first writer.
    #[inline]
    pub(super) fn begin_first_write(&self) {
        self.0.store(WRITING, Relaxed);
    }

    #[inline]
    pub(super) fn begin_read(&self, rivals: Rivals) -> Result<(), BusyError> {
        self.begin(MOVING | rivals.among(WRITING), |word| word.checked_add(READER))
    }

    #[inline]
    pub(super) fn end_read(&self) {
        self.0.fetch_sub(READER, Release);
    }

    #[inline]
    pub(super) fn begin_write(&self, rivals: Rivals) -> Result<(), BusyError> {
        self.begin(MOVING | COPYING | rivals.among(WRITING | READERS), |_| Some(WRITING))
    }

    #[inline]
    pub(super) fn end_write(&self) {
        self.0.store(WRITTEN, Release);
    }

    /// Whether it has a reader or a writer. This orders nothing, and may be out of date.
    pub(super) fn is_guarded(&self) -> bool {
        self.0.load(Relaxed) & (WRITING | READERS) != 0
    }

    /// How many readers it has. This orders nothing, and may be out of date.
    pub(super) fn readers(&self) -> usize {
        (self.0.load(Relaxed) / READER) as usize
    }

    /// Takes the block to copy one part of it, if that needs no waiting. One thread at a time.
    #[inline]
    pub(super) fn begin_copy(&self, first: bool, last: bool) -> bool {
        let spoilt = if first { 0 } else { WRITTEN };
        let (readers, flag) = if last { (READERS, MOVING) } else { (0, COPYING) };
        self.begin(WRITING | spoilt | readers, |word| Some(word & READERS | flag)).is_ok()
    }

    #[inline]
    pub(super) fn end_copy(&self) {
        self.0.fetch_sub(COPYING, Release);
    }

    #[inline]
    pub(super) fn end_move(&self) {
        self.0.store(0, Release);
    }

    #[inline(always)]
    fn begin(&self, excluded: u32, next: impl Fn(u32) -> Option<u32>) -> Result<(), BusyError> {
        let mut word = self.0.load(Relaxed);
        while word & excluded == 0 {
            let next = next(word).ok_or(BusyError::TooManyReaders)?;
            match self.0.compare_exchange_weak(word, next, Acquire, Relaxed) {
                Ok(_) => return Ok(()),
                Err(changed) => word = changed,
            }
        }
        core::hint::cold_path();
        Err(match word & excluded {
            READER.. => BusyError::Reading,
            MOVING | COPYING => BusyError::Moving,
            _ => BusyError::Writing,
        })
    }
}

/// Repeats `attempt` until the block is not busy.
///
/// # Panics
///
/// If it has too many readers, which waiting would not cure.
#[inline]
#[track_caller]
pub(super) fn wait_for<R>(attempt: impl Fn() -> Result<R, BusyError> + Copy) -> R {
    #[cold]
    #[inline(never)]
    #[track_caller]
    fn keep_trying<R>(attempt: impl Fn() -> Result<R, BusyError>) -> R {
        let mut backoff = Backoff::new();
        loop {
            backoff.wait();
            match attempt() {
                Ok(granted) => return granted,
                Err(error @ BusyError::TooManyReaders) => panic!("{error}"),
                Err(_) => {}
            }
        }
    }

    match attempt() {
        Ok(granted) => granted,
        Err(_) => keep_trying(attempt),
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    #[test]
    fn reader_that_would_wrap_the_count_is_refused() {
        let access = Access(AtomicU32::new(READERS - READER));
        assert_eq!(access.begin_read(Rivals::Possible), Ok(()));
        assert_eq!(access.begin_read(Rivals::Possible), Err(BusyError::TooManyReaders));
        assert_eq!(access.begin_write(Rivals::Possible), Err(BusyError::Reading));
        assert!(!access.begin_copy(true, true));
        access.end_read();
        assert_eq!(access.begin_read(Rivals::Possible), Ok(()));
    }

    #[test]
    #[should_panic = "too many read guards"]
    fn waiting_on_a_full_count_panics() {
        let access = Access(AtomicU32::new(READERS));
        wait_for(|| access.begin_read(Rivals::Forgotten));
    }

    #[test]
    fn copy_admits_readers_and_move_admits_no_one() {
        let access = Access::default();
        assert!(access.begin_copy(true, false));
        assert_eq!(access.begin_write(Rivals::Forgotten), Err(BusyError::Moving));
        assert_eq!(access.begin_read(Rivals::Possible), Ok(()));
        access.end_read();
        access.end_copy();
        assert!(access.begin_copy(false, true));
        assert_eq!(access.begin_read(Rivals::Forgotten), Err(BusyError::Moving));
        assert_eq!(access.begin_write(Rivals::Forgotten), Err(BusyError::Moving));
    }
}
