//! An engine's settings and registrations.

use std::fmt;
use std::time::Duration;

use core_lifecycle::{
    BoxedError, Builder, Options, PlanError, Quit, SendNeeds, StopError, Subsystem, name_of,
};
use mem_alloc::internal::Driver;
use mem_defrag::{Budget, SharedHeap};
use mem_track::internal::{EnginePools, FRAME_MEMORY};

use super::accounts::{
    Accounts, HEAP_TABLES, WarningHandler, excuse, print_new_worst, under, watch_closely,
};
use super::channels::Channels;
use super::frame_loop::Upkeep;
use super::{Engine, EngineError, Frame, FrameBudget, Warning};
use crate::Mem;
use crate::events::{Event, Events};
use crate::mem::searches::Searcher;
use crate::time::{Clock, Pacer, SystemClock, Timeline};

/// Collects settings and subsystems in any order, and then [starts](Self::start) an [`Engine`]. It
/// comes from [`Engine::builder`], and every setting has a default.
///
/// ```
/// use engine_facade::Engine;
/// use engine_facade::mem_defrag::SharedHeap;
///
/// let engine = Engine::builder()
///     .frame_rate(60.0) // Updates in a second.
///     .tick_rate(50.0) // Fixed steps in a second.
///     .frame_budget(64 << 10) // Warn of a frame that needs more frame memory.
///     .heap(SharedHeap::with_capacity(1 << 20)) // The budget for assets.
///     .start()?;
/// engine.stop()?;
/// # Ok::<(), engine_facade::BoxedError>(())
/// ```
#[must_use = "nothing runs until `start` is called"]
pub struct EngineBuilder {
    subsystems: Builder<Frame>,
    channels: Channels,
    mems: Vec<Mem>,
    frame_budget: FrameBudget,
    strict: bool,
    heap: Option<SharedHeap>,
    defrag_budget: Budget,
    warn: WarningHandler,
    frame_rate: Option<f64>,
    tick_rate: Option<f64>,
    max_catch_up: Duration,
    clock: Box<dyn Clock>,
    time_frames: bool,
}

impl EngineBuilder {
    pub(super) fn new() -> Self {
        Self {
            subsystems: Builder::new(),
            channels: Channels::default(),
            mems: Vec::new(),
            frame_budget: FrameBudget::DEFAULT,
            strict: false,
            heap: None,
            defrag_budget: Budget::bytes(1 << 20),
            warn: print_new_worst(),
            frame_rate: None,
            tick_rate: None,
            max_catch_up: Duration::from_millis(250),
            clock: Box::new(SystemClock::new()),
            time_frames: false,
        }
    }

    /// Registers the subsystem `S`. Once its needs are running, `start` is called with them and
    /// with a [`Mem`] for the containers that `S` will store. It returns the subsystem or an error.
    ///
    /// Pass configuration in by capturing it. If the closure uses its needs, name the type, as in
    /// `add::<Physics>(..)`, so that the compiler knows what they are.
    ///
    /// ```
    /// use engine_facade::{Engine, Frame, Mem, Subsystem, collections::Array};
    ///
    /// struct Particles(Array<[f32; 2], Mem>);
    /// impl Subsystem<Frame> for Particles {
    ///     type Needs<'a> = ();
    /// }
    ///
    /// let most = 1000;
    /// let engine = Engine::builder()
    ///     .add(move |(), mem| Ok(Particles(Array::try_with_capacity_in(most, mem)?)))
    ///     .start()?;
    /// assert_eq!(engine.mems().next().unwrap().usage().live, 8000);
    /// # Ok::<(), engine_facade::BoxedError>(())
    /// ```
    ///
    /// Each call of `S`, from its start to its stop, runs with the `Mem`'s [`Tag`](crate::Tag)
    /// entered. So [tracking](crate::guide::tracking) counts what it allocates under its name.
    #[allow(clippy::should_implement_trait, reason = "this is not arithmetic")]
    pub fn add<S: Subsystem<Frame>>(
        self,
        start: impl FnMut(S::Needs<'_>, Mem) -> Result<S, BoxedError> + 'static,
    ) -> Self {
        self.add_with::<S>(Options::new(), start)
    }

    /// Registers `S` as [`add`](Self::add) does, with settings such as a priority.
    pub fn add_with<S: Subsystem<Frame>>(
        mut self,
        options: Options,
        mut start: impl FnMut(S::Needs<'_>, Mem) -> Result<S, BoxedError> + 'static,
    ) -> Self {
        let (mem, options) = self.new_account::<S>(options);
        self.subsystems = self.subsystems.add_with::<S>(options, move |needs| {
            watch_closely();
            start(needs, mem.clone())
        });
        self
    }

    /// Registers `S` to start on a worker thread, as [`Builder::add_parallel`] describes.
    pub fn add_parallel<S: Subsystem<Frame, Needs<'static>: SendNeeds> + Send>(
        mut self,
        options: Options,
        mut start: impl FnMut(S::Needs<'_>, Mem) -> Result<S, BoxedError> + Send + 'static,
    ) -> Self {
        let (mem, options) = self.new_account::<S>(options);
        self.subsystems = self.subsystems.add_parallel::<S>(options, move |needs| {
            watch_closely();
            start(needs, mem.clone())
        });
        self
    }

    /// Registers the subsystem [`Events<E>`], with a backlog of 4 MiB, which costs memory only as it
    /// fills, except on wasm. If it is already registered this does nothing, so each of its users may
    /// call it.
    pub fn add_events<E: Event>(self) -> Self {
        if self.channels.has::<E>() {
            return self;
        }
        self.add_events_with_backlog::<E>(Events::<E>::DEFAULT_BACKLOG)
    }

    /// Registers [`Events<E>`] so that a reader may fall `count` events behind and miss none. Call it
    /// once, before any [`add_events`](Self::add_events) of this type.
    pub fn add_events_with_backlog<E: Event>(mut self, count: usize) -> Self {
        self.channels.add::<E>();
        self.add::<Events<E>>(move |(), mem| Events::new(count, mem))
    }

    /// Adds what [`register!`](crate::register) has queued for `EngineBuilder`, in the order that
    /// [`register!`](crate::register) describes.
    ///
    /// ```
    /// use engine_facade::{Engine, EngineBuilder, Frame, Mem, Subsystem, register};
    ///
    /// struct Audio(Mem);
    /// impl Subsystem<Frame> for Audio {
    ///     type Needs<'a> = ();
    /// }
    ///
    /// register!(|engine: EngineBuilder| engine.add(|(), mem| Ok(Audio(mem))));
    ///
    /// fn main() {
    ///     let engine = Engine::builder().add_registered().start().unwrap();
    ///     assert_eq!(engine.get::<Audio>().unwrap().0.name(), "Audio");
    /// }
    /// ```
    #[cfg(feature = "registry")]
    pub fn add_registered(self) -> Self {
        core_lifecycle::internal::add_registered(self)
    }

    /// Sets how many parallel starts may run at once, as [`Builder::max_workers`] describes.
    pub fn max_workers(mut self, workers: usize) -> Self {
        self.subsystems = self.subsystems.max_workers(workers);
        self
    }

    /// Makes [`Engine::run`] begin this many frames a second, and spend the time between them on
    /// upkeep and sleep. By default frames follow each other at once.
    ///
    /// A late frame delays those after it, so no short frames follow to make up for it.
    /// [`start`](Self::start) refuses a rate that is not from 10⁻⁹ to 10⁹.
    pub fn frame_rate(mut self, per_second: f64) -> Self {
        self.frame_rate = Some(per_second);
        self
    }

    /// Runs [`Subsystem::tick`] this many times in each second of game time. Each frame makes the
    /// ticks that are due, before its updates. By default there are no ticks.
    ///
    /// [`start`](Self::start) refuses a rate that is not from 10⁻⁹ to 10⁹.
    pub fn tick_rate(mut self, per_second: f64) -> Self {
        self.tick_rate = Some(per_second);
        self
    }

    /// Sets how much lost time the game makes up for after a late frame. The default is 250 ms.
    ///
    /// A frame's delta is cut to this plus one period of the frame rate, or of the tick rate if
    /// there is no frame rate. The rest of the time is dropped. So a game that cannot keep up slows
    /// down, and does not make more ticks in each frame than in the last. `Duration::MAX` drops
    /// nothing.
    pub fn max_catch_up(mut self, time: Duration) -> Self {
        self.max_catch_up = time;
        self
    }

    /// Replaces the [`SystemClock`]. On a [`ManualClock`](crate::ManualClock), frames run exactly
    /// and as fast as they can.
    pub fn clock(mut self, clock: impl Clock) -> Self {
        self.clock = Box::new(clock);
        self
    }

    /// Sets whether [`Frame::times`] says where each frame's time went. That costs two system calls
    /// and a few clock readings a frame, and is off by default.
    pub fn time_frames(mut self, on: bool) -> Self {
        self.time_frames = on;
        self
    }

    /// Sets whether [`Engine::timings`] covers updates and ticks, at two clock readings each. Off by
    /// default.
    pub fn time_updates(mut self, on: bool) -> Self {
        self.subsystems = self.subsystems.time_updates(on);
        self
    }

    /// Draws the subsystems and their needs as [`Engine::dot`] does, in time that grows with their
    /// number, without starting anything.
    pub fn dot(&self) -> Result<String, PlanError> {
        self.subsystems.dot()
    }

    fn new_account<S>(&mut self, options: Options) -> (Mem, Options) {
        let mem = Mem::new(name_of::<S>());
        self.mems.push(mem.clone());
        let tag = mem.tag();
        (mem, options.around(move |call| tag.scope(call)))
    }

    /// Sets how many bytes of frame memory one frame should need. The default is 1 MiB.
    ///
    /// A budget that you set is brought into memory at start, so a frame within it takes no page
    /// fault. The default budget gets its pages as they are used.
    ///
    /// A frame that needs more carries on, and is reported as a [`Warning`]. It can take 8 times
    /// the budget or half of [`Virtual::DEFAULT_BYTES`](mem_alloc::Virtual::DEFAULT_BYTES),
    /// whichever is more, unless addresses are short. The extra pages go back to the OS once they
    /// have been idle for a second or two.
    pub fn frame_budget(mut self, bytes: usize) -> Self {
        self.frame_budget = FrameBudget::new(bytes);
        self
    }

    /// Makes the frame budget a hard limit: a request beyond it fails, with an error that names the
    /// frame and the budget.
    ///
    /// A container's error says only that its allocator refused. So the first refusal also prints
    /// the frame and the budget to standard error.
    pub fn strict_frame_budget(mut self, strict: bool) -> Self {
        self.strict = strict;
        self
    }

    /// Sets the heap that [`Frame::heap`] gives and that is defragmented after each frame. Keep a
    /// clone for start closures. The default grows as it is used, as [`SharedHeap::new`] does.
    pub fn heap(mut self, heap: SharedHeap) -> Self {
        self.heap = Some(heap);
        self
    }

    /// Sets what defragmenting the heap may spend in each frame. The default is 1 MiB copied.
    pub fn defrag_budget(mut self, budget: Budget) -> Self {
        self.defrag_budget = budget;
        self
    }

    /// Sets the function that is given each [`Warning`], at the end of its frame or of the
    /// shut-down. It is called in every frame that breaks a budget.
    ///
    /// By default warnings go to standard error, where one budget is reported again only when its
    /// figure has grown by an eighth.
    ///
    /// ```
    /// use std::sync::mpsc;
    ///
    /// let (sender, warnings) = mpsc::channel();
    /// let engine = engine_facade::Engine::builder()
    ///     .on_warning(move |warning| _ = sender.send(warning.to_string()))
    ///     .start()?;
    /// engine.stop()?;
    /// assert!(warnings.try_recv().is_err(), "nothing leaked");
    /// # Ok::<(), engine_facade::BoxedError>(())
    /// ```
    pub fn on_warning(mut self, warn: impl FnMut(&Warning) + 'static) -> Self {
        self.warn = Box::new(warn);
        self
    }

    /// Sets who is told of shut-down errors that no call can return: those on drop or in a panic.
    /// By default they go to standard error.
    pub fn on_stop_error(mut self, mut report: impl FnMut(StopError) + 'static) -> Self {
        self.subsystems = self.subsystems.on_stop_error(move |error| {
            excuse(error.failures());
            report(error);
        });
        self
    }

    /// A handle that ends [`Engine::run`], for start closures and other threads.
    #[must_use]
    pub fn quit_handle(&self) -> Quit {
        self.subsystems.quit_handle()
    }

    /// Starts memory and then each subsystem, in time that grows with their number, their own starts
    /// and any [`frame_budget`](Self::frame_budget).
    ///
    /// If one fails, those before it stop in reverse.
    pub fn start(self) -> Result<Engine, EngineError> {
        let (pacer, timeline) = (Pacer::new(self.frame_rate)?, Timeline::new(self.tick_rate)?);
        let (frame_budget, driver) = (self.frame_budget, Driver::start());
        let searcher = Searcher::start();
        let ring = under(FRAME_MEMORY, || frame_budget.make_ring(self.strict))?;
        let quit = self.quit_handle();
        let heap = under(HEAP_TABLES, || {
            let default_heap = || SharedHeap::try_new().map(|heap| heap.named("engine"));
            let heap = self.heap.map_or_else(default_heap, Ok)?;
            heap.count_by_block().map(|()| heap)
        })?;
        let mut frame = Frame::new(ring, heap, quit, pacer, timeline);
        frame.set_time_frames(self.time_frames);
        if self.strict {
            frame.make_strict();
        }
        let tracy = EnginePools::new(frame.heap());
        let mut accounts = Accounts::open(self.mems, self.warn);
        let subsystems = self.subsystems.start().inspect_err(|_| accounts.abandon())?;
        watch_closely();
        frame.pacer.start(self.clock.now());
        Ok(Engine {
            subsystems,
            channels: self.channels,
            frame,
            frame_budget,
            clock: self.clock,
            max_catch_up: self.max_catch_up,
            upkeep: Upkeep::new(self.defrag_budget),
            tracy,
            accounts,
            _driver: driver,
            _searcher: searcher,
        })
    }
}

impl fmt::Debug for EngineBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("EngineBuilder")
            .field("subsystems", &self.subsystems)
            .field("frame_budget", &self.frame_budget.bytes)
            .field("strict", &self.strict)
            .finish_non_exhaustive()
    }
}
