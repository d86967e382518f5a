//! What can go wrong in planning, starting and stopping.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::error::Error;
use core::fmt;

/// Any error that a subsystem gives. `?` and `.into()` make one from an error or a string.
pub type BoxedError = Box<dyn Error + Send + Sync>;

/// One subsystem's error, with its name.
#[derive(Debug)]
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

    pub(crate) fn in_stop(subsystem: &'static str, error: BoxedError) -> Self {
        Self { subsystem, error, call: "stop" }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} failed to {}: {}", self.subsystem, self.call, self.error)
    }
}

/// Why the registered subsystems cannot be put in order.
#[derive(Clone, Debug, PartialEq, Eq)]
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
#[derive(Debug)]
#[non_exhaustive]
pub enum StartError {
    /// The registrations were refused before anything started.
    Plan(PlanError),
    /// A start closure gave an error, and the subsystems before it were stopped.
    Failed {
        /// The subsystem that did not start, and why.
        failure: Failure,
        /// The errors from stopping those before it, if there were any.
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

/// Every error from one shut-down. All subsystems stopped in spite of them.
///
/// The message includes those of the errors inside.
#[derive(Debug)]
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
    /// If a roll-back panicked, the first is the failed start that led to it.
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
