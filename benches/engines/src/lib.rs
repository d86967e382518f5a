//! Keel under real engines, in safe code. `docs/engines.md` quotes it.
#![forbid(unsafe_code)]

#[cfg(feature = "game-in-rust")]
pub mod game;
#[cfg(feature = "gpu")]
pub mod gpu;
