//! How much the reader accepts.

use mem_track::internal::trace_limits as format;

/// The most that a trace may hold. The defaults are those of `docs/trace-format.md`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// Bytes in a line, without its ending.
    pub line_bytes: usize,
    /// The sum of the live blocks' sizes.
    pub live_bytes: u64,
    /// Blocks that are live at once.
    pub live_blocks: u32,
    /// Different thread numbers.
    pub threads: u64,
    /// Allocations, resizes and frees.
    pub operations: u64,
    /// Ends of frames.
    pub frames: u64,
    /// Bytes of text beyond [`TEXT_PER_OPERATION`](Self::TEXT_PER_OPERATION) for each operation.
    pub spare_text: u64,
}

impl Limits {
    /// The largest alignment, which is also the largest that a Rust type can have.
    pub const ALIGN: u32 = format::ALIGN.most as u32;
    /// The bytes of text that each operation allows.
    pub const TEXT_PER_OPERATION: u64 = format::TEXT_PER_OPERATION;
    /// The tags that are told apart. Any more share one further number.
    pub const TAGS: usize = 4096;
    /// The bytes of a tag's name that are kept.
    pub const TAG_BYTES: usize = format::NAME_BYTES;
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            line_bytes: 64 << 10,
            live_bytes: format::LIVE_BYTES.most,
            live_blocks: format::LIVE_BLOCKS.most as u32,
            threads: format::THREADS.most,
            operations: format::OPERATIONS.most,
            frames: format::FRAMES.most,
            spare_text: format::SPARE_TEXT,
        }
    }
}
