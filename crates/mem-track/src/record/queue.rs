//! A fixed ring of words, with one producer and one consumer, neither of which ever waits.
//!
//! An entry is one word. A size that does not fit its field follows in a second.
//!
//! ```text
//! | size 23 | slot 25 | label 8 | log2 align 5 | kind 3 |      a call
//! | thread 61                                  | kind 3 |      a change of thread
//! | text 56                     | length 5     | kind 3 |      a piece of a name
//! ```
//!
//! A *label* stands for a tag, until it is given another name. Names go through the queue too,
//! since a tag may be forgotten before its calls are written.

use std::io::{self, ErrorKind};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::limits;

pub(super) const PIECE: usize = 7;
const LEAST_BYTES: usize = 4096;
const ALIGN_AT: u32 = 3;
const LABEL_AT: u32 = 8;
const SLOT_AT: u32 = 16;
const SIZE_AT: u32 = 41;
const SIZE_FOLLOWS: u64 = u64::MAX >> SIZE_AT;

const _: () = assert!(limits::LIVE_BLOCKS.most <= 1 << (SIZE_AT - SLOT_AT));
const _: () = assert!(limits::ALIGN.most.ilog2() < 1 << (LABEL_AT - ALIGN_AT));

/// Its fields are within the [`limits`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Entry {
    Allocate {
        slot: u64,
        size: u64,
        align: u64,
        label: u8,
        zeroed: bool,
    },
    Resize {
        slot: u64,
        size: u64,
    },
    Free {
        slot: u64,
    },
    Thread(u64),
    FrameEnd,
    /// The first `len` bytes go on the end of the next name.
    NamePiece {
        bytes: [u8; PIECE],
        len: u8,
    },
    /// The pieces so far are now this label's name.
    Name {
        label: u8,
    },
}

impl Entry {
    /// The first word without its size, and the size.
    #[inline]
    fn pack(self) -> (u64, u64) {
        match self {
            Self::Allocate { slot, size, align, label, zeroed } => {
                let align = u64::from(align.trailing_zeros()) << ALIGN_AT;
                (u64::from(zeroed) | align | u64::from(label) << LABEL_AT | slot << SLOT_AT, size)
            }
            Self::Resize { slot, size } => (2 | slot << SLOT_AT, size),
            Self::Free { slot } => (3 | slot << SLOT_AT, 0),
            Self::Thread(thread) => (4 | thread << ALIGN_AT, 0),
            Self::FrameEnd => (5, 0),
            Self::NamePiece { bytes, len } => {
                let mut word = [6 | len << ALIGN_AT; 8];
                word[1..].copy_from_slice(&bytes);
                (u64::from_le_bytes(word), 0)
            }
            Self::Name { label } => (7 | u64::from(label) << LABEL_AT, 0),
        }
    }

    #[inline]
    fn unpack(mut next: impl FnMut() -> u64) -> Self {
        let word = next();
        let field = |from: u32, to: u32| (word & ((1 << to) - 1)) >> from;
        let slot = field(SLOT_AT, SIZE_AT);
        let mut size = || if word >> SIZE_AT == SIZE_FOLLOWS { next() } else { word >> SIZE_AT };
        match field(0, ALIGN_AT) {
            kind @ (0 | 1) => {
                let (align, label) =
                    (1 << field(ALIGN_AT, LABEL_AT), field(LABEL_AT, SLOT_AT) as u8);
                Self::Allocate { slot, size: size(), align, label, zeroed: kind == 1 }
            }
            2 => Self::Resize { slot, size: size() },
            3 => Self::Free { slot },
            4 => Self::Thread(word >> ALIGN_AT),
            5 => Self::FrameEnd,
            6 => {
                let [_, bytes @ ..] = word.to_le_bytes();
                Self::NamePiece { bytes, len: field(ALIGN_AT, LABEL_AT) as u8 }
            }
            _ => Self::Name { label: field(LABEL_AT, SLOT_AT) as u8 },
        }
    }
}

pub(super) struct Queue {
    words: Vec<AtomicU64>,
    /// Both count words since the start.
    pushed: Apart,
    released: AtomicU64,
}

/// Every heap call writes this, so it shares no pair of cache lines with what the consumer reads.
#[repr(align(128))]
struct Apart(AtomicU64);

/// One end's place in the ring.
#[derive(Default)]
pub(super) struct Cursor {
    index: usize,
    pub(super) count: u64,
}

impl Queue {
    pub(super) fn new(bytes: usize) -> io::Result<Self> {
        let (mut words, len) = (Vec::new(), bytes.max(LEAST_BYTES) / size_of::<u64>());
        words.try_reserve_exact(len).map_err(|_| {
            io::Error::new(ErrorKind::OutOfMemory, format!("no memory for {bytes} bytes of buffer"))
        })?;
        words.resize_with(len, AtomicU64::default);
        Ok(Self { words, pushed: Apart(AtomicU64::new(0)), released: AtomicU64::new(0) })
    }

    pub(super) fn bytes(&self) -> usize {
        size_of_val(&self.words[..])
    }

    #[inline]
    fn advance(&self, cursor: &mut Cursor) -> &AtomicU64 {
        let word = &self.words[cursor.index];
        cursor.index = if cursor.index + 1 == self.words.len() { 0 } else { cursor.index + 1 };
        cursor.count += 1;
        word
    }

    /// False if the queue is full.
    #[inline]
    pub(super) fn push(&self, producer: &mut Cursor, entry: Entry) -> bool {
        if producer.count + 2 - self.released() > self.words.len() as u64 {
            return false;
        }
        let (word, size) = entry.pack();
        self.advance(producer).store(word | size.min(SIZE_FOLLOWS) << SIZE_AT, Relaxed);
        if size >= SIZE_FOLLOWS {
            self.advance(producer).store(size, Relaxed);
        }
        self.pushed.0.store(producer.count, Release);
        true
    }

    /// The consumer's count must be below [`pushed`](Self::pushed).
    #[inline]
    pub(super) fn pop(&self, consumer: &mut Cursor) -> Entry {
        Entry::unpack(|| self.advance(consumer).load(Relaxed))
    }

    /// Lets the producer overwrite what has been popped.
    pub(super) fn release(&self, consumer: &Cursor) {
        self.released.store(consumer.count, Release);
    }

    pub(super) fn pushed(&self) -> u64 {
        self.pushed.0.load(Acquire)
    }

    #[inline]
    pub(super) fn released(&self) -> u64 {
        self.released.load(Acquire)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn extreme_entries_survive_every_place_in_the_ring() {
        let (slot, align) = (limits::LIVE_BLOCKS.most - 1, limits::ALIGN.most);
        let entries = [
            Entry::Allocate {
                slot,
                size: limits::LIVE_BYTES.most,
                align,
                label: 255,
                zeroed: true,
            },
            Entry::Allocate { slot: 0, size: SIZE_FOLLOWS - 1, align: 1, label: 0, zeroed: false },
            Entry::Resize { slot, size: SIZE_FOLLOWS },
            Entry::Free { slot },
            Entry::Thread(u64::MAX >> ALIGN_AT),
            Entry::FrameEnd,
            Entry::NamePiece { bytes: [u8::MAX; PIECE], len: PIECE as u8 },
            Entry::Name { label: 255 },
            Entry::Resize { slot: 1, size: 0 },
        ];
        let queue = Queue::new(0).unwrap();
        let (mut producer, mut consumer) = (Cursor::default(), Cursor::default());
        let (mut to_push, mut to_pop) = (entries.iter().cycle().peekable(), entries.iter().cycle());
        for _ in 0..if cfg!(miri) { 2 } else { 10 } {
            while to_push.next_if(|&&entry| queue.push(&mut producer, entry)).is_some() {}
            assert!(queue.pushed() - consumer.count >= 511);
            while consumer.count < queue.pushed() {
                assert_eq!(Some(&queue.pop(&mut consumer)), to_pop.next());
            }
            queue.release(&consumer);
        }
    }
}
