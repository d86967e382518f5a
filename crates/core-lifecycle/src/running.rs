//! Start-up, updates and shut-down, by the plan.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::any::TypeId;
use core::{fmt, mem};

use crate::entry::Entry;
use crate::lend::{Lender, Slot};
use crate::plan::{Plan, Step};
use crate::unwind::HeldPanic;
use crate::{Failure, Quit, StartError, StopError, Subsystem};

/// Takes the shut-down errors that no call can return.
pub(crate) type Reporter = Box<dyn FnMut(StopError)>;

/// The started subsystems, from [`Builder::start`](crate::Builder::start).
///
/// Dropping it stops them as [`stop`](Self::stop) does, and gives any errors to
/// [`Builder::on_stop_error`](crate::Builder::on_stop_error).
#[must_use = "dropping it stops every subsystem"]
pub struct Running<C = ()> {
    // `slots`, `entries` and `plan.steps` are in start order and share indices.
    slots: Vec<Slot>,
    entries: Vec<Entry<C>>,
    plan: Plan,
    quit: Quit,
    reporter: Reporter,
}

impl<C> Running<C> {
    pub(crate) fn start(
        plan: Plan,
        entries: Vec<Entry<C>>,
        quit: Quit,
        reporter: Reporter,
    ) -> Result<Self, StartError> {
        let slots = entries.iter().map(|_| None).collect();
        // If a start panics, dropping this stops the ones before it.
        let mut running = Self { slots, entries, plan, quit, reporter };
        for index in 0..running.slots.len() {
            let step = &running.plan.steps[index];
            let (slot, lender) = split(&mut running.slots, index, step);
            match (running.entries[index].start)(lender) {
                Ok(subsystem) => *slot = Some(subsystem),
                Err(error) => {
                    // The shut-down holds the cause, to report it if a stop panics.
                    let cause = alloc::vec![Failure::in_start(step.name, error)];
                    let mut failures = ShutDown::run(&mut running, cause);
                    let failure = failures.remove(0);
                    let roll_back = StopError::check(failures).err();
                    return Err(StartError::Failed { failure, roll_back });
                }
            }
        }
        Ok(running)
    }

    /// Updates every subsystem in start order. Adds no heap call and no search to their own work.
    ///
    /// # Panics
    ///
    /// If an update panics. The later updates are skipped, and the subsystems stop when unwinding
    /// drops `self`. A caller that catches the panic before then still has them all running.
    pub fn update(&mut self, context: &C) {
        for (index, (entry, step)) in self.entries.iter().zip(&self.plan.steps).enumerate() {
            if let (Some(subsystem), lender) = split(&mut self.slots, index, step) {
                (entry.update)(&mut **subsystem, lender, context);
            }
        }
    }

    /// The subsystem `S`, if it is running. O(log n).
    #[must_use]
    pub fn get<S: Subsystem<C>>(&self) -> Option<&S> {
        let &index = self.plan.slot_of.get(&TypeId::of::<S>())?;
        self.slots[index].as_deref()?.downcast_ref()
    }

    /// The subsystem `S`, mutably, if it is running. O(log n).
    #[must_use]
    pub fn get_mut<S: Subsystem<C>>(&mut self) -> Option<&mut S> {
        let &index = self.plan.slot_of.get(&TypeId::of::<S>())?;
        self.slots[index].as_deref_mut()?.downcast_mut()
    }

    /// The running subsystems' names in start order. Reversed, this is the order of shut-down.
    pub fn names(&self) -> impl DoubleEndedIterator<Item = &'static str> {
        let steps = self.plan.steps.iter().zip(&self.slots);
        steps.filter(|(_, slot)| slot.is_some()).map(|(step, _)| step.name)
    }

    /// The same handle as [`Builder::quit_handle`](crate::Builder::quit_handle) gave.
    #[must_use]
    pub fn quit_handle(&self) -> Quit {
        self.quit.clone()
    }

    /// Whether a quit was requested at any time, start-up included.
    #[must_use]
    pub fn quit_requested(&self) -> bool {
        self.quit.is_requested()
    }

    /// Stops every subsystem, in the reverse of start order.
    ///
    /// # Errors
    ///
    /// Every error that a subsystem's stop gave. None of them keeps the others from stopping.
    ///
    /// # Panics
    ///
    /// If a stop panics: the rest stop, the errors go to
    /// [`Builder::on_stop_error`](crate::Builder::on_stop_error), and the first panic goes on.
    /// Without the `std` feature, a stop that panics during another panic aborts the process.
    pub fn stop(mut self) -> Result<(), StopError> {
        StopError::check(ShutDown::run(&mut self, Vec::new()))
    }
}

impl<C> Drop for Running<C> {
    fn drop(&mut self) {
        if let Err(error) = StopError::check(ShutDown::run(self, Vec::new())) {
            (self.reporter)(error);
        }
    }
}

impl<C> fmt::Debug for Running<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<_> = self.names().collect();
        f.debug_struct("Running").field("subsystems", &names).finish_non_exhaustive()
    }
}

/// A subsystem's own slot, and the lender of its needs.
#[inline]
fn split<'a>(slots: &'a mut [Slot], index: usize, step: &'a Step) -> (&'a mut Slot, Lender<'a>) {
    let (earlier, rest) = slots.split_at_mut(index);
    (&mut rest[0], Lender { slots: earlier, links: &step.links })
}

/// A shut-down under way. If a panic cuts it short, its drop finishes it and reports the errors.
struct ShutDown<'a, C> {
    running: &'a mut Running<C>,
    failures: Vec<Failure>,
}

impl<'a, C> ShutDown<'a, C> {
    /// Stops whatever is running, and gives back `failures` with the new ones after them.
    fn run(running: &'a mut Running<C>, failures: Vec<Failure>) -> Vec<Failure> {
        let mut shut_down = Self { running, failures };
        shut_down.stop_the_rest();
        mem::take(&mut shut_down.failures)
    }

    fn stop_the_rest(&mut self) {
        let Running { slots, entries, plan, .. } = &mut *self.running;
        let mut panic = HeldPanic::default();
        for (index, (entry, step)) in entries.iter().zip(&plan.steps).enumerate().rev() {
            let (slot, lender) = split(slots, index, step);
            if let Some(subsystem) = slot.take()
                && let Err(error) = panic.catch(|| (entry.stop)(subsystem, lender))
            {
                self.failures.push(Failure::in_stop(step.name, error));
            }
        }
        panic.resume();
    }
}

impl<C> Drop for ShutDown<'_, C> {
    fn drop(&mut self) {
        self.stop_the_rest();
        if let Err(error) = StopError::check(mem::take(&mut self.failures)) {
            (self.running.reporter)(error);
        }
    }
}
