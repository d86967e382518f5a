//! The programs, run as a user runs them.
#![cfg(not(miri))]

mod replay;
mod scoreboard;
#[cfg(unix)]
#[path = "../../../crates/keel-replay/tests/all/terminal.rs"]
mod terminal;
