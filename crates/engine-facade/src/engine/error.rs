//! What an engine reports.

use std::fmt;

use core_lifecycle::StartError;
use mem_alloc::AllocError;

use crate::time::RateError;

/// Why an engine did not start. Nothing is left running.
#[non_exhaustive]
pub enum EngineError {
    /// The engine's own memory could not be had.
    Memory(AllocError),
    /// The frame rate or the tick rate was refused.
    Rate(RateError),
    /// The registrations were refused, or a subsystem failed to start.
    Subsystems(StartError),
}

impl From<AllocError> for EngineError {
    fn from(error: AllocError) -> Self {
        Self::Memory(error)
    }
}

impl From<RateError> for EngineError {
    fn from(error: RateError) -> Self {
        Self::Rate(error)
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
            Self::Rate(error) => error.fmt(f),
            Self::Subsystems(error) => error.fmt(f),
        }
    }
}

mem_alloc::internal::debug_as_display!(EngineError);

impl std::error::Error for EngineError {}
