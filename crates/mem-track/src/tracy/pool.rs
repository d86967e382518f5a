//! What Tracy lists blocks under.
#![forbid(unsafe_code)]

use std::fmt;

use crate::tag::Tag;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Pool {
    Global(Tag),
    /// Apart from `Global`, since the inner allocator may take the same address from there.
    Tagged(Tag),
    Frames,
    EngineHeap,
}

impl fmt::Display for Pool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Global(tag) => write!(f, "global: {tag}"),
            Self::Tagged(tag) => write!(f, "allocator: {tag}"),
            Self::Frames => f.write_str("engine: frames"),
            Self::EngineHeap => f.write_str("engine: heap"),
        }
    }
}
