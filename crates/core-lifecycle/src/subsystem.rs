//! The trait that a user's subsystems implement.

use crate::{BoxedError, Needs};

/// A part of a game that is started, updated and stopped in order with the others, such as its
/// physics or its audio.
///
/// A subsystem exists only while it runs: its start closure returns it, and [`stop`](Self::stop)
/// consumes it. So it has no half-built state to check for. It does not store the subsystems that
/// it uses. It names them in [`Needs`](Self::Needs), and they are lent to each of its calls.
///
/// Only `Needs` is required. `C` is what the host passes to every update and tick, which under an
/// `Engine` is its `Frame`.
///
/// ```
/// use core_lifecycle::{Builder, Subsystem};
///
/// struct Score(u32);
/// impl Subsystem for Score {
///     type Needs<'a> = ();
/// }
///
/// struct Referee;
/// impl Subsystem for Referee {
///     type Needs<'a> = &'a mut Score; // So Score starts first and stops last.
///
///     fn update(&mut self, score: &mut Score, _: &()) {
///         score.0 += 10;
///     }
/// }
///
/// let mut game = Builder::new().add::<Referee>(|_| Ok(Referee)).add(|()| Ok(Score(0))).start()?;
/// game.update(&());
/// assert_eq!(game.get::<Score>().map(|score| score.0), Some(10));
/// # Ok::<(), core_lifecycle::StartError>(())
/// ```
pub trait Subsystem<C = ()>: Sized + 'static {
    /// The subsystems that this one is lent at start, on each update and tick, and at shut-down.
    ///
    /// They start before it and stop after it. See [`Needs`] for the forms.
    type Needs<'a>: Needs<'a>;

    /// Does one update's work. Updates run in start order.
    #[allow(unused_variables)]
    fn update(&mut self, needs: Self::Needs<'_>, context: &C) {}

    /// Does one fixed step's work, such as physics. Ticks run in start order, as often as the host
    /// asks: an engine runs none, one or several before each update, by its tick rate.
    #[allow(unused_variables)]
    fn tick(&mut self, needs: Self::Needs<'_>, context: &C) {}

    /// An update that can fail. Implement it in place of [`update`](Self::update), which only the
    /// default of this method calls.
    ///
    /// # Errors
    ///
    /// An error ends the run, as [`Running::update`](crate::Running::update) describes.
    fn try_update(&mut self, needs: Self::Needs<'_>, context: &C) -> Result<(), BoxedError> {
        self.update(needs, context);
        Ok(())
    }

    /// A tick that can fail. Implement it in place of [`tick`](Self::tick), which only the default
    /// of this method calls.
    ///
    /// # Errors
    ///
    /// An error ends the run, as that of an update does.
    fn try_tick(&mut self, needs: Self::Needs<'_>, context: &C) -> Result<(), BoxedError> {
        self.tick(needs, context);
        Ok(())
    }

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
