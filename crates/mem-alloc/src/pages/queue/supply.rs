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
        // `claimed` is asked only now that the record has its index, so a commit that it misses takes
        // our lock and moves the front (4). A claim beyond `pages` was refused or is still under way,
        // and a front there might lie far from the owner's pages.
        if !fronts.iter().any(|front| front.part == part)
            && claimed().min(part.end) <= pages.end
            && fronts.try_reserve(1).is_ok()
        {
            fronts.push(Front::new(part.clone()));
            self.fronts += 1;
        }
        if let Some(front) = fronts.iter_mut().find(|front| front.part == part) {
            front.pass(pages);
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

#[cfg(all(test, not(miri)))]
mod tests {
    use super::*;
    use crate::os::Mapping;
    use crate::pages::record::{Kind, Owned};

    const STEP: usize = 128 << 10;
    const STEPS: usize = 12;
    const LEN: usize = 64 * STEP;

    /// Grows an allocator by a step in each frame, and says how many bytes are then idle just above
    /// it and in all. From the frame `refused_in` on, it has claimed half of its reservation in vain.
    fn grow(refused_in: usize) -> Option<[usize; 2]> {
        let record = Owned::new(Mapping::reserve(LEN)?, Kind::Guarded)?;
        let (mut queue, part) = (Queue::new(), record.mapping.pages().addresses());
        let mut end = part.start;
        for frame in 0..STEPS {
            let (grown, now) = (end..end + STEP, Moment(16 * frame as u32));
            let claimed = if frame < refused_in { grown.end } else { part.start + LEN / 2 };
            // SAFETY: only committed pages below `end` are used, and the record outlasts the queue.
            unsafe {
                let pages = record.pages(grown.clone());
                if queue.reclaim(&record, &grown, || os::commit(pages)) {
                    pages.start().write_bytes(7, STEP);
                    queue.announce(record.view(), part.clone(), &grown, now, || claimed);
                    end = grown.end;
                }
            }
            let mut entries_left = usize::MAX;
            while queue.supply(now, &mut entries_left) {}
            assert_eq!(queue.idle_in(&record, &(part.start..end)), 0);
        }
        let idle = [queue.idle_in(&record, &(end..end + 2 * STEP)), queue.idle_bytes];
        while queue.turn(None, usize::MAX).is_some() {}
        assert_eq!((queue.idle_bytes, queue.fronts, record.index()), (0, 0, None));
        let start = record.mapping.pages().start();
        // SAFETY: these bytes were committed and written above.
        assert!((0..end - part.start).step_by(4096).all(|at| unsafe { start.add(at).read() } == 7));
        Some(idle)
    }

    #[test]
    fn a_request_that_was_refused_does_not_move_the_supply_away_from_the_allocator() {
        let [near, all] = grow(STEPS).unwrap();
        assert!(near == all && (near != 0 || !cfg!(target_os = "linux")));
        assert_eq!([grow(STEPS / 2), grow(0)], [Some([near, all]), Some([0, 0])]);
    }

    #[test]
    fn whichever_call_the_system_refuses_only_committed_pages_above_the_allocator_are_idle() {
        let calls = os::faults::at_every_call(|| _ = grow(STEPS));
        assert!(calls > STEPS, "{calls}");
    }
}
