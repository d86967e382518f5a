//! Making one pool's slots the same as another's. The invariants are the parent module's.

use super::{Columns, Slots, WORD_BITS};
use crate::backing::Span;
use crate::{AllocErrorKind, debug_checks};

impl Slots {
    /// How many slots have ever been used.
    #[inline]
    pub(in crate::pool) fn seen(&self) -> usize {
        self.seen
    }

    /// The generation word of a live slot, or `None` if it is vacant.
    #[inline]
    pub(in crate::pool) fn live_word(&self, index: usize) -> Option<u32> {
        // SAFETY: a generation below `fresh` is initialised (2).
        let word = (index < self.fresh).then(|| unsafe { self.generations().add(index).read() });
        word.filter(|word| !word.is_multiple_of(2))
    }

    /// Commits the first `slots` and unparks all, so that any of them may be written.
    pub(in crate::pool) fn prepare(&mut self, slots: usize) -> Result<(), AllocErrorKind> {
        if slots > self.capacity() {
            return Err(AllocErrorKind::Full);
        }
        if !self.columns.commit(slots) {
            return Err(AllocErrorKind::BackingRefused);
        }
        self.ready = self.columns.committed();
        self.unpark_all();
        let Columns { values, value, .. } = &self.columns;
        debug_checks::hide_in(values.span(), self.fresh * value.size()..slots * value.size());
        Ok(())
    }

    pub(in crate::pool) fn unpark_all(&mut self) {
        self.forget_discarded_after_reset();
        while self.parked != 0 {
            self.unpark();
        }
    }

    /// Takes over which slots are live, their generations, the order of the free ones and the salt.
    ///
    /// # Safety
    ///
    /// The slots that `source` has seen are [prepared](Self::prepare), its live ones are
    /// [retaken](Self::retake), and the caller makes the values agree.
    pub(in crate::pool) unsafe fn copy_from(&mut self, source: &Self) {
        let words = source.fresh.div_ceil(WORD_BITS);
        // SAFETY: what is read is initialised (2, 3, 4), and what is written is committed (1). No slot
        // is parked (5). A history may bring back any slot that was seen, so those get their words.
        unsafe {
            self.generations().copy_from_nonoverlapping(source.generations(), source.seen);
            self.free_stack().copy_from_nonoverlapping(source.free_stack(), source.free_len);
            self.live_bits().copy_from_nonoverlapping(source.live_bits(), words);
            self.live_bits().add(words).write_bytes(0, source.seen.div_ceil(WORD_BITS) - words);
            self.parked_bits().write_bytes(0, source.seen.div_ceil(WORD_BITS));
        }
        self.set_bounds(source.bounds());
        (self.spare, self.salt, self.seal) = (source.spare, source.salt, source.seal);
        (self.name, self.searched) = (source.name, 0);
        self.spare.key().inspect(|spare| self.retake(spare.index()));
    }

    /// The size of a backing for `capacity` slots like these, unless that overflows.
    pub(in crate::pool) fn backing_bytes(&self, capacity: usize) -> Option<usize> {
        Columns::backing_bytes(self.columns.value, capacity)
    }

    /// Moves the slots and their values to `span`, and stops using the old one.
    ///
    /// # Safety
    ///
    /// As for [`new`](Self::new). `span` needs no commit, and has the
    /// [bytes](Self::backing_bytes) for `capacity`, which is more than the present one.
    pub(in crate::pool) unsafe fn move_to(&mut self, span: Span, capacity: usize) {
        let (value, red_zone) = (self.columns.value, self.red_zone);
        // SAFETY: the caller's promise.
        let mut moved = unsafe { Self::new(span, value, red_zone, capacity, self.salt) };
        moved.prepare(self.seen).expect("the new span is larger");
        let (from, to) = (self.columns.values.base(), moved.columns.values.base());
        // SAFETY: the slots are prepared, and each live value is moved, since the old slots go.
        unsafe {
            moved.copy_from(self);
            if debug_checks::ENABLED {
                let size = value.size() - red_zone.bytes();
                self.cursor().fold_by_word((), |(), key| {
                    let offset = key.index() * value.size();
                    debug_checks::hand_out(to.add(offset), size)
                        .copy_from_nonoverlapping(from.add(offset), size);
                });
            } else {
                to.copy_from_nonoverlapping(from, self.fresh * value.size());
            }
        }
        moved.peak = self.peak;
        *self = moved;
    }
}
