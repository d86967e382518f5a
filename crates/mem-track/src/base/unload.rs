//! What a copy of Keel needs if it lies in a library, which may be unloaded.
#![forbid(unsafe_code)]

use mem_alloc::internal::{at_unload, is_in_executable};

pub(crate) fn is_in_library() -> bool {
    !is_in_executable()
}

/// In a library, has `handler` called when that is unloaded or the process exits. It does not keep
/// the library loaded.
pub(crate) fn call_at_unload(handler: extern "C" fn()) {
    if is_in_library() {
        at_unload(handler);
    }
}
