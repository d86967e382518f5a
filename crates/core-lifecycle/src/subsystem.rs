//! The trait that a user's subsystems implement.

use crate::{BoxedError, Needs};

/// A value that exists only while it runs: its start closure returns it and [`stop`](Self::stop)
/// consumes it.
///
/// `C` is what the host passes to every update, such as the current frame.
pub trait Subsystem<C = ()>: Sized + 'static {
    /// The subsystems that this one is lent at start, on each update and at shut-down.
    ///
    /// They start before it and stop after it. See [`Needs`] for the forms.
    type Needs<'a>: Needs<'a>;

    /// Does one update's work. Updates run in start order.
    #[allow(unused_variables)]
    fn update(&mut self, needs: Self::Needs<'_>, context: &C) {}

    /// Shuts down, while everything in `needs` is still running.
    ///
    /// # Errors
    ///
    /// An error is reported to the host. The other subsystems still stop.
    #[allow(unused_variables)]
    fn stop(self, needs: Self::Needs<'_>) -> Result<(), BoxedError> {
        Ok(())
    }
}
