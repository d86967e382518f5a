//! Entering and leaving tags.

use std::cell::Cell;
use std::marker::PhantomData;
use std::ptr;

use super::{with, with_quickly};
use crate::tag::Tag;
use crate::threads::{Entered, Thread};

impl Tag {
    /// The tag that this thread allocates under now. Pass it to a worker to count its work too.
    #[must_use]
    pub fn current() -> Self {
        with(|thread| thread.map_or(Self::UNTAGGED, Thread::tag))
    }

    /// Makes this the thread's tag until the result is dropped.
    #[inline]
    pub fn enter(self) -> TagScope {
        let enter = move |thread: &Thread| thread.entered.replace(thread.entered.get().and(self));
        let outer = with_quickly(move |thread| thread.map_or(Entered::NONE, enter));
        TagScope { outer, _not_send: PhantomData }
    }

    /// Runs `work` with this tag [entered](Self::enter).
    #[inline(always)]
    pub fn scope<R>(self, work: impl FnOnce() -> R) -> R {
        let _scope = self.enter();
        work()
    }
}

/// Keeps a [`Tag`] entered. Dropping it puts back the tag that was entered before, and so
/// also leaves any that were entered since.
#[derive(Debug)]
#[must_use = "the tag is left when this is dropped"]
pub struct TagScope {
    outer: Entered,
    _not_send: PhantomData<*const ()>,
}

static_assertions::assert_not_impl_any!(TagScope: Send);

impl Drop for TagScope {
    #[inline]
    fn drop(&mut self) {
        let outer = self.outer;
        with_quickly(move |thread| {
            // If the thread is no deeper, an older scope has ended this one.
            if let Some(Thread { entered, .. }) = thread
                && entered.get().is_deeper_than(outer)
            {
                entered.set(outer);
            }
        });
    }
}

/// Runs the tools' own code: what it allocates is theirs, and is neither guarded nor observed.
pub(crate) fn as_tools<R>(work: impl FnOnce() -> R) -> R {
    struct Leave(bool);

    impl Drop for Leave {
        fn drop(&mut self) {
            set_in_tools(self.0);
        }
    }

    let _leave = Leave(set_in_tools(true));
    Tag::TOOLS.scope(work)
}

/// Says what it was.
pub(crate) fn set_in_tools(in_tools: bool) -> bool {
    with(|thread| thread.is_some_and(|thread| thread.in_tools.replace(in_tools)))
}

/// Lends a pointer that is this thread's in every copy of Keel, and at first null. It serves
/// `Mem::scope` alone.
pub fn with_scoped<R>(work: impl FnOnce(&Cell<*const ()>) -> R) -> R {
    with(|thread| work(thread.map_or(&Cell::new(ptr::null()), |thread| &thread.scoped)))
}
