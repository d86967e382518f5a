//! Reads allocation traces. `docs/trace-format.md` is the specification.
//!
//! A [`Reader`] streams: it holds one line and one entry for each live block. This folder needs
//! only std, `flate2` and `encoding_rs_io`.
//!
//! ```
//! use keel_replay::trace::{Event, Reader};
//!
//! let events: Vec<Event> = Reader::new("tiny", &b"a 900 24\nf 900\n"[..])?.collect::<Result<_, _>>()?;
//! assert_eq!(events[1], Event::Free { slot: 0 });
//! # Ok::<(), keel_replay::trace::Error>(())
//! ```

mod error;
mod ledger;
mod limits;
mod lines;
mod reader;
pub(crate) mod room;
mod syntax;
mod tags;

pub(crate) use error::MORE_MEMORY;
pub use error::{Cause, Error};
pub use ledger::Summary;
pub use limits::Limits;
pub use reader::Reader;

/// An operation or a mark, checked against all that came before it.
///
/// A *slot* stands for the trace's ID. Slots are dense: each is below the most blocks that have
/// been live at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    /// A new block, in a slot that is empty.
    Allocate {
        /// Where the block is kept.
        slot: u32,
        /// In bytes; may be 0.
        size: u64,
        /// A power of two.
        align: u32,
        /// Whether the block must read as zeroes.
        zeroed: bool,
    },
    /// A live block changes size, and keeps its alignment and leading bytes.
    Resize {
        /// Where the block is kept.
        slot: u32,
        /// The new size.
        size: u64,
    },
    /// A live block is freed.
    Free {
        /// The slot that becomes empty.
        slot: u32,
    },
    /// What follows ran on this thread, numbered as in the trace.
    Thread(u64),
    /// What follows is allocated under this tag, on any thread: an index into [`Reader::tags`].
    /// A trace starts under 0, which is no tag.
    Tag(u32),
    /// The frame ends.
    FrameEnd,
}
