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

impl Pool {
    /// Stands for all the pools among which an address is live only once. A free of the global
    /// allocator's then needs no tag.
    pub(super) fn space(self) -> Self {
        if let Self::Global(_) = self { Self::Global(Tag::UNTAGGED) } else { self }
    }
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
