//! Holds the shared locks across a `fork`, so that the child finds them free.
#![forbid(unsafe_code)]

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::process;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{MutexGuard, PoisonError};

use mem_alloc::internal::{ForkHandler, ForkHandlers, ProcessWide, without_heaps_locks};

use crate::base::process_wide;
use crate::owners::{Sweeper, owners};
use crate::table::Registry;
use crate::{current, observers};

#[derive(Default)]
struct Handlers(ForkHandlers);

struct Held {
    _registry: MutexGuard<'static, Registry>,
    _sweeper: MutexGuard<'static, Sweeper>,
    parent: u32,
    was_in_tools: bool,
}

thread_local!(static HELD: Cell<Option<ManuallyDrop<Held>>> = const { Cell::new(None) });

/// Call this before taking one of the locks for the first time.
pub(crate) fn prepare() {
    static HANDLERS: ProcessWide<Handlers> = process_wide(Handlers::default);
    static IS_PREPARED: AtomicBool = AtomicBool::new(false);
    // Threads that race here register twice, which does no harm.
    if !IS_PREPARED.load(Relaxed) {
        HANDLERS.get().0.register::<Locks>();
        IS_PREPARED.store(true, Relaxed);
    }
}

struct Locks;

impl ForkHandler for Locks {
    fn before() {
        // Of several handlers, only the first takes the locks.
        if current::with(|thread| thread.is_some_and(|thread| !thread.is_forking.replace(true))) {
            // Older handlers run while the locks are held, and may allocate.
            let was_in_tools = current::set_in_tools(true);
            // Its holder may be waiting for the heap, whose handler may have run already.
            let _registry = without_heaps_locks(Registry::lock);
            let _sweeper = owners().sweeper.lock().unwrap_or_else(PoisonError::into_inner);
            let parent = process::id();
            HELD.set(Some(ManuallyDrop::new(Held { _registry, _sweeper, parent, was_in_tools })));
        }
    }

    fn after() {
        let Some(held) = HELD.take().map(ManuallyDrop::into_inner) else { return };
        current::with(|thread| thread.iter().for_each(|thread| thread.is_forking.set(false)));
        current::set_in_tools(held.was_in_tools);
        if process::id() != held.parent {
            observers::retire_all();
        }
    }
}
