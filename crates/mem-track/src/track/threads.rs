//! Which [`Thread`] is this thread's, and how it passes to a later one.
//!
//! Each is in a *record*, which a thread can have two claims on:
//!
//! - Its *seat*, which every copy of Keel finds by a key of the system's. The system gives the seat
//!   up as the thread ends, with no code of Keel's, which may have been unloaded by then.
//! - The *shortcut*, a native thread local that makes the fast path quick. Only the executable's
//!   copy has one, since it needs a destructor.
//!
//! An ending thread can still allocate after it has lost either claim, and systems differ in which
//! goes first. So a record is free only once both are gone.
//!
//! Invariants:
//! 1. A thread uses a record's `thread` only while it has a claim on it, but for the tallies, which
//!    are `Sync`. Whoever holds a vacant seat has its claim, but leaves the record alone while the
//!    shortcut's claim stands.
//! 2. A first claim is made only on a record that has none, and a second only by the same thread.

use std::cell::Cell;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU8, AtomicU64};

use mem_alloc::internal::{NATIVE_THREAD_LOCALS, PerThread, Tenant, is_permanent};

use super::lasting::{self, Link};
use super::ledger::{self, Tallies};
use super::state;
use super::thread::{Thread, as_tools};

const SEAT: u8 = 1;
const SHORTCUT: u8 = 2;

#[repr(C)]
struct Record {
    thread: Thread,
    claims: AtomicU8,
    next: Link<Record>,
}

// SAFETY: one thread at a time uses what is not `Sync` (1, 2), and the claims order their turns.
// Nothing in it is tied to the thread that wrote it.
unsafe impl Sync for Record {}

impl Record {
    fn release(&self, claim: u8) {
        if claim == SHORTCUT || self.claims.load(Acquire) == SEAT {
            ledger::close_all(&self.thread.tallies);
        }
        self.claims.fetch_and(!claim, Release);
    }
}

struct Seat(Cell<Option<&'static Record>>);

impl Seat {
    fn clear(&self) {
        if let Some(record) = self.0.take() {
            record.release(SEAT);
        }
    }
}

impl Tenant for Seat {
    fn new() -> Self {
        Self(Cell::new(None))
    }

    fn move_in(&self) {
        self.clear();
    }
}

pub(super) struct Threads {
    seats: PerThread<Seat>,
    /// A list of about as many records as the most threads that have been alive at once.
    first: Link<Record>,
    next_number: AtomicU64,
}

impl Threads {
    pub(super) fn new() -> Self {
        Self { seats: PerThread::new(), first: Link::new(), next_number: AtomicU64::new(0) }
    }

    fn records(&self) -> impl Iterator<Item = &'static Record> + use<> {
        std::iter::successors(self.first.get(), |record| record.next.get())
    }

    /// Every thread's, and the empty ones that wait for a thread.
    pub(super) fn tallies(&self) -> impl Iterator<Item = &'static Tallies> + use<> {
        self.records().map(|record| &record.thread.tallies)
    }

    /// Settles for one thread, if that has ended. Each call looks at the next.
    pub(super) fn settle_next_ended(&'static self) {
        self.seats.visit_next_vacant(Seat::clear);
    }

    /// Lets go of the tags that only the tallies of this thread and of ended ones hold.
    pub(super) fn release_tags(&'static self) {
        self.seats.visit_vacant(Seat::clear);
        with(|thread| thread.iter().for_each(|thread| ledger::close_all(&thread.tallies)));
    }

    #[cold]
    fn claim(&self, claim: u8) -> Option<&'static Record> {
        let is_ours = |record: &&Record| {
            record.claims.load(Relaxed) == 0
                && record.claims.compare_exchange(0, claim, Acquire, Relaxed).is_ok()
        };
        let record = self.records().find(is_ours).or_else(|| self.add_record(claim))?;
        record.thread.begin(self.next_number.fetch_add(1, Relaxed));
        Some(record)
    }

    fn add_record(&self, claim: u8) -> Option<&'static Record> {
        let (thread, claims) = (Thread::new(), AtomicU8::new(claim));
        let record = lasting::leak(Record { thread, claims, next: Link::new() })?;
        loop {
            let first = self.first.get();
            record.next.set(first);
            if self.first.replace(first, record) {
                return Some(record);
            }
        }
    }
}

thread_local! {
    static OWN: Cell<Option<&'static Record>> = const { Cell::new(None) };
    /// Set once the thread has had its chance of a shortcut.
    static HAS_ASKED: Cell<bool> = const { Cell::new(false) };
    static LEAVER: Leaver = const { Leaver };
}

struct Leaver;

impl Drop for Leaver {
    fn drop(&mut self) {
        if let Some(record) = OWN.take() {
            record.release(SHORTCUT);
        }
    }
}

/// Runs `work` with this thread's state, or with `None` if there is no memory for that.
#[inline(always)]
pub(super) fn with<R>(work: impl FnOnce(Option<&Thread>) -> R) -> R {
    // Claims are lost only in destructors of their own, so this one outlasts `work` (1).
    work(shortcut().or_else(find).map(|record| &record.thread))
}

/// As [`with`], but with `None` also if the thread has no shortcut. It makes no call.
#[inline(always)]
pub(super) fn with_shortcut<R>(work: impl FnOnce(Option<&Thread>) -> R) -> R {
    work(shortcut().map(|record| &record.thread))
}

/// As [`with`], for a little `work` that is worth compiling twice to keep a call off its path.
#[inline(always)]
pub(super) fn with_quickly<R>(work: impl FnOnce(Option<&Thread>) -> R) -> R {
    #[cold]
    #[inline(never)]
    fn slowly<R>(work: impl FnOnce(Option<&Thread>) -> R) -> R {
        with(work)
    }

    match shortcut() {
        Some(record) => work(Some(&record.thread)),
        None => slowly(work),
    }
}

#[inline(always)]
fn shortcut() -> Option<&'static Record> {
    if NATIVE_THREAD_LOCALS { OWN.get() } else { None }
}

#[cold]
#[inline(never)]
fn find() -> Option<&'static Record> {
    let threads = &state::get().threads;
    let seated = threads.seats.with(|seat| {
        let Seat(record) = seat?;
        record.set(record.get().or_else(|| threads.claim(SEAT)));
        record.get()
    });
    if is_permanent() && !HAS_ASKED.replace(true) {
        // Where there are no keys there are no seats, and no libraries either.
        let record = seated.or_else(|| threads.claim(SHORTCUT))?;
        record.claims.fetch_or(SHORTCUT, Relaxed);
        OWN.set(Some(record));
        // Registering the destructor may allocate.
        as_tools(|| LEAVER.with(|_| ()));
        return Some(record);
    }
    seated
}

#[cfg(test)]
mod tests {
    use std::{ptr, thread};

    use super::*;
    use crate::Tag;

    #[test]
    fn a_record_passes_on_only_once_both_claims_are_gone_and_then_starts_afresh() {
        static THREADS: std::sync::LazyLock<Threads> = std::sync::LazyLock::new(Threads::new);
        for [first, last] in [[SEAT, SHORTCUT], [SHORTCUT, SEAT]] {
            let record = THREADS.claim(SEAT | SHORTCUT).unwrap();
            let number = record.thread.number.get();
            record.thread.entered.set(record.thread.entered.get().and(Tag::TOOLS));
            record.release(first);
            assert!(!ptr::eq(THREADS.claim(SEAT).unwrap(), record));
            record.release(last);
            assert!(ptr::eq(THREADS.claim(SEAT).unwrap(), record));
            assert!(record.thread.tag() == Tag::UNTAGGED && record.thread.number.get() != number);
        }
    }

    #[test]
    #[cfg_attr(any(miri, target_family = "wasm"), ignore = "too slow, and needs threads")]
    fn threads_that_end_leave_their_records_to_later_ones() {
        let count = || state::get().threads.records().count();
        let before = count();
        (0..300).for_each(|_| _ = thread::spawn(Tag::current).join().unwrap());
        // Other tests' threads take records too.
        assert!(count() < before + 100, "{before}, then {}", count());
    }
}
