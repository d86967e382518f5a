//! What can go wrong in planning, starting, running and stopping.
//!
//! A `main` that returns an error prints its `Debug` form, so that is the same sentence as `Display`.

use alloc::boxed::Box;
use alloc::string::ToString;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::error::Error;
use core::fmt;

use crate::round::Round;

/// Any error that a subsystem gives. `?` and `.into()` make one from an error or a string.
pub type BoxedError = Box<dyn Error + Send + Sync>;

/// One subsystem's error, with its name.
pub struct Failure {
    /// The subsystem that failed.
    pub subsystem: &'static str,
    /// The error that it gave.
    pub error: BoxedError,
    call: &'static str,
}

impl Failure {
    pub(crate) fn in_start(subsystem: &'static str, error: BoxedError) -> Self {
        Self { subsystem, error, call: "start" }
    }

    pub(crate) fn in_round(round: Round, subsystem: &'static str, error: BoxedError) -> Self {
        let call = match round {
            Round::Update => "update",
            Round::Tick => "tick",
        };
        Self { subsystem, error, call }
    }

    pub(crate) fn in_stop(subsystem: &'static str, error: BoxedError) -> Self {
        Self { subsystem, error, call: "stop" }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} failed to {}: {}", self.subsystem, self.call, self.error)
    }
}

/// Says that a subsystem was never started, because one that it needs is not running. It is the
/// error inside that subsystem's [`Failure`].
#[derive(Clone)]
pub struct UnmetNeed {
    /// The need that is not running.
    pub need: &'static str,
    /// The failure at the root of the chain, which every link of the chain shares.
    cause: Option<Arc<str>>,
}

impl UnmetNeed {
    pub(crate) fn new(need: &'static str, its_failure: Option<&Failure>) -> Self {
        let root = |failure: &Failure| match failure.error.downcast_ref::<Self>() {
            Some(unmet) => unmet.cause.clone(),
            None => Some(failure.to_string().into()),
        };
        Self { need, cause: its_failure.and_then(root) }
    }
}

impl fmt::Display for UnmetNeed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "it needs {}, which is not running", self.need)?;
        self.cause.iter().try_for_each(|cause| write!(f, " ({cause})"))
    }
}

impl Error for UnmetNeed {}

/// Why the registered subsystems cannot be put in order.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum PlanError {
    /// One type was registered twice.
    Duplicate {
        /// The repeated subsystem.
        subsystem: &'static str,
    },
    /// A need that is not optional was not registered.
    MissingNeed {
        /// The subsystem that has the need.
        subsystem: &'static str,
        /// What it needs.
        need: &'static str,
    },
    /// A subsystem needs one type twice, at least once mutably.
    ConflictingNeed {
        /// The subsystem that has the needs.
        subsystem: &'static str,
        /// What it needs twice.
        need: &'static str,
    },
    /// Needs form a loop.
    Cycle {
        /// Each subsystem needs the next, and the last is the first again.
        chain: Vec<&'static str>,
    },
}

impl fmt::Display for PlanError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Duplicate { subsystem } => write!(f, "{subsystem} is registered twice"),
            Self::MissingNeed { subsystem, need } => {
                write!(f, "{subsystem} needs {need}, which is not registered")
            }
            Self::ConflictingNeed { subsystem, need } => {
                write!(f, "{subsystem} needs {need} twice, at least once mutably")
            }
            Self::Cycle { chain } => write!(f, "needs form a cycle: {}", chain.join(" -> ")),
        }
    }
}

impl Error for PlanError {}

/// Why start-up failed. No subsystem is left running.
///
/// The message includes those of the errors inside.
#[non_exhaustive]
pub enum StartError {
    /// The registrations were refused before anything started.
    Plan(PlanError),
    /// A subsystem that is not optional did not start, and those that had were stopped.
    Failed {
        /// The subsystem that did not start, and why.
        failure: Failure,
        /// The errors of parallel starts that were under way, then those from stopping.
        roll_back: Option<StopError>,
    },
}

impl From<PlanError> for StartError {
    fn from(error: PlanError) -> Self {
        Self::Plan(error)
    }
}

impl fmt::Display for StartError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Plan(error) => error.fmt(f),
            Self::Failed { failure, roll_back } => {
                failure.fmt(f)?;
                roll_back.iter().try_for_each(|errors| write!(f, "; then {errors}"))
            }
        }
    }
}

impl Error for StartError {}

/// What went wrong in a restart. Subsystems that had no part in it are still running.
///
/// The message includes those of the errors inside.
#[non_exhaustive]
pub enum RestartError {
    /// The subsystem was never registered. Nothing was stopped.
    NotRegistered {
        /// The subsystem that was asked for.
        subsystem: &'static str,
    },
    /// Stopping gave errors. The restart went on, and the starts succeeded.
    Stop(StopError),
    /// A subsystem that is not optional did not start. All that took part are stopped.
    Failed {
        /// The subsystem that did not start, and why.
        failure: Failure,
        /// The restart's other errors, from before and after that one.
        others: Option<StopError>,
    },
}

impl fmt::Display for RestartError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotRegistered { subsystem } => {
                write!(f, "{subsystem} cannot restart: it is not registered")
            }
            Self::Stop(errors) => write!(f, "restarted, but {errors}"),
            Self::Failed { failure, others } => {
                failure.fmt(f)?;
                others.iter().try_for_each(|errors| write!(f, "; also {errors}"))
            }
        }
    }
}

impl Error for RestartError {}

/// All that went wrong at the end of a run: the failed update or tick that ended it, if there was
/// one, and then each stop that failed. Every subsystem has stopped in spite of them.
///
/// The message includes those of the errors inside.
pub struct StopError {
    failures: Vec<Failure>,
}

impl StopError {
    /// An error, unless `failures` is empty.
    pub(crate) fn check(failures: Vec<Failure>) -> Result<(), Self> {
        if failures.is_empty() { Ok(()) } else { Err(Self { failures }) }
    }

    /// The failures, at least one, in the order that they happened.
    ///
    /// A failed start is among them if a panic, or another failed start, took its place.
    #[must_use]
    pub fn failures(&self) -> &[Failure] {
        &self.failures
    }
}

impl fmt::Display for StopError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut separator = "";
        for failure in &self.failures {
            write!(f, "{separator}{failure}")?;
            separator = "; ";
        }
        Ok(())
    }
}

impl Error for StopError {}

macro_rules! debug_as_display {
    ($($Error:ty),*) => {$(
        impl fmt::Debug for $Error {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(self, f)
            }
        }
    )*};
}

debug_as_display!(Failure, UnmetNeed, PlanError, StartError, RestartError, StopError);
