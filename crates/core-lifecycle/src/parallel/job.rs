//! A job is one subsystem's start. It carries the subsystems that the start needs to its thread,
//! and brings them back with the result.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::any::Any;
use core::panic::AssertUnwindSafe;
use core::time::Duration;
use std::panic::catch_unwind;

use crate::BoxedError;
use crate::lend::{Link, Loans};
use crate::parcel::{Parcel, Sendable};
use crate::timing::timed;

/// Why a subsystem did not start.
pub(crate) enum Fault {
    Error(BoxedError),
    /// The subsystem in this slot is not running.
    Unmet(usize),
    Panic(Box<dyn Any + Send>),
}

/// How one subsystem's turn went.
pub(crate) struct Attempt {
    pub(crate) slot: usize,
    pub(crate) fault: Option<Fault>,
    pub(crate) time: Option<Duration>,
}

pub(super) struct Job<'p> {
    /// The needs that are away from their slots, each with the links that lead to it.
    pub(super) parcels: Vec<(&'p [Link], Parcel)>,
    pub(super) attempt: Attempt,
    /// The new subsystem, unless it stays on the calling thread.
    pub(super) made: Option<Sendable>,
}

impl Job<'_> {
    pub(super) fn new(slot: usize) -> Self {
        Self { parcels: Vec::new(), attempt: Attempt { slot, fault: None, time: None }, made: None }
    }

    /// Calls `start` with `loans` and the parcels. Those outlive a panic, to be stopped later.
    pub(super) fn run<'a, T>(
        &'a mut self,
        mut loans: Loans<'a>,
        start: impl FnOnce(Loans<'a>) -> Result<T, BoxedError>,
    ) -> Option<T> {
        for (links, parcel) in &mut self.parcels {
            parcel.lend(links, &mut loans);
        }
        // The panic goes on from the calling thread, so only stops see what it left half done.
        let (result, time) = timed(|| catch_unwind(AssertUnwindSafe(|| start(loans))));
        self.attempt.time = time;
        let result = result.map_err(Fault::Panic).and_then(|made| made.map_err(Fault::Error));
        result.map_err(|fault| self.attempt.fault = Some(fault)).ok()
    }
}
