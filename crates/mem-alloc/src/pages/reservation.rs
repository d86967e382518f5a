//! Addresses that the layer has given to one owner.
//!
//! Invariants:
//! 1. A `Reservation` outlasts every use of its [`Pages`], and then hands its record to the layer.
//! 2. Pages that are idle in the queue are reclaimed from it before they are used again.
//! 3. Tiles that were left are retaken before they are used again, and before the reservation goes.

use core::ops::Range;
use core::ptr::NonNull;
use core::sync::atomic::Ordering::Relaxed;

use super::idle::IDLE_FOR;
use super::layer::{Layer, begin_step};
use super::ledger::Owner;
use super::payer::{Need, Payer};
use super::record::{Owned, View};
use super::step::{Moment, Occasion, Step};
use super::tiles::Tiles;
use super::{Contents, Return, huge};
use crate::os::{self, DeadPages, PageRange};

/// It is `None` only while it is being dropped.
#[derive(Debug)]
pub(crate) struct Reservation(Option<Owned>);

/// A view of a reservation, through which its parts are committed and left. Each method takes
/// pages of that same reservation.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Pages(View);

impl Reservation {
    /// `len` is whole pages, and at least one. With [`Contents::Zeroes`] this waits for no lock.
    pub(crate) fn new(len: usize, contents: Contents) -> Option<Self> {
        let (layer, is_any) = (Layer::get(), contents == Contents::Any);
        let adopt = || layer.with_queue(|queue| queue.adopt(len))?;
        let reserve = || layer.addresses.reserve(len);
        let after_flush =
            || (len <= os::address_limit() && layer.release_abandoned()).then(reserve)?;
        let warm = (is_any && layer.has_abandoned()).then(adopt).flatten();
        let record = warm.or_else(reserve).or_else(after_flush)?;
        huge::apply_switch(record.mapping.pages(), len);
        record.owner.store(Owner::ALLOCATORS.0, Relaxed);
        record.bill.address_to(Payer::NOBODY);
        record.may_wait.store(is_any, Relaxed);
        record.last_retired.store(0, Relaxed);
        Some(Self(Some(record)))
    }

    fn record(&self) -> &Owned {
        self.0.as_ref().expect("a reservation has its record until it is dropped")
    }

    pub(crate) fn base(&self) -> NonNull<u8> {
        self.record().mapping.pages().start()
    }

    /// # Safety
    ///
    /// Invariant 1.
    pub(crate) unsafe fn pages(&self) -> Pages {
        // SAFETY: the caller's promise. The queue's copy of the view ends when we abandon the record.
        Pages(unsafe { self.record().view() })
    }

    /// Call this before anything is committed.
    pub(crate) fn set_owner(&mut self, owner: Owner) {
        self.record().owner.store(owner.0, Relaxed);
        self.set_payer(if owner.has_payer() { Payer::current() } else { Payer::NOBODY });
    }

    /// Call this before anything is committed.
    pub(crate) fn set_payer(&mut self, payer: Payer) {
        self.record().bill.address_to(payer);
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        if let Some(record) = self.0.take() {
            record.bill.waive();
            Layer::get().abandon(record);
        }
    }
}

impl Pages {
    /// Makes pages usable, and keeps what is in them. False if the OS refuses. A reservation of
    /// [`Contents::Zeroes`] waits for a lock only if it has had idle pages.
    pub(crate) fn commit(self, pages: PageRange<'_>) -> bool {
        let (layer, record, len) = (Layer::get(), self.0, pages.len());
        // Invariant 2. `commit` runs under the queue's lock, so no page goes back just after it.
        let reclaim = |commit: &dyn Fn() -> bool| {
            let locked = |_| layer.with_queue(|it| it.reclaim(&record, &pages.addresses(), commit));
            record.index().and_then(locked).unwrap_or_else(commit)
        };
        if reclaim(&|| false) {
            return true;
        }
        // The heap commits far ahead, under a lock that every thread needs. It is never dropped, so
        // it adds nothing to what piles up.
        if record.owner.load(Relaxed) != Owner::GLOBAL_HEAP.0 {
            layer.make_way_for(len, record.may_wait.load(Relaxed));
        }
        let commit = || reclaim(&|| os::commit(pages));
        // Near a limit, what is refused may be what idle pages hold.
        let may_help = || len <= layer.ledger.bytes(Owner::IDLE);
        commit() || may_help() && layer.flush(usize::MAX, false) != 0 && commit()
    }

    /// Gives back, now, pages of which none is idle.
    pub(crate) fn decommit(self, pages: DeadPages<'_>) {
        self.0.decommit(pages);
    }

    /// Makes committed pages idle. They stay dead until their next commit. If nothing would come to
    /// give them back, they go now, unless this happens in a loop.
    pub(crate) fn retire(self, pages: DeadPages<'_>, comes_back: Return) {
        let (layer, now) = (Layer::get(), Layer::get().pace.now());
        let is_loop = now.since(Moment(self.0.last_retired.swap(now.0, Relaxed))) < IDLE_FOR;
        let waits = layer.pace.is_driven()
            || comes_back == Return::Certain
            || comes_back == Return::Unknown && is_loop;
        let is_idle = waits && layer.with_queue(|it| it.retire(self.0, pages, now)) == Some(true);
        // A reservation that is being dropped is about to be released whole.
        if !is_idle && comes_back != Return::Never {
            self.decommit(pages);
        }
    }

    /// Lets upkeep discard these whole tiles until they are retaken (3). Says whether any is new.
    pub(crate) fn leave(self, tiles: DeadPages<'_>) -> bool {
        !self.0.tiles.get().is_some_and(|table| table.are_all_left(&tiles.addresses()))
            && Layer::get().with_queue(|queue| queue.leave(self.0, tiles)) == Some(true)
    }

    /// Takes back the tiles that these addresses touch, and says whether any was left. Only then does
    /// it wait for a lock.
    #[inline]
    pub(crate) fn retake(self, addresses: Range<usize>) -> bool {
        let Some(table) = self.0.tiles.get().filter(|table| table.is_any_left(&addresses)) else {
            return false;
        };
        // If the lock is never to be had, nothing is ever discarded again.
        let gone = Layer::get().with_queue(|_| table.retake(&addresses)).unwrap_or(0);
        Layer::get().ledger.change(Owner(self.0.owner.load(Relaxed)), 0, gone);
        true
    }

    /// The bytes of the tiles that have been discarded, and not retaken since.
    pub(crate) fn gone(self) -> usize {
        self.0.tiles.get().map_or(0, Tiles::gone_bytes)
    }

    /// Discards up to `max_bytes` of the tiles that wait, and says how many.
    pub(crate) fn flush_tiles(self, max_bytes: usize) -> usize {
        let (layer, mut given) = (Layer::get(), 0);
        while self.0.tiles.get().is_some_and(Tiles::is_any_waiting)
            && let Some(turn) = layer.take_turn(true, |queue| {
                queue.discard_tiles(self.0.index()?, None, Step::TURN_BYTES.min(max_bytes - given))
            })
        {
            given += layer.account(turn);
        }
        given
    }

    /// Says that the owner of `part` has just grown by the addresses `grown`, so that spare time can
    /// supply the pages that come next.
    ///
    /// # Safety
    ///
    /// Until `part` is [withdrawn](Self::withdraw), each of its pages from the address that `claimed`
    /// gives is dead until it is committed. A commit that `claimed` misses must see all that this
    /// thread did before it was called.
    pub(crate) unsafe fn announce(
        self,
        part: PageRange<'_>,
        grown: Range<usize>,
        claimed: impl FnOnce() -> usize,
    ) {
        let (layer, now) = (Layer::get(), Layer::get().pace.now());
        if self.0.may_wait.load(Relaxed) && layer.pace.has_spare_time(now) {
            // SAFETY: the caller's promise. A commit that sees the record's index reclaims (2).
            layer.with_queue(|it| unsafe {
                it.announce(self.0, part.addresses(), &grown, now, claimed);
            });
        }
    }

    /// Nothing more is supplied to `part` until it is announced again.
    pub(crate) fn withdraw(self, part: PageRange<'_>) {
        if self.0.index().is_some() {
            Layer::get().with_queue(|queue| queue.withdraw(&self.0, &part.addresses()));
        }
    }

    /// Does a step of upkeep if one is due, and says whether this reservation may have idle pages.
    pub(crate) fn tick(self) -> bool {
        if let Some(mut step) = begin_step(Occasion::Reset) {
            Layer::get().give_back(&mut step);
        }
        self.0.index().is_some()
    }

    /// How many bytes of these pages are idle.
    pub(crate) fn idle_in(self, pages: PageRange<'_>) -> usize {
        let count = |_| Layer::get().with_queue(|queue| queue.idle_in(&self.0, &pages.addresses()));
        self.0.index().and_then(count).unwrap_or(0)
    }

    /// Gives back up to `max_bytes` of what is idle among these pages, and says how many.
    pub(crate) fn flush(self, pages: PageRange<'_>, max_bytes: usize) -> usize {
        let (pages, mut given) = (pages.addresses(), 0);
        while let Some(bytes) = Layer::get().take_turn(true, |queue| {
            queue.give_back(self.0.index()?, &pages, None, Step::TURN_BYTES.min(max_bytes - given))
        }) {
            given += bytes;
        }
        given
    }

    pub(crate) fn payer(self) -> Payer {
        self.0.bill.payer()
    }

    /// Has the payer pay for `bytes` that are about to be committed. False if its budget refuses.
    pub(crate) fn charge(self, bytes: usize, need: Need) -> bool {
        self.0.bill.charge(bytes, need)
    }

    /// Gives back a charge for bytes that were not committed after all.
    pub(crate) fn refund(self, bytes: usize) {
        self.0.bill.refund(bytes);
    }

    /// Refunds all that was charged, and charges no more.
    pub(crate) fn waive(self) {
        self.0.bill.waive();
    }

    /// Notes in the ledger that a part of this reservation has gone from `old` bytes to `new`. What
    /// it has lost is refunded, and what it has gained was [charged](Self::charge) beforehand.
    pub(crate) fn count(self, old: usize, new: usize) {
        self.refund(old.saturating_sub(new));
        let owner = Owner(self.0.owner.load(Relaxed));
        Layer::get().ledger.change(owner, old, new);
    }
}
