//! Every heap call, in one order, for the tools that need each of them.
//!
//! The recorder reads them from a tap, which takes no lock. Tracy must be told at once, so while it
//! *listens*, all threads' calls pass one lock. A block is reported after it is allocated and before it
//! is freed, and a resize happens under the lock, so no address is ever shown live twice.
#![forbid(unsafe_code)]

use std::alloc::Layout;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard, PoisonError};

use collections::Array;
use mem_alloc::internal::ProcessWide;
use mem_alloc::internal::System;

use crate::base::process_wide;
use crate::current::{self, as_tools};
use crate::tag::Tag;
use crate::taps::{
    self,
    message::{Message, Shape},
};
use crate::threads::records;

/// A block that was allocated or resized while its observer was attached.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Block {
    pub(crate) address: usize,
    pub(crate) size: usize,
    pub(crate) tag: Tag,
}

#[derive(Clone, Copy)]
pub(crate) enum Call {
    Allocate(Block),
    Resize { address: usize, new: Block },
    Free { address: usize },
}

pub(crate) trait Listener: Send {
    /// False if the observer panicked. Only the std that raised a panic can catch it.
    fn hear(&mut self, call: Call) -> bool;
}

pub(crate) struct Attached {
    pub(crate) id: u64,
    /// The copy of Keel that attached it.
    pub(crate) copy: usize,
    listener: Box<dyn Listener>,
    /// After its panic, and in a forked child.
    is_retired: bool,
}

pub(crate) struct Attachments {
    all: Array<Attached, System>,
    next_id: u64,
}

impl Attachments {
    fn tell(&mut self, call: Call) {
        for attached in self.all.iter_mut().filter(|attached| !attached.is_retired) {
            attached.is_retired = !attached.listener.hear(call);
        }
    }

    /// Gives the new attachment's ID.
    pub(crate) fn attach(&mut self, copy: usize, listener: Box<dyn Listener>) -> u64 {
        self.next_id += 1;
        self.all.push(Attached { id: self.next_id, copy, listener, is_retired: false });
        observers().is_on.store(true, Relaxed);
        records().close_gates();
        self.next_id
    }

    pub(crate) fn retire_all(&mut self) {
        self.all.iter_mut().for_each(|attached| attached.is_retired = true);
        observers().is_on.store(false, Relaxed);
        taps::retire_all();
    }
}

struct Observers {
    is_on: AtomicBool,
    attachments: Mutex<Attachments>,
}

#[inline]
fn observers() -> &'static Observers {
    static OBSERVERS: ProcessWide<Observers> = process_wide(|| Observers {
        is_on: AtomicBool::new(false),
        attachments: Mutex::new(Attachments { all: Array::new_in(System), next_id: 0 }),
    });
    OBSERVERS.get()
}

#[inline]
fn has_listener() -> bool {
    observers().is_on.load(Relaxed)
}

#[inline]
pub(crate) fn is_on() -> bool {
    has_listener() || taps::is_on()
}

/// Must be called as the tools.
pub(crate) fn lock() -> MutexGuard<'static, Attachments> {
    observers().attachments.lock().unwrap_or_else(PoisonError::into_inner)
}

fn tell(call: Call) {
    if has_listener() {
        as_tools(|| lock().tell(call));
    }
}

pub(crate) fn allocated(block: *mut u8, layout: Layout, zeroed: bool, tag: Tag) {
    let shape = Shape { size: layout.size(), align: layout.align(), owner: tag.slot() };
    taps::send(block.addr(), tag, Message::Allocate { shape, zeroed });
    tell(Call::Allocate(Block { address: block.addr(), size: layout.size(), tag }));
}

pub(crate) fn freeing(block: *mut u8) {
    taps::send(block.addr(), Tag::UNTAGGED, Message::Free);
    tell(Call::Free { address: block.addr() });
}

pub(crate) fn resize(
    block: *mut u8,
    align: usize,
    size: usize,
    tag: Tag,
    call: impl FnOnce() -> Option<*mut u8>,
) -> Option<*mut u8> {
    if tag == Tag::TOOLS {
        return call();
    }
    taps::send(block.addr(), Tag::UNTAGGED, Message::Leave);
    let moved = as_tools(|| {
        let mut listeners = has_listener().then(lock);
        let moved = call()?;
        let (address, new) = (block.addr(), Block { address: moved.addr(), size, tag });
        listeners.iter_mut().for_each(|listeners| listeners.tell(Call::Resize { address, new }));
        Some(moved)
    });
    let shape = moved.map(|_| Shape { size, align, owner: tag.slot() });
    taps::send(moved.unwrap_or(block).addr(), tag, Message::Arrive(shape));
    moved
}

pub(crate) fn end_frame() {
    let is_program = || current::with(|thread| thread.is_some_and(|thread| !thread.in_tools.get()));
    if taps::is_on() && is_program() {
        taps::send(0, Tag::UNTAGGED, Message::FrameEnd);
    }
}

/// Says whether one was found. It is dropped after the lock is released, so its `Drop` may wait.
pub(crate) fn detach(is_wanted: impl Fn(&Attached) -> bool) -> bool {
    as_tools(|| {
        let mut observers = lock();
        let detached = observers.all.iter().position(is_wanted).map(|at| observers.all.remove(at));
        self::observers().is_on.store(!observers.all.is_empty(), Relaxed);
        drop(observers);
        detached.is_some()
    })
}
