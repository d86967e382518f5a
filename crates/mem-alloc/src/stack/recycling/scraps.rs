//! Joining *scraps*: the freed blocks of a [`RecyclingStack`] that are too short to be holes by themselves.
//! Left on their lists, they would keep the holes on either side of them apart for good.
//!
//! A *pass* takes all the scraps off their lists and marks them, which shows those that lie together in a *run*.
//! A run is joined if it is long enough for a hole, or touches one or the top. The other scraps go back.
//!
//! The invariants are the parent module's, and:
//! 7. The lists of a pass are as those of `freed` are (2). Its marks are not taken until both are empty.

use core::cell::{Cell, RefCell};
use core::num::NonZeroUsize;
use core::ops::Range;

use super::holes::LEAST;
use super::marks::Marks;
use super::pages::{FEW, MARKED_AT_ONCE};
use super::{GRAIN, LARGEST, RecyclingStack, class, len_of_class};
use crate::api::Layout;
use crate::debug_checks::Record;

/// The size and alignment of each class that may be one of scraps.
const LAYOUTS: [(usize, usize); 4] = [(8, 8), (16, 8), (24, 8), (16, 16)];

/// A class, and the first block of its list or 0.
type Lists = [(usize, usize); LAYOUTS.len()];

#[derive(Debug, Default)]
pub(super) struct Scraps {
    /// How many are on the stack's lists.
    count: Cell<usize>,
    /// How much more is free than at the last pass, in blocks and pages. It may lie beside a scrap.
    news: Cell<usize>,
    /// Whether anything at all has been freed since then.
    has_news: Cell<bool>,
    pass: RefCell<Option<Pass>>,
}

#[derive(Debug)]
struct Pass {
    marks: Marks,
    /// Two walks over the same lists. The second begins when the first is over.
    to_mark: Lists,
    to_judge: Lists,
}

impl Scraps {
    #[inline]
    pub(super) fn note_listed(&self) {
        self.count.set(self.count.get() + 1);
        self.note_freed(0);
    }

    #[inline]
    pub(super) fn note_unlisted(&self) {
        self.count.set(self.count.get() - 1);
        self.note_taken(0);
    }

    /// Undoes [`note_freed`](Self::note_freed), so that steady churn makes no pass due.
    #[inline]
    pub(super) fn note_taken(&self, len: usize) {
        self.news.set(self.news.get().saturating_sub(1 + len / LARGEST));
    }

    /// A long range counts for more, since there is more to gain by joining it.
    #[inline]
    pub(super) fn note_freed(&self, len: usize) {
        self.news.set(self.news.get().saturating_add(1 + len / LARGEST));
        self.has_news.set(true);
    }

    /// Whether enough has been freed to pay for a pass.
    #[inline]
    pub(super) fn are_due(&self) -> bool {
        self.count.get() != 0 && self.news.get() > FEW + self.count.get() / 8
    }

    #[inline]
    pub(super) fn are_in_pass(&self) -> bool {
        self.pass.borrow().is_some()
    }
}

impl RecyclingStack {
    /// Goes on with a pass for some microseconds, or begins one if it is due. In a stack that `is_full`, one
    /// is due after any free. False if there was nothing to do.
    pub(super) fn join_scraps(&self, is_full: bool) -> bool {
        let (scraps, mut open) = (&self.scraps, self.scraps.pass.borrow_mut());
        let may_gain = scraps.count.get() != 0 && scraps.has_news.get();
        if open.is_none() && (scraps.are_due() || is_full && may_gain) {
            *open = self.begin_pass();
        }
        let Some(pass) = open.as_mut() else { return false };
        if !(0..MARKED_AT_ONCE).all(|_| self.mark_scrap(pass) || self.judge_scrap(pass)) {
            pass.marks.take().into_iter().for_each(|run| self.join_run(self.addresses(run)));
            open.take_if(|pass| pass.marks.is_empty());
        }
        true
    }

    /// `None` if there is no memory for the marks.
    fn begin_pass(&self) -> Option<Pass> {
        self.scraps.news.set(0);
        let marks = Marks::new(self.stack.arena().depth())?;
        let lists = LAYOUTS.map(|(size, align)| {
            let class = Layout::from_size_align(size, align).ok().and_then(class);
            class.filter(|_| size < LEAST).map_or((0, 0), |class| (class, self.freed[class].take()))
        });
        self.scraps.count.set(0);
        self.scraps.has_news.set(false);
        Some(Pass { marks, to_mark: lists, to_judge: lists })
    }

    /// Moves a walk of a pass on by one scrap, and gives that with its class.
    fn next_scrap(&self, lists: &mut Lists) -> Option<(Range<usize>, usize)> {
        let (class, first) = lists.iter_mut().find(|(_, first)| *first != 0)?;
        let (start, link) = (*first, self.whole(NonZeroUsize::new(*first)?).cast::<usize>());
        // SAFETY: the block is nobody's, and starts with a link (7).
        *first = unsafe { Record::at(link).read() };
        Some((start..start + len_of_class(*class), *class))
    }

    /// False if all are marked.
    fn mark_scrap(&self, pass: &mut Pass) -> bool {
        let next = self.next_scrap(&mut pass.to_mark);
        next.map(|(scrap, _)| pass.marks.mark(self.offsets(scrap))).is_some()
    }

    /// Puts a scrap back on its own list unless its run can be joined. False if none is left.
    fn judge_scrap(&self, pass: &mut Pass) -> bool {
        let Some((scrap, class)) = self.next_scrap(&mut pass.to_judge) else { return false };
        let start = NonZeroUsize::new(scrap.start).expect("a block is not at 0");
        let scrap = self.offsets(scrap);
        if !self.can_join(&self.addresses(pass.marks.around(scrap.clone()))) {
            pass.marks.unmark(scrap);
            // SAFETY: the scrap has left the pass, and is of this class (7).
            unsafe { self.link_freed(start, class) };
            self.scraps.count.set(self.scraps.count.get() + 1);
        }
        true
    }

    fn touches_hole(&self, run: &Range<usize>) -> bool {
        self.holes().ending_at(run.start).or_else(|| self.holes().starting_at(run.end)).is_some()
    }

    fn can_join(&self, run: &Range<usize>) -> bool {
        run.len() >= LEAST || run.end == self.top() || self.touches_hole(run)
    }

    /// `run` is scraps that have left the pass. What they touched when they were judged may be gone.
    fn join_run(&self, run: Range<usize>) {
        if run.len() >= LEAST || self.touches_hole(&run) {
            self.leave(self.holes().add(run.clone()), run);
            self.lower_top();
        } else if run.end == self.top() {
            // SAFETY: nobody owns the run, and it ends at the top.
            unsafe { self.free_top(run) };
        } else {
            // SAFETY: nobody owns the run, and it is whole grains.
            unsafe { self.list_scraps(run) };
        }
    }

    /// Has a range wait on the lists, cut into scraps. It may be empty.
    ///
    /// # Safety
    ///
    /// It is whole grains, which the stack counts as live and nobody owns.
    pub(super) unsafe fn list_scraps(&self, range: Range<usize>) {
        const LONGEST: usize = LEAST - GRAIN;
        self.retake(range.clone());
        for start in range.clone().step_by(LONGEST).filter_map(NonZeroUsize::new) {
            let len = LONGEST.min(range.end - start.get());
            let class = Layout::from_size_align(len, GRAIN).ok().and_then(class);
            // SAFETY: the caller's promise, and this is the class of its length.
            unsafe { self.push_freed(start, len, class.expect("a scrap is small")) };
        }
    }
}
