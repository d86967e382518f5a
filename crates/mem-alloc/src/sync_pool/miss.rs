//! What a ring and a stack answer when they give no block.

pub(super) enum Miss {
    /// There was none. The version rises with every push.
    Empty { version: u64 },
    /// Another thread changed the list first.
    Raced,
}
