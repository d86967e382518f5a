//! Every heap call, in one order, for the tools that need each of them.
//!
//! While anything observes, all threads' calls pass one lock. A block is reported after it is
//! allocated and before it is freed, and a resize happens under the lock, so no address is ever
//! shown live twice. An observer sees the calls of every copy of Keel, through the code of the copy
//! that attached it. So it is detached if that copy is unloaded.
#![forbid(unsafe_code)]

use std::alloc::{Layout, System};
use std::any::Any;
use std::marker::PhantomData;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, Once, PoisonError};

use collections::chained_map::Entry;
use collections::{Array, ChainedMap};
use mem_alloc::internal::is_process_exiting;

use super::slots::Slots;
pub(crate) use super::thread::as_tools;
use super::{NotTracked, Tag, fork, state, thread, unload};

/// A block that was allocated or resized while its observer was attached.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Block {
    /// Dense, kept through resizes, and used again after the block is freed.
    pub(crate) slot: usize,
    pub(crate) address: usize,
    pub(crate) size: usize,
    pub(crate) align: usize,
    pub(crate) tag: Tag,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Event {
    Allocate { block: Block, zeroed: bool },
    Resize { old: Block, new: Block },
    Free(Block),
    FrameEnd,
}

/// It runs inside the allocator, under the lock, [as the tools](as_tools). So it may allocate, but
/// must not wait for anything that another thread can hold while that allocates, such as standard
/// error. If it panics it sees nothing more.
pub(crate) trait Observer: Any + Send {
    /// `thread` is never reused.
    fn see(&mut self, thread: u64, event: Event);
}

/// An observer with the blocks that it has seen. Its tables are in the global allocator of the copy
/// that attached it, so other copies reach it only as a [`Listener`].
struct Follower<O> {
    observer: O,
    /// By address. It never pauses to rehash.
    blocks: ChainedMap<usize, Block>,
    slots: Slots,
    /// The thread of the present call.
    thread: u64,
}

#[derive(Clone, Copy)]
enum Call {
    Allocate { block: Block, zeroed: bool },
    Resize { address: usize, new: Block },
    Free { address: usize },
    FrameEnd,
}

trait Listener: Any + Send {
    /// False if the observer panicked. Only the std that raised a panic can catch it.
    fn hear(&mut self, thread: u64, call: Call) -> bool;
}

impl<O: Observer> Listener for Follower<O> {
    fn hear(&mut self, thread: u64, call: Call) -> bool {
        self.thread = thread;
        let follow = || match call {
            Call::Allocate { block, zeroed } => self.add(block, zeroed),
            Call::Resize { address, new } => self.resize(address, new),
            Call::Free { address } => self.remove(address),
            Call::FrameEnd => self.tell(Event::FrameEnd),
        };
        catch_unwind(AssertUnwindSafe(follow)).is_ok()
    }
}

impl<O: Observer> Follower<O> {
    fn tell(&mut self, event: Event) {
        self.observer.see(self.thread, event);
    }

    fn add(&mut self, mut block: Block, zeroed: bool) {
        match self.blocks.entry(block.address) {
            Entry::Vacant(entry) => {
                block.slot = self.slots.take();
                entry.insert(block);
            }
            // The old block was freed unseen: by the tools, or past `Tracked`.
            Entry::Occupied(mut entry) => {
                block.slot = entry.get().slot;
                let old = entry.insert(block);
                self.tell(Event::Free(old));
            }
        }
        self.tell(Event::Allocate { block, zeroed });
    }

    fn remove(&mut self, address: usize) {
        if let Some(block) = self.blocks.remove(&address) {
            self.slots.give_back(block.slot);
            self.tell(Event::Free(block));
        }
    }

    fn resize(&mut self, address: usize, new: Block) {
        if new.address != address {
            self.remove(new.address);
        }
        let Some(old) = self.blocks.remove(&address) else { return self.add(new, false) };
        let new = Block { slot: old.slot, ..new };
        self.blocks.insert(new.address, new);
        self.tell(Event::Resize { old, new });
    }
}

struct Attached {
    id: u64,
    /// The copy of Keel that attached it.
    copy: usize,
    listener: Box<dyn Listener>,
    /// After its panic, and in a forked child.
    is_retired: bool,
}

pub(super) struct Attachments {
    all: Array<Attached, System>,
    next_id: u64,
}

impl Attachments {
    fn tell(&mut self, call: Call) {
        let thread = thread::with(|thread| thread.map_or(u64::MAX, |thread| thread.number.get()));
        for attached in self.all.iter_mut().filter(|attached| !attached.is_retired) {
            attached.is_retired = !attached.listener.hear(thread, call);
        }
    }

    pub(super) fn retire_all(&mut self) {
        self.all.iter_mut().for_each(|attached| attached.is_retired = true);
        state::get().observers.is_on.store(false, Relaxed);
    }
}

pub(super) struct Observers {
    is_on: AtomicBool,
    attachments: Mutex<Attachments>,
}

impl Observers {
    pub(super) fn new() -> Self {
        let attachments = Mutex::new(Attachments { all: Array::new_in(System), next_id: 0 });
        Self { is_on: AtomicBool::new(false), attachments }
    }

    pub(super) fn is_on(&self) -> bool {
        self.is_on.load(Relaxed)
    }
}

/// Must be called as the tools.
pub(super) fn lock() -> MutexGuard<'static, Attachments> {
    state::get().observers.attachments.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) fn allocated(block: *mut u8, layout: Layout, zeroed: bool, tag: Tag) {
    let (address, size, align) = (block.addr(), layout.size(), layout.align());
    let block = Block { slot: 0, address, size, align, tag };
    as_tools(|| lock().tell(Call::Allocate { block, zeroed }));
}

pub(super) fn freeing(block: *mut u8) {
    as_tools(|| lock().tell(Call::Free { address: block.addr() }));
}

pub(super) fn resize(
    block: *mut u8,
    align: usize,
    size: usize,
    tag: Tag,
    call: impl FnOnce() -> Option<*mut u8>,
) -> Option<*mut u8> {
    as_tools(|| {
        let mut observers = lock();
        let moved = call()?;
        let new = Block { slot: 0, address: moved.addr(), size, align, tag };
        if tag != Tag::TOOLS {
            observers.tell(Call::Resize { address: block.addr(), new });
        }
        Some(moved)
    })
}

pub(super) fn end_frame() {
    let is_program = || thread::with(|thread| thread.is_some_and(|thread| !thread.in_tools.get()));
    if state::get().observers.is_on() && is_program() {
        as_tools(|| lock().tell(Call::FrameEnd));
    }
}

/// Says whether one was found. It is dropped after the lock is released, so its `Drop` may wait.
fn detach(is_wanted: impl Fn(&Attached) -> bool) -> bool {
    as_tools(|| {
        let mut observers = lock();
        let detached = observers.all.iter().position(is_wanted).map(|at| observers.all.remove(at));
        state::get().observers.is_on.store(!observers.all.is_empty(), Relaxed);
        drop(observers);
        detached.is_some()
    })
}

/// Its address tells the loaded copies of Keel apart.
static FIRST_ATTACHMENT: Once = Once::new();

fn this_copy() -> usize {
    (&raw const FIRST_ATTACHMENT).addr()
}

extern "C" fn detach_this_copy() {
    // A thread that the exit has ended may hold the lock.
    while !is_process_exiting() && detach(|attached| attached.copy == this_copy()) {}
}

/// Keeps an observer attached.
#[derive(Debug)]
pub(crate) struct Watch<O: Observer> {
    id: u64,
    _observer: PhantomData<O>,
}

impl<O: Observer> Watch<O> {
    /// Blocks that are older than this are not shown, until they are resized.
    pub(crate) fn attach(observer: O) -> Result<Self, NotTracked> {
        NotTracked::check()?;
        as_tools(|| {
            fork::prepare();
            FIRST_ATTACHMENT.call_once(|| unload::call_at_unload(detach_this_copy));
            let (blocks, slots) = (ChainedMap::new(), Slots::default());
            let listener = Box::new(Follower { observer, blocks, slots, thread: 0 });
            let mut observers = lock();
            let id = observers.next_id;
            observers.next_id += 1;
            observers.all.push(Attached { id, copy: this_copy(), listener, is_retired: false });
            state::get().observers.is_on.store(true, Relaxed);
            thread::close_gates();
            Ok(Self { id, _observer: PhantomData })
        })
    }

    /// Runs `work` under the rules of [`Observer`]. Every thread's heap calls wait meanwhile.
    /// `None` if the copy of Keel that attached the observer has been unloaded.
    pub(crate) fn with<R>(&self, work: impl FnOnce(&mut O) -> R) -> Option<R> {
        as_tools(|| {
            let mut observers = lock();
            let attached = observers.all.iter_mut().find(|attached| attached.id == self.id)?;
            let listener: &mut dyn Any = &mut *attached.listener;
            Some(work(&mut listener.downcast_mut::<Follower<O>>()?.observer))
        })
    }
}

impl<O: Observer> Drop for Watch<O> {
    fn drop(&mut self) {
        detach(|attached| attached.id == self.id);
    }
}
