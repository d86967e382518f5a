//! Restarting one subsystem with its dependents.

use alloc::vec;
use alloc::vec::Vec;
use core::any::TypeId;

use super::{Pass, Running};
use crate::plan::count_work;
use crate::{RestartError, Subsystem, name_of};

impl<C> Running<C> {
    /// Stops `S` and all that need it, directly or not, then starts them again by their closures.
    /// Besides their own work, it takes time in proportion to all subsystems and their needs.
    ///
    /// A subsystem that needs `S` through an `Option` restarts too, since its start may have depended on
    /// whether `S` was there. Each dependent is made anew, so state that must survive belongs in another subsystem.
    ///
    /// `S` and its dependents need not be running, so this also retries after a failure. A stopped
    /// dependent that lacks some other need is left out.
    ///
    /// Optional subsystems may fail as they may at start-up, `S` included. That is no error here:
    /// the others start without them, and [`failure_of`](Self::failure_of) says why.
    ///
    /// ```
    /// # use core_lifecycle::{Builder, Options, Subsystem};
    /// # struct Gpu;
    /// # impl Subsystem for Gpu { type Needs<'a> = (); }
    /// # struct Renderer;
    /// # impl Subsystem for Renderer { type Needs<'a> = &'a Gpu; }
    /// let mut game = Builder::new().add(|()| Ok(Gpu)).add::<Renderer>(|_gpu| Ok(Renderer)).start()?;
    /// // The device was lost. This stops Renderer and Gpu, and then starts Gpu and Renderer.
    /// game.restart::<Gpu>()?;
    /// # Ok::<(), core_lifecycle::BoxedError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If a start fails, `S` and its dependents stay stopped, and the rest run on. An error from a
    /// stop is returned too, but does not end the restart.
    ///
    /// # Panics
    ///
    /// If a start or a stop panics. `S` and its dependents are stopped first.
    pub fn restart<S: Subsystem<C>>(&mut self) -> Result<(), RestartError> {
        match self.plan.slot_of.get(&TypeId::of::<S>()) {
            Some(&slot) => self.restart_slot(slot),
            None => Err(RestartError::NotRegistered { subsystem: name_of::<S>() }),
        }
    }

    pub(crate) fn restart_slot(&mut self, slot: usize) -> Result<(), RestartError> {
        let chosen = self.with_dependents(slot);
        let is_chosen = |slot| chosen[slot];
        let mut pass = Pass::new(self, &is_chosen);
        pass.stop();
        match pass.start() {
            (None, None) => Ok(()),
            (None, Some(errors)) => Err(RestartError::Stop(errors)),
            (Some(failure), others) => Err(RestartError::Failed { failure, others }),
        }
    }

    /// One forward walk finds them all, because needs come before their users.
    fn with_dependents(&self, root: usize) -> Vec<bool> {
        let mut chosen = vec![false; self.slots.len()];
        chosen[root] = true;
        for (slot, step) in self.plan.steps.iter().enumerate().skip(root + 1) {
            count_work();
            chosen[slot] = step.links.iter().any(|link| chosen[link.slot])
                && step.unmet_need(|need| chosen[need] || self.slots[need].is_some()).is_none();
        }
        chosen
    }
}
