//! The number that tells a pool's keys from those of other pools.
//!
//! It depends on what else the process has done, so a save must leave it out. Two salts are set aside
//! for what comes out of a save, and the process remembers which pools have been saved, since any of
//! those may be a loaded pool's original:
//!
//! | A key from        | works in                                                  |
//! |-------------------|-----------------------------------------------------------|
//! | a pool            | it and its clones, and loaded pools once it has been saved |
//! | a loaded pool     | loaded pools, and pools that have been saved              |
//! | a save of the key | every pool                                                |

use super::generation::SURE_SALTS;

/// The salt of a key that was loaded.
pub(super) const LOADED_KEY: u32 = 0;
/// The salt of every pool that was loaded.
pub(super) const LOADED_POOL: u32 = 1;

/// A salt above that of the last pool that any copy of Keel in this process made.
pub(super) fn next() -> u32 {
    loop {
        let salt = process::count();
        if !matches!(salt % SURE_SALTS, LOADED_KEY | LOADED_POOL) {
            return salt;
        }
    }
}

/// Whether a key and a pool with different salts may be of one pool, with a save between them.
#[inline]
pub(super) fn may_be_one_pool(of_key: u32, of_pool: u32) -> bool {
    match [of_key, of_pool].map(|salt| salt % SURE_SALTS) {
        [LOADED_KEY, _] => true,
        [LOADED_POOL, LOADED_POOL] => false,
        [LOADED_POOL, original] | [original, LOADED_POOL] => process::was_saved(original),
        _ => false,
    }
}

#[cfg(feature = "serde")]
pub(super) fn note_saved(salt: u32) {
    process::note_saved(salt % SURE_SALTS);
}

#[cfg(all(feature = "std", not(loom)))]
mod process {
    use core::sync::atomic::AtomicU32;
    use core::sync::atomic::Ordering::Relaxed;

    use super::SURE_SALTS;
    use crate::process::ProcessWide;

    struct Pools {
        /// Only the low bits of a salt are kept, so this counts pools alone. Among all unique numbers,
        /// frames and markers would use those bits up.
        made: AtomicU32,
        /// A bit for each salt. Whatever hands a save to another thread also orders this.
        saved: [AtomicU32; (SURE_SALTS / u32::BITS) as usize],
    }

    // SAFETY: the name is only used here, and a number points at nothing.
    static POOLS: ProcessWide<Pools> = unsafe {
        ProcessWide::new("pools", || Pools {
            made: 0.into(),
            saved: [const { AtomicU32::new(0) }; _],
        })
    };

    pub(super) fn count() -> u32 {
        POOLS.get().made.fetch_add(1, Relaxed)
    }

    fn saved_bit(salt: u32) -> (&'static AtomicU32, u32) {
        (&POOLS.get().saved[(salt / u32::BITS) as usize], 1 << (salt % u32::BITS))
    }

    #[inline(never)]
    pub(super) fn was_saved(salt: u32) -> bool {
        let (word, bit) = saved_bit(salt);
        word.load(Relaxed) & bit != 0
    }

    #[cfg(feature = "serde")]
    pub(super) fn note_saved(salt: u32) {
        let (word, bit) = saved_bit(salt);
        word.fetch_or(bit, Relaxed);
    }
}

/// With nowhere to keep a record, every pool counts as saved.
#[cfg(not(all(feature = "std", not(loom))))]
mod process {
    pub(super) fn count() -> u32 {
        crate::unique::next() as u32
    }

    pub(super) fn was_saved(_: u32) -> bool {
        true
    }

    #[cfg(feature = "serde")]
    pub(super) fn note_saved(_: u32) {}
}
