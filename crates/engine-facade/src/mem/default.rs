//! The `Mem` of a container that is made with no allocator at hand, as serde makes them.
#![forbid(unsafe_code)]

use std::cell::RefCell;
use std::mem::ManuallyDrop;

use super::Mem;
use crate::Tag;

thread_local! {
    /// Every scope has ended before its thread does. So this needs no destructor, and still works
    /// in those of other thread locals.
    static IN_SCOPE: RefCell<Option<ManuallyDrop<Mem>>> = const { RefCell::new(None) };
}

fn replace(mem: Option<Mem>) -> Option<Mem> {
    IN_SCOPE.replace(mem.map(ManuallyDrop::new)).map(ManuallyDrop::into_inner)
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
        struct Restore(Option<Mem>);

        impl Drop for Restore {
            fn drop(&mut self) {
                replace(self.0.take());
            }
        }

        let _outer = Restore(replace(Some(self.clone())));
        work()
    }
}

/// That of the innermost [`scope`](Mem::scope) on this thread. Outside any, it is a new account on
/// the global allocator, under the current tag, and making that is a heap call. So `mem::take` of a
/// level's container leaves one that is off the level.
impl Default for Mem {
    fn default() -> Self {
        let in_scope = IN_SCOPE.with_borrow(|in_scope| in_scope.as_deref().cloned());
        in_scope.unwrap_or_else(|| Self::new(Tag::current().name()))
    }
}
