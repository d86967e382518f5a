//! Remembers the block at which a step stopped, so that a later step can go on from there.
#![forbid(unsafe_code)]

use super::Blocks;
use super::record::{END, Index};

/// A block that a policy comes back to in a later step, unless it has been freed.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Bookmark {
    index: Index,
    tag: u32,
}

impl Bookmark {
    pub(crate) fn new(blocks: &Blocks, index: Index) -> Self {
        Self { index, tag: blocks[index].tag }
    }

    pub(crate) fn get(self, blocks: &Blocks) -> Option<Index> {
        let record = blocks.get(self.index)?;
        (record.tag == self.tag && record.has_place()).then_some(self.index)
    }

    #[inline]
    pub(crate) fn follow(&mut self, renumbered: Renumbered) {
        // That record has no place, so it is never found.
        self.index = renumbered.apply(self.index).unwrap_or(END);
    }
}

/// Says that a dense table's `last` record has taken the index of one that was `freed`. They may
/// be the same.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Renumbered {
    pub(crate) freed: Index,
    pub(crate) last: Index,
}

impl Renumbered {
    /// What is now the index of the record that had this one. `None` if it was freed.
    #[inline]
    pub(crate) fn apply(self, index: Index) -> Option<Index> {
        (index != self.freed).then_some(if index == self.last { self.freed } else { index })
    }
}
