//! Feeding the blocks of the global allocator.
//!
//! The calls of every copy of Keel are heard through the code of the copy that began to watch. So
//! the watch ends if that copy is unloaded.
#![forbid(unsafe_code)]

use std::panic::catch_unwind;
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use mem_alloc::internal::{at_library_unload, is_process_exiting};

use super::feed;
use super::pool::Pool;
use crate::current::{NotTracked, as_tools};
use crate::fork;
use crate::observers::{self, Call};
use crate::tag::Tag;

/// Whether the process's listener is this copy's.
static IS_WATCHING: AtomicBool = AtomicBool::new(false);

/// Blocks that are older than this are not shown, until they are resized. Without a `Tracked` it
/// does nothing.
pub(super) fn begin() {
    static FIRST: Once = Once::new();
    if NotTracked::check().is_ok() {
        as_tools(|| {
            fork::prepare();
            FIRST.call_once(|| at_library_unload(end));
        });
        IS_WATCHING.store(observers::attach(hear), Relaxed);
    }
}

pub(super) extern "C" fn end() {
    // A thread that the exit has ended may be in the listener.
    if !is_process_exiting() && IS_WATCHING.swap(false, Relaxed) {
        observers::detach();
    }
}

pub(super) fn hear(call: Call) {
    // Nothing may unwind out of the allocator, and only the std that raised a panic can catch it.
    drop(catch_unwind(|| match call {
        Call::Allocate { address, size, tag } => feed::show(Pool::Global(tag), address, size),
        Call::Free { address } => feed::hide(Pool::Global(Tag::UNTAGGED), address),
    }));
}
