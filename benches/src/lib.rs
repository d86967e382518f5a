//! Benchmarks and trace replay.

pub mod board;
pub mod rows;
