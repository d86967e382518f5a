//! The files of a program that has Keel's `malloc` preloaded.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::preloaded::{self, Request};
use super::process::BeforeMain;
use super::{OUTPUTS, add_plain_frame, start_if_tracked, stop_unmarked_frames, warn, write_files};

static HAS_OTHERS_FRAMES: AtomicBool = AtomicBool::new(false);

/// # Safety
///
/// A library that was loaded with the program, and that is never unloaded, calls this as it is loaded.
pub(crate) unsafe fn start_preloaded() {
    // SAFETY: the caller's promise.
    start_if_tracked(&unsafe { BeforeMain::new() });
    if has_files() {
        preloaded::offer(serve);
    }
}

/// Whether this copy of Keel has opened the files.
#[must_use]
pub fn has_files() -> bool {
    OUTPUTS.get().is_some()
}

/// Writes the files for the last time, as `exit` does.
pub fn finish_files() {
    super::finish();
}

/// Whether the program has ended a frame itself, through another copy of Keel.
pub(crate) fn has_others_frames() -> bool {
    HAS_OTHERS_FRAMES.load(Relaxed)
}

pub(crate) fn leave_frames_to_others() {
    HAS_OTHERS_FRAMES.store(true, Relaxed);
}

extern "C" fn serve(request: Request) {
    match request {
        Request::StopOtherFrames => {
            leave_frames_to_others();
            stop_unmarked_frames(|warning| warn(warning));
        }
        Request::AddFrame => add_plain_frame(),
        Request::Write => write_files().unwrap_or_else(|why| warn(&why)),
    }
}
