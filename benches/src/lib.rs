//! Benchmarks and trace replay.

pub mod board;
pub mod replay;
pub mod rows;
pub mod trace;
