//! What stands in for the layer where there is none. Each item does what its namesake does, but
//! goes straight to the OS, so no page is ever idle and no step is ever due.

use core::ops::Range;
use core::ptr::NonNull;

use super::ledger::Owner;
use super::payer::{Need, Payer};
#[cfg(feature = "std")]
use super::step::{Moment, Occasion, Step};
use super::{Contents, Return};
use crate::os::{self, DeadPages, Mapping, PageRange};

#[derive(Debug)]
pub(crate) struct Reservation(Mapping);

#[derive(Clone, Copy, Debug)]
pub(crate) struct Pages(());

impl Reservation {
    pub(crate) fn new(len: usize, _: Contents) -> Option<Self> {
        Mapping::reserve(len).map(Self)
    }

    pub(crate) fn base(&self) -> NonNull<u8> {
        self.0.pages().start()
    }

    pub(crate) unsafe fn pages(&self) -> Pages {
        Pages(())
    }

    pub(crate) fn set_owner(&mut self, _: Owner) {}

    pub(crate) fn set_payer(&mut self, _: Payer) {}
}

impl Pages {
    pub(crate) fn commit(self, pages: PageRange<'_>) -> bool {
        os::commit(pages)
    }

    pub(crate) fn decommit(self, pages: DeadPages<'_>) {
        os::decommit(pages);
    }

    pub(crate) fn retire(self, pages: DeadPages<'_>, comes_back: Return) {
        if comes_back != Return::Never {
            self.decommit(pages);
        }
    }

    pub(crate) fn leave(self, _: DeadPages<'_>) -> bool {
        false
    }

    pub(crate) fn retake(self, _: Range<usize>) -> bool {
        false
    }

    pub(crate) fn gone(self) -> usize {
        0
    }

    pub(crate) fn flush_tiles(self, _: usize) -> usize {
        0
    }

    pub(crate) unsafe fn announce(
        self,
        _: PageRange<'_>,
        _: Range<usize>,
        _: impl FnOnce() -> usize,
    ) {
    }

    pub(crate) fn withdraw(self, _: PageRange<'_>) {}

    pub(crate) fn tick(self) -> bool {
        false
    }

    pub(crate) fn idle_in(self, _: PageRange<'_>) -> usize {
        0
    }

    pub(crate) fn flush(self, _: PageRange<'_>, _: usize) -> usize {
        0
    }

    pub(crate) fn payer(self) -> Payer {
        Payer::NOBODY
    }

    pub(crate) fn charge(self, _: usize, _: Need) -> bool {
        true
    }

    pub(crate) fn refund(self, _: usize) {}

    pub(crate) fn waive(self) {}

    pub(crate) fn count(self, _: usize, _: usize) {}
}

#[derive(Debug, Default)]
pub(crate) struct Ticker(());

impl Ticker {
    pub(crate) fn is_due(&self) -> bool {
        true
    }

    pub(crate) fn skip_ahead(&self) -> usize {
        0
    }

    pub(crate) fn work(&self, _: Pages, _: bool, _: &mut dyn FnMut() -> bool) -> bool {
        false
    }

    pub(crate) fn search_on(&self, _: impl FnOnce() -> bool) -> bool {
        false
    }

    pub(crate) fn end_surplus(&self) {}
}

#[cfg(target_has_atomic = "64")]
pub(crate) fn exclusively<R>(_: impl FnOnce() -> R) -> Option<R> {
    None
}

/// There is no `fork` here.
pub fn unforked<R>(errand: impl FnOnce() -> R) -> Option<R> {
    Some(errand())
}

/// No limit on addresses is known here.
#[must_use]
pub fn fair_share() -> usize {
    usize::MAX
}

#[cfg(feature = "std")]
pub(crate) fn release_later(_: Mapping) {}

#[cfg(feature = "std")]
pub(crate) fn make_way_for(_: usize) {}

#[cfg(feature = "std")]
pub(crate) fn release_abandoned() -> bool {
    false
}

#[cfg(feature = "std")]
pub(crate) fn begin_step(_: Occasion) -> Option<Step> {
    None
}

#[cfg(feature = "std")]
pub(crate) fn give_back(_: &mut Step) {}

#[cfg(feature = "std")]
pub(crate) fn supply(_: &mut Step) {}

#[cfg(feature = "std")]
pub(crate) fn now() -> Moment {
    Moment(0)
}

#[cfg(feature = "std")]
pub(crate) fn flush(_: usize) -> usize {
    0
}

#[cfg(feature = "std")]
pub(crate) fn count(_: Owner, _: usize, _: usize) {}

/// There is no clock here.
pub fn with_clock_stopped<R>(test: impl FnOnce() -> R) -> R {
    test()
}

/// Nothing is counted here.
#[must_use]
pub fn committed_by(_: Owner) -> usize {
    0
}

/// A promise to do upkeep, of which there is none here.
#[derive(Debug)]
pub struct Driver(());

impl Driver {
    /// Makes the promise.
    #[must_use]
    pub fn start() -> Self {
        Self(())
    }

    /// Whether something will come to give idle pages back.
    #[must_use]
    pub fn is_any() -> bool {
        false
    }

    /// Keeps the promise until [`end_kept`](Self::end_kept).
    #[cfg(all(feature = "std", not(loom)))]
    pub(crate) fn keep(self) {}

    #[cfg(all(feature = "std", not(loom)))]
    pub(crate) fn end_kept() {}
}
