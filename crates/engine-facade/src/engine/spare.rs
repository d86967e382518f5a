//! What the engine does with the time between frames.

use std::time::{Duration, Instant};

use mem_alloc::GlobalHeap;
use mem_alloc::internal::upkeep_after_frame;
use mem_defrag::{Budget, Step};

use super::frame::Frame;
use crate::mem::searches;

/// The most that upkeep takes after a frame with no time to spare. With less, it would fall behind.
const ENOUGH_FOR_UPKEEP: Duration = Duration::from_micros(300);

/// Does the work that can wait, and says what defragmenting did, if it was tried.
///
/// `time_left` is the real time until the next frame, which may be zero. It is `None` if there is no
/// deadline, or no real clock. `due` is the budget for defragmenting. It is given in exactly one call
/// after each frame, which must make some progress however little time is left.
pub(super) fn spend(
    frame: &mut Frame,
    time_left: Option<Duration>,
    due: Option<Budget>,
) -> Option<Step> {
    let spare = time_left.map(|time| (Instant::now(), time));
    let step = due.map(|budget| frame.heap().try_defragment(budget).unwrap_or_default());
    if due.is_some() {
        // The pages that it finds need the other half.
        searches::tend(spare.and_then(|(began, time)| began.checked_add(time / 2)));
    }
    let left = spare.map(|(began, time)| time.saturating_sub(began.elapsed()));
    if due.is_some() && left < Some(ENOUGH_FOR_UPKEEP) {
        upkeep_after_frame();
    } else if let Some(left) = left {
        GlobalHeap::new().idle(left);
    }
    step
}
