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
