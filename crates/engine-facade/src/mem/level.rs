//! Bump-backed memory that is freed all at once. It keeps invariant 2 of the parent module.
#![forbid(unsafe_code)]

use std::alloc::Layout;
use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use mem_alloc::internal::RecyclingStack;
use mem_alloc::{AllocError, Stack, Stats};

use super::Mem;
use crate::track::stderr;

pub(super) struct SharedStack {
    stack: Mutex<RecyclingStack>,
    /// Since the last unloading.
    has_refused: AtomicBool,
}

impl SharedStack {
    #[inline]
    pub(super) fn lock(&self) -> MutexGuard<'_, RecyclingStack> {
        // No user code runs under the lock, so a poisoned stack is still whole.
        self.stack.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// An `Allocator`'s error holds nothing, so the container's panic cannot say this.
    #[cold]
    pub(super) fn explain_refusal(&self, holder: &str, layout: Layout) {
        let Stats { used, capacity, .. } = self.lock().stats();
        let (bytes, align, left) = (layout.size(), layout.align(), capacity - used);
        // Padding may come before the block and after it.
        let most = layout.pad_to_align().size().saturating_add(align.max(size_of::<u64>()));
        // With room left, it was the tag's budget that refused, and that has said so.
        if most > left && !self.has_refused.swap(true, Relaxed) {
            stderr::print(format_args!(
                "error: a level is full: \"{holder}\" asked for {bytes} bytes aligned to {align}, \
                 {left} of {capacity} left\n"
            ));
        }
    }
}

/// The memory of one level: its containers bump-allocate, and unloading frees it all in one go.
///
/// A freed block of up to 4 KiB serves the next request of its size and alignment, so lists and
/// maps can churn. Such a block takes a multiple of its alignment, and of 8 bytes. A larger one is
/// reused only if it is the newest, so give arrays their capacity up front. The first request that
/// does not fit prints a line that names its holder.
///
/// Threads that allocate at the same moment take turns at a lock.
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
    holders: Mutex<Vec<Mem>>,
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
        Self::on(Stack::new())
    }

    /// As [`new`](Self::new), but a refusal is an error.
    pub fn try_new() -> Result<Self, AllocError> {
        Stack::try_new().map(Self::on)
    }

    /// A level of exactly `bytes`.
    ///
    /// # Panics
    ///
    /// If the OS refuses the address space.
    #[must_use]
    #[track_caller]
    pub fn with_capacity(bytes: usize) -> Self {
        Self::on(Stack::with_capacity(bytes))
    }

    /// As [`with_capacity`](Self::with_capacity), but a refusal is an error.
    pub fn try_with_capacity(bytes: usize) -> Result<Self, AllocError> {
        Stack::try_with_capacity(bytes).map(Self::on)
    }

    fn on(stack: Stack) -> Self {
        let stack = Mutex::new(RecyclingStack::new(stack.named("level")));
        let stack = Arc::new(SharedStack { stack, has_refused: AtomicBool::new(false) });
        Self { stack, holders: Mutex::default() }
    }

    /// The level's allocator for `holder`, who is named if it keeps the level from unloading.
    /// Calls with the same name share one account.
    #[must_use]
    pub fn mem(&self, holder: &'static str) -> Mem {
        let mut holders = self.holders.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(mem) = holders.iter().find(|mem| mem.name() == holder) {
            return mem.clone();
        }
        let mem = Mem::with_source(holder, Some(Arc::clone(&self.stack)));
        holders.push(mem.clone());
        mem
    }

    /// Frees everything, ready for the next level. If any [`Mem`] or block of this level is still
    /// alive, nothing changes and the error names the holders.
    pub fn unload(&mut self) -> Result<(), UnloadError> {
        let all = self.holders.get_mut().unwrap_or_else(PoisonError::into_inner);
        let holders: Vec<_> = all
            .iter_mut()
            .filter_map(|mem| {
                // `get_mut` also orders other threads' last writes before the reset.
                let idle = Arc::get_mut(&mut mem.0).is_some() && mem.usage().live == 0;
                (!idle).then(|| mem.name())
            })
            .collect();
        if !holders.is_empty() {
            return Err(UnloadError { holders });
        }
        self.stack.lock().reset();
        self.stack.has_refused.store(false, Relaxed);
        Ok(())
    }

    /// The level's use of its backing. Freed blocks still count, but for the newest.
    #[must_use]
    pub fn stats(&self) -> Stats {
        self.stack.lock().stats()
    }

    /// As [`Stack::prefault`].
    pub fn prefault(&mut self, bytes: usize) -> Result<(), AllocError> {
        self.stack.lock().prefault(bytes)
    }

    /// As [`Stack::trim`].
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
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UnloadError {
    holders: Vec<&'static str>,
}

impl UnloadError {
    /// The names given to [`Level::mem`] whose memory is still alive.
    #[must_use]
    pub fn holders(&self) -> &[&'static str] {
        &self.holders
    }
}

impl fmt::Display for UnloadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "the level cannot unload: its memory is still held by {}",
            self.holders.join(", ")
        )
    }
}

impl std::error::Error for UnloadError {}
