//! The engine: subsystems, frames and their memory.
