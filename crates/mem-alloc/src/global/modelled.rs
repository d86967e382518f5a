//! The heap's home under loom, which makes it afresh for each run of a model.

use super::cache::Cache;
use super::caches::{Heap, Local};
use crate::process::linkage::Caller;

loom::lazy_static! {
    static ref HEAP: Heap = Heap::new(2 << 20);
}

loom::thread_local! {
    static LOCAL: Local = Local::new();
}

pub(super) fn yields_to_system(_caller: Caller) -> bool {
    false
}

pub(super) fn is_unused() -> bool {
    false
}

pub(super) use is_unused as serves_malloc;

pub(super) fn with_heap<R>(work: impl FnOnce(&'static Heap) -> R) -> R {
    work(&HEAP)
}

pub(super) fn with_local<R>(work: impl FnOnce(&Local) -> R) -> R {
    LOCAL.with(work)
}

pub(super) use with_local as with_thread_local;

pub(super) fn visit_spare_caches(_visit: impl FnMut(&Cache)) {}

pub(super) use visit_spare_caches as visit_next_spare_cache;

/// loom lets no thread local's destructor reach another, so a model calls [`end_thread`].
pub(super) fn close_at_exit() -> bool {
    true
}

/// Does what the end of this thread would.
pub fn end_thread() {
    // SAFETY: the model has one heap.
    LOCAL.with(|local| unsafe { local.close(&HEAP) });
}

/// Does what upkeep does to the caches of sleeping threads, to all of them.
pub fn drain_caches() {
    HEAP.drain_all();
}
