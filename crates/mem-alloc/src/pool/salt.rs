//! The number that tells a pool's keys from those of other pools.

/// A salt above that of the last pool that any copy of Keel in this process made.
///
/// Only the low bits of a salt are kept. So where it can, this counts pools alone: among all unique
/// numbers, frames and markers would use those bits up, and make them depend on how long a menu
/// was open.
pub(super) fn next() -> u32 {
    cfg_select! {
        all(feature = "std", not(loom)) => {
            use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

            use crate::process::ProcessWide;

            // SAFETY: the name is only used here, and a number points at nothing.
            static POOLS: ProcessWide<AtomicU32> =
                unsafe { ProcessWide::new("pools", AtomicU32::default) };
            POOLS.get().fetch_add(1, Relaxed)
        }
        _ => { crate::unique::next() as u32 }
    }
}
