//! What a game's loop calls between two frames.

use std::ffi::{c_char, c_void};
use std::mem::MaybeUninit;
use std::time::Duration;

use mem_alloc::GlobalHeap;
use mem_alloc::internal::upkeep_after_frame;
use mem_track::Warning;
use mem_track::internal::print_unlocked;

use crate::error::{keel_status, optional_result, status};
use crate::tag::keel_tag;
use crate::text::Text;

/// Hears that a tag broke its limit. The message lasts for the call. It must return, with no exception
/// or `longjmp`.
pub type keel_warning_fn =
    Option<extern "C" fn(user: *mut c_void, tag: keel_tag, message: *const c_char)>;

/// Ends a frame, in time that grows with the running threads and the tags that they use. It closes the
/// tags' figures, and does one bounded step of upkeep. Each broken limit goes to `on_warning`, or if
/// that is null to standard error.
#[unsafe(no_mangle)]
pub extern "C" fn keel_end_frame(on_warning: keel_warning_fn, user: *mut c_void) -> keel_status {
    status(|| {
        mem_track::end_frame(|warning| match (on_warning, warning) {
            (Some(on_warning), Warning::TagOverBudget { tag, .. }) => {
                on_warning(user, keel_tag::new(*tag), Text::<512>::of(warning).as_ptr());
            }
            _ => print_unlocked(format_args!("warning: {warning}\n")),
        });
        upkeep_after_frame();
        Ok(())
    })
}

/// Does upkeep for up to this long, and returns as soon as there is none left. It gives back the pages
/// that have been idle for a second or two, and brings in those that the next frames will want. Call it
/// with the time that each frame has to spare.
#[unsafe(no_mangle)]
pub extern "C" fn keel_idle(nanoseconds: u64) -> keel_status {
    status(|| {
        GlobalHeap::new().idle(Duration::from_nanos(nanoseconds));
        Ok(())
    })
}

/// Takes time that grows with the bytes that it gives back. It gives up to `max_bytes` of the pages
/// that Keel's allocators have left back to the OS now, as after a level is unloaded. `given` may be null.
#[unsafe(no_mangle)]
pub extern "C" fn keel_trim(
    max_bytes: usize,
    given: Option<&mut MaybeUninit<usize>>,
) -> keel_status {
    optional_result(given, || Ok(GlobalHeap::new().trim(max_bytes)))
}
