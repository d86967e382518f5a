//! Registration.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::any::TypeId;
use core::fmt;

use crate::entry::Entry;
use crate::needs::sealed::List;
use crate::plan::{Node, Plan};
use crate::running::Reporter;
use crate::{BoxedError, Quit, Running, StartError, StopError, Subsystem, name_of};

/// The settings of one registration, for [`Builder::add_with`].
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Options {
    pub(crate) priority: i32,
}

impl Options {
    /// The settings that [`Builder::add`] uses.
    pub const fn new() -> Self {
        Self { priority: 0 }
    }

    /// Of the subsystems whose needs have started, the highest priority starts next. The default
    /// is 0. A subsystem's priority does not pass to its needs.
    pub const fn priority(mut self, priority: i32) -> Self {
        self.priority = priority;
        self
    }
}

/// Collects subsystems, then starts them. `C` is the context of their updates.
#[must_use = "nothing runs until `start` is called"]
pub struct Builder<C = ()> {
    nodes: Vec<Node>,
    /// One for each node.
    entries: Vec<Entry<C>>,
    quit: Quit,
    reporter: Reporter,
}

impl<C> Builder<C> {
    /// A builder with no subsystems.
    pub fn new() -> Self {
        Self {
            nodes: Vec::new(),
            entries: Vec::new(),
            quit: Quit::default(),
            reporter: Box::new(|_error| {
                #[cfg(feature = "std")]
                {
                    // Not `eprintln!`, which panics if the write fails: this may run in unwinding.
                    use std::io::Write;
                    let _ = writeln!(std::io::stderr(), "{_error}");
                }
            }),
        }
    }

    /// Registers `S`. When its turn comes, `start` is lent its needs and makes it.
    ///
    /// The closure carries any configuration, and is kept until every subsystem has stopped.
    #[allow(clippy::should_implement_trait, reason = "this is not arithmetic")]
    pub fn add<S: Subsystem<C>>(
        self,
        start: impl FnMut(S::Needs<'_>) -> Result<S, BoxedError> + 'static,
    ) -> Self {
        self.add_with::<S>(Options::new(), start)
    }

    /// Registers `S` as [`add`](Self::add) does, with settings.
    pub fn add_with<S: Subsystem<C>>(
        mut self,
        options: Options,
        start: impl FnMut(S::Needs<'_>) -> Result<S, BoxedError> + 'static,
    ) -> Self {
        let needs = <S::Needs<'static>>::declare_all();
        self.nodes.push(Node { id: TypeId::of::<S>(), name: name_of::<S>(), options, needs });
        self.entries.push(Entry::new::<S>(start));
        self
    }

    /// Sets who is told of shut-down errors that no call can return: those on drop or in a panic.
    ///
    /// By default they go to standard error, or nowhere without the `std` feature. `report` may
    /// run during unwinding, so it should not panic.
    pub fn on_stop_error(mut self, report: impl FnMut(StopError) + 'static) -> Self {
        self.reporter = Box::new(report);
        self
    }

    /// The handle that [`Running::quit_requested`] watches, for start closures and other threads.
    #[must_use]
    pub fn quit_handle(&self) -> Quit {
        self.quit.clone()
    }

    /// Checks the registrations, orders them and starts each subsystem.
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
        let mut entries: Vec<_> = self.nodes.iter().zip(self.entries).collect();
        entries.sort_by_cached_key(|(node, _)| plan.slot_of[&node.id]);
        let entries = entries.into_iter().map(|(_, entry)| entry).collect();
        Running::start(plan, entries, self.quit, self.reporter)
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
