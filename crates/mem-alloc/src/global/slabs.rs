//! The shared part of one size class: whole batches, and the slabs that have free blocks.
//!
//! ```text
//! | block | block | block | never used       | header |      one slab, aligned to its size
//! ```
//!
//! Invariants:
//! 1. A slab is one block of the pages, and holds blocks of one class. Its header is reached only
//!    under that class's lock.
//! 2. `out` counts the slab's blocks that are neither on its `free` list nor beyond `fresh`.
//! 3. A slab is on the `open` list exactly while it has such a block.
//! 4. Each list in `batches[..stored]` has exactly one batch of the class's blocks.

use core::alloc::Layout;
use core::num::NonZeroUsize;
use core::ptr::NonNull;

use super::class::Class;
use super::free_list::FreeList;
use super::pages::Pages;
use crate::lock::Lock;

const SLAB: usize = 64 << 10;
/// Short of the pages' own tag, so that slabs lie end to end.
const SLAB_LAYOUT: Layout = match Layout::from_size_align(SLAB - 16, SLAB) {
    Ok(layout) => layout,
    Err(_) => unreachable!(),
};
const HEADER_OFFSET: usize = SLAB - 64;
/// Linking new blocks touches their pages, so a class that is hardly used takes only this much.
const CARVED_AT_ONCE: usize = 4 << 10;
pub(super) const MOST_BATCHES: usize = 8;

type Link = Option<NonNull<Header>>;

struct Header {
    free: FreeList,
    previous: Link,
    next: Link,
    fresh: usize,
    out: usize,
}

static_assertions::const_assert!(HEADER_OFFSET + size_of::<Header>() <= SLAB_LAYOUT.size());

impl Header {
    fn is_open(&self, class: Class) -> bool {
        !self.free.is_empty() || self.fresh + class.size() <= HEADER_OFFSET
    }
}

pub(super) struct Slabs {
    open: Link,
    stored: usize,
    /// The store has overflowed, and nothing was taken since.
    shrinking: bool,
    batches: [FreeList; MOST_BATCHES],
}

// SAFETY: the headers go with the lock that guards this (1).
unsafe impl Send for Slabs {}

impl Slabs {
    pub(super) const EMPTY: Self =
        Self { open: None, stored: 0, shrinking: false, batches: [FreeList::EMPTY; MOST_BATCHES] };

    /// From one block up to a batch, and how many. `None` if there is no memory.
    ///
    /// # Safety
    ///
    /// `class` and `pages` are the same in every call on these slabs.
    pub(super) unsafe fn take(
        &mut self,
        class: Class,
        pages: &Lock<Pages>,
    ) -> Option<(FreeList, usize)> {
        self.shrinking = false;
        if let Some(batch) = self.take_batch() {
            return Some((batch, class.batch()));
        }
        // SAFETY: an open slab's header is ours (1), and its free and fresh blocks are unused (2).
        unsafe {
            let slab = match self.open {
                Some(slab) => slab,
                None => self.open_new(pages)?,
            };
            let header = &mut *slab.as_ptr();
            let mut list = header.free;
            let (mut count, rest) = list.split_after(class.batch());
            header.free = rest;
            if count == 0 {
                let size = class.size();
                count = CARVED_AT_ONCE
                    .div_ceil(size)
                    .min(class.batch())
                    .min((HEADER_OFFSET - header.fresh) / size);
                let first = slab.cast::<u8>().sub(HEADER_OFFSET - header.fresh);
                (0..count).rev().for_each(|index| list.push(first.add(index * size)));
                header.fresh += count * size;
            }
            header.out += count;
            if !header.is_open(class) {
                self.close(slab);
            }
            Some((list, count))
        }
    }

    pub(super) fn take_batch(&mut self) -> Option<FreeList> {
        self.stored = self.stored.checked_sub(1)?;
        Some(self.batches[self.stored])
    }

    /// # Safety
    ///
    /// As for [`give`](Self::give), and the list is exactly one batch.
    pub(super) unsafe fn give_batch(&mut self, batch: FreeList, class: Class, pages: &Lock<Pages>) {
        if let Some(place) = self.batches.get_mut(self.stored).filter(|_| !self.shrinking) {
            (*place, self.stored) = (batch, self.stored + 1);
            return;
        }
        // Each stored block may be all that keeps a slab, so a class that shrinks empties its store.
        self.shrinking = true;
        for batch in [Some(batch), self.take_batch()].into_iter().flatten() {
            // SAFETY: the caller's promise, now or when the batch was stored.
            unsafe { self.give(batch, class, pages) };
        }
    }

    /// Puts each block back in its slab. A slab that this empties can then serve any size.
    ///
    /// # Safety
    ///
    /// As for [`take`](Self::take), from which the blocks came. The list is not used again.
    pub(super) unsafe fn give(&mut self, mut list: FreeList, class: Class, pages: &Lock<Pages>) {
        // SAFETY: a block lies in a slab of this class (1), and has the whole heap's provenance.
        unsafe {
            while let Some(block) = list.pop() {
                let start = block.addr().get() & !(SLAB - 1);
                let slab = block
                    .with_addr(NonZeroUsize::new_unchecked(start + HEADER_OFFSET))
                    .cast::<Header>();
                let header = &mut *slab.as_ptr();
                let was_open = header.is_open(class);
                header.free.push(block);
                header.out -= 1;
                let is_empty = header.out == 0;
                match (was_open, is_empty) {
                    (false, false) => self.open(slab),
                    (true, true) => self.close(slab),
                    _ => {}
                }
                if is_empty {
                    pages.with(|pages| {
                        pages.free(slab.cast::<u8>().sub(HEADER_OFFSET), SLAB_LAYOUT.size());
                    });
                }
            }
        }
    }

    fn open_new(&mut self, pages: &Lock<Pages>) -> Option<NonNull<Header>> {
        let start = pages.with(|pages| pages.allocate(SLAB_LAYOUT))?.start;
        // SAFETY: the block is new and holds a header, aligned, at this offset.
        unsafe {
            let slab = start.add(HEADER_OFFSET).cast();
            slab.write(Header {
                free: FreeList::EMPTY,
                previous: None,
                next: None,
                fresh: 0,
                out: 0,
            });
            self.open(slab);
            Some(slab)
        }
    }

    /// # Safety
    ///
    /// `slab` is ours and is not on the open list.
    unsafe fn open(&mut self, slab: NonNull<Header>) {
        let next = self.open.replace(slab);
        // SAFETY: both headers are ours (1).
        unsafe {
            ((*slab.as_ptr()).previous, (*slab.as_ptr()).next) = (None, next);
            if let Some(next) = next {
                (*next.as_ptr()).previous = Some(slab);
            }
        }
    }

    /// # Safety
    ///
    /// `slab` is on the open list.
    unsafe fn close(&mut self, slab: NonNull<Header>) {
        // SAFETY: it and its neighbours are ours (1).
        unsafe {
            let Header { previous, next, .. } = *slab.as_ptr();
            match previous {
                Some(previous) => (*previous.as_ptr()).next = next,
                None => self.open = next,
            }
            if let Some(next) = next {
                (*next.as_ptr()).previous = previous;
            }
        }
    }
}
