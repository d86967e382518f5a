//! Every heap call, in one order, for the tools that need each of them.
//!
//! While anything observes, all threads' calls pass one lock. A block is reported after it is
//! allocated and before it is freed, and a resize happens under the lock, so no address is ever
//! shown live twice.
#![forbid(unsafe_code)]

use std::alloc::{Layout, System};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Mutex, MutexGuard, PoisonError, TryLockError};

use collections::Array;
use mem_alloc::internal::ProcessWide;

use crate::base::process_wide;
use crate::current::{self, as_tools};
use crate::tag::Tag;
use crate::threads::records;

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

#[derive(Clone, Copy)]
pub(crate) enum Call {
    Allocate { block: Block, zeroed: bool },
    Resize { address: usize, new: Block },
    Free { address: usize },
    FrameEnd,
}

pub(crate) trait Listener: Send {
    /// False if the observer panicked. Only the std that raised a panic can catch it.
    fn hear(&mut self, thread: u64, call: Call) -> bool;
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
        let thread = current::with(|thread| thread.map_or(u64::MAX, |thread| thread.number.get()));
        for attached in self.all.iter_mut().filter(|attached| !attached.is_retired) {
            attached.is_retired = !attached.listener.hear(thread, call);
        }
    }

    fn tell_of_frames(&mut self) {
        let untold = &observers().untold_frames;
        if untold.load(Relaxed) != 0 {
            (0..untold.swap(0, Relaxed)).for_each(|_| self.tell(Call::FrameEnd));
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
    }
}

struct Observers {
    is_on: AtomicBool,
    /// Frames that ended while another thread had the lock. Whoever takes it next tells of them
    /// first, so they come before any later call of the thread that ended them.
    untold_frames: AtomicUsize,
    attachments: Mutex<Attachments>,
}

#[inline]
fn observers() -> &'static Observers {
    static OBSERVERS: ProcessWide<Observers> = process_wide(|| Observers {
        is_on: AtomicBool::new(false),
        untold_frames: AtomicUsize::new(0),
        attachments: Mutex::new(Attachments { all: Array::new_in(System), next_id: 0 }),
    });
    OBSERVERS.get()
}

#[inline]
pub(crate) fn is_on() -> bool {
    observers().is_on.load(Relaxed)
}

/// Must be called as the tools.
pub(crate) fn lock() -> MutexGuard<'static, Attachments> {
    let mut attachments = observers().attachments.lock().unwrap_or_else(PoisonError::into_inner);
    attachments.tell_of_frames();
    attachments
}

pub(crate) fn allocated(block: *mut u8, layout: Layout, zeroed: bool, tag: Tag) {
    let (address, size, align) = (block.addr(), layout.size(), layout.align());
    let block = Block { slot: 0, address, size, align, tag };
    as_tools(|| lock().tell(Call::Allocate { block, zeroed }));
}

pub(crate) fn freeing(block: *mut u8) {
    as_tools(|| lock().tell(Call::Free { address: block.addr() }));
}

pub(crate) fn resize(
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

/// Never waits for the lock.
pub(crate) fn end_frame() {
    let is_program = || current::with(|thread| thread.is_some_and(|thread| !thread.in_tools.get()));
    if is_on() && is_program() {
        observers().untold_frames.fetch_add(1, Relaxed);
        as_tools(|| match observers().attachments.try_lock() {
            Ok(mut attachments) => attachments.tell_of_frames(),
            Err(TryLockError::Poisoned(poisoned)) => poisoned.into_inner().tell_of_frames(),
            Err(TryLockError::WouldBlock) => {}
        });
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
