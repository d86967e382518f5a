//! Saves of pools, keys and plain heaps, as a game makes them.
//!
//! - `stored/` has version 1 of their shapes. Never change those files. A new version adds new ones.
//! - `examples/rollback` is a small game under ggrs's `SyncTestSession`.

#[cfg(test)]
mod any_input;
#[cfg(test)]
mod damage;
#[cfg(test)]
mod keys;
#[cfg(test)]
mod world;

#[cfg(doctest)]
#[doc = include_str!("../../../../../docs/saving.md")]
struct SavingPage;

#[cfg(test)]
test_support::install!();
