//! The crate's behaviour, through its public API.

mod failure;
mod lending;
mod model;
mod order;
mod probe;
mod quit;
mod registration;
