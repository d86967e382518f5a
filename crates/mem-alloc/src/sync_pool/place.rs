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
crate::internal::thread_hint! {
    fn with_places: [core::cell::Cell<u8>; REMEMBERED] =
        [const { core::cell::Cell::new(u8::MAX) }; REMEMBERED];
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
