//! A B-tree with wide nodes. Each entry is stored once, in a leaf or in a branch: a B+ tree would
//! need copies of keys, which an arbitrary `K` cannot give.
//!
//! [`handle`] owns the nodes, and lends them as handles whose every use is sound. The other modules
//! are safe code over those handles, and keep the tree balanced:
//!
//! - Every node but the root has at least `MIN_LEN` entries.
//! - The root is empty only if it is a leaf.
//!
//! Soundness depends neither on these rules nor on the order of the keys.

mod check;
mod cut;
mod handle;
mod insert;
mod remove;
mod search;

pub(super) use handle::{End, GapMut, Slot, SlotMut, Span, Tree};
pub(super) use insert::Vacancy;
