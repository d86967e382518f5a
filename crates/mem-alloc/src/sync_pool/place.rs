//! Which of a pool's lists each thread uses. This is only a hint: any list is correct.

use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// Without thread locals, threads cannot keep apart. loom needs a small number to finish.
pub(super) const LISTS: usize = match (cfg!(feature = "std"), cfg!(loom)) {
    (false, _) => 1,
    (true, true) => 2,
    (true, false) => 16,
};

/// A thread remembers its list in this many pools. Further pools share an entry.
const REMEMBERED: usize = 32;

// These counters order nothing, so they stay core's under loom.
static POOLS: AtomicUsize = AtomicUsize::new(0);

#[cfg(feature = "std")]
use places::with as with_places;

#[cfg(feature = "std")]
mod places {
    use core::cell::Cell;

    use super::REMEMBERED;
    use crate::process::{NATIVE_THREAD_LOCALS, PerThread, ProcessWide, Tenant};

    type Places = [Cell<u8>; REMEMBERED];

    const fn nowhere() -> Places {
        [const { Cell::new(u8::MAX) }; REMEMBERED]
    }

    impl Tenant for Places {
        fn new() -> Self {
            nowhere()
        }
    }

    #[cfg(not(loom))]
    std::thread_local!(static NATIVE: Places = const { nowhere() });
    #[cfg(loom)]
    loom::thread_local!(static NATIVE: Places = nowhere());

    // SAFETY: the name is only used here, and the values are numbers.
    static SEATS: ProcessWide<PerThread<Places>> =
        unsafe { ProcessWide::new("places in pools", PerThread::new) };

    /// A thread local that is not native would cost each load of a library one of the thread keys.
    #[inline(always)]
    pub(super) fn with<R>(work: impl FnOnce(&Places) -> R) -> Option<R> {
        if NATIVE_THREAD_LOCALS {
            NATIVE.try_with(work).ok()
        } else {
            SEATS.get().with(|places| places.map(work))
        }
    }
}

pub(super) struct Place {
    #[cfg_attr(not(feature = "std"), expect(dead_code))]
    entry: usize,
    arrivals: AtomicUsize,
}

impl Place {
    pub(super) fn new() -> Self {
        Self { entry: POOLS.fetch_add(1, Relaxed) % REMEMBERED, arrivals: AtomicUsize::new(0) }
    }

    /// This thread's list, or at least [`LISTS`] if it has none yet.
    #[inline]
    pub(super) fn get(&self) -> usize {
        cfg_select! {
            feature = "std" => {
                with_places(|places| places[self.entry % REMEMBERED].get()).map_or(0, usize::from)
            }
            _ => { 0 }
        }
    }

    #[cfg_attr(not(feature = "std"), expect(unused_variables))]
    pub(super) fn set(&self, list: usize) {
        // A thread whose locals are gone can do without the hint.
        #[cfg(feature = "std")]
        with_places(|places| places[self.entry].set(list as u8));
    }

    pub(super) fn get_or_choose(&self) -> usize {
        if self.get() < LISTS { self.get() } else { self.move_on() }
    }

    /// Moves this thread to the next list, or gives it its first.
    pub(super) fn move_on(&self) -> usize {
        let list = match self.get() {
            list @ ..LISTS => list + 1,
            _ => self.arrivals.fetch_add(1, Relaxed),
        } % LISTS;
        self.set(list);
        list
    }
}
