//! Lets `Mem::default()` give a chosen `Mem`. serde and `derive(Default)` make containers that way,
//! since they cannot be passed an allocator.
//!
//! Invariant:
//! 1. The thread's scoped pointer is null, or is from `Arc::into_raw` of a `Mem`'s account and owns
//!    that count.

use std::cell::Cell;
use std::sync::Arc;

use mem_track::OwnedTag;
use mem_track::internal::with_scoped;

use super::{Account, Mem, Source};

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

/// Inside a [`scope`](Mem::scope), the default is a clone of that scope's `Mem`. Anywhere else it is a
/// new one on the global allocator, under the current tag, and making it is a heap call. So the empty
/// container that `mem::take` leaves in place of a level's is on the global allocator.
impl Default for Mem {
    fn default() -> Self {
        let in_scope = with_scoped(|scoped| {
            let mem = replace(scoped, None);
            replace(scoped, mem.clone());
            mem
        });
        in_scope.unwrap_or_else(|| Self::with_source(OwnedTag::current(), Source::global()))
    }
}
