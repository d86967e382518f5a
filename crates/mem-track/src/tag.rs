//! A tag as a number. What can be done with one is in `names` and `current`.
//!
//! ```text
//! | 0: 24 bits | generation: 18 bits | slot: 22 bits |
//! ```
#![forbid(unsafe_code)]

/// Where a tag is in the table. Slot 0 never has one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Slot(pub(crate) u32);

impl Slot {
    pub(crate) const NONE: Self = Self(0);
    /// There are many more slots than [names in use](Tag::MAX_NAMES), since each thread can keep
    /// 256 tags that nobody uses from being forgotten. This is room for 16,000 such threads.
    pub(crate) const BITS: u32 = 22;

    #[inline(always)]
    pub(crate) fn index(self) -> usize {
        self.0 as usize
    }
}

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
/// [`OwnedTag`](crate::OwnedTag) or a `Mem` is forgotten some time after the last of those and its
/// last block are gone. A copy of it that is still around then counts as
/// [`UNTAGGED`](Self::UNTAGGED), has no figures, takes no budget, and is named `(forgotten)`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Tag(pub(crate) u64);

impl Tag {
    /// What a thread allocates under until it enters a tag.
    pub const UNTAGGED: Self = Self::in_slot(Slot(1), 0);
    /// The memory of the tracking tools themselves.
    pub(crate) const TOOLS: Self = Self::in_slot(Slot(2), 0);
    /// How many of a program's names can be in use at once: 65,533.
    pub const MAX_NAMES: usize = 65_533;

    /// The bits above these are 0, and a thread keeps its own figures there.
    pub(crate) const BITS: u32 = 40;
    pub(crate) const GENERATION_BITS: u32 = Self::BITS - Slot::BITS;

    /// The generation counts the tags that have had the slot before.
    pub(crate) const fn in_slot(slot: Slot, generation: u32) -> Self {
        Self((generation as u64) << Slot::BITS | slot.0 as u64)
    }

    /// The tag in the low bits of `word`.
    #[inline(always)]
    pub(crate) fn in_word(word: u64) -> Self {
        Self(word % (1 << Self::BITS))
    }

    #[inline(always)]
    pub(crate) const fn slot(self) -> Slot {
        Slot(self.0 as u32 % (1 << Slot::BITS))
    }

    /// A small number that no other tag has at the same time.
    #[doc(hidden)]
    #[inline]
    #[must_use]
    pub fn index(self) -> usize {
        self.slot().index()
    }
}
