//! What stands in for the feed to Tracy when its feature is off.

use mem_defrag::SharedHeap;

use crate::Tag;

#[inline(always)]
pub(crate) fn end_frame() {}

#[inline(always)]
pub(crate) fn show_tagged(_tag: Tag, _address: usize, _size: usize) {}

#[inline(always)]
pub(crate) fn hide_tagged(_tag: Tag, _address: usize, _size: usize) {}

/// An engine's heap and frame memory, of which nothing is shown.
#[derive(Debug)]
pub struct EnginePools;

impl EnginePools {
    /// Does nothing.
    pub fn new(_heap: &SharedHeap) -> Self {
        Self
    }

    /// Does nothing.
    #[inline(always)]
    pub fn show_frame(&self, _number: u64, _frame_peak: usize, _bytes_moved: usize) {}
}
