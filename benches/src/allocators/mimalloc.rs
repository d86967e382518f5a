//! mimalloc, if the `mimalloc` feature is on.

use super::Named;

cfg_select! {
    feature = "mimalloc" => { pub(crate) use mimalloc::MiMalloc; }
    _ => { pub(crate) use std::alloc::System as MiMalloc; }
}

/// As its crate ships it, which picks the call that frees a block by the block's size.
#[derive(Default)]
pub(crate) struct Mimalloc;

impl Named for Mimalloc {
    const NAME: &str = "mimalloc";
    const ALLOCATOR: &MiMalloc = &MiMalloc;
    const BUILT: bool = cfg!(feature = "mimalloc");

    type Allocator = MiMalloc;
}

impl Mimalloc {
    /// Gives every unused page back.
    pub(crate) fn purge() -> Result<(), String> {
        #[cfg(feature = "mimalloc")]
        mimalloc::collect(true);
        Ok(())
    }
}
