//! Start-up, updates and shut-down, by the plan.

mod pass;
mod restart;

use alloc::boxed::Box;
use alloc::string::String;
use alloc::vec::Vec;
use core::any::TypeId;
use core::fmt;

use crate::entry::Entry;
use crate::lend::{Lender, Slot};
use crate::plan::{Plan, Step};
use crate::round::Round;
use crate::timing::timed;
use crate::{Failure, Quit, StartError, StopError, Subsystem, Timing, dot};
use pass::Pass;

/// What a builder hands on, besides the subsystems.
pub(crate) struct Settings {
    pub(crate) quit: Quit,
    /// Takes the shut-down errors that no call can return.
    pub(crate) reporter: Box<dyn FnMut(StopError)>,
    pub(crate) time_updates: bool,
    #[cfg(feature = "std")]
    pub(crate) max_workers: usize,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            quit: Quit::default(),
            reporter: Box::new(|_error| {
                #[cfg(feature = "std")]
                {
                    // Not `eprintln!`, which panics if the write fails: this may run in unwinding.
                    use std::io::Write;
                    let _ = writeln!(std::io::stderr(), "{_error}");
                }
            }),
            time_updates: false,
            #[cfg(feature = "std")]
            max_workers: 64,
        }
    }
}

/// The subsystems once they have started, from [`Builder::start`](crate::Builder::start). Call
/// [`update`](Self::update) in each turn of your loop, and [`stop`](Self::stop) at the end.
///
/// Dropping it stops them too, and gives any errors to
/// [`Builder::on_stop_error`](crate::Builder::on_stop_error).
///
/// ```
/// # use core_lifecycle::{Builder, Options, Subsystem};
/// # struct Gpu;
/// # impl Subsystem for Gpu { type Needs<'a> = (); }
/// # struct Renderer;
/// # impl Subsystem for Renderer { type Needs<'a> = &'a Gpu; }
/// let mut game = Builder::new().add(|()| Ok(Gpu)).add::<Renderer>(|_gpu| Ok(Renderer)).start()?;
/// for _frame in 0..3 {
///     game.update(&()); // Gpu, then Renderer.
/// }
/// game.stop()?; // Renderer, then Gpu.
/// # Ok::<(), core_lifecycle::BoxedError>(())
/// ```
#[must_use = "dropping it stops every subsystem"]
pub struct Running<C = ()> {
    // These vectors and `plan.steps` are in start order and share indices.
    slots: Vec<Slot>,
    entries: Vec<Entry<C>>,
    /// Why each optional subsystem did not start.
    excused: Vec<Option<Failure>>,
    /// The update or tick that ended the run.
    fatal: Option<Failure>,
    timings: Vec<Timing>,
    plan: Plan,
    settings: Settings,
}

impl<C> Running<C> {
    pub(crate) fn start(
        plan: Plan,
        entries: Vec<Entry<C>>,
        settings: Settings,
    ) -> Result<Self, StartError> {
        let mut running = Self {
            slots: entries.iter().map(|_| None).collect(),
            excused: entries.iter().map(|_| None).collect(),
            timings: plan.steps.iter().map(|step| Timing::new(step.name)).collect(),
            fatal: None,
            entries,
            plan,
            settings,
        };
        let outcome = Pass::new(&mut running, &|_| true).start();
        match outcome {
            (None, _) => Ok(running),
            (Some(failure), roll_back) => Err(StartError::Failed { failure, roll_back }),
        }
    }

    /// Updates every subsystem in start order. Adds no heap call and no search to their own work.
    /// What it adds grows with the number of subsystems and needs.
    ///
    /// An error from [`Subsystem::try_update`] ends the run. No update or tick is made after it, in
    /// this call or a later one, and a quit is requested. [`stop`](Self::stop) returns the error,
    /// and [`fatal_failure`](Self::fatal_failure) shows it until then.
    ///
    /// # Panics
    ///
    /// If an update panics. The later updates are skipped, and the subsystems stop when unwinding
    /// drops `self`. A caller that catches the panic before then still has them all running.
    pub fn update(&mut self, context: &C) {
        self.run_round(Round::Update, context);
    }

    /// Ticks every subsystem in start order. What it adds to their own work grows with the number
    /// of subsystems and needs. Errors and panics are treated as those of an [`update`](Self::update).
    pub fn tick(&mut self, context: &C) {
        self.run_round(Round::Tick, context);
    }

    #[inline]
    fn run_round(&mut self, round: Round, context: &C) {
        if self.fatal.is_some() {
            return;
        }
        for (index, (entry, step)) in self.entries.iter().zip(&self.plan.steps).enumerate() {
            let (Some(subsystem), lender) = split(&mut self.slots, index, step) else { continue };
            let work = || entry.work(round, &mut **subsystem, lender, context);
            let result = if self.settings.time_updates {
                let (result, time) = timed(work);
                self.timings[index].record(round, time);
                result
            } else {
                work()
            };
            if let Err(error) = result {
                self.fatal = Some(Failure::in_round(round, step.name, error));
                self.settings.quit.request();
                return;
            }
        }
    }

    /// The failed update or tick that ended the run, if there was one.
    #[must_use]
    pub fn fatal_failure(&self) -> Option<&Failure> {
        self.fatal.as_ref()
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

    /// The running subsystems' names in start order. Reversed, this is the order of shut-down. A
    /// whole pass is O(n).
    pub fn names(&self) -> impl DoubleEndedIterator<Item = &'static str> {
        let steps = self.plan.steps.iter().zip(&self.slots);
        steps.filter(|(_, slot)| slot.is_some()).map(|(step, _)| step.name)
    }

    /// The [optional](crate::Options::optional) subsystems that did not start, in start order. A
    /// whole pass is O(n) in all subsystems.
    ///
    /// One that was skipped for lack of a need has an [`UnmetNeed`](crate::UnmetNeed) as its error.
    pub fn failures(&self) -> impl Iterator<Item = &Failure> {
        self.excused.iter().flatten()
    }

    /// Why the optional subsystem `S` did not start, if it did not. O(log n).
    #[must_use]
    pub fn failure_of<S: Subsystem<C>>(&self) -> Option<&Failure> {
        self.excused[*self.plan.slot_of.get(&TypeId::of::<S>())?].as_ref()
    }

    /// How long each registered subsystem's calls took, in start order.
    #[must_use]
    pub fn timings(&self) -> &[Timing] {
        &self.timings
    }

    /// The graph in Graphviz's DOT language, with an arrow from each subsystem to each need. It
    /// grows with their number.
    ///
    /// Optional subsystems and needs are dashed, mutable needs are labelled `mut`, and subsystems
    /// that are not running are grey.
    #[must_use]
    pub fn dot(&self) -> String {
        dot::graph(&self.plan.steps, |slot| self.slots[slot].is_none())
    }

    /// The same handle as [`Builder::quit_handle`](crate::Builder::quit_handle) gave.
    #[must_use]
    pub fn quit_handle(&self) -> Quit {
        self.settings.quit.clone()
    }

    /// Whether a quit was requested at any time, start-up included.
    #[must_use]
    pub fn quit_requested(&self) -> bool {
        self.settings.quit.is_requested()
    }

    /// Stops every subsystem, in the reverse of start order. Besides their own work, it takes time
    /// in proportion to the subsystems and their needs.
    ///
    /// # Errors
    ///
    /// That of a failed update or tick, and then every error that a subsystem's stop gave. None of
    /// them keeps the others from stopping.
    ///
    /// # Panics
    ///
    /// If a stop panics: the rest stop, the errors go to
    /// [`Builder::on_stop_error`](crate::Builder::on_stop_error), and the first panic goes on.
    /// Without the `std` feature, a stop that panics during another panic aborts the process.
    pub fn stop(mut self) -> Result<(), StopError> {
        self.stop_all()
    }

    /// Stops as [`stop`](Self::stop) does, and gives the final timings, those of the stops included.
    pub fn stop_timed(mut self) -> (Result<(), StopError>, Vec<Timing>) {
        (self.stop_all(), self.timings.clone())
    }

    fn stop_all(&mut self) -> Result<(), StopError> {
        let fatal = self.fatal.take();
        let mut pass = Pass::new(self, &|_| true).after(fatal);
        pass.stop();
        StopError::check(pass.finish())
    }
}

impl<C> Drop for Running<C> {
    fn drop(&mut self) {
        if let Err(error) = self.stop_all() {
            (self.settings.reporter)(error);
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
