//! What an engine reports.

use std::fmt;

use core_lifecycle::StartError;
use mem_alloc::AllocError;

/// Why an engine did not start. Nothing is left running.
#[derive(Debug)]
#[non_exhaustive]
pub enum EngineError {
    /// The engine's own memory could not be had.
    Memory(AllocError),
    /// The registrations were refused, or a subsystem failed to start.
    Subsystems(StartError),
}

impl From<AllocError> for EngineError {
    fn from(error: AllocError) -> Self {
        Self::Memory(error)
    }
}

impl From<StartError> for EngineError {
    fn from(error: StartError) -> Self {
        Self::Subsystems(error)
    }
}

impl fmt::Display for EngineError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Memory(error) => write!(f, "the engine's memory did not start: {error}"),
            Self::Subsystems(error) => error.fmt(f),
        }
    }
}

impl std::error::Error for EngineError {}

/// Something that went wrong in a frame without stopping it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Warning {
    /// A frame held more frame memory than its budget.
    #[non_exhaustive]
    FrameOverBudget {
        /// The frame's [number](crate::Frame::number).
        frame: u64,
        /// The most bytes that it held at once.
        used: usize,
        /// The bytes that it was meant to stay within.
        budget: usize,
    },
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self::FrameOverBudget { frame, used, budget } = self;
        write!(f, "frame {frame} used {used} bytes of frame memory, over its budget of {budget}")
    }
}
