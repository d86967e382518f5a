//! Names that memory is counted under.
#![forbid(unsafe_code)]

use std::fmt;
use std::marker::PhantomData;
use std::sync::OnceLock;

use super::thread::{Entered, Thread};
use super::{Limit, Usage, ledger, thread};

/// Filled from the front, so the first empty entry ends a search.
static NAMES: [OnceLock<&str>; Tag::COUNT - FIXED.len()] =
    [const { OnceLock::new() }; Tag::COUNT - FIXED.len()];
const FIXED: [&str; 3] = ["(untagged)", "(tracking)", "(other tags)"];

/// A name that memory is counted under. Equal names give equal tags, throughout the process.
///
/// With [`Tracked`](crate::Tracked) as the global allocator, a block belongs to the tag that its
/// thread had entered when it was allocated, whoever resizes or frees it. An
/// [`Engine`](crate::Engine) enters each subsystem's tag by itself.
///
/// ```
/// use engine_facade::{Tag, Tracked};
///
/// #[global_allocator]
/// static HEAP: Tracked<std::alloc::System> = Tracked::new(std::alloc::System);
///
/// let audio = Tag::new("audio");
/// let samples = audio.scope(|| vec![0i16; 500]);
/// assert_eq!(audio.usage().live, 1000);
/// std::thread::spawn(move || drop(samples)).join().unwrap();
/// assert_eq!((audio.usage().live, audio.usage().peak), (0, 1000));
/// ```
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Tag(pub(super) u8);

impl Tag {
    /// What a thread allocates under until it enters a tag.
    pub const UNTAGGED: Self = Self(0);
    /// The memory of the tracking tools themselves.
    pub(crate) const TOOLS: Self = Self(1);
    pub(crate) const OTHER: Self = Self(2);
    /// A block's owner is one byte.
    pub(crate) const COUNT: usize = 1 << u8::BITS;

    /// The tag with this name. This searches the names, so keep the result.
    ///
    /// There is room for 253 names. Any more share one tag, named `(other tags)`.
    #[must_use]
    pub fn new(name: &'static str) -> Self {
        let names = FIXED.iter().chain(NAMES.iter().map(|entry| entry.get_or_init(|| name)));
        names
            .zip(0..=u8::MAX)
            .find(|&(&known, _)| known == name)
            .map_or(Self::OTHER, |(_, id)| Self(id))
    }

    /// The tag that this thread allocates under now. Pass it to a worker to count its work too.
    #[must_use]
    pub fn current() -> Self {
        thread::with(Thread::tag)
    }

    /// Every tag so far, in the order that they were made.
    pub fn all() -> impl Iterator<Item = Self> {
        let count = FIXED.len() + NAMES.iter().take_while(|name| name.get().is_some()).count();
        (0..=u8::MAX).take(count).map(Self)
    }

    /// The name that it was made with.
    #[must_use]
    pub fn name(self) -> &'static str {
        match self.index().checked_sub(FIXED.len()) {
            None => FIXED[self.index()],
            Some(index) => NAMES[index].get().expect("a tag is made after its name"),
        }
    }

    /// Makes this the thread's tag until the result is dropped.
    #[inline]
    pub fn enter(self) -> TagScope {
        thread::with(|thread| TagScope {
            outer: thread.entered.replace(thread.entered.get().and(self)),
            _not_send: PhantomData,
        })
    }

    /// Runs `work` with this tag [entered](Self::enter).
    #[inline(always)]
    pub fn scope<R>(self, work: impl FnOnce() -> R) -> R {
        let _scope = self.enter();
        work()
    }

    /// What the tag holds, has held at most, and how often it has allocated.
    ///
    /// Threads count apart and settle up now and then, so that they do not slow each other. `live`
    /// and `calls` are exact unless another thread is allocating at this moment. `peak` is exact
    /// if one thread uses the tag, and otherwise within 64 KiB for each thread, or a 32nd of the
    /// [budget](Self::set_budget) if that is less.
    #[must_use]
    pub fn usage(self) -> Usage {
        ledger::usage(self)
    }

    /// As [`usage`](Self::usage), for the last frame that has [ended](crate::end_frame): what was
    /// live at its end, and the peak and the calls within it.
    #[must_use]
    pub fn last_frame(self) -> Usage {
        ledger::last_frame(self)
    }

    /// Sets the most that the tag should hold, or with `None` lifts the limit.
    pub fn set_budget(self, budget: Option<Limit>) {
        ledger::set_budget(self, budget);
    }

    /// What [`set_budget`](Self::set_budget) last set.
    #[must_use]
    pub fn budget(self) -> Option<Limit> {
        ledger::budget(self)
    }

    #[inline(always)]
    pub(crate) fn index(self) -> usize {
        self.0.into()
    }
}

impl fmt::Display for Tag {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl fmt::Debug for Tag {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Tag").field(&self.name()).finish()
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
        thread::with(|thread| {
            // Or else an older scope has ended this one.
            if thread.entered.get().is_deeper_than(self.outer) {
                thread.entered.set(self.outer);
            }
        });
    }
}
