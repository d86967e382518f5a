//! What the workspace's tests share: their allocator, their seeds and random numbers, a process for
//! one test, and the judge of programs that must not compile.
//!
//! The packages in `projects/` use Keel from outside, as a game or a plugin would.

mod alone;
pub mod compile_fail;
#[cfg(target_os = "linux")]
mod fork;
pub mod heap;
#[cfg(target_os = "linux")]
mod mappings;
mod random;
mod seed;

#[cfg(unix)]
pub use alone::alone_after;
#[cfg(feature = "page-clock")]
pub use alone::undisturbed;
pub use alone::{alone, wait_for_the_harness};
#[cfg(target_os = "linux")]
pub use fork::passes_in_fork;
pub use heap::heap_calls;
#[cfg(target_os = "linux")]
pub use mappings::huge_page_advice;
pub use random::Random;
pub use seed::{cases, config, filled, seed};
