//! The settings of one registration.

use crate::around::Around;

/// The settings of one subsystem, for [`Builder::add_with`](crate::Builder::add_with): its
/// priority, whether the game can do without it, and what runs around its calls.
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

    /// Starts this subsystem before others that are ready at the same time and have a lower
    /// priority. The default is 0.
    ///
    /// Needs always come first, and they do not inherit the priority. So to start a subsystem
    /// early, raise the priority of its needs too.
    pub const fn priority(mut self, priority: i32) -> Self {
        self.priority = priority;
        self
    }

    /// Lets the game run without this subsystem, if its start gives an error or one of its needs is
    /// not running. [`Running::failures`](crate::Running::failures) says which did not start, and
    /// why. A panic in its start still ends the start-up.
    ///
    /// ```
    /// use core_lifecycle::{Builder, Options, Subsystem};
    ///
    /// struct Audio;
    /// impl Subsystem for Audio {
    ///     type Needs<'a> = ();
    /// }
    ///
    /// let optional = Options::new().optional();
    /// let game = Builder::new().add_with::<Audio>(optional, |()| Err("no device".into())).start()?;
    /// assert!(game.get::<Audio>().is_none());
    /// assert_eq!(game.failure_of::<Audio>().unwrap().to_string(), "Audio failed to start: no device");
    /// # Ok::<(), core_lifecycle::BoxedError>(())
    /// ```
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
