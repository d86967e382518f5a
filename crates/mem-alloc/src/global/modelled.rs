//! The heap's home under loom, which makes it afresh for each run of a model.

use super::cache::Cache;
use super::shared::Shared;
use crate::process::linkage::Caller;

loom::lazy_static! {
    static ref SHARED: Shared = Shared::new(2 << 20);
}

loom::thread_local! {
    static CACHE: Cache = Cache::new();
}

pub(super) fn yields_to_system(_caller: Caller) -> bool {
    false
}

pub(super) fn is_unused() -> bool {
    false
}

pub(super) fn with_shared<R>(work: impl FnOnce(&Shared) -> R) -> R {
    work(&SHARED)
}

pub(super) fn with_cache<R>(work: impl FnOnce(&Cache) -> R) -> R {
    CACHE.with(work)
}

pub(super) use with_cache as with_thread_local;

pub(super) fn visit_spare_caches(_visit: impl FnMut(&Cache)) {}

pub(super) use visit_spare_caches as visit_next_spare_cache;

/// loom lets no thread local's destructor reach another, so a model calls [`end_thread`].
pub(super) fn close_at_exit() -> bool {
    true
}

/// Does what the end of this thread would.
pub fn end_thread() {
    // SAFETY: the model has one heap.
    CACHE.with(|cache| unsafe { cache.close(&SHARED) });
}
