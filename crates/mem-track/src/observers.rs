//! Every heap call, for the tools that need each of them. No call waits here for another thread.
//!
//! The recorder reads them from a tap. Tracy must be told at once, on the calling thread, so it has a
//! *listener*. A block is reported after it is allocated and before it is freed, and a resize both
//! before and after, so no address is ever shown live twice.
#![forbid(unsafe_code)]

use std::alloc::Layout;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::{PoisonError, RwLock};

use mem_alloc::internal::ProcessWide;

use crate::base::process_wide;
use crate::current::{self, as_tools};
use crate::tag::Tag;
use crate::taps::{
    self,
    message::{Message, Shape},
};
use crate::threads::records;

/// What a listener hears. A resize is a free and an allocation.
#[derive(Clone, Copy)]
#[cfg_attr(not(any(test, feature = "tracy")), allow(dead_code, reason = "only Tracy listens"))]
pub(crate) enum Call {
    Allocate { address: usize, size: usize, tag: Tag },
    Free { address: usize },
}

/// It runs inside the allocator, [as the tools](as_tools), on many threads at once. So it may
/// allocate, but must not unwind, or wait for anything that a thread can hold while it allocates.
pub(crate) type Listener = fn(Call);

#[derive(Default)]
struct Listening {
    is_on: AtomicBool,
    /// Set for good in a forked child, where a thread that was reading `listener` never leaves.
    is_retired: AtomicBool,
    /// A heap call only tries to read this, which fails only while the listener comes or goes.
    listener: RwLock<Option<Listener>>,
}

#[inline]
fn listening() -> &'static Listening {
    static LISTENING: ProcessWide<Listening> = process_wide(Listening::default);
    LISTENING.get()
}

#[inline]
pub(crate) fn is_on() -> bool {
    listening().is_on.load(Relaxed) || taps::is_on()
}

/// Starts to call `listener`, unless the process has one already. Says whether it did.
#[cfg_attr(not(any(test, feature = "tracy")), allow(dead_code, reason = "only Tracy listens"))]
pub(crate) fn attach(listener: Listener) -> bool {
    let all = listening();
    let is_first = !all.is_retired.load(Relaxed) && !all.is_on.swap(true, SeqCst);
    if is_first {
        *all.listener.write().unwrap_or_else(PoisonError::into_inner) = Some(listener);
        records().close_gates();
    }
    is_first
}

/// Undoes an [`attach`] that succeeded, and waits for the calls that are in the listener.
#[cfg_attr(not(any(test, feature = "tracy")), allow(dead_code, reason = "only Tracy listens"))]
pub(crate) fn detach() {
    let all = listening();
    if !all.is_retired.load(Relaxed) {
        *all.listener.write().unwrap_or_else(PoisonError::into_inner) = None;
        all.is_on.store(false, SeqCst);
    }
}

/// For a forked child, since the observers' threads and files are the parent's.
pub(crate) fn retire_all() {
    listening().is_retired.store(true, Relaxed);
    listening().is_on.store(false, Relaxed);
    taps::retire_all();
}

fn tell(call: Call) {
    if listening().is_on.load(Relaxed)
        && let Ok(listener) = listening().listener.try_read()
    {
        listener.inspect(|hear| as_tools(|| hear(call)));
    }
}

pub(crate) fn allocated(block: *mut u8, layout: Layout, zeroed: bool, tag: Tag) {
    let shape = Shape { size: layout.size(), align: layout.align(), owner: tag.slot() };
    taps::send(block.addr(), tag, Message::Allocate { shape, zeroed });
    tell(Call::Allocate { address: block.addr(), size: layout.size(), tag });
}

pub(crate) fn freeing(block: *mut u8) {
    taps::send(block.addr(), Tag::UNTAGGED, Message::Free);
    tell(Call::Free { address: block.addr() });
}

pub(crate) fn resize(
    block: *mut u8,
    old: Layout,
    size: usize,
    tag: Tag,
    call: impl FnOnce() -> Option<*mut u8>,
) -> Option<*mut u8> {
    if tag == Tag::TOOLS {
        return call();
    }
    taps::send(block.addr(), Tag::UNTAGGED, Message::Leave);
    tell(Call::Free { address: block.addr() });
    let moved = call();
    let (address, shape) =
        (moved.unwrap_or(block).addr(), Shape { size, align: old.align(), owner: tag.slot() });
    taps::send(address, tag, Message::Arrive(moved.map(|_| shape)));
    tell(Call::Allocate { address, size: moved.map_or(old.size(), |_| size), tag });
    moved
}

pub(crate) fn end_frame() {
    let is_program = || current::with(|thread| thread.is_some_and(|thread| !thread.in_tools.get()));
    if taps::is_on() && is_program() {
        taps::send(0, Tag::UNTAGGED, Message::FrameEnd);
    }
}
