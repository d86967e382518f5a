//! What the workspace's tests share: their allocator, their seeds and random numbers, and the judge
//! of programs that must not compile.
//!
//! The packages in `projects/` use Keel from outside, as a game or a plugin would.

pub mod compile_fail;
pub mod heap;
mod random;
mod seed;

pub use heap::heap_calls;
pub use random::Random;
pub use seed::{config, filled, seed};
