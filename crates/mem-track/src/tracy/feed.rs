//! The one way to the sink, and the record of which blocks the viewer has seen.
#![forbid(unsafe_code)]

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use collections::ChainedMap;

use super::Sink;
use super::pool::Pool;
use crate::current::as_tools;

static IS_ON: AtomicBool = AtomicBool::new(false);
/// Set for good when the process exits, and in a forked child.
static IS_CLOSED: AtomicBool = AtomicBool::new(false);
static FEED: Mutex<Option<Feed>> = Mutex::new(None);

struct Feed {
    sink: Sink,
    /// `None` while there is no viewer.
    shown: Option<ChainedMap<(Pool, usize), ()>>,
}

fn with<R>(work: impl FnOnce(&mut Feed) -> R) -> Option<R> {
    // A global allocator may be built on a `Tagged`, and `work` allocates.
    thread_local!(static IS_INSIDE: Cell<bool> = const { Cell::new(false) });
    // A forked child must not touch the lock, whose holder may not have come along.
    if IS_CLOSED.load(Relaxed) || IS_INSIDE.replace(true) {
        return None;
    }
    let result = as_tools(|| {
        let mut feed = FEED.lock().unwrap_or_else(PoisonError::into_inner);
        let start = || Feed { sink: Sink::start(close), shown: None };
        (!IS_CLOSED.load(Relaxed)).then(|| work(feed.get_or_insert_with(start)))
    });
    IS_INSIDE.set(false);
    result
}

/// The sink is not called again. With `wait`, a call that is under way has returned too.
fn close(wait: bool) {
    if !IS_CLOSED.swap(true, Relaxed) && wait {
        drop(FEED.lock());
    }
}

#[inline]
pub(super) fn is_on() -> bool {
    IS_ON.load(Relaxed)
}

pub(super) fn has_viewer() -> bool {
    with(|feed| feed.sink.is_connected()).unwrap_or(false)
}

pub(super) fn switch(on: bool) {
    let forgotten = with(|feed| std::mem::replace(&mut feed.shown, on.then(ChainedMap::new)));
    IS_ON.store(on, Relaxed);
    as_tools(|| drop(forgotten));
}

/// For events that need no record.
pub(super) fn send(event: impl FnOnce(&mut Sink)) {
    with(|feed| event(&mut feed.sink));
}

/// An address that is still shown was freed unseen, as by an arena's reset, and is hidden first.
#[inline]
pub(super) fn show(pool: Pool, address: usize, size: usize) {
    if is_on() && size != 0 {
        with(|Feed { sink, shown }| {
            let Some(shown) = shown else { return };
            // An allocator must not unwind, so a block that there is no room to note is not shown.
            let Ok(stale) = shown.try_insert((pool, address), ()) else { return };
            if stale.is_some() {
                sink.free(pool, address);
            }
            sink.allocate(pool, address, size);
        });
    }
}

/// A block that is older than the connection was never shown.
#[inline]
pub(super) fn hide(pool: Pool, address: usize) {
    if is_on() {
        with(|Feed { sink, shown }| {
            if shown.as_mut().is_some_and(|shown| shown.remove(&(pool, address)).is_some()) {
                sink.free(pool, address);
            }
        });
    }
}
