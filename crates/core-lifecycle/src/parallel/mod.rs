//! Parallel start.
//!
//! ```text
//!   calling thread  <-- jobs -->  dispatcher  <-- jobs -->  workers
//!   holds the slots               holds the parcels
//! ```
//!
//! The threads take turns to run the dispatcher, so a slow start on the calling thread holds up no
//! worker. A subsystem that a worker makes or needs is a parcel until the end, when every parcel
//! goes to its slot. No other subsystem leaves the calling thread.

mod crew;
mod dispatch;
mod job;
mod schedule;

use alloc::vec;
use alloc::vec::Vec;

use crate::lend::{Lender, Slot};
use crate::parcel::{Parcel, Passport};
use crate::plan::Step;
use crate::start::{LocalStart, SendStart, Start};
use dispatch::{Dispatcher, Queue};
use job::Attempt;
pub(crate) use job::Fault;
use schedule::Schedule;

/// Runs `starts`, which has one item for each slot, until all are done or one fails fatally.
///
/// Whatever started is in `slots` afterwards, and the attempts are in the planned order. `None`
/// means that nothing was tried: no start is parallel, or there are no threads.
pub(crate) fn start(
    steps: &[Step],
    starts: Vec<Option<&mut Start>>,
    slots: &mut [Slot],
    max_workers: usize,
) -> Option<Vec<Attempt>> {
    if max_workers == 0 || !starts.iter().any(|start| matches!(start, Some(Start::Parallel(_)))) {
        return None;
    }
    let passports = passports_by_slot(steps, &starts);
    let chosen = starts.iter().enumerate().filter_map(|(slot, start)| {
        start.as_ref().map(|start| (slot, matches!(start, Start::Local(_))))
    });
    let schedule = Schedule::new(steps, chosen);
    let (mut local_starts, starts): (Vec<_>, Vec<_>) = starts.into_iter().map(by_thread).unzip();
    let is_up = slots.iter().map(Option::is_some).collect();
    let parcels = slots.iter_mut().zip(&passports);
    let parcels =
        parcels.map(|(slot, &passport)| Some(Parcel::Whole((passport?.send)(slot.take()?))));
    let mut dispatcher = Dispatcher {
        steps,
        passports: &passports,
        schedule,
        for_caller: Queue::expecting(local_starts.iter().flatten().count()),
        for_workers: Queue::expecting(starts.iter().flatten().count()),
        starts,
        parcels: parcels.collect(),
        is_up,
        attempts: Vec::new(),
    };
    dispatcher.queue_ready();

    let ran = crew::run(&mut dispatcher, max_workers, |job| {
        let slot = job.attempt.slot;
        let start = local_starts[slot].take().expect("a slot is ready only once");
        let made = job.run(Lender { slots, links: &steps[slot].links }.loans(), start);
        match passports[slot] {
            Some(passport) => job.made = made.map(passport.send),
            None => slots[slot] = made,
        }
    });

    for (slot, parcel) in slots.iter_mut().zip(dispatcher.parcels) {
        if let Some(parcel) = parcel {
            *slot = Some(parcel.into_whole());
        }
    }
    dispatcher.attempts.sort_unstable_by_key(|attempt| attempt.slot);
    ran.map(|()| dispatcher.attempts)
}

/// A passport for each subsystem that a worker needs: one that lets it be shared, if any does.
fn passports_by_slot(steps: &[Step], starts: &[Option<&mut Start>]) -> Vec<Option<Passport>> {
    let mut passports = vec![None::<Passport>; steps.len()];
    for (step, start) in steps.iter().zip(starts) {
        let Some(Start::Parallel(start)) = start else { continue };
        for link in &step.links {
            if passports[link.slot].is_none_or(|known| known.share.is_none()) {
                passports[link.slot] = Some(start.passports[link.position]);
            }
        }
    }
    passports
}

fn by_thread(start: Option<&mut Start>) -> (Option<&mut LocalStart>, Option<&mut SendStart>) {
    match start {
        None => (None, None),
        Some(Start::Local(start)) => (Some(&mut **start), None),
        Some(Start::Parallel(parallel)) => (None, Some(&mut *parallel.start)),
    }
}
