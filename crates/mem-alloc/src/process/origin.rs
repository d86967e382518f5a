//! Whether a pointer to code is still good, where a value must keep one.
//!
//! Invariant:
//! 1. `Loads::seats` is a chain of `AtomicU32`. Each is 0, or the number of a library that is loaded.

/// One load of one copy of Keel, and so of the code around it. The default is the executable.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Origin(u32);

impl Origin {
    /// The caller's.
    #[inline]
    #[must_use]
    pub fn here() -> Self {
        #[cfg(all(feature = "std", not(loom)))]
        if !super::linkage::is_in_executable() {
            return Self(libraries::own_number());
        }
        Self(0)
    }

    /// Whether its code can still be called.
    #[inline]
    #[must_use]
    pub fn is_loaded(self) -> bool {
        cfg_select! {
            all(feature = "std", not(loom)) => { self.0 == 0 || libraries::is_loaded(self.0) }
            _ => { self.0 == 0 }
        }
    }
}

#[cfg(all(feature = "std", not(loom)))]
mod libraries {
    use core::sync::atomic::Ordering::Relaxed;
    use core::sync::atomic::{AtomicPtr, AtomicU32};

    use super::super::ProcessWide;
    use super::super::chain::Chain;
    use crate::os::image;

    #[derive(Default)]
    struct Loads {
        last_number: AtomicU32,
        seats: AtomicPtr<()>,
    }

    // SAFETY: the name is only used here, and the value holds numbers (1).
    static LOADS: ProcessWide<Loads> = unsafe { ProcessWide::new("loads", Loads::default) };
    static OWN_NUMBER: AtomicU32 = AtomicU32::new(0);

    fn seats() -> Chain<'static, AtomicU32> {
        // SAFETY: invariant 1.
        unsafe { Chain::at(&LOADS.get().seats) }
    }

    #[inline]
    pub(super) fn own_number() -> u32 {
        match OWN_NUMBER.load(Relaxed) {
            0 => take_number(),
            number => number,
        }
    }

    /// Without memory for a seat, the other copies take this one to be unloaded, which is safe.
    #[cold]
    fn take_number() -> u32 {
        let number = LOADS.get().last_number.fetch_add(1, Relaxed) + 1;
        if let Err(earlier) = OWN_NUMBER.compare_exchange(0, number, Relaxed, Relaxed) {
            return earlier;
        }
        let take = |seat: &AtomicU32| seat.compare_exchange(0, number, Relaxed, Relaxed).is_ok();
        seats().find_or_push(take, || Some(AtomicU32::new(number)));
        image::at_unload(give_up_number);
        number
    }

    extern "C" fn give_up_number() {
        if let Some(seat) = seat_of(OWN_NUMBER.load(Relaxed)) {
            seat.store(0, Relaxed);
        }
    }

    fn seat_of(number: u32) -> Option<&'static AtomicU32> {
        seats().links().map(|link| &link.value).find(|seat| seat.load(Relaxed) == number)
    }

    /// A library gives up its seat at the process's exit too, and may still run after that.
    pub(super) fn is_loaded(number: u32) -> bool {
        number == OWN_NUMBER.load(Relaxed) || seat_of(number).is_some()
    }
}
