//! The slots that no allocator has. The invariants are the parent module's, and:
//!
//! 4. The list holds vacant slots, each linked to the next by its `body`.

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::ptr;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

use mem_alloc::api::{Box, Global, try_box};
use mem_alloc::internal::{ForkHandler, ForkHandlers};

use super::Slot;

struct List(Option<&'static Slot>);

// SAFETY: a vacant slot's cells are used only under the list's lock (2, 4).
unsafe impl Send for List {}

static LIST: Mutex<List> = Mutex::new(List(None));

/// Nothing is allocated under this lock, so it has no place in the order of the others.
fn lock() -> MutexGuard<'static, List> {
    LIST.lock().unwrap_or_else(PoisonError::into_inner)
}

/// `None` if there is no memory for a new one.
pub(super) fn take() -> Option<&'static Slot> {
    static IS_PREPARED: AtomicBool = AtomicBool::new(false);
    // Threads that race here register twice, which does no harm.
    if !IS_PREPARED.load(Relaxed) {
        ForkHandlers::default().register::<List>();
        IS_PREPARED.store(true, Relaxed);
    }

    let mut list = lock();
    if let Some(slot) = list.0 {
        // SAFETY: the link is null or a slot (4), which lasts for good (1).
        list.0 = unsafe { slot.body.take().cast::<Slot>().as_ref() };
        return Some(slot);
    }
    drop(list);
    let (slot, _) = Box::into_raw_with_allocator(try_box(Slot::default(), Global).ok()?);
    // SAFETY: the box is never freed (1).
    unsafe { slot.as_ref() }
}

pub(super) fn give_back(slot: &'static Slot) {
    let mut list = lock();
    slot.body.set(list.0.replace(slot).map_or(ptr::null(), ptr::from_ref).cast_mut().cast());
}

thread_local! {
    static HELD: Cell<Option<ManuallyDrop<MutexGuard<'static, List>>>> = const { Cell::new(None) };
}

/// Holds the lock across a `fork`, so that the child finds it free.
impl ForkHandler for List {
    fn before() {
        HELD.set(HELD.take().or_else(|| Some(ManuallyDrop::new(lock()))));
    }

    fn after() {
        drop(HELD.take().map(ManuallyDrop::into_inner));
    }
}
