//! The settings of one registration.

use crate::around::Around;

/// The settings of one registration, for [`Builder::add_with`](crate::Builder::add_with).
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Options {
    pub(crate) priority: i32,
    pub(crate) optional: bool,
    pub(crate) around: Around,
}

impl Options {
    /// The settings that [`Builder::add`](crate::Builder::add) uses.
    pub const fn new() -> Self {
        Self { priority: 0, optional: false, around: Around::NOTHING }
    }

    /// Of the subsystems whose needs have started, the highest priority starts next. The default
    /// is 0. A subsystem's priority does not pass to its needs.
    pub const fn priority(mut self, priority: i32) -> Self {
        self.priority = priority;
        self
    }

    /// Lets the rest run on if this subsystem's start gives an error, or if one of its needs is
    /// not running. [`Running::failures`](crate::Running::failures) says which did not start,
    /// and why. A panic is not excused.
    pub const fn optional(mut self) -> Self {
        self.optional = true;
        self
    }

    /// Runs the subsystem's start, each update and tick, and its stop inside `wrap`, as for a profiler's
    /// zone or a memory tag. `wrap` must call its argument once. A later wrapper goes outside an
    /// earlier one.
    ///
    /// ```
    /// use core_lifecycle::{Builder, Options, Subsystem};
    ///
    /// struct Audio;
    /// impl Subsystem for Audio {
    ///     type Needs<'a> = ();
    /// }
    ///
    /// let logged = Options::new().around(|call| {
    ///     println!("entering Audio");
    ///     call();
    /// });
    /// Builder::new().add_with(logged, |()| Ok(Audio)).start()?.update(&());
    /// # Ok::<(), core_lifecycle::StartError>(())
    /// ```
    pub fn around(mut self, wrap: impl Fn(&mut dyn FnMut()) + Send + Sync + 'static) -> Self {
        self.around = self.around.inside(wrap);
        self
    }
}
