//! Which slots are live. This is the part of a pool that does not depend on its type.
//!
//! ```text
//! 0                        fresh              seen              capacity
//! | live, free or retired  | vacant by reset  | never used      |
//! ```
//!
//! A slot's generation goes up by one on each insert and each remove, from `origin` round to
//! `origin` again. There the slot is retired: it is never used again, so no key comes back.
//!
//! Invariants:
//! 1. `fresh <= ready <= capacity`, and slots below `ready` are committed in every column.
//! 2. `fresh <= seen`. Generations below `seen` are initialised, and never given back.
//! 3. Below `fresh`, a slot is live exactly if its generation is odd, and exactly if its bit is
//!    set. The other bits of those words are clear.
//! 4. The first `free_len` entries of the free stack are the slots below `fresh` that are neither
//!    live nor retired, once each. `retired` counts the retired slots below `fresh`.

use core::alloc::Layout;
use core::ptr::NonNull;

use super::columns::{Columns, WORD_BITS};
use super::cursor::Cursor;
use super::key::RawKey;
use crate::backing::Span;
use crate::{AllocError, Cause, Stats, unique};

pub(super) const KIND: &str = "pool";

pub(super) struct Slots {
    columns: Columns,
    fresh: usize,
    free_len: usize,
    retired: usize,
    seen: usize,
    ready: usize,
    peak: usize,
    origin: u32,
    pub(super) name: &'static str,
}

impl Slots {
    /// Up to `most` slots for values of one layout.
    ///
    /// # Safety
    ///
    /// `span` is for these slots alone, and its backing outlives them.
    pub(super) unsafe fn new(span: Span, value: Layout, most: usize) -> Self {
        // Multiples of the golden ratio stay as far from each other as a sequence can.
        const GOLDEN: u64 = 0x9E37_79B9_7F4A_7C15;
        let origin = (unique::next().wrapping_mul(GOLDEN) >> u32::BITS) as u32 & !1;
        let columns = Columns::new(span, value, most);
        let ready = columns.committed();
        let name = "";
        Self { columns, fresh: 0, free_len: 0, retired: 0, seen: 0, ready, peak: 0, origin, name }
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.fresh - self.free_len - self.retired
    }

    #[inline]
    pub(super) fn capacity(&self) -> usize {
        self.columns.capacity
    }

    /// The start of the values. It is aligned if there is any slot.
    #[inline]
    pub(super) fn values(&self) -> NonNull<u8> {
        self.columns.values.base()
    }

    #[inline]
    pub(super) fn is_live(&self, key: RawKey) -> bool {
        // SAFETY: a generation below `fresh` is initialised (2). A key's is odd, so live (3).
        key.index() < self.fresh
            && unsafe { self.generations().add(key.index()).read() } == key.generation()
    }

    /// A cursor at the first live slot.
    #[inline]
    pub(super) fn cursor(&self) -> Cursor {
        Cursor::new(self.bitmap(), self.generations(), self.fresh.div_ceil(WORD_BITS), self.len())
    }

    /// Makes a vacant slot live. The caller then fills it.
    #[inline]
    pub(super) fn claim(&mut self) -> Result<RawKey, Cause> {
        if self.free_len == 0 {
            self.add_free_slot()?;
        }
        self.free_len -= 1;
        // SAFETY: the entry is a vacant slot below `fresh` (4), so it has a generation (2) and a
        // word (3). It leaves the stack and gains an odd generation and its bit together.
        unsafe {
            let index = self.free_stack().add(self.free_len).read() as usize;
            let generation = self.generations().add(index);
            let key = RawKey::new(index, generation.read());
            generation.write(key.generation());
            *self.bitmap().add(index / WORD_BITS).as_ptr() |= 1 << (index % WORD_BITS);
            Ok(key)
        }
    }

    /// Makes a live slot vacant.
    ///
    /// # Safety
    ///
    /// `key` is live.
    #[inline]
    pub(super) unsafe fn release(&mut self, key: RawKey) {
        let (index, generation) = (key.index(), key.generation().wrapping_add(1));
        // SAFETY: a live slot is below `fresh` (3). It is not on the stack, so that has room (1, 4).
        unsafe {
            self.generations().add(index).write(generation);
            *self.bitmap().add(index / WORD_BITS).as_ptr() &= !(1 << (index % WORD_BITS));
            if generation == self.origin {
                core::hint::cold_path();
                self.retired += 1;
            } else {
                self.free_stack().add(self.free_len).write(index as u32);
                self.free_len += 1;
            }
        }
    }

    /// Makes every slot vacant. Their generations move on when they are next used.
    pub(super) fn reset(&mut self) {
        (self.fresh, self.free_len, self.retired) = (0, 0, 0);
    }

    /// Puts the next fresh slot on the free stack, which is empty.
    #[cold]
    fn add_free_slot(&mut self) -> Result<(), Cause> {
        loop {
            let index = self.fresh;
            if index == self.ready {
                self.commit_more()?;
            }
            let is_new = index == self.seen;
            self.seen += usize::from(is_new);
            self.fresh += 1;
            // SAFETY: the slot is committed (1) and, unless new, has a generation (2). That is
            // made even, and a word is cleared as its first slot comes below `fresh` (3).
            unsafe {
                if index.is_multiple_of(WORD_BITS) {
                    self.bitmap().add(index / WORD_BITS).write(0);
                }
                let generation = self.generations().add(index);
                let last = if is_new { self.origin } else { generation.read() };
                let vacant = last.wrapping_add(last % 2);
                generation.write(vacant);
                if is_new || vacant != self.origin {
                    self.peak = self.peak.max(self.fresh - self.retired);
                    self.free_stack().write(index as u32);
                    self.free_len = 1;
                    return Ok(());
                }
            }
            self.retired += 1;
        }
    }

    #[cold]
    #[inline(never)]
    fn commit_more(&mut self) -> Result<(), Cause> {
        if self.ready == self.capacity() {
            return Err(Cause::Full);
        }
        if !self.columns.commit(self.ready + 1) {
            return Err(Cause::BackingRefused);
        }
        self.ready = self.columns.committed();
        Ok(())
    }

    pub(super) fn prefault(&mut self, bytes: usize) -> Result<(), AllocError> {
        let Columns { value, capacity, .. } = self.columns;
        let slots = bytes.div_ceil(value.size().max(1)).min(capacity);
        let in_use = [self.fresh, self.fresh, self.seen, self.free_len];
        // SAFETY: these are the bounds of invariants 2, 3 and 4.
        let granted = unsafe { self.columns.prefault(in_use, slots) };
        self.ready = self.columns.committed();
        if granted { Ok(()) } else { Err(self.error(Cause::BackingRefused, slots)) }
    }

    pub(super) fn trim(&mut self, max_bytes: usize) -> usize {
        if self.len() == 0 {
            self.reset();
        }
        let in_use = self.fresh * self.columns.value.size();
        // SAFETY: no slot from `fresh` on is live, and the next line restores invariant 1.
        let given_back = unsafe { self.columns.values.trim(in_use, max_bytes) };
        self.ready = self.columns.committed();
        given_back
    }

    pub(super) fn stats(&self) -> Stats {
        let Columns { values, value, .. } = &self.columns;
        let (used, peak) = (self.len() * value.size(), self.peak * value.size());
        Stats::new(used, peak, values.committed(), values.len())
    }

    /// The error for a request of so many `slots`.
    #[cold]
    pub(super) fn error(&self, cause: Cause, slots: usize) -> AllocError {
        let Columns { value, capacity, .. } = self.columns;
        let left = capacity - self.len() - self.retired;
        let [asked, left, capacity] = [slots, left, capacity].map(|slots| slots * value.size());
        AllocError::new(KIND, cause, asked, value.align()).in_allocator(self.name, left, capacity)
    }

    #[inline]
    fn bitmap(&self) -> NonNull<u64> {
        self.columns.live.base().cast()
    }

    #[inline]
    fn generations(&self) -> NonNull<u32> {
        self.columns.generations.base().cast()
    }

    #[inline]
    fn free_stack(&self) -> NonNull<u32> {
        self.columns.free.base().cast()
    }
}
