//! The layer's state, which all copies of Keel in the process share, and its upkeep.
//!
//! Invariant:
//! 1. The queue's lock is taken only through `with_queue` and `try_with_queue`. A thread that holds
//!    another lock of a `fork` handler's uses only the second, since handlers run in any order.
//!    The locks of [`unforked`] and [`exclusively`] are the exception: our own handler takes those first.

use core::mem::ManuallyDrop;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::Instant;

use super::addresses::Addresses;
use super::idle::IDLE_FOR;
use super::ledger::{Ledger, Owner};
use super::pace::Pace;
use super::queue::{Queue, Turn};
use super::record::{Kind, Owned};
use super::step::{Moment, Occasion, Step};
use crate::lock::Lock;
use crate::os::process_exit::is_process_exiting;
use crate::os::{self, Mapping};
use crate::process::{ForkGuard, ForkHandler, Freeze, ProcessWide};

/// While dropped reservations hold more than this, whoever commits new pages first gives back as
/// many of theirs. So a program that drops faster than upkeep follows does not grow.
const MOST_ABANDONED: usize = 128 << 20;

pub(super) struct Layer {
    pub(super) addresses: Addresses,
    pub(super) ledger: Ledger,
    pub(super) pace: Pace,
    queue: Lock<Queue>,
    shelves: Lock<()>,
    errands: Lock<()>,
    /// A copy of the queue's figure, to read without its lock.
    abandoned_bytes: AtomicUsize,
    fork_guard: ForkGuard,
}

// SAFETY: the name is only used here, and the layer holds numbers and pointers to its own memory.
static LAYER: ProcessWide<Layer> = unsafe {
    ProcessWide::new("pages", || Layer {
        addresses: Addresses::default(),
        ledger: Ledger::default(),
        pace: Pace::new(),
        queue: Lock::new(Queue::new()),
        shelves: Lock::new(()),
        errands: Lock::new(()),
        abandoned_bytes: AtomicUsize::new(0),
        fork_guard: ForkGuard::default(),
    })
};

impl ForkHandler for Layer {
    fn before() {
        LAYER.get().fork_guard.freeze(LAYER.get());
    }

    fn after() {
        LAYER.get().fork_guard.thaw(LAYER.get());
    }
}

impl Freeze for Layer {
    fn freeze(&self) {
        self.errands.acquire();
        self.shelves.acquire();
        self.queue.acquire();
    }

    unsafe fn thaw(&self) {
        // SAFETY: the caller's promise.
        unsafe {
            self.queue.release();
            self.shelves.release();
            self.errands.release();
        }
    }
}

impl Layer {
    #[inline]
    pub(super) fn get() -> &'static Self {
        LAYER.get()
    }

    /// Threads that race here each register, so none takes a lock that no handler guards.
    fn guard_forks(&self) {
        static IS_GUARDED: AtomicBool = AtomicBool::new(false);
        if !IS_GUARDED.load(Acquire) {
            self.fork_guard.handlers.register::<Self>();
            IS_GUARDED.store(true, Release);
        }
    }

    /// `None` if the process's exit has ended the lock's holder.
    pub(super) fn with_queue<R>(&self, work: impl FnOnce(&mut Queue) -> R) -> Option<R> {
        self.guard_forks();
        let locked = |_: &Self| self.queue.with(|queue| self.with_sums(queue, work));
        (!self.queue.is_orphaned()).then(|| self.fork_guard.enter(self, locked))
    }

    fn try_with_queue<R>(&self, work: impl FnOnce(&mut Queue) -> R) -> Option<R> {
        self.guard_forks();
        self.queue.try_with(|queue| self.with_sums(queue, work))
    }

    /// One of many turns in a row, between which every other thread must get the lock. If
    /// `may_wait` is false, it is `None` when another thread has the lock or wants it.
    pub(super) fn take_turn<R>(
        &self,
        may_wait: bool,
        work: impl FnOnce(&mut Queue) -> Option<R>,
    ) -> Option<R> {
        if !may_wait {
            return self.try_with_queue(work)?;
        }
        self.fork_guard.enter(self, |_| self.queue.let_others_in());
        self.with_queue(work)?
    }

    fn with_sums<R>(&self, queue: &mut Queue, work: impl FnOnce(&mut Queue) -> R) -> R {
        let (before, result) = (queue.idle_bytes, work(queue));
        self.ledger.change(Owner::IDLE, before, queue.idle_bytes);
        self.abandoned_bytes.store(queue.abandoned_bytes, Relaxed);
        result
    }

    /// Notes what a turn did, and says how many bytes it gave back.
    pub(super) fn account(&self, turn: Turn) -> usize {
        turn.released.inspect(|&len| self.addresses.note_released(len));
        turn.taken_from.inspect(|&owner| self.ledger.change(owner, turn.given, 0));
        turn.given
    }

    pub(super) fn has_abandoned(&self) -> bool {
        self.abandoned_bytes.load(Relaxed) != 0
    }

    /// Gives back what has been idle for long enough. It waits for no other thread.
    pub(super) fn give_back(&self, step: &mut Step) {
        let now = step.now;
        while let Some(Some(turn)) = self.try_with_queue(|queue| {
            queue.is_due(now).then(|| queue.turn(Some(now), step.turn()?))?
        }) {
            step.note_given(self.account(turn));
        }
    }

    /// Gives back up to `max_bytes` of idle pages whatever their age, and says how many. The lock
    /// is free between two system calls. If `may_wait` is false, it stops when another thread has it.
    pub(super) fn flush(&self, max_bytes: usize, may_wait: bool) -> usize {
        let (mut given, mut is_first) = (0, true);
        while max_bytes - given >= os::page_size()
            && let Some(turn) = self.take_turn(may_wait, |queue| {
                if core::mem::take(&mut is_first) {
                    queue.rewind();
                }
                queue.turn(None, Step::TURN_BYTES.min(max_bytes - given))
            })
        {
            given += self.account(turn);
        }
        given
    }

    /// Releases the reservations that have no owner, and says whether there were any. It stops if
    /// another thread has the lock.
    pub(super) fn release_abandoned(&self) -> bool {
        let turn = || self.try_with_queue(Queue::release_one_abandoned)?;
        core::iter::from_fn(turn).fold(false, |_, turn| {
            self.account(turn);
            true
        })
    }

    /// Call this before `len` new bytes are committed. Unless it `may_wait`, it stops when another
    /// thread has the lock.
    pub(super) fn make_way_for(&self, len: usize, may_wait: bool) {
        let mut given = 0;
        while given < len
            && self.abandoned_bytes.load(Relaxed) > MOST_ABANDONED
            && let Some(turn) = self.take_turn(may_wait, |queue| {
                queue.turn_on_abandoned(Step::TURN_BYTES.min(len - given))
            })
        {
            given += self.account(turn);
        }
    }

    /// Releases a reservation, which may wait in the queue until its idle pages are gone.
    pub(super) fn abandon(&self, record: Owned) {
        if record.index().is_none() {
            return self.addresses.note_released(record.len());
        }
        // Others cannot ask us for addresses, so only a small part of them may be waiting.
        let (is_driven, room) = (self.pace.is_driven(), os::address_limit() / 8);
        // If the lock is never to be had, the queue still points at the record, so it must stay.
        let record = ManuallyDrop::new(record);
        let turn = self.with_queue(|queue| {
            let may_wait = is_driven && queue.abandoned_len + record.len() <= room;
            queue.abandon(ManuallyDrop::into_inner(record), may_wait)
        });
        self.account(turn.unwrap_or_default());
    }
}

/// The step that is due now, if any.
pub(crate) fn begin_step(occasion: Occasion) -> Option<Step> {
    (!is_process_exiting()).then(|| Layer::get().pace.begin(occasion, Instant::now()))?
}

/// Gives back what has been idle for long enough, as far as the step goes.
pub(crate) fn give_back(step: &mut Step) {
    Layer::get().give_back(step);
}

/// Brings in the pages that growing allocators will soon want, if the step is one of spare time. It
/// waits for no other thread.
pub(crate) fn supply(step: &mut Step) {
    let (now, mut entries_left) = (step.now, usize::MAX);
    let mut turn = |queue: &mut Queue| queue.supply(now, &mut entries_left);
    while step.is_spare()
        && step.turn().is_some()
        && Layer::get().try_with_queue(&mut turn) == Some(true)
    {}
}

/// Runs `work` while no other thread is in this call, and none can `fork`. It is for the shelves of the
/// pools that threads share. `None` if the process's exit has ended a thread that was in it.
pub(crate) fn exclusively<R>(work: impl FnOnce() -> R) -> Option<R> {
    let layer = Layer::get();
    layer.guard_forks();
    let locked = |layer: &Layer| layer.shelves.with(|()| work());
    (!layer.shelves.is_orphaned()).then(|| layer.fork_guard.enter(layer, locked))
}

/// Runs `errand` while no thread can `fork`. It is for short work under a lock that is another thread's, which
/// that thread's child would find held. `None` at once if another errand is under way, or a `fork` waits.
///
/// The errand must not panic, nor use the global allocator, whose locks the `fork` may hold already.
pub fn unforked<R>(errand: impl FnOnce() -> R) -> Option<R> {
    let layer = Layer::get();
    layer.guard_forks();
    layer.errands.try_with(|()| errand())
}

pub(crate) fn now() -> Moment {
    Layer::get().pace.now()
}

/// Whether upkeep has had a step since `moment`. It reads no clock.
#[inline]
pub(super) fn has_stepped_since(moment: Moment) -> bool {
    Layer::get().pace.has_stepped_since(moment)
}

/// Runs `test` as an infinitely fast machine would: no page grows old, no step becomes due, and all
/// growth is a burst. The clock is the whole process's, so this is for a test that runs alone.
pub fn with_clock_stopped<R>(test: impl FnOnce() -> R) -> R {
    Layer::get().pace.stop_at(Some(Instant::now()));
    let result = test();
    Layer::get().pace.stop_at(None);
    result
}

/// Moves the clock on, for a test that runs alone.
#[cfg(all(test, not(miri)))]
pub(crate) fn skip_time(millis: u32) {
    Layer::get().pace.lead.fetch_add(millis, Relaxed);
}

/// Gives back up to `max_bytes` of idle pages now, whatever their age, and says how many.
pub(crate) fn flush(max_bytes: usize) -> usize {
    Layer::get().flush(max_bytes, true)
}

/// The most that the next default reservation may take.
#[must_use]
pub fn fair_share() -> usize {
    Layer::get().addresses.fair_share()
}

/// Call this before a block with a reservation of its own gets `len` new bytes, with no lock held.
pub(crate) fn make_way_for(len: usize) {
    Layer::get().make_way_for(len, true);
}

/// Releases the reservations that have no owner, and says whether there were any.
pub(crate) fn release_abandoned() -> bool {
    Layer::get().release_abandoned()
}

/// Releases a block that has a reservation of its own, in the steps of upkeep.
pub(crate) fn release_later(block: Mapping) {
    let layer = Layer::get();
    let Some(record) = layer.addresses.take(block, Kind::Block) else { return };
    // No owner will come back for these pages, so they count as old already.
    let since = Moment(layer.pace.now().0.wrapping_sub(IDLE_FOR));
    // SAFETY: the mapping was given up, and its record goes to the queue next.
    let (view, pages) = unsafe { (record.view(), record.mapping.pages().dead()) };
    layer.with_queue(|queue| queue.retire(view, pages, since));
    layer.abandon(record);
}

/// Notes in the ledger that something outside any reservation has gone from `old` bytes to `new`.
pub(crate) fn count(owner: Owner, old: usize, new: usize) {
    Layer::get().ledger.change(owner, old, new);
}

/// The bytes that an owner has committed, in the whole process.
#[must_use]
pub fn committed_by(owner: Owner) -> usize {
    Layer::get().ledger.bytes(owner)
}

/// A promise to do upkeep now and then. While there is one, pages that become idle wait for that.
/// Dropping the last gives them all back.
#[derive(Debug)]
pub struct Driver(());

impl Driver {
    /// Makes the promise.
    #[must_use]
    pub fn start() -> Self {
        Layer::get().guard_forks();
        Layer::get().pace.drivers.fetch_add(1, Relaxed);
        Self(())
    }

    /// Whether something will come to give idle pages back.
    #[must_use]
    pub fn is_any() -> bool {
        Layer::get().pace.is_driven()
    }

    /// Keeps the promise until [`end_kept`](Self::end_kept).
    pub(crate) fn keep(self) {
        core::mem::forget(self);
    }

    pub(crate) fn end_kept() {
        drop(Self(()));
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        if Layer::get().pace.drivers.fetch_sub(1, Relaxed) == 1 {
            Layer::get().pace.forget_loop();
            flush(usize::MAX);
        }
    }
}
