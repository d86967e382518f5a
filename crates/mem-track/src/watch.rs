//! Attaching an observer, which is shown each heap call with the block that it is about.
//!
//! An observer sees the calls of every copy of Keel, through the code of the copy that attached it.
//! So it is detached if that copy is unloaded.
#![forbid(unsafe_code)]

use std::marker::PhantomData;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Once;

use collections::ChainedMap;
use mem_alloc::internal::is_process_exiting;

use crate::current::{NotTracked, as_tools};
use crate::fork;
use crate::observers::{Block, Call, Listener, detach, lock};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Event {
    Allocate(Block),
    Resize { old: Block, new: Block },
    Free(Block),
}

/// It runs inside the allocator, under the lock, [as the tools](as_tools). So it may allocate, but
/// must not wait for anything that another thread can hold while that allocates, such as standard
/// error. If it panics it sees nothing more.
pub(crate) trait Observer: Send + 'static {
    fn see(&mut self, event: Event);
}

/// An observer with the blocks that it has seen. Its tables are in the global allocator of the copy
/// that attached it, so other copies reach it only as a [`Listener`].
struct Follower<O> {
    observer: O,
    /// By address. It never pauses to rehash.
    blocks: ChainedMap<usize, Block>,
}

impl<O: Observer> Listener for Follower<O> {
    fn hear(&mut self, call: Call) -> bool {
        let follow = || match call {
            Call::Allocate(block) => self.add(block),
            Call::Resize { address, new } => self.resize(address, new),
            Call::Free { address } => self.remove(address),
        };
        catch_unwind(AssertUnwindSafe(follow)).is_ok()
    }
}

impl<O: Observer> Follower<O> {
    fn add(&mut self, block: Block) {
        // The old block was freed unseen: by the tools, or past `Tracked`.
        if let Some(old) = self.blocks.insert(block.address, block) {
            self.observer.see(Event::Free(old));
        }
        self.observer.see(Event::Allocate(block));
    }

    fn remove(&mut self, address: usize) {
        if let Some(block) = self.blocks.remove(&address) {
            self.observer.see(Event::Free(block));
        }
    }

    fn resize(&mut self, address: usize, new: Block) {
        if new.address != address {
            self.remove(new.address);
        }
        let Some(old) = self.blocks.remove(&address) else { return self.add(new) };
        self.blocks.insert(new.address, new);
        self.observer.see(Event::Resize { old, new });
    }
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
            FIRST_ATTACHMENT.call_once(|| mem_alloc::internal::at_library_unload(detach_this_copy));
            let listener = Box::new(Follower { observer, blocks: ChainedMap::new() });
            Ok(Self { id: lock().attach(this_copy(), listener), _observer: PhantomData })
        })
    }
}

impl<O: Observer> Drop for Watch<O> {
    fn drop(&mut self) {
        detach(|attached| attached.id == self.id);
    }
}
