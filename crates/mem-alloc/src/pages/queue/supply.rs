//! The fronts of the queue's entries, and the system calls that bring in the pages above them. The
//! invariants are the parent module's.

use core::ops::Range;

use super::Queue;
use crate::os;
use crate::pages::front::Front;
use crate::pages::record::{Record, View};
use crate::pages::step::Moment;
use crate::pages::touch::{SAMPLE_STRIDE, touch};

impl Queue {
    /// Notes that the owner of `part` has grown by `pages`.
    ///
    /// # Safety
    ///
    /// `part` is whole pages of the reservation. Until it is [withdrawn](Self::withdraw), its pages
    /// from the address that `claimed` gives are dead, and each is reclaimed before it is used.
    pub(in crate::pages) unsafe fn announce(
        &mut self,
        record: View,
        part: Range<usize>,
        pages: &Range<usize>,
        now: Moment,
        claimed: impl FnOnce() -> usize,
    ) {
        let Some(index) = self.enter(record) else { return };
        let fronts = &mut self.entries[index].fronts;
        if !fronts.iter().any(|front| front.part == part) && fronts.try_reserve(1).is_ok() {
            fronts.push(Front::new(part.clone()));
            self.fronts += 1;
        }
        if let Some(front) = fronts.iter_mut().find(|front| front.part == part) {
            // Asked only now that the record has its index: any later commit takes our lock (4).
            front.pass(&(part.start..claimed()));
            front.note_growth(pages, now);
        }
    }

    pub(in crate::pages) fn withdraw(&mut self, record: &Record, part: &Range<usize>) {
        if let Some(index) = record.index() {
            self.retain_fronts(index, |front| front.part != *part);
        }
    }

    pub(super) fn retain_fronts(&mut self, index: usize, keep: impl FnMut(&Front) -> bool) {
        let fronts = &mut self.entries[index].fronts;
        self.fronts -= fronts.len();
        fronts.retain(keep);
        self.fronts += fronts.len();
    }

    /// Supplies one slice to the entry that spare time has reached, or else moves on. False once it
    /// has passed `entries_left` of them, or if none has a front.
    pub(in crate::pages) fn supply(&mut self, now: Moment, entries_left: &mut usize) -> bool {
        *entries_left = self.entries.len().min(*entries_left);
        if self.fronts == 0 || *entries_left == 0 {
            return false;
        }
        let index = self.supply_cursor % self.entries.len();
        let mut fronts = 0..self.entries[index].fronts.len();
        if !fronts.any(|front| self.supply_front(index, front, now).is_some()) {
            (self.supply_cursor, *entries_left) = (index + 1, *entries_left - 1);
        }
        true
    }

    /// `None` if the front lacks nothing, or nothing can be done for it.
    fn supply_front(&mut self, index: usize, front: usize, now: Moment) -> Option<()> {
        let (entry, page) = (&mut self.entries[index], os::page_size());
        let record = entry.record;
        // SAFETY: a front asks about whole pages of its part, and at least one.
        let resident = |pages| os::resident_bytes(unsafe { record.pages(pages) });
        let wanted = entry.fronts[front].wanted(now, page, resident);
        let (start, stride) = (entry.idle.end_of_stretch(wanted.start), SAMPLE_STRIDE * page);
        if start >= wanted.end {
            // Pages that are still wanted do not grow old.
            _ = wanted.is_empty() || self.edit(index, |idle| idle.insert(wanted, now));
            return None;
        }
        let slice = start..wanted.end.min(start.saturating_add(stride - start % stride));
        let touched = slice.start + if start.is_multiple_of(stride) { page } else { 0 }..slice.end;
        // SAFETY: these are whole pages of the front's part and lie above its end, so they are dead (4).
        unsafe {
            os::commit(record.pages(slice.clone())).then_some(())?;
            if !self.edit(index, |idle| idle.insert(slice.clone(), now)) {
                record.decommit(record.pages(slice).dead());
                return None;
            } else if !touched.is_empty() {
                touch(record.pages(touched).dead());
            }
        }
        Some(())
    }
}
