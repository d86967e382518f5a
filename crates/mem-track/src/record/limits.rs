//! The limits in `docs/trace-format.md`. A recording stops short of them, so that it can be read.

use super::RecordError;

/// The largest alignment, which is also the largest that a Rust type can have.
pub const ALIGN: Limit = Limit { what: "bytes of alignment", most: 1 << 29 };
/// The sum of the live blocks' sizes.
pub const LIVE_BYTES: Limit = Limit { what: "live bytes", most: 64 << 30 };
/// Blocks that are live at once.
pub const LIVE_BLOCKS: Limit = Limit { what: "live blocks", most: 30_000_000 };
/// Different thread numbers.
pub const THREADS: Limit = Limit { what: "threads", most: 1 << 16 };
/// Allocations, resizes and frees.
pub const OPERATIONS: Limit = Limit { what: "operations", most: 100_000_000 };
/// Ends of frames.
pub const FRAMES: Limit = Limit { what: "frames", most: 10_000_000 };
/// No more of a tag's name counts.
pub const NAME_BYTES: usize = crate::taps::message::NAME_BYTES;
/// The bytes of text that a trace may have before its first operation.
pub const SPARE_TEXT: u64 = 64 << 20;
/// The bytes of text that each operation allows.
pub const TEXT_PER_OPERATION: u64 = 256;

pub(super) const fn text_after(operations: u64) -> Limit {
    let most = SPARE_TEXT + TEXT_PER_OPERATION * operations;
    Limit { what: "bytes of text for this many operations", most }
}

/// The most of something that a trace may hold.
#[derive(Clone, Copy, Debug)]
pub struct Limit {
    what: &'static str,
    /// The greatest count that is allowed.
    pub most: u64,
}

impl Limit {
    #[inline]
    pub(super) fn check(self, count: u64) -> Result<(), RecordError> {
        let Self { what, most } = self;
        if count <= most { Ok(()) } else { Err(RecordError::Limit { what, most }) }
    }
}
