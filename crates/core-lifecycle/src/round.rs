//! The two calls that a host repeats.

/// Which call is made on every subsystem in turn.
#[derive(Clone, Copy)]
pub(crate) enum Round {
    Update,
    Tick,
}
