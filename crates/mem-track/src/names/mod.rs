//! Names that memory is counted under.
//!
//! ```text
//! name --> registry --> Tag: a slot and its generation --> table --> the name and the account
//! ```
#![forbid(unsafe_code)]

mod owned;

use std::alloc::{Layout, handle_alloc_error};
use std::fmt;

use mem_alloc::internal::or_panic;
pub use owned::OwnedTag;

use crate::budget::Limit;
use crate::current::as_tools;
use crate::table::{Hold, Registry, TagError, table};
use crate::tag::{Slot, Tag};
use crate::usage::Usage;
use crate::{accountant, fork, ledger};

const FORGOTTEN: &str = "(forgotten)";

fn with_registry<R>(work: impl FnOnce(&mut Registry) -> R) -> R {
    accountant::appoint();
    as_tools(|| {
        fork::prepare();
        work(&mut Registry::lock())
    })
}

/// Holds the tag that has this name, which is made if there is none.
fn hold(name: &str) -> Result<Hold, TagError> {
    with_registry(|registry| registry.find_or_make(name, ledger::count_only_tallied))
}

/// A copy of `text` that lasts as long as the process. Equal texts share one.
pub fn lasting_text(text: &str) -> &'static str {
    let copy = with_registry(|registry| registry.lasting_text(text));
    copy.unwrap_or_else(|| handle_alloc_error(Layout::for_value(text)))
}

/// A tag as a number that is never 0, for a program in another language to hold.
#[must_use]
pub fn number_of_tag(tag: Tag) -> u64 {
    tag.0
}

/// Undoes [`number_of_tag`]. `None` if no tag has that number now.
#[must_use]
pub fn tag_from_number(number: u64) -> Option<Tag> {
    let tag = Tag(number);
    (tag == Tag::UNTAGGED || table().tag_in(tag.slot()) == Some(tag)).then_some(tag)
}

impl Tag {
    /// The tag with this name, which is made if there is none. The name is copied, and the tag
    /// lasts for good: for names that come and go, use an [`OwnedTag`].
    ///
    /// This takes a lock and looks the name up, so keep the result. With nearly
    /// [`MAX_NAMES`](Self::MAX_NAMES) tags in use, it also reads every running thread's counters.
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
        let hold = hold(name.as_ref())?;
        table().keep_for_good(*hold.tag());
        Ok(*hold.tag())
    }

    /// Every tag, in time that grows with the most that there have been at once.
    ///
    /// They come in the order that they were made, but a new one may take the place of one that is
    /// [forgotten](Self#forgotten-tags).
    pub fn all() -> impl Iterator<Item = Self> {
        let table = table();
        (0..table.len()).filter_map(|index| table.tag_in(Slot(index as u32)))
    }

    /// As [`all`](Self::all), less the tags that were idle for all of the last frame.
    pub(crate) fn in_use() -> impl Iterator<Item = Self> {
        table().in_use()
    }

    /// The name that it was made with.
    ///
    /// The text is then kept for good, even if the tag is forgotten. Formatting the tag with `{}`
    /// and [`OwnedTag::name`] keep nothing.
    #[must_use]
    pub fn name(self) -> &'static str {
        let Some(hold) = Hold::new(self) else { return lasting_text(FORGOTTEN) };
        let kept = hold.lasting_name().or_else(|| with_registry(|names| hold.keep_name(names)));
        kept.unwrap_or_else(|| handle_alloc_error(Layout::for_value(hold.name())))
    }

    pub(crate) fn with_name<R>(self, work: impl FnOnce(&str) -> R) -> R {
        work(Hold::new(self).as_ref().map_or(FORGOTTEN, Hold::name))
    }

    /// What the tag holds, has held at most, and how often it has allocated, in time that grows
    /// with the number of running threads.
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

    /// Sets the most that the tag should hold, or with `None` lifts the limit, in time that grows
    /// with the number of running threads.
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
