//! Names that outlast the library whose constants they were.
//!
//! Invariant:
//! 1. Each of `BUCKETS` is a chain of names in the system allocator's memory.

/// The same text, at an address that stays valid after this copy of Keel is unloaded. A library
/// copies each distinct name once for the whole process, and the executable copies none.
#[inline]
#[must_use]
pub fn lasting(name: &'static str) -> &'static str {
    cfg_select! {
        all(feature = "std", not(loom)) => {
            if super::linkage::is_in_executable() { name } else { copies::of(name) }
        }
        _ => { name }
    }
}

#[cfg(all(feature = "std", not(loom)))]
mod copies {
    use core::sync::atomic::AtomicPtr;
    use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

    use allocator_api2::vec::Vec;

    use super::super::ProcessWide;
    use super::super::chain::Chain;
    use crate::os::system::System;

    const BUCKET_COUNT: usize = 1024;

    // SAFETY: the name is only used here, and the chains hold copies (1).
    static BUCKETS: ProcessWide<[AtomicPtr<()>; BUCKET_COUNT]> =
        unsafe { ProcessWide::new("names", || core::array::from_fn(|_| AtomicPtr::default())) };

    /// Without memory for a copy, the name is empty.
    pub(super) fn of(name: &str) -> &'static str {
        let bucket = BuildHasherDefault::<DefaultHasher>::new().hash_one(name) as usize;
        // SAFETY: invariant 1.
        let copies = unsafe { Chain::<Vec<u8, System>>::at(&BUCKETS.get()[bucket % BUCKET_COUNT]) };
        let make = || {
            let mut copy = Vec::new_in(System);
            copy.try_reserve_exact(name.len()).ok()?;
            copy.extend_from_slice(name.as_bytes());
            Some(copy)
        };
        let copy = copies.find_or_push(|copy| copy[..] == *name.as_bytes(), make);
        copy.and_then(|copy| str::from_utf8(copy).ok()).unwrap_or_default()
    }

    #[test]
    fn a_name_is_copied_once() {
        let [ants, again, bees] = ["ants", "ants", "bees"].map(|name| of(&std::format!("{name}!")));
        assert_eq!([ants, again, bees], ["ants!", "ants!", "bees!"]);
        assert_eq!(ants.as_ptr(), again.as_ptr());
    }
}
