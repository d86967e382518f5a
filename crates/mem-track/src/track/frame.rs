//! The end of a frame.
#![forbid(unsafe_code)]

use super::{ledger, observe};
use crate::Warning;

/// Ends a frame for the tracking tools: sets each tag's [`last_frame`](crate::Tag::last_frame), calls
/// `warn` for each budget that the frame broke, and marks the frame in any recording.
///
/// An `Engine` calls this. Without one, call it from your own loop. It makes no
/// heap call. Its time grows with the number of threads, times the number of tags that were used
/// in this frame or the last.
pub fn end_frame(warn: impl FnMut(&Warning)) {
    observe::end_frame();
    crate::tracy::end_frame();
    ledger::end_frame(warn);
}
