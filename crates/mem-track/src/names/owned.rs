//! A tag for a name that comes and goes.
#![forbid(unsafe_code)]

use std::fmt;
use std::ops::Deref;

use mem_alloc::internal::or_panic;

use super::hold;
use crate::table::{Hold, TagError};
use crate::tag::Tag;

/// Keeps a [`Tag`] for as long as it lives, where [`Tag::new`] keeps one for good. Use it for names
/// that come and go, such as those of zones or players. A `Mem` has one inside.
///
/// ```
/// use mem_track::{Limit, OwnedTag, Tag};
///
/// # let zones = if cfg!(miri) { 3 } else { 5000 };
/// for number in 0..zones {
///     let zone = OwnedTag::new(format!("zone {number}"));
///     zone.set_budget(Some(Limit::Warn(1 << 20)));
///     let _trees = zone.scope(|| vec![0u32; 100]);
/// }
/// assert!(Tag::all().count() < 2000);
/// ```
///
/// A tag is in use, and counts towards [`Tag::MAX_NAMES`], while it has an owner or a live block. A
/// `Level` owns up to 256 that its holders have left. After that the tag is idle: its name gives it back
/// with its budget and its figures while at least 512 more tags are made, unless there is no other room
/// for those. Then it may be [forgotten](Tag#forgotten-tags), and its name starts afresh.
///
/// [`Tag::name`], `Mem::name` and `UnloadError::holders` keep a name's text for good, once for each
/// name. Printing a tag or that error keeps nothing.
#[derive(Clone)]
pub struct OwnedTag(Hold);

static_assertions::assert_impl_all!(OwnedTag: Send, Sync);

impl OwnedTag {
    /// Owns the tag with this name, which is made if there is none. The name is copied.
    ///
    /// # Panics
    ///
    /// If the name is new and [`Tag::MAX_NAMES`] tags are in use.
    #[must_use]
    #[track_caller]
    pub fn new(name: impl AsRef<str>) -> Self {
        or_panic(Self::try_new(name))
    }

    /// As [`new`](Self::new), but a refusal is an error.
    pub fn try_new(name: impl AsRef<str>) -> Result<Self, TagError> {
        hold(name.as_ref()).map(Self)
    }

    /// Owns the tag that this thread allocates under now.
    #[must_use]
    pub fn current() -> Self {
        Self(Hold::or_untagged(Tag::current()))
    }

    /// The name that it was made with. Unlike [`Tag::name`], this keeps nothing for good.
    #[must_use]
    pub fn name(&self) -> &str {
        self.0.name()
    }
}

impl Deref for OwnedTag {
    type Target = Tag;

    #[inline]
    fn deref(&self) -> &Tag {
        self.0.tag()
    }
}

impl Drop for OwnedTag {
    fn drop(&mut self) {
        self.0.note_use();
    }
}

impl fmt::Display for OwnedTag {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl fmt::Debug for OwnedTag {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("OwnedTag").field(&self.name()).finish()
    }
}
