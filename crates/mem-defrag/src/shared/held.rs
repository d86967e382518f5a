//! The shared blocks that this thread is reading, so that it is not made to wait behind a writer
//! that is waiting for it.
//!
//! The list is a hint, and no safety rests on it. It misses a guard that came from another thread,
//! and a read then waits until the writer [gives way](super::turns). It goes on listing a guard that
//! was sent away or forgotten, until the block's count of readers proves that entry stale.
//!
//! A thread has one list for all copies of Keel, since it may take a guard in one and ask in another.

use core::cell::Cell;

use mem_alloc::internal::Tenant;

use super::access::Access;

/// The most guards that are listed: a further one pushes out an earlier one. It bounds a search to two lines of the cache.
const ROOM: usize = 15;

struct Held {
    len: Cell<usize>,
    /// For each guard, the address of its block's [`Access`].
    blocks: [Cell<usize>; ROOM],
}

impl Held {
    const fn new() -> Self {
        Self { len: Cell::new(0), blocks: [const { Cell::new(0) }; ROOM] }
    }

    #[inline]
    fn listed(&self) -> &[Cell<usize>] {
        &self.blocks[..self.len.get().min(ROOM)]
    }

    /// Removes the block's newest entry, and says whether it had one.
    #[inline]
    fn remove(&self, block: usize) -> bool {
        let listed = self.listed();
        let Some(entry) = listed.iter().rfind(|entry| entry.get() == block) else { return false };
        entry.set(listed[listed.len() - 1].get());
        self.len.set(listed.len() - 1);
        true
    }

    /// How many entries the block has, after dropping them all if they outnumber its `readers`.
    fn count(&self, block: usize, readers: usize) -> usize {
        let count = self.listed().iter().filter(|entry| entry.get() == block).count();
        if count <= readers {
            return count;
        }
        while self.remove(block) {}
        0
    }

    /// Lists a new guard on a thread that has others.
    #[inline(never)]
    fn add_beside_others(&self, access: &Access) {
        self.count(name(access), access.readers().saturating_sub(1));
        // The entries may all be stale, and nothing else would ever remove them.
        if self.len.get() >= ROOM {
            // A block with several entries loses them all, or stale ones would keep its gate open.
            self.count(name(access), 1);
            if self.len.get() < ROOM {
                return;
            }
            self.blocks.windows(2).for_each(|pair| pair[0].set(pair[1].get()));
            self.len.set(ROOM - 1);
        }
        self.blocks[self.len.get()].set(name(access));
        self.len.set(self.len.get() + 1);
    }
}

impl Tenant for Held {
    fn new() -> Self {
        Self::new()
    }

    fn move_in(&self) {
        self.len.set(0);
    }
}

#[inline(always)]
fn with_held<R>(work: impl FnOnce(&Held) -> R) -> Option<R> {
    cfg_select! {
        loom => {
            loom::thread_local!(static HELD: Held = Held::new());
            HELD.try_with(work).ok()
        }
        _ => {
            use mem_alloc::internal::{PerThread, ProcessWide};

            // SAFETY: the name is only used here, and a list holds numbers.
            static HELD: ProcessWide<PerThread<Held>> =
                unsafe { ProcessWide::new("read guards", PerThread::new) };
            HELD.get().with(|held| held.map(work))
        }
    }
}

#[inline(always)]
fn name(access: &Access) -> usize {
    core::ptr::from_ref(access).addr()
}

/// A number above 0 that no other running thread has. A thread that is ending may have none.
#[inline]
pub(super) fn thread_name() -> Option<usize> {
    with_held(|held| core::ptr::from_ref(held).addr())
}

/// This thread has just become a reader of the block.
#[inline]
pub(super) fn add(access: &Access) {
    with_held(|held| {
        if held.len.get() == 0 {
            held.blocks[0].set(name(access));
            held.len.set(1);
        } else {
            held.add_beside_others(access);
        }
    });
}

/// This thread is dropping a read guard on the block.
#[inline]
pub(super) fn remove(access: &Access) {
    with_held(|held| held.remove(name(access)));
}

/// Whether this thread has a read guard on the block, as far as it knows.
#[cold]
#[inline(never)]
pub(super) fn includes(access: &Access) -> bool {
    with_held(|held| held.count(name(access), access.readers()) != 0).unwrap_or(false)
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::super::access::Rivals;
    use super::*;

    fn take(access: &Access) {
        access.begin_read(Rivals::Possible).unwrap();
        add(access);
    }

    fn release(access: &Access) {
        remove(access);
        access.end_read();
    }

    #[test]
    fn block_is_listed_until_its_last_guard_is_dropped_in_any_order() {
        let blocks = [(); 3].map(|()| Access::default());
        [0, 1, 0, 2].into_iter().for_each(|at| take(&blocks[at]));
        for (at, listed) in [(0, [true; 3]), (1, [true, false, true]), (0, [false, false, true])] {
            release(&blocks[at]);
            assert_eq!(blocks.each_ref().map(includes), listed);
        }
        release(&blocks[2]);
    }

    #[test]
    fn guards_that_are_dropped_elsewhere_do_not_keep_the_gate_open() {
        for in_flight in [1, 3, 2 * ROOM] {
            let block = Access::default();
            (0..in_flight).for_each(|_| take(&block));
            let is_stopped = (0..=ROOM).any(|_| {
                take(&block);
                block.end_read();
                !includes(&block)
            });
            assert!(is_stopped, "with {in_flight} guards on their way");
        }
    }
}
