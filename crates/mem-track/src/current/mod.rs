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
#![forbid(unsafe_code)]

mod installed;
mod scope;

use std::cell::Cell;

pub use installed::NotTracked;
use mem_alloc::internal::{NATIVE_THREAD_LOCALS, PerThread, ProcessWide, Tenant, is_permanent};
pub use scope::{TagScope, with_scoped};
pub(crate) use scope::{as_tools, set_in_tools};

use crate::base::process_wide;
use crate::ledger;
use crate::threads::{Claim, Record, Tallies, Thread, records};

/// How many ended threads one frame settles for, at most. Each takes about a microsecond.
const ENDED_PER_FRAME: usize = 32;

struct Seat(Cell<Option<&'static Record>>);

impl Seat {
    /// Says whether there was a record to give up.
    fn clear(&self) -> bool {
        self.0.take().inspect(|record| record.release(Claim::Seat, ledger::close_all)).is_some()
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

#[inline]
fn seats() -> &'static PerThread<Seat> {
    static SEATS: ProcessWide<PerThread<Seat>> = process_wide(PerThread::new);
    SEATS.get()
}

/// Looks whether the next seat's thread has ended, and goes on for as long as it finds such seats.
/// A thread that had no shortcut leaves its tallies open until then.
pub(crate) fn settle_ended_threads() {
    for _ in 0..ENDED_PER_FRAME {
        let mut has_ended = false;
        seats().visit_next_vacant(|seat| has_ended = seat.clear());
        if !has_ended {
            return;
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
            record.release(Claim::Shortcut, ledger::close_all);
        }
    }
}

/// Runs `work` with this thread's state, or with `None` if there is no memory for that.
#[inline(always)]
pub(crate) fn with<R>(work: impl FnOnce(Option<&Thread>) -> R) -> R {
    // Claims are lost only in destructors of their own, so this one outlasts `work`.
    work(shortcut().or_else(find).map(|record| &record.thread))
}

/// As [`with`], but with `None` also if the thread has no shortcut. It makes no call.
#[inline(always)]
pub(crate) fn with_shortcut<R>(work: impl FnOnce(Option<&Thread>) -> R) -> R {
    match shortcut() {
        Some(record) => work(Some(&record.thread)),
        None => {
            std::hint::cold_path();
            work(None)
        }
    }
}

/// As [`with`], for a little `work` that is worth compiling twice to keep a call off its path.
#[inline(always)]
pub(crate) fn with_quickly<R>(work: impl FnOnce(Option<&Thread>) -> R) -> R {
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
pub(crate) fn with_tallies<R>(work: impl FnOnce(Option<&Tallies>) -> R) -> R {
    with(|thread| work(thread.map(|thread| &thread.tallies)))
}

#[inline(always)]
fn shortcut() -> Option<&'static Record> {
    if NATIVE_THREAD_LOCALS { OWN.get() } else { None }
}

#[cold]
#[inline(never)]
fn find() -> Option<&'static Record> {
    let seated = seats().with(|seat| {
        let Seat(record) = seat?;
        record.set(record.get().or_else(|| records().claim(Claim::Seat)));
        record.get()
    });
    if is_permanent() && !HAS_ASKED.replace(true) {
        // Where there are no keys there are no seats, and no libraries either.
        let record = seated.or_else(|| records().claim(Claim::Shortcut))?;
        record.add_claim(Claim::Shortcut);
        OWN.set(Some(record));
        // Registering the destructor may allocate.
        as_tools(|| LEAVER.with(|_| ()));
        return Some(record);
    }
    seated
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;
    use std::sync::Barrier;
    use std::{ptr, thread};

    use super::*;
    use crate::tag::Tag;

    fn own_tallies() -> usize {
        with_tallies(|tallies| ptr::from_ref(tallies.unwrap()).addr())
    }

    #[test]
    #[cfg_attr(any(miri, target_family = "wasm"), ignore = "too slow, and needs threads")]
    fn threads_that_end_leave_their_records_to_later_ones() {
        let used =
            BTreeSet::from_iter((0..300).map(|_| thread::spawn(own_tallies).join().unwrap()));
        // Other tests' threads take records too.
        assert!(used.len() < 150, "{}", used.len());
    }

    #[test]
    #[cfg_attr(any(miri, not(target_os = "linux")), ignore = "too slow, or needs shortcuts")]
    fn a_frame_reads_nothing_of_ended_threads_even_if_they_counted_to_their_very_end() {
        const THREADS: usize = 100;
        static ALL_ALIVE: Barrier = Barrier::new(THREADS);
        struct Late;

        impl Drop for Late {
            fn drop(&mut self) {
                with_tallies(|tallies| ledger::gain(tallies, Tag::TOOLS, (0, 0)));
            }
        }

        thread_local!(static LATE: Late = const { Late });
        // Registered first, so it is dropped after the shortcut is gone.
        let work = || (LATE.with(|_| drop(Late)), ALL_ALIVE.wait());
        let threads = Vec::from_iter((0..THREADS).map(|_| thread::spawn(work)));
        threads.into_iter().for_each(|thread| _ = thread.join().unwrap());
        let read = records().open_for(Tag::TOOLS.slot()).count();
        assert_eq!(read, 0, "no other test counts under this tag");
    }
}
