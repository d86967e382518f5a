//! The limits in `docs/trace-format.md`. A recording stops short of them, so that it can be read.

use super::RecordError;

pub(super) const ALIGN: Limit = Limit { what: "bytes of alignment", most: 1 << 29 };
pub(super) const LIVE_BYTES: Limit = Limit { what: "live bytes", most: 64 << 30 };
pub(super) const LIVE_BLOCKS: Limit = Limit { what: "live blocks", most: 30_000_000 };
pub(super) const THREADS: Limit = Limit { what: "threads", most: 1 << 16 };
pub(super) const OPERATIONS: Limit = Limit { what: "operations", most: 100_000_000 };
pub(super) const FRAMES: Limit = Limit { what: "frames", most: 10_000_000 };
/// No more of a tag's name counts.
pub(super) const NAME_BYTES: usize = 256;

pub(super) const fn text_after(operations: u64) -> Limit {
    Limit { what: "bytes of text for this many operations", most: (64 << 20) + 256 * operations }
}

#[derive(Clone, Copy)]
pub(super) struct Limit {
    what: &'static str,
    pub(super) most: u64,
}

impl Limit {
    #[inline]
    pub(super) fn check(self, count: u64) -> Result<(), RecordError> {
        let Self { what, most } = self;
        if count <= most { Ok(()) } else { Err(RecordError::Limit { what, most }) }
    }
}
