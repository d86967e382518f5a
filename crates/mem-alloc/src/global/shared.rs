//! What all threads share: each class's slabs, and the pages under them.
//!
//! Invariants:
//! 1. `classes[i]` is only ever used with class `i` and with `pages`.
//! 2. A class's lock may be held while the pages' is taken, never the other way round.
//! 3. A large block that the pages do not hold has a mapping of its own.

use core::alloc::Layout;
use core::ptr::NonNull;
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::class::Class;
use super::free_list::FreeList;
use super::mapping;
use super::pages::{Block, Pages};
use super::slabs::Slabs;
use crate::Stats;
use crate::lock::Lock;

/// Two cache lines, since x86-64 fetches them in pairs.
#[repr(align(128))]
struct Padded<T>(T);

pub(super) struct Shared {
    classes: [Padded<Lock<Slabs>>; Class::COUNT],
    pages: Lock<Pages>,
    /// Where the next trim goes on emptying the classes' stored batches.
    next_to_drain: AtomicUsize,
}

impl Shared {
    pub(super) const fn new() -> Self {
        Self {
            classes: [const { Padded(Lock::new(Slabs::EMPTY)) }; Class::COUNT],
            pages: Lock::new(Pages::UNRESERVED),
            next_to_drain: AtomicUsize::new(0),
        }
    }

    fn slabs(&self, class: Class) -> &Lock<Slabs> {
        &self.classes[class.index()].0
    }

    pub(super) fn base(&self) -> Option<NonNull<u8>> {
        self.pages.with(|pages| pages.base())
    }

    pub(super) fn take(&self, class: Class) -> Option<(FreeList, usize)> {
        // SAFETY: invariant 1.
        self.slabs(class).with(|slabs| unsafe { slabs.take(class, &self.pages) })
    }

    /// # Safety
    ///
    /// The list has `count` blocks of `class` from [`take`](Self::take), and is not used again.
    pub(super) unsafe fn give(&self, class: Class, list: FreeList, count: usize) {
        // SAFETY: the caller's promise and invariant 1.
        self.slabs(class).with(|slabs| unsafe {
            if count == class.batch() {
                slabs.give_batch(list, class, &self.pages);
            } else {
                slabs.give(list, class, &self.pages);
            }
        });
    }

    pub(super) fn allocate_large(&self, layout: Layout) -> Option<Block> {
        (self.pages.with(|pages| pages.allocate_if_spare(layout)))
            .or_else(|| Some(Block { start: mapping::map(layout)?, dirty: 0 }))
            .or_else(|| self.pages.with(|pages| pages.allocate(layout)))
    }

    /// # Safety
    ///
    /// `block` is from [`allocate_large`](Self::allocate_large), has this layout, and is not
    /// used again.
    pub(super) unsafe fn free_large(&self, block: NonNull<u8>, layout: Layout) {
        // SAFETY: the caller's promise and invariant 3.
        unsafe {
            if self
                .pages
                .with(|pages| pages.holds(block).then(|| pages.free(block, layout.size())))
                .is_none()
            {
                mapping::unmap(block, layout);
            }
        }
    }

    /// # Safety
    ///
    /// `block` is a live large block of `old` bytes. On success it is one of `new` bytes.
    pub(super) unsafe fn resize_large(
        &self,
        block: NonNull<u8>,
        old: usize,
        new: usize,
    ) -> Option<NonNull<u8>> {
        // SAFETY: the caller's promise.
        unsafe {
            self.pages
                .with(|pages| pages.holds(block).then(|| pages.resize_in_place(block, old, new))?)
        }
    }

    /// Puts stored batches back in their slabs, which may free those. Each class in turn gives
    /// one, for up to `most` turns.
    pub(super) fn drain_batches(&self, most: usize) {
        let first = self.next_to_drain.fetch_add(most, Relaxed);
        for class in (0..most).map(|turn| Class::nth(first.wrapping_add(turn))) {
            self.slabs(class).with(|slabs| {
                if let Some(batch) = slabs.take_batch() {
                    // SAFETY: the batch was this class's; invariant 1.
                    unsafe { slabs.give(batch, class, &self.pages) }
                }
            });
        }
    }

    pub(super) fn trim(&self, max_bytes: usize) -> usize {
        self.pages.with(|pages| pages.trim(max_bytes))
    }

    pub(super) fn trim_idle(&self, max_bytes: usize) -> usize {
        self.pages.with(|pages| pages.trim_idle(max_bytes))
    }

    pub(super) fn stats(&self) -> Stats {
        self.pages.with(|pages| pages.stats())
    }

    /// Takes every lock, so that a `fork` copies no change that is half made.
    #[cfg(unix)]
    pub(super) fn freeze(&self) {
        Class::all().for_each(|class| self.slabs(class).acquire());
        self.pages.acquire();
    }

    /// # Safety
    ///
    /// This thread has called [`freeze`](Self::freeze), here or in the parent process.
    #[cfg(unix)]
    pub(super) unsafe fn thaw(&self) {
        // SAFETY: the caller's promise.
        unsafe {
            self.pages.release();
            Class::all().for_each(|class| self.slabs(class).release());
        }
    }
}
