//! Starting and stopping a set of subsystems: all of them, or those of one restart.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::mem;

use super::{Running, split};
use crate::timing::timed;
use crate::unwind::HeldPanic;
use crate::{BoxedError, Failure, StopError, UnmetNeed};

/// A start or stop under way. If a panic cuts it short, its drop stops the set and reports the errors.
pub(super) struct Pass<'a, C> {
    running: &'a mut Running<C>,
    /// Whether a slot is in the set. Every running dependent of one that is, is too.
    chosen: &'a dyn Fn(usize) -> bool,
    failures: Vec<Failure>,
}

impl<'a, C> Pass<'a, C> {
    pub(super) fn new(running: &'a mut Running<C>, chosen: &'a dyn Fn(usize) -> bool) -> Self {
        Self { running, chosen, failures: Vec::new() }
    }

    /// Puts `cause` first among the pass's failures.
    pub(super) fn after(mut self, cause: Option<Failure>) -> Self {
        self.failures.extend(cause);
        self
    }

    /// Ends the pass, and leaves running whatever is.
    pub(super) fn finish(mut self) -> Vec<Failure> {
        self.chosen = &|_| false;
        mem::take(&mut self.failures)
    }

    /// Stops those of the set that are running, in the reverse of the planned order.
    pub(super) fn stop(&mut self) {
        let Running { slots, entries, plan, timings, .. } = &mut *self.running;
        let mut panic = HeldPanic::default();
        for index in (0..slots.len()).rev().filter(|&index| (self.chosen)(index)) {
            let step = &plan.steps[index];
            let (slot, lender) = split(slots, index, step);
            let Some(subsystem) = slot.take() else { continue };
            let (result, time) = timed(|| panic.catch(|| entries[index].stop(subsystem, lender)));
            timings[index].stop = time;
            if let Err(error) = result {
                self.failures.push(Failure::in_stop(step.name, error));
            }
        }
        panic.resume();
    }

    /// Starts the set, or else stops it again. Gives the failure that led to that, and the others.
    pub(super) fn start(mut self) -> (Option<Failure>, Option<StopError>) {
        for (index, failure) in self.running.excused.iter_mut().enumerate() {
            failure.take_if(|_| (self.chosen)(index));
        }
        let earlier = self.failures.len();
        if !self.start_in_parallel() {
            self.start_in_turn();
        }
        let failed = self.failures.len() > earlier;
        if failed {
            self.stop();
        }
        let mut failures = self.finish();
        (failed.then(|| failures.remove(earlier)), StopError::check(failures).err())
    }

    fn start_in_turn(&mut self) {
        let (chosen, earlier) = (self.chosen, self.failures.len());
        for index in (0..self.running.slots.len()).filter(|&index| chosen(index)) {
            let Running { slots, entries, plan, timings, .. } = &mut *self.running;
            let step = &plan.steps[index];
            if let Some(need) = step.unmet_need(|need| slots[need].is_some()) {
                self.skip(index, need);
            } else {
                let (slot, lender) = split(slots, index, step);
                let (result, time) = timed(|| entries[index].start.call(lender.loans()));
                timings[index].start = time;
                match result {
                    Ok(subsystem) => *slot = Some(subsystem),
                    Err(error) => self.fail(index, error),
                }
            }
            if self.failures.len() > earlier {
                return;
            }
        }
    }

    /// False, with nothing started, if there is no use for threads or none can be had.
    #[cfg(feature = "std")]
    fn start_in_parallel(&mut self) -> bool {
        use crate::parallel::{self, Fault};

        let Running { slots, entries, plan, settings, .. } = &mut *self.running;
        let starts = entries.iter_mut().enumerate();
        let starts = starts.map(|(index, entry)| (self.chosen)(index).then_some(&mut entry.start));
        let Some(attempts) =
            parallel::start(&plan.steps, starts.collect(), slots, settings.max_workers)
        else {
            return false;
        };
        let mut first_panic = None;
        for attempt in attempts {
            let index = attempt.slot;
            if attempt.time.is_some() {
                self.running.timings[index].start = attempt.time;
            }
            match attempt.fault {
                None => {}
                Some(Fault::Error(error)) => self.fail(index, error),
                Some(Fault::Unmet(need)) => self.skip(index, need),
                Some(Fault::Panic(payload)) if first_panic.is_none() => first_panic = Some(payload),
                Some(Fault::Panic(payload)) => {
                    let error = crate::unwind::panic_error(&*payload);
                    self.failures
                        .push(Failure::in_start(self.running.plan.steps[index].name, error));
                }
            }
        }
        if let Some(payload) = first_panic {
            std::panic::resume_unwind(payload);
        }
        true
    }

    #[cfg(not(feature = "std"))]
    fn start_in_parallel(&mut self) -> bool {
        false
    }

    fn skip(&mut self, index: usize, need: usize) {
        let Running { plan, excused, .. } = &*self.running;
        let error = UnmetNeed::new(plan.steps[need].name, excused[need].as_ref());
        self.fail(index, Box::new(error));
    }

    fn fail(&mut self, index: usize, error: BoxedError) {
        let step = &self.running.plan.steps[index];
        let failure = Failure::in_start(step.name, error);
        if step.optional {
            self.running.excused[index] = Some(failure);
        } else {
            self.failures.push(failure);
        }
    }
}

impl<C> Drop for Pass<'_, C> {
    fn drop(&mut self) {
        self.stop();
        if let Err(error) = StopError::check(mem::take(&mut self.failures)) {
            (self.running.settings.reporter)(error);
        }
    }
}
