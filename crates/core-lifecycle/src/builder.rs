//! Collects the subsystems and their settings, before anything is ordered or started.

use alloc::boxed::Box;
use alloc::string::String;
use alloc::vec::Vec;
use core::any::TypeId;
use core::fmt;

#[cfg(feature = "std")]
use crate::SendNeeds;
use crate::entry::Entry;
use crate::needs::sealed::List;
use crate::plan::{Node, Plan};
use crate::running::Settings;
use crate::{
    BoxedError, Options, PlanError, Quit, Running, StartError, StopError, Subsystem, dot, name_of,
};

/// Collects subsystems in any order, and then starts each after those that it needs. `C` is what
/// their updates are given.
///
/// Use it where you own the loop and want only the ordering. For a frame loop and memory too,
/// choose `engine-facade`'s `Engine`, which is built on it.
///
/// ```
/// use core_lifecycle::{Builder, Subsystem};
///
/// struct Gpu;
/// impl Subsystem for Gpu {
///     type Needs<'a> = ();
/// }
///
/// struct Renderer;
/// impl Subsystem for Renderer {
///     type Needs<'a> = &'a Gpu;
/// }
///
/// let game = Builder::new().add::<Renderer>(|_gpu| Ok(Renderer)).add(|()| Ok(Gpu)).start()?;
/// assert!(game.names().eq(["Gpu", "Renderer"]));
/// # Ok::<(), core_lifecycle::BoxedError>(())
/// ```
#[must_use = "nothing runs until `start` is called"]
pub struct Builder<C = ()> {
    nodes: Vec<Node>,
    /// One for each node.
    entries: Vec<Entry<C>>,
    settings: Settings,
}

impl<C> Builder<C> {
    /// A builder with no subsystems.
    pub fn new() -> Self {
        Self { nodes: Vec::new(), entries: Vec::new(), settings: Settings::default() }
    }

    /// Registers the subsystem `S`. Once its needs are running, `start` is called with them, and
    /// returns the subsystem or an error.
    ///
    /// Pass configuration in by capturing it. The closure is kept until every subsystem has
    /// stopped, since a [restart](Running::restart) calls it again. If the closure uses its needs,
    /// name the type, as in `add::<Renderer>(..)`, so that the compiler knows what they are.
    #[allow(clippy::should_implement_trait, reason = "this is not arithmetic")]
    pub fn add<S: Subsystem<C>>(
        self,
        start: impl FnMut(S::Needs<'_>) -> Result<S, BoxedError> + 'static,
    ) -> Self {
        self.add_with::<S>(Options::new(), start)
    }

    /// Registers `S` as [`add`](Self::add) does, with settings.
    pub fn add_with<S: Subsystem<C>>(
        self,
        options: Options,
        start: impl FnMut(S::Needs<'_>) -> Result<S, BoxedError> + 'static,
    ) -> Self {
        let entry = Entry::local::<S>(start, options.around.clone());
        self.push::<S>(options, entry)
    }

    /// Registers `S` to start on a worker thread, as soon as its needs can be lent to it.
    ///
    /// Only the start runs there: updates and the stop run on the calling thread. The worker ends
    /// during start-up, and its thread-local values with it.
    #[cfg(feature = "std")]
    pub fn add_parallel<S: Subsystem<C, Needs<'static>: SendNeeds> + Send>(
        self,
        options: Options,
        start: impl FnMut(S::Needs<'_>) -> Result<S, BoxedError> + Send + 'static,
    ) -> Self {
        let entry = Entry::parallel::<S>(start, options.around.clone());
        self.push::<S>(options, entry)
    }

    /// Adds what [`register!`](crate::register) has queued for this type of builder, in the order
    /// that [`register!`](crate::register) describes. Sorting the program's `n` registrations is
    /// O(n log n).
    #[cfg(feature = "registry")]
    pub fn add_registered(self) -> Self
    where
        C: 'static,
    {
        crate::registry::add_registered(self)
    }

    fn push<S: Subsystem<C>>(mut self, options: Options, entry: Entry<C>) -> Self {
        let needs = <S::Needs<'static>>::declare_all();
        self.nodes.push(Node { id: TypeId::of::<S>(), name: name_of::<S>(), options, needs });
        self.entries.push(entry);
        self
    }

    /// Sets how many parallel starts may run at once. With 0, they run on the calling thread.
    ///
    /// The default is 64 whatever the number of cores, because starts mostly wait. After the first, a
    /// worker is made only when a start is ready and no worker is idle.
    #[cfg(feature = "std")]
    pub fn max_workers(mut self, workers: usize) -> Self {
        self.settings.max_workers = workers;
        self
    }

    /// Sets whether [`Running::timings`] covers updates and ticks, at two clock readings each. Off
    /// by default.
    pub fn time_updates(mut self, on: bool) -> Self {
        self.settings.time_updates = on;
        self
    }

    /// Draws the subsystems and their needs in Graphviz's DOT language, as [`Running::dot`] does,
    /// without starting anything. It is O((n + e) log n), for `n` subsystems with `e` needs.
    ///
    /// # Errors
    ///
    /// If [`start`](Self::start) would refuse the registrations.
    pub fn dot(&self) -> Result<String, PlanError> {
        Ok(dot::graph(&Plan::new(&self.nodes)?.steps, |_| false))
    }

    /// Sets who is told of shut-down errors that no call can return: those on drop or in a panic.
    ///
    /// By default they go to standard error, or nowhere without the `std` feature. `report` may
    /// run during unwinding, so it should not panic.
    pub fn on_stop_error(mut self, report: impl FnMut(StopError) + 'static) -> Self {
        self.settings.reporter = Box::new(report);
        self
    }

    /// The handle that [`Running::quit_requested`] watches, for start closures and other threads.
    #[must_use]
    pub fn quit_handle(&self) -> Quit {
        self.settings.quit.clone()
    }

    /// Checks the registrations, orders them and starts each subsystem. Ordering `n` subsystems
    /// with `e` needs is O((n + e) log n).
    ///
    /// # Errors
    ///
    /// [`StartError::Plan`] comes before anything starts. [`StartError::Failed`] comes after the
    /// subsystems that had started have stopped, in reverse.
    ///
    /// # Panics
    ///
    /// If a start closure panics, or a stop does in a roll-back. Whatever started is stopped first.
    pub fn start(self) -> Result<Running<C>, StartError> {
        let plan = Plan::new(&self.nodes)?;
        let entries = plan.arrange(&self.nodes, self.entries);
        Running::start(plan, entries, self.settings)
    }
}

impl<C> Default for Builder<C> {
    fn default() -> Self {
        Self::new()
    }
}

impl<C> fmt::Debug for Builder<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<_> = self.nodes.iter().map(|node| node.name).collect();
        f.debug_struct("Builder").field("subsystems", &names).finish_non_exhaustive()
    }
}
