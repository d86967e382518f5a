//! The levels that have freed blocks to search for pages. A level searches within its own calls, but one
//! that has just freed much may get no more, so an engine goes on for it between frames.
//!
//! Nothing here waits for a lock or allocates. A level that cannot join the list tries again in its next call.
#![forbid(unsafe_code)]

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};
use std::time::Instant;

use super::level::SharedStack;

const PLACES: usize = 64;

struct List {
    levels: [Option<Weak<SharedStack>>; PLACES],
    /// Where the next turn begins.
    next: usize,
}

static LIST: Mutex<List> = Mutex::new(List { levels: [const { None }; PLACES], next: 0 });
/// The engines of this copy of Keel. A plugin has none, and must keep no list: it would leak when unloaded.
static SEARCHERS: AtomicUsize = AtomicUsize::new(0);

/// An engine's promise to call [`tend_next`] after each frame.
pub(crate) struct Searcher(());

impl Searcher {
    pub(crate) fn start() -> Self {
        SEARCHERS.fetch_add(1, Relaxed);
        Self(())
    }

    #[inline]
    pub(super) fn is_any() -> bool {
        SEARCHERS.load(Relaxed) != 0
    }
}

impl Drop for Searcher {
    fn drop(&mut self) {
        if SEARCHERS.fetch_sub(1, Relaxed) == 1 {
            (0..PLACES).filter_map(|_| take_next()).for_each(|level| level.note_delisted());
        }
    }
}

fn with_list<R>(work: impl FnOnce(&mut List) -> Option<R>) -> Option<R> {
    work(&mut *LIST.try_lock().ok()?)
}

fn is_vacant(place: &Option<Weak<SharedStack>>) -> bool {
    place.as_ref().is_none_or(|level| level.strong_count() == 0)
}

/// False if the list is full, or another thread is using it.
pub(super) fn enlist(level: &Arc<SharedStack>) -> bool {
    let put = |list: &mut List| {
        let place = list.levels.iter_mut().find(|place| is_vacant(place))?;
        Some(place.replace(Arc::downgrade(level)))
    };
    with_list(put).is_some()
}

/// Frees what the list still holds of the levels that are gone, which would count as a leak.
pub(super) fn forget_dropped() {
    with_list(|list| {
        list.levels.iter_mut().filter(|place| is_vacant(place)).for_each(|place| *place = None);
        Some(())
    });
}

fn take_next() -> Option<Arc<SharedStack>> {
    let take = |list: &mut List| {
        let mut in_turn = (list.next..list.next + PLACES).map(|place| place % PLACES);
        let (place, level) = in_turn.find_map(|place| Some((place, list.levels[place].take()?)))?;
        list.next = place + 1;
        Some(level)
    };
    with_list(take)?.upgrade()
}

/// Gives the next level its turn, which is as one of its own calls. If there is a `deadline`, a search
/// that is under way goes on until then.
pub(crate) fn tend_next(deadline: Option<Instant>) {
    if let Some(level) = take_next() {
        level.note_delisted();
        level.take_turn(deadline);
    }
}
