//! Tells an update from a tick, which the rest of the crate treats alike.

/// Which call is made on every subsystem in turn.
#[derive(Clone, Copy)]
pub(crate) enum Round {
    Update,
    Tick,
}
