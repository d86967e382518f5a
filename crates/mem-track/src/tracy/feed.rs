//! The one way to the sink, and the record of which blocks the viewer has seen.
//!
//! Only the events of one address must keep their order. So the record is split into *stripes* by
//! address, each with a lock of its own, and threads seldom wait for each other here.
#![forbid(unsafe_code)]

use std::cell::Cell;
use std::hash::BuildHasher;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock, PoisonError};

use collections::{ChainedMap, DefaultHashBuilder, HashMap};

use super::pool::Pool;
use super::{Name, Sink};
use crate::current::as_tools;

/// With 16 threads inside the allocator at once, one call in five finds its stripe taken.
const STRIPE_COUNT: usize = 64;

static IS_ON: AtomicBool = AtomicBool::new(false);
/// Set for good when the process exits, and in a forked child.
static IS_CLOSED: AtomicBool = AtomicBool::new(false);
static SINK: OnceLock<Sink> = OnceLock::new();
static STRIPES: [Stripe; STRIPE_COUNT] = [const { Stripe(Mutex::new(None)) }; _];

/// It holds `None` while there is no viewer. No two share a pair of cache lines.
#[repr(align(128))]
struct Stripe(Mutex<Option<Shown>>);

#[derive(Default)]
struct Shown {
    /// The pool that each block is listed under, by its address and [space](Pool::space).
    blocks: ChainedMap<(Pool, usize), Name>,
    /// Those that the sink has given, since asking it takes a lock that all threads share.
    names: HashMap<Pool, Name>,
}

fn stripe_of(address: usize) -> &'static Stripe {
    &STRIPES[DefaultHashBuilder::default().hash_one(address) as usize % STRIPES.len()]
}

/// Every call of the sink is made under some stripe's lock, so that `close` can wait for it.
fn with<R>(stripe: &Stripe, work: impl FnOnce(&Sink, &mut Option<Shown>) -> R) -> Option<R> {
    // A global allocator may be built on a `Tagged`, and `work` allocates.
    thread_local!(static IS_INSIDE: Cell<bool> = const { Cell::new(false) });
    // A forked child must not touch the lock, whose holder may not have come along.
    if IS_CLOSED.load(Relaxed) || IS_INSIDE.replace(true) {
        return None;
    }
    let result = as_tools(|| {
        let mut shown = stripe.0.lock().unwrap_or_else(PoisonError::into_inner);
        (!IS_CLOSED.load(Relaxed))
            .then(|| work(SINK.get_or_init(|| Sink::start(close)), &mut shown))
    });
    IS_INSIDE.set(false);
    result
}

/// The sink is not called again. With `wait`, the calls that are under way have returned too.
fn close(wait: bool) {
    if !IS_CLOSED.swap(true, Relaxed) && wait {
        STRIPES.iter().for_each(|stripe| drop(stripe.0.lock()));
    }
}

#[inline]
pub(super) fn is_on() -> bool {
    IS_ON.load(Relaxed)
}

pub(super) fn has_viewer() -> bool {
    with(&STRIPES[0], |sink, _| sink.is_connected()).unwrap_or(false)
}

pub(super) fn switch(on: bool) {
    for stripe in &STRIPES {
        let forgotten = with(stripe, |_, shown| std::mem::replace(shown, on.then(Shown::default)));
        as_tools(|| drop(forgotten));
    }
    IS_ON.store(on, Relaxed);
}

/// For events that need no record.
pub(super) fn send(event: impl FnOnce(&Sink)) {
    with(&STRIPES[0], |sink, _| event(sink));
}

/// An address that is still shown was freed unseen, as by an arena's reset, and is hidden first.
#[inline]
pub(super) fn show(pool: Pool, address: usize, size: usize) {
    if is_on() && size != 0 {
        with(stripe_of(address), |sink, shown| {
            let Some(Shown { blocks, names }) = shown else { return };
            let name = *names.entry(pool).or_insert_with(|| sink.name(pool));
            // An allocator must not unwind, so a block that there is no room to note is not shown.
            let Ok(stale) = blocks.try_insert((pool.space(), address), name) else { return };
            stale.inspect(|&stale| sink.free(stale, address));
            sink.allocate(name, address, size);
        });
    }
}

/// Any pool of the block's [space](Pool::space) will do. A block that is older than the connection
/// was never shown.
#[inline]
pub(super) fn hide(pool: Pool, address: usize) {
    if is_on() {
        with(stripe_of(address), |sink, shown| {
            let name = shown.as_mut().and_then(|it| it.blocks.remove(&(pool.space(), address)));
            name.inspect(|&name| sink.free(name, address));
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn neighbours_of_any_size_are_spread_over_the_stripes() {
        for size in [16, 48, 64, 1024, 4096, 1 << 16] {
            let stripes = (0..64).map(|at| std::ptr::from_ref(stripe_of((1 << 24) + at * size)));
            assert!(std::collections::BTreeSet::from_iter(stripes).len() >= 16, "{size}");
        }
    }
}
