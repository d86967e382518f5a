//! One step of upkeep, for the heap and then for the rest of the page layer. The invariants are the
//! parent module's.
#![forbid(unsafe_code)]

use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::cache::Cache;
use super::caches::{Heap, Local};
use super::class::Class;
use super::home;
use crate::os::process_exit::is_process_exiting;
use crate::pages::step::{Moment, Occasion, Step};
use crate::pages::{self, Accountant, begin_step};
use crate::process::linkage::Caller;

/// Does nothing if the system serves the calls (2), or the locks' holders may be gone (4).
#[inline(always)]
pub(super) fn if_in_use<R: Default>(work: impl FnOnce(&Heap) -> R) -> R {
    let serves_rust = || !home::is_unused() && !home::yields_to_system(Caller::here());
    if !(home::serves_malloc() || serves_rust()) || is_process_exiting() {
        return R::default();
    }
    home::with_heap(work)
}

/// A step that a loop has asked for. Says how many bytes it gave back.
pub(super) fn for_loop(occasion: Occasion) -> usize {
    step_of_loop(occasion, |step| {
        tend_tracker(step.now);
        if_in_use(|heap| home::with_local(|local| tend(heap, local.cache(), step)));
    })
}

/// The tracker counts these calls as frames, and a loop may ask for upkeep many times in one.
fn tend_tracker(now: Moment) {
    const FRAME_MILLIS: u32 = 16;
    static TENDED_AT: AtomicU32 = AtomicU32::new(0);
    if now.since(Moment(TENDED_AT.load(Relaxed))) >= FRAME_MILLIS {
        TENDED_AT.store(now.0, Relaxed);
        Accountant::tend_any();
    }
}

/// As [`for_loop`], with the heap's part left to the caller.
pub(super) fn step_of_loop(occasion: Occasion, tend_heap: impl FnOnce(&mut Step)) -> usize {
    let Some(mut step) = begin_step(occasion) else { return 0 };
    tend_heap(&mut step);
    pages::give_back(&mut step);
    pages::supply(&mut step);
    step.given()
}

/// A step within an ordinary call, if one is due.
#[cold]
pub(super) fn within_call(heap: &Heap, local: &Local) {
    let step = begin_step(Occasion::Call);
    local.cache().inspect(|cache| cache.refuel(step.is_some()));
    if let Some(mut step) = step {
        tend(heap, local.cache(), &mut step);
        pages::give_back(&mut step);
    }
}

/// The heap's part of a step. It waits for no other thread.
pub(super) fn tend(heap: &Heap, own: Option<&Cache>, step: &mut Step) {
    if let (Some(round), Some(own)) = (heap.shared.give_back(step), own) {
        own.try_flush(own.next_to_empty(round).into_iter());
    }
    // Where no thief can fence, this is how the cache of an ended thread is emptied.
    home::visit_next_spare_cache(|spare| spare.try_flush(Class::all()));
    heap.visit_sleepers(step);
    heap.shared.close_some_depots();
    if step.is_spare() {
        heap.shared.supply(step);
    }
    heap.shared.merge_one(step);
}

/// Gives back all that is free, up to `max_bytes`, and says how much that was.
pub(super) fn trim(max_bytes: usize) -> usize {
    let given = if_in_use(|heap| {
        home::with_thread_local(|local| local.cache().map(Cache::flush));
        home::visit_spare_caches(Cache::flush);
        heap.drain_all();
        heap.shared.trim(max_bytes)
    });
    given + pages::flush(max_bytes - given)
}
