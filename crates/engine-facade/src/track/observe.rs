//! Every heap call, in one order, for the tools that need each of them.
//!
//! While anything observes, all threads' calls pass one lock. A block is reported after it is
//! allocated and before it is freed, and a resize happens under the lock, so no address is ever
//! shown live twice.
#![forbid(unsafe_code)]

use std::alloc::Layout;
use std::any::Any;
use std::cell::Cell;
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, Once, PoisonError};

use collections::ChainedMap;
use collections::chained_map::Entry;

use super::slots::Slots;
pub(crate) use super::thread::as_tools;
use super::{NotTracked, Tag, thread};

static IS_ON: AtomicBool = AtomicBool::new(false);
static OBSERVERS: Mutex<Vec<Attached>> = Mutex::new(Vec::new());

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

struct Attached {
    id: u64,
    observer: Box<dyn Observer>,
    /// After its panic, and in a forked child.
    is_retired: bool,
    /// By address. It never pauses to rehash.
    blocks: ChainedMap<usize, Block>,
    slots: Slots,
}

impl Attached {
    fn tell(&mut self, event: Event) {
        self.observer.see(thread_number(), event);
    }

    fn add(&mut self, mut block: Block, zeroed: bool) {
        match self.blocks.entry(block.address) {
            Entry::Vacant(entry) => {
                block.slot = self.slots.take();
                entry.insert(block);
            }
            // The tools may have freed a block that was not theirs.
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

fn thread_number() -> u64 {
    thread_local!(static NUMBER: Cell<Option<u64>> = const { Cell::new(None) });
    NUMBER.get().unwrap_or_else(|| {
        let number = next_id();
        NUMBER.set(Some(number));
        number
    })
}

fn next_id() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    NEXT.fetch_add(1, Relaxed)
}

/// Must be called as the tools.
fn lock() -> MutexGuard<'static, Vec<Attached>> {
    OBSERVERS.lock().unwrap_or_else(PoisonError::into_inner)
}

fn tell_each(observers: &mut [Attached], mut tell: impl FnMut(&mut Attached)) {
    for attached in observers.iter_mut().filter(|attached| !attached.is_retired) {
        attached.is_retired = catch_unwind(AssertUnwindSafe(|| tell(attached))).is_err();
    }
}

/// Holds the lock across a `fork`, so that the child finds it free. The observers' threads and
/// files are the parent's, so they see nothing of the child.
fn prepare_for_fork() {
    type Held = (ManuallyDrop<MutexGuard<'static, Vec<Attached>>>, u32, bool);
    thread_local!(static HELD: Cell<Option<Held>> = const { Cell::new(None) });
    static ONCE: Once = Once::new();

    extern "C" fn before() {
        // Older handlers run while the lock is held, and may allocate.
        let was_in_tools = thread::set_in_tools(true);
        HELD.set(Some((ManuallyDrop::new(lock()), process::id(), was_in_tools)));
    }

    extern "C" fn after() {
        let Some((observers, parent, was_in_tools)) = HELD.take() else { return };
        thread::set_in_tools(was_in_tools);
        let mut observers = ManuallyDrop::into_inner(observers);
        if process::id() != parent {
            observers.iter_mut().for_each(|attached| attached.is_retired = true);
            IS_ON.store(false, Relaxed);
        }
    }

    ONCE.call_once(|| mem_alloc::internal::around_fork(before, after));
}

#[inline(always)]
pub(super) fn is_on() -> bool {
    IS_ON.load(Relaxed)
}

pub(super) fn allocated(block: *mut u8, layout: Layout, zeroed: bool, tag: Tag) {
    let (address, size, align) = (block.addr(), layout.size(), layout.align());
    let block = Block { slot: 0, address, size, align, tag };
    as_tools(|| tell_each(&mut lock(), |attached| attached.add(block, zeroed)));
}

pub(super) fn freeing(block: *mut u8) {
    as_tools(|| tell_each(&mut lock(), |attached| attached.remove(block.addr())));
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
            tell_each(&mut observers, |attached| attached.resize(block.addr(), new));
        }
        Some(moved)
    })
}

pub(super) fn end_frame() {
    if is_on() && !thread::with(|thread| thread.is_in_tools()) {
        as_tools(|| tell_each(&mut lock(), |attached| attached.tell(Event::FrameEnd)));
    }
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
        let id = next_id();
        as_tools(|| {
            prepare_for_fork();
            let (observer, blocks) = (Box::new(observer), ChainedMap::new());
            let mut observers = lock();
            observers.push(Attached {
                id,
                observer,
                is_retired: false,
                blocks,
                slots: Slots::default(),
            });
            IS_ON.store(true, Relaxed);
        });
        Ok(Self { id, _observer: PhantomData })
    }

    /// Runs `work` under the rules of [`Observer`]. Every thread's heap calls wait meanwhile.
    pub(crate) fn with<R>(&self, work: impl FnOnce(&mut O) -> R) -> R {
        as_tools(|| {
            let mut observers = lock();
            let attached = observers.iter_mut().find(|attached| attached.id == self.id);
            let observer: &mut dyn Any = &mut *attached.expect("it is attached").observer;
            work(observer.downcast_mut().expect("it has the type that was attached"))
        })
    }
}

impl<O: Observer> Drop for Watch<O> {
    /// The observer is dropped after the lock is released, so its `Drop` may wait.
    fn drop(&mut self) {
        as_tools(|| {
            let mut observers = lock();
            let index = observers.iter().position(|attached| attached.id == self.id);
            let detached = index.map(|index| observers.remove(index));
            IS_ON.store(!observers.is_empty(), Relaxed);
            drop(observers);
            drop(detached);
        });
    }
}
