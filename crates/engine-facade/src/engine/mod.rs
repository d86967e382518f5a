//! The engine and its frame loop.
#![forbid(unsafe_code)]

mod accounts;
mod asked_report;
mod builder;
mod channels;
mod error;
mod frame;
mod frame_budget;
mod frame_loop;
mod meter;
mod spare;

use std::fmt;
use std::time::Duration;

use accounts::{Accounts, excuse};
pub use builder::EngineBuilder;
use channels::Channels;
use core_lifecycle::{Failure, Quit, RestartError, Running, StopError, Subsystem, Timing, name_of};
pub use error::EngineError;
pub use frame::{Frame, FrameMap, FrameSet, FrameString, FrameVec};
use frame_budget::FrameBudget;
use frame_loop::Upkeep;
use mem_alloc::AllocError;
use mem_alloc::internal::Driver;
use mem_defrag::{Budget, Step};
use mem_track::Warning;
use mem_track::internal::EnginePools;
pub use meter::FrameTimes;

use crate::events::{Event, Events};
use crate::mem::Mem;
use crate::mem::searches::Searcher;
use crate::time::Clock;

/// A running game: its subsystems, their memory, and the loop that updates them.
///
/// Make one with [`Engine::builder`]. It starts its own memory first, then the subsystems in order
/// of need, and stops them all in reverse. [`run`](Self::run) plays frames until a subsystem quits.
/// Where a window library or another engine owns the loop, call [`run_frame`](Self::run_frame) from
/// there. Dropping the engine stops it.
///
/// ```
/// use engine_facade::{Engine, Frame, Subsystem};
///
/// struct Countdown(u32);
/// impl Subsystem<Frame> for Countdown {
///     type Needs<'a> = ();
///
///     fn update(&mut self, (): (), frame: &Frame) {
///         self.0 -= 1;
///         if self.0 == 0 {
///             frame.quit();
///         }
///     }
/// }
///
/// Engine::builder().frame_rate(240.0).add(|(), _mem| Ok(Countdown(3))).start()?.run()?;
/// # Ok::<(), engine_facade::BoxedError>(())
/// ```
///
/// An engine stays on the thread that started it. [The frame loop](crate::guide::frame_loop)
/// describes its timing. You need no engine to use Keel's allocators, containers or
/// [tracking](crate::guide::tracking).
#[must_use = "dropping it stops every subsystem"]
pub struct Engine {
    // Fields drop in this order: subsystems stop while memory is still there.
    subsystems: Running<Frame>,
    channels: Channels,
    frame: Frame,
    frame_budget: FrameBudget,
    clock: Box<dyn Clock>,
    max_catch_up: Duration,
    upkeep: Upkeep,
    tracy: EnginePools,
    accounts: Accounts,
    /// While it lasts, idle pages wait for the frames to give them back.
    _driver: Driver,
    _searcher: Searcher,
}

impl Engine {
    /// A builder with no subsystems and the default settings.
    pub fn builder() -> EngineBuilder {
        EngineBuilder::new()
    }

    /// Changes what defragmenting may spend in each frame, as for a loading screen.
    pub fn set_defrag_budget(&mut self, budget: Budget) {
        self.upkeep.defrag_budget = budget;
    }

    /// What defragmenting the engine's heap did after the last frame. If another thread had the
    /// heap's lock, the step was skipped: it shows no moves, and is not `settled`.
    #[must_use]
    pub fn last_defrag_step(&self) -> Step {
        self.upkeep.last_defrag_step
    }

    pub(crate) fn frame_budget(&self) -> usize {
        self.frame_budget.bytes
    }

    /// The frame that ran last, for the code around the loop. What you `keep` in it now can be read
    /// during the next frame, and raises no [`Warning`] about the frame budget.
    #[must_use]
    pub fn frame(&self) -> &Frame {
        &self.frame
    }

    /// Sends an event from outside the subsystems, as an outer loop does with input.
    ///
    /// # Panics
    ///
    /// If [`Events<E>`] is not running, or if the frame's memory is full.
    #[track_caller]
    pub fn send<E: Event>(&mut self, event: E) {
        if let Err(error) = self.try_send(event) {
            panic!("{error}");
        }
    }

    /// As [`send`](Self::send), but no room is an error that gives the event back.
    #[track_caller]
    pub fn try_send<E: Event>(&mut self, event: E) -> Result<(), AllocError<E>> {
        let Some(events) = self.subsystems.get_mut::<Events<E>>() else {
            panic!("{} is not running: register it with `add_events`", name_of::<Events<E>>());
        };
        events.try_send(event, &self.frame)
    }

    /// The subsystem `S`, if it is running.
    #[must_use]
    pub fn get<S: Subsystem<Frame>>(&self) -> Option<&S> {
        self.subsystems.get()
    }

    /// The subsystem `S`, mutably, if it is running.
    #[must_use]
    pub fn get_mut<S: Subsystem<Frame>>(&mut self) -> Option<&mut S> {
        self.subsystems.get_mut()
    }

    /// The running subsystems' names in start order. Reversed, this is the order of shut-down.
    pub fn names(&self) -> impl DoubleEndedIterator<Item = &'static str> {
        self.subsystems.names()
    }

    /// The [optional](crate::Options::optional) subsystems that did not start, in start order.
    pub fn failures(&self) -> impl Iterator<Item = &Failure> {
        self.subsystems.failures()
    }

    /// The failed update or tick that ended the run, if there was one. No subsystem is updated
    /// after it, a quit is requested, and [`stop`](Self::stop) returns it.
    #[must_use]
    pub fn fatal_failure(&self) -> Option<&Failure> {
        self.subsystems.fatal_failure()
    }

    /// Why the optional subsystem `S` did not start, if it did not.
    #[must_use]
    pub fn failure_of<S: Subsystem<Frame>>(&self) -> Option<&Failure> {
        self.subsystems.failure_of::<S>()
    }

    /// Restarts `S` and its dependents, in time that grows with the number of subsystems and with
    /// their own stops and starts.
    ///
    /// [`Running::restart`] describes the order. Each gets the [`Mem`] that it had. If a start
    /// fails, they stay stopped and the rest run on.
    pub fn restart<S: Subsystem<Frame>>(&mut self) -> Result<(), RestartError> {
        self.subsystems.restart::<S>().inspect_err(|error| match error {
            RestartError::Stop(errors) => excuse(errors.failures()),
            RestartError::Failed { failure, others } => {
                excuse(others.iter().flat_map(StopError::failures).chain([failure]));
            }
            _ => {}
        })
    }

    /// How long each registered subsystem's calls took, in start order.
    #[must_use]
    pub fn timings(&self) -> &[Timing] {
        self.subsystems.timings()
    }

    /// The subsystems and their needs in Graphviz's DOT language, in time that grows with their
    /// number. [`Running::dot`] describes the graph.
    #[must_use]
    pub fn dot(&self) -> String {
        self.subsystems.dot()
    }

    /// Each subsystem's [`Mem`], in the order of registration.
    pub fn mems(&self) -> impl ExactSizeIterator<Item = &Mem> {
        self.accounts.mems.iter()
    }

    /// A handle that ends [`run`](Self::run) from any thread.
    #[must_use]
    pub fn quit_handle(&self) -> Quit {
        self.subsystems.quit_handle()
    }

    /// Whether a quit was requested at any time, start-up included.
    #[must_use]
    pub fn quit_requested(&self) -> bool {
        self.subsystems.quit_requested()
    }

    /// Stops every subsystem and then memory, in time that grows with the number of subsystems and
    /// with their own stops.
    ///
    /// The order is the reverse of start order. One that fails does not keep the others from
    /// stopping; the error lists them all, after the update or tick that failed, if one did.
    ///
    /// Memory that a subsystem allocated, and that is still live after all have stopped, is reported
    /// as a [`Warning::Leak`]. That covers its [`Mem`], the engine's heap and the allocators that it
    /// made, but for those that count under another name. Under [`Tracked`](crate::Tracked) it
    /// covers the global allocator too, and names the lines that leaked, which takes time that grows
    /// with the program's debug info.
    ///
    /// Engines that run at once share the tags of subsystems with equal names. Each lists its own
    /// `Mem`s, and the last to stop lists the rest.
    pub fn stop(self) -> Result<(), StopError> {
        self.stop_timed().0
    }

    /// Stops as [`stop`](Self::stop) does and in the time that it takes, and gives the final
    /// timings, those of the stops included.
    pub fn stop_timed(self) -> (Result<(), StopError>, Vec<Timing>) {
        let (result, timings) = self.subsystems.stop_timed();
        excuse(result.as_ref().err().into_iter().flat_map(StopError::failures));
        (result, timings)
    }
}

impl fmt::Debug for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Engine")
            .field("subsystems", &self.subsystems)
            .field("frame", &self.frame)
            .finish_non_exhaustive()
    }
}

#[cfg(doctest)]
#[doc = include_str!("../../../../docs/determinism.md")]
struct DeterminismPage;

#[cfg(doctest)]
#[doc = include_str!("../../../../docs/frame-loop.md")]
struct FrameLoopPage;
