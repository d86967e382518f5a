//! The levels that have freed blocks to search for pages. A level searches within its own calls, but one
//! that has just freed much may get no more, so an engine goes on for it between frames.
//!
//! Nothing here waits for the list's lock, which a `fork` may have left held. Whatever finds it taken
//! tries again later. The list lies in the system allocator's memory, so no tag or guard sees it.
#![forbid(unsafe_code)]

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};
use std::time::Instant;

use collections::Array;
use mem_alloc::internal::{System, is_permanent};

use super::SharedStack;

/// The most levels that have a turn after one frame. A turn with nothing to do takes well under a microsecond.
const MOST_TURNS: usize = 64;

struct List {
    levels: Array<Weak<SharedStack>, System>,
    /// The level whose turn was the last.
    at: usize,
}

static LIST: Mutex<List> = Mutex::new(List { levels: Array::new_in(System), at: 0 });
/// The engines of this copy of Keel.
static SEARCHERS: AtomicUsize = AtomicUsize::new(0);

fn with_list<R>(work: impl FnOnce(&mut List) -> R) -> Option<R> {
    Some(work(&mut *LIST.try_lock().ok()?))
}

/// Whether an engine may come to search. A plugin that has none keeps no list, which would leak when
/// it is unloaded.
#[inline]
pub(super) fn are_possible() -> bool {
    SEARCHERS.load(Relaxed) != 0 || is_permanent()
}

/// False if the list is in use, or there is no memory.
pub(super) fn enlist(level: &Arc<SharedStack>) -> bool {
    with_list(|list| list.levels.try_push(Arc::downgrade(level)).is_ok()) == Some(true)
}

/// Takes a level off the list, in time that grows with that. It frees nothing. False if the list is in use.
pub(super) fn delist(level: &SharedStack) -> bool {
    with_list(|list| list.levels.retain(|it| !std::ptr::eq(it.as_ptr(), level))).is_some()
}

/// An engine's promise to call [`tend`] after each frame.
pub(crate) struct Searcher(());

impl Searcher {
    pub(crate) fn start() -> Self {
        SEARCHERS.fetch_add(1, Relaxed);
        Self(())
    }
}

impl Drop for Searcher {
    fn drop(&mut self) {
        SEARCHERS.fetch_sub(1, Relaxed);
        if !are_possible() {
            let levels =
                with_list(|list| std::mem::replace(&mut list.levels, Array::new_in(System)));
            levels.iter().flatten().filter_map(Weak::upgrade).for_each(|it| it.note_delisted());
        }
    }
}

/// Gives the next level its turn, which is as one of its own calls. If there is a `deadline`, searches
/// that are under way go on until then.
pub(crate) fn tend(deadline: Option<Instant>) {
    for turn in 0..MOST_TURNS {
        let next = |list: &mut List| {
            (turn < list.levels.len()).then_some(())?;
            list.at = (list.at + 1) % list.levels.len();
            let level = list.levels[list.at].upgrade();
            // One that was dropped while the list was in use could not take itself off.
            if level.is_none() {
                list.levels.swap_remove(list.at);
            }
            Some(level)
        };
        let Some(level) = with_list(next).flatten() else { return };
        level.inspect(|level| level.take_turn(deadline));
        if deadline.is_none_or(|end| Instant::now() >= end) {
            return;
        }
    }
}
