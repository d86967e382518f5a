//! A level's memory: one stack behind a lock, which is reset when the level unloads. This module
//! keeps invariant 2 of its parent.
#![forbid(unsafe_code)]

use std::fmt;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use mem_alloc::internal::{Owner, RecyclingStack, or_panic};
use mem_alloc::{AllocError, Stack, Stats, Virtual};
use mem_track::internal::lasting_text;
use mem_track::{OwnedTag, Tag, TagError};

use super::holders::Holders;
use super::shared_stack::SharedStack;
use super::{Mem, Source};

/// The memory of one level. Its containers can be stored and changed, and [`unload`](Self::unload)
/// frees all of it at once. If anything still holds that memory, unloading fails and names the
/// holder, so one level's data cannot leak into the next.
///
/// Give each part of the game its own named allocator with [`mem`](Self::mem). For data that
/// outlasts levels, use the subsystem's own [`Mem`]. For data that is built once and then only
/// read, a [`DoubleStack`](mem_alloc::DoubleStack) is faster, since it takes no lock.
///
/// Freed blocks are used again, so containers can grow and shrink for as long as the level lasts. A
/// block of up to 4 KiB serves the next request of its size and alignment, and takes a multiple of
/// its alignment and of 8 bytes. A larger one joins its free neighbours, and serves any request
/// that fits. So does a small one, once other sizes need its room or many are free. A call's time
/// grows only with the logarithm of the number of such holes, unless the level is full: it then
/// joins as many blocks as it must before it refuses. The pages of large holes go back to the OS within
/// seconds, unless they were [prefaulted](Self::prefault). Those among small blocks are found in later calls, and
/// between the frames of an [`Engine`](crate::Engine).
///
/// Threads that allocate at the same moment take turns at a lock. The first request that does not
/// fit prints a line that names its holder.
///
/// ```
/// use engine_facade::{Level, collections::Array};
///
/// let mut level = Level::with_capacity(1 << 16);
/// let walls = Array::from_elem_in(0u32, 100, level.mem("Terrain"));
/// assert_eq!(level.unload().unwrap_err().holders(), ["Terrain"]);
/// drop(walls);
/// level.unload()?;
/// assert_eq!(level.stats().used, 0);
/// # Ok::<(), engine_facade::UnloadError>(())
/// ```
pub struct Level {
    stack: Arc<SharedStack>,
    holders: Mutex<Holders>,
}

impl Level {
    /// A level that grows as it is used, as [`Stack::new`] does.
    ///
    /// # Panics
    ///
    /// If the OS refuses the address space.
    #[must_use]
    #[track_caller]
    pub fn new() -> Self {
        or_panic(Self::try_new())
    }

    /// As [`new`](Self::new), but a refusal is an error.
    pub fn try_new() -> Result<Self, AllocError> {
        Virtual::try_default().map(Self::on)
    }

    /// A level of exactly `bytes`.
    ///
    /// # Panics
    ///
    /// If the OS refuses the address space.
    #[must_use]
    #[track_caller]
    pub fn with_capacity(bytes: usize) -> Self {
        or_panic(Self::try_with_capacity(bytes))
    }

    /// As [`with_capacity`](Self::with_capacity), but a refusal is an error.
    pub fn try_with_capacity(bytes: usize) -> Result<Self, AllocError> {
        Virtual::try_new(bytes).map(Self::on)
    }

    fn on(backing: Virtual) -> Self {
        // The holders' tags count the blocks, so no tag counts the pages.
        let stack = Stack::with_backing(backing.owned_by(Owner::LENDERS));
        let stack = SharedStack::new(RecyclingStack::new(stack.named("level")));
        // An engine's search may keep this block a moment longer than the level, which is no leak of its maker's.
        let stack = Tag::UNTAGGED.scope(|| Arc::new(stack));
        Self { stack, holders: Mutex::default() }
    }

    /// The level's allocator for `holder`, who is named if it keeps the level from unloading.
    /// Calls with the same name share one account.
    ///
    /// The name is copied, and may be one that comes and goes: beyond 256 holders, the level drops
    /// the accounts of those that have no `Mem` and no block.
    ///
    /// # Panics
    ///
    /// If the name is new and [`Tag::MAX_NAMES`] tags are in use.
    #[must_use]
    #[track_caller]
    pub fn mem(&self, holder: impl AsRef<str>) -> Mem {
        or_panic(self.try_mem(holder))
    }

    /// As [`mem`](Self::mem), but a refusal is an error.
    pub fn try_mem(&self, holder: impl AsRef<str>) -> Result<Mem, TagError> {
        let holders = || self.holders.lock().unwrap_or_else(PoisonError::into_inner);
        let name = holder.as_ref();
        let tag = OwnedTag::try_new(name).or_else(|_| {
            holders().drop_idle(0);
            OwnedTag::try_new(name)
        })?;
        let make = |tag| Mem::with_source(tag, Source::Level(Arc::clone(&self.stack)));
        // The level keeps idle accounts for its next load, which is no leak of whoever first asked for them.
        Ok(Tag::UNTAGGED.scope(|| holders().find_or_add(tag, make)))
    }

    /// Frees everything, in time that grows with the number of holders and not with the bytes.
    ///
    /// The pages serve the next level if that loads soon, and otherwise go back to the OS as those of
    /// a dropped [`Virtual`](mem_alloc::Virtual) do. Those that were [prefaulted](Self::prefault) stay.
    ///
    /// If any [`Mem`] or block of this level is still alive, nothing changes and the error names the holders.
    pub fn unload(&mut self) -> Result<(), UnloadError> {
        let holders = self.holders.get_mut().unwrap_or_else(PoisonError::into_inner);
        let busy = holders.busy_names();
        if !busy.is_empty() {
            return Err(UnloadError { holders: busy, lasting: OnceLock::new() });
        }
        holders.drop_idle(Holders::KEPT);
        self.stack.reset();
        Ok(())
    }

    /// The level's use of its backing. Freed blocks count until those above them are freed too or
    /// their pages go back, and small ones may count until other sizes need their room.
    #[must_use]
    pub fn stats(&self) -> Stats {
        self.stack.lock().stats()
    }

    /// As [`Stack::prefault`], in time that grows with `bytes`.
    pub fn prefault(&mut self, bytes: usize) -> Result<(), AllocError> {
        self.stack.lock().prefault(bytes)
    }

    /// As [`Stack::trim`], in time that grows with `max_bytes`. It also finds the free pages
    /// between live blocks.
    pub fn trim(&mut self, max_bytes: usize) -> usize {
        self.stack.lock().trim(max_bytes)
    }
}

impl Default for Level {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Level").field("stats", &self.stats()).finish_non_exhaustive()
    }
}

/// A level that is still in use. It is unchanged.
#[derive(Clone)]
pub struct UnloadError {
    holders: Vec<String>,
    lasting: OnceLock<Vec<&'static str>>,
}

impl UnloadError {
    /// The names, as given to [`Level::mem`], of those who still hold the level's memory. It takes
    /// time that grows with their number.
    ///
    /// One copy of each name then stays for the rest of the process, as with [`Mem::name`].
    /// Printing the error keeps none.
    #[must_use]
    pub fn holders(&self) -> &[&'static str] {
        self.lasting.get_or_init(|| self.holders.iter().map(|name| lasting_text(name)).collect())
    }
}

impl PartialEq for UnloadError {
    fn eq(&self, other: &Self) -> bool {
        self.holders == other.holders
    }
}

impl Eq for UnloadError {}

impl fmt::Display for UnloadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "the level cannot unload: its memory is still held by {}",
            self.holders.join(", ")
        )
    }
}

mem_alloc::internal::debug_as_display!(UnloadError);

impl std::error::Error for UnloadError {}
