//! The trace reader, and the program as a user runs it.

#[cfg(not(miri))]
mod html;
#[cfg(all(target_os = "linux", not(miri)))]
mod memory_limit;
#[cfg(not(miri))]
mod outputs;
#[cfg(not(miri))]
mod program;
#[cfg(all(unix, not(miri)))]
mod terminal;
mod trace;
