//! The `Mem` of a container that is made with no allocator at hand, as serde makes them.
//!
//! Invariant:
//! 1. The thread's scoped pointer is null, or is from `Arc::into_raw` of a `Mem`'s account and owns
//!    that count.

use std::cell::Cell;
use std::sync::Arc;

use mem_track::OwnedTag;
use mem_track::internal::with_scoped;

use super::{Account, Mem};

fn replace(scoped: &Cell<*const ()>, mem: Option<Mem>) -> Option<Mem> {
    let old = scoped.replace(mem.map_or(std::ptr::null(), |mem| Arc::into_raw(mem.0).cast()));
    // SAFETY: invariant 1, and the pointer is no longer the thread's.
    (!old.is_null()).then(|| Mem(unsafe { Arc::from_raw(old.cast::<Account>()) }))
}

impl Mem {
    /// Runs `work` with this as the thread's [default](Self::default), so that what derives
    /// `Default` or `Deserialize` puts its containers here.
    ///
    /// ```
    /// use engine_facade::{Level, Mem, collections::Array};
    ///
    /// #[derive(Default)]
    /// struct Floor {
    ///     gold: Array<u32, Mem>,
    /// }
    ///
    /// let level = Level::with_capacity(4096);
    /// let floor = level.mem("Floor").scope(Floor::default);
    /// assert_eq!(floor.gold.allocator().name(), "Floor");
    /// ```
    pub fn scope<R>(&self, work: impl FnOnce() -> R) -> R {
        struct Restore<'a>(&'a Cell<*const ()>, Option<Mem>);

        impl Drop for Restore<'_> {
            fn drop(&mut self) {
                replace(self.0, self.1.take());
            }
        }

        with_scoped(|scoped| {
            let _outer = Restore(scoped, replace(scoped, Some(self.clone())));
            work()
        })
    }
}

/// That of the innermost [`scope`](Mem::scope) on this thread. Outside any, it is a new account on
/// the global allocator, under the current tag, and making that is a heap call. So `mem::take` of a
/// level's container leaves one that is off the level.
impl Default for Mem {
    fn default() -> Self {
        let in_scope = with_scoped(|scoped| {
            let mem = replace(scoped, None);
            replace(scoped, mem.clone());
            mem
        });
        in_scope.unwrap_or_else(|| Self::with_source(OwnedTag::current(), None))
    }
}
