//! The stack under a level, behind the lock at which its holders and an engine take turns.
#![forbid(unsafe_code)]

pub(crate) mod searches;

use std::alloc::Layout;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use mem_alloc::internal::{RecyclingStack, unforked};
use mem_track::internal::print_unlocked;

pub(super) struct SharedStack {
    stack: Mutex<RecyclingStack>,
    /// Since the last unloading.
    has_refused: AtomicBool,
    /// Whether it is on the list of [`searches`].
    is_enlisted: AtomicBool,
    /// Whether a thread has had to wait for the lock since an engine began its turn.
    is_wanted: AtomicBool,
}

impl SharedStack {
    pub(super) fn new(stack: RecyclingStack) -> Self {
        let (has_refused, is_enlisted, is_wanted) = Default::default();
        Self { stack: Mutex::new(stack), has_refused, is_enlisted, is_wanted }
    }

    /// Frees every block.
    pub(super) fn reset(&self) {
        self.lock().reset();
        self.has_refused.store(false, Relaxed);
    }

    /// Runs one call of the allocator. Then it sees to the pages that are free.
    #[inline]
    pub(super) fn with<R>(self: &Arc<Self>, call: impl FnOnce(&RecyclingStack) -> R) -> R {
        let mut stack = self.lock();
        let result = call(&stack);
        if stack.tend() && !self.is_enlisted.load(Relaxed) && searches::are_possible() {
            self.is_enlisted.store(searches::enlist(self), Relaxed);
        }
        result
    }

    fn note_delisted(&self) {
        self.is_enlisted.store(false, Relaxed);
    }

    /// An engine's turn, which gives way to any thread that wants the lock. The level's owner cannot know
    /// when the turn comes, and may `fork` in it, so the lock is only held for short errands.
    fn take_turn(&self, deadline: Option<Instant>) {
        self.is_wanted.store(false, Relaxed);
        let may_go_on =
            || !self.is_wanted.load(Relaxed) && deadline.is_some_and(|end| Instant::now() < end);
        let search_on = || self.stack.try_lock().is_ok_and(|mut stack| stack.search_on());
        while may_go_on() && unforked(search_on) == Some(true) {}
        unforked(|| {
            let Ok(mut stack) = self.stack.try_lock() else { return };
            if !stack.tend() && searches::delist(self) {
                self.note_delisted();
            }
        });
    }

    #[inline]
    pub(super) fn lock(&self) -> MutexGuard<'_, RecyclingStack> {
        self.stack.try_lock().unwrap_or_else(|refusal| {
            drop(refusal);
            self.is_wanted.store(true, Relaxed);
            // No user code runs under the lock, so a poisoned stack is still whole.
            self.stack.lock().unwrap_or_else(PoisonError::into_inner)
        })
    }

    /// An `Allocator`'s error holds nothing, so the container's panic cannot say this.
    #[cold]
    pub(super) fn explain_refusal(&self, holder: &str, layout: Layout) {
        let capacity = self.lock().stats().capacity;
        let (bytes, align, left) = (layout.size(), layout.align(), self.lock().left());
        // Padding may come before the block and after it.
        let most = layout.pad_to_align().size().saturating_add(align.max(size_of::<u64>()));
        // With room left, it was the tag's budget that refused, and that has said so.
        if most > left && !self.has_refused.swap(true, Relaxed) {
            print_unlocked(format_args!(
                "error: a level is full: \"{holder}\" asked for {bytes} bytes aligned to {align}, \
                 {left} of {capacity} left\n"
            ));
        }
    }
}

impl Drop for SharedStack {
    fn drop(&mut self) {
        if *self.is_enlisted.get_mut() {
            searches::delist(self);
        }
    }
}
