//! Joining *scraps*: the freed blocks of a [`RecyclingStack`] that are too short to be holes by themselves.
//! Left on their lists, they would keep the holes on either side of them apart for good.
//!
//! A *pass* takes all the scraps off their lists. Those that touch a hole or the top are joined to it, and
//! the others go back. If there are many, it first marks them all, to find those that make a hole together.
//!
//! The invariants are the parent module's, and:
//! 7. The lists of a pass are as those of `freed` are (2). Its marks are not taken until both are empty.

use core::cell::{Cell, RefCell};
use core::num::NonZeroUsize;
use core::ops::Range;

use super::holes::LEAST;
use super::marks::Marks;
use super::pages::{FEW, MANY, MARKED_AT_ONCE};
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
    /// About how many frees since the last pass may have given a scrap a free neighbour,
    news: Cell<usize>,
    /// and whether any has.
    has_news: Cell<bool>,
    pass: RefCell<Option<Pass>>,
}

#[derive(Debug)]
struct Pass {
    marks: Option<Marks>,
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

    /// Scraps that come and go are no news.
    #[inline]
    pub(super) fn note_taken(&self) {
        self.count.set(self.count.get() - 1);
        self.news.set(self.news.get().saturating_sub(1));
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
        self.count.get() > FEW && self.news.get() > FEW + self.count.get() / 8
    }

    #[inline]
    pub(super) fn are_in_pass(&self) -> bool {
        self.pass.borrow().is_some()
    }
}

impl RecyclingStack {
    /// Goes on with a pass for some microseconds, or begins one if it is due. In a stack that `is_full`, one
    /// is due whenever it may gain anything. False if there was nothing to do.
    pub(super) fn join_scraps(&self, is_full: bool) -> bool {
        let (scraps, mut open) = (&self.scraps, self.scraps.pass.borrow_mut());
        let may_gain = scraps.count.get() != 0 && scraps.has_news.get();
        if open.is_none() && (scraps.are_due() || is_full && may_gain) {
            *open = Some(self.begin_pass(is_full || scraps.count.get() > MANY));
        }
        let Some(pass) = open.as_mut() else { return false };
        if !(0..MARKED_AT_ONCE).all(|_| self.mark_scrap(pass) || self.judge_scrap(pass)) {
            match pass.marks.as_mut().filter(|marks| !marks.is_empty()) {
                Some(marks) => _ = marks.take().map(|run| self.join_run(self.addresses(run))),
                None => *open = None,
            }
        }
        true
    }

    fn begin_pass(&self, with_marks: bool) -> Pass {
        let lists = LAYOUTS.map(|(size, align)| {
            let class = Layout::from_size_align(size, align).ok().and_then(class);
            class.filter(|_| size < LEAST).map_or((0, 0), |class| (class, self.freed[class].take()))
        });
        self.scraps.count.set(0);
        self.scraps.news.set(0);
        self.scraps.has_news.set(false);
        let marks = with_marks.then(|| Marks::new(self.stack.raw.capacity())).flatten();
        let to_mark = if marks.is_some() { lists } else { Lists::default() };
        Pass { marks, to_mark, to_judge: lists }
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
        let next = self.next_scrap(&mut pass.to_mark).zip(pass.marks.as_mut());
        next.map(|((scrap, _), marks)| marks.mark(self.offsets(scrap))).is_some()
    }

    /// Puts a scrap back on its own list unless it can be joined. False if none is left.
    fn judge_scrap(&self, pass: &mut Pass) -> bool {
        let Some((scrap, class)) = self.next_scrap(&mut pass.to_judge) else { return false };
        let run = pass.marks.as_ref().map(|marks| marks.around(self.offsets(scrap.clone())));
        if !self.can_join(&run.map_or(scrap.clone(), |run| self.addresses(run))) {
            pass.marks.iter_mut().for_each(|marks| marks.unmark(self.offsets(scrap.clone())));
            let start = NonZeroUsize::new(scrap.start).expect("a block is not at 0");
            // SAFETY: the scrap has left the pass, and is of this class (7).
            unsafe { self.link_freed(start, class) };
            self.scraps.count.set(self.scraps.count.get() + 1);
        } else if pass.marks.is_none() {
            self.join_run(scrap);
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
            unsafe { self.list_scrap(run) };
        }
    }

    /// Has a range that is too short for a hole wait on a list, unless it is empty.
    ///
    /// # Safety
    ///
    /// It is whole grains, which the stack counts as live and nobody owns.
    pub(super) unsafe fn list_scrap(&self, scrap: Range<usize>) {
        if let Some(start) = NonZeroUsize::new(scrap.start)
            && let Some(class) = Layout::from_size_align(scrap.len(), GRAIN).ok().and_then(class)
        {
            self.retake(scrap.clone());
            // SAFETY: the caller's promise, and this is the class of its length.
            unsafe { self.push_freed(start, scrap.len(), class) };
        }
    }
}
