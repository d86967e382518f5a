//! Names that memory is counted under.
//!
//! ```text
//! name --> registry --> Tag: a slot and its generation --> table --> the name and the account
//! ```
#![deny(unsafe_code)]

mod error;
#[allow(unsafe_code)]
mod name;
mod owned;
#[allow(unsafe_code)]
pub(super) mod registry;
mod table;

use std::fmt;
use std::marker::PhantomData;

pub use error::TagError;
pub use error::or_panic;
pub use owned::OwnedTag;
pub(super) use registry::Registry;
pub use registry::lasting_text;
pub(crate) use table::Hold;
pub(super) use table::{Slot, Table};

use super::thread::{self, Entered, Thread};
use super::{Limit, Usage, ledger, state};

/// The names of [`Tag::UNTAGGED`] and [`Tag::TOOLS`], which are made first.
const FIXED: [&str; 2] = ["(untagged)", "(tracking)"];
const FORGOTTEN: &str = "(forgotten)";

/// A name that memory is counted under. Equal names give equal tags throughout the process, and
/// different names never share one.
///
/// With [`Tracked`](crate::Tracked) as the global allocator, a block belongs to the tag that its
/// thread had entered when it was allocated, whoever resizes or frees it. An
/// `Engine` enters each subsystem's tag by itself.
///
/// ```
/// use mem_track::{Tag, Tracked};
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
///
/// # Forgotten tags
///
/// A tag that [`new`](Self::new) has given lasts for good. One whose name was only ever given to an
/// [`OwnedTag`] or a `Mem` is forgotten some time after the last of those and its
/// last block are gone. A copy of it that is still around then counts as
/// [`UNTAGGED`](Self::UNTAGGED), has no figures, takes no budget, and is named `(forgotten)`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Tag(pub(super) u32);

impl Tag {
    /// What a thread allocates under until it enters a tag.
    pub const UNTAGGED: Self = Self::in_slot(Slot(1), 0);
    /// The memory of the tracking tools themselves.
    pub(crate) const TOOLS: Self = Self::in_slot(Slot(2), 0);
    /// How many of a program's names can have a tag at once: 65,533.
    pub const MAX_NAMES: usize = table::SLOTS - 1 - FIXED.len();

    /// The tag with this name, which is made if there is none. The name is copied, and the tag
    /// lasts for good: for names that come and go, use an [`OwnedTag`].
    ///
    /// This takes a lock and looks the name up, so keep the result.
    ///
    /// # Panics
    ///
    /// If the name is new and [`MAX_NAMES`](Self::MAX_NAMES) tags are in use.
    #[must_use]
    #[track_caller]
    pub fn new(name: impl AsRef<str>) -> Self {
        or_panic(Self::try_new(name))
    }

    /// As [`new`](Self::new), but a refusal is an error.
    pub fn try_new(name: impl AsRef<str>) -> Result<Self, TagError> {
        let hold = registry::hold(name.as_ref())?;
        state::get().table.keep_for_good(*hold.tag());
        Ok(*hold.tag())
    }

    /// The tag that this thread allocates under now. Pass it to a worker to count its work too.
    #[must_use]
    pub fn current() -> Self {
        thread::with(|thread| thread.map_or(Self::UNTAGGED, Thread::tag))
    }

    /// Every tag, in the order that they were made, but that a new one may take the place of one
    /// that is [forgotten](Self#forgotten-tags).
    pub fn all() -> impl Iterator<Item = Self> {
        let table = &state::get().table;
        (0..table.len()).filter_map(|index| table.tag_in(Slot(index as u16)))
    }

    /// As [`all`](Self::all), less the tags that were idle for all of the last frame.
    pub(crate) fn in_use() -> impl Iterator<Item = Self> {
        state::get().table.in_use()
    }

    /// The name that it was made with.
    ///
    /// The text is then kept for good, even if the tag is forgotten. Formatting the tag with `{}`
    /// and [`OwnedTag::name`] keep nothing.
    #[must_use]
    pub fn name(self) -> &'static str {
        Hold::new(self).map_or_else(|| lasting_text(FORGOTTEN), |hold| hold.lasting_name())
    }

    pub(crate) fn with_name<R>(self, work: impl FnOnce(&str) -> R) -> R {
        work(Hold::new(self).as_ref().map_or(FORGOTTEN, Hold::name))
    }

    /// Makes this the thread's tag until the result is dropped.
    #[inline]
    pub fn enter(self) -> TagScope {
        let enter = move |thread: &Thread| thread.entered.replace(thread.entered.get().and(self));
        let outer = thread::with_quickly(move |thread| thread.map_or(Entered::NONE, enter));
        TagScope { outer, _not_send: PhantomData }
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
        Hold::new(self).map(|hold| ledger::usage(&hold)).unwrap_or_default()
    }

    /// As [`usage`](Self::usage), for the last frame that has [ended](crate::end_frame): what was
    /// live at its end, and the peak and the calls within it.
    #[must_use]
    pub fn last_frame(self) -> Usage {
        Hold::new(self).map(|hold| hold.account().last_frame()).unwrap_or_default()
    }

    /// Sets the most that the tag should hold, or with `None` lifts the limit.
    pub fn set_budget(self, budget: Option<Limit>) {
        if let Some(hold) = Hold::new(self) {
            ledger::set_budget(&hold, budget);
        }
    }

    /// What [`set_budget`](Self::set_budget) last set.
    #[must_use]
    pub fn budget(self) -> Option<Limit> {
        Hold::new(self)?.account().budget()
    }

    /// Whether the last frame ended with a warning about this tag.
    pub(crate) fn broke_budget(self) -> bool {
        Hold::new(self).is_some_and(|hold| hold.account().broke_budget())
    }

    const fn in_slot(slot: Slot, generation: u16) -> Self {
        Self((generation as u32) << u16::BITS | slot.0 as u32)
    }

    #[inline(always)]
    pub(super) fn slot(self) -> Slot {
        Slot(self.0 as u16)
    }

    /// A small number that no other tag has at the same time.
    #[doc(hidden)]
    #[inline]
    #[must_use]
    pub fn index(self) -> usize {
        self.slot().index()
    }
}

impl fmt::Display for Tag {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.with_name(|name| f.pad(name))
    }
}

impl fmt::Debug for Tag {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.with_name(|name| f.debug_tuple("Tag").field(&name).finish())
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
        thread::with_quickly(move |thread| {
            // If the thread is no deeper, an older scope has ended this one.
            if let Some(Thread { entered, .. }) = thread
                && entered.get().is_deeper_than(outer)
            {
                entered.set(outer);
            }
        });
    }
}
