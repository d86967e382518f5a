//! One thread's free blocks: a bin for each class.
//!
//! A cache lies in the heap's own pages, followed by its bins' slots, and not in a thread local. So
//! another thread can empty it, however its owner ends.
//!
//! Invariants:
//! 1. A cache and all its blocks came from `shared`.
//! 2. One thread at a time is its *owner*. Others call only [`Cache::visit`], which uses `watch`, the
//!    atomics, and the bins as a thief.
//! 3. `slots` has every class's stack, with the heap's provenance.
//! 4. A bin has no more room than the stack of its present batch.

use core::alloc::Layout;
use core::cell::Cell;
use core::ops::Range;
use core::ptr::NonNull;
// These hand over no data, so they stay core's under loom.
use core::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};

use super::Slot;
use super::batch::Batch;
use super::bin::Bin;
use super::class::Class;
use super::clear::clear;
use super::shared::Shared;
use super::slabs::Visitor;
use super::stacks::Stacks;
use crate::debug_checks;
use crate::lock::Lock;
use crate::os::fence;

/// The most frees between two looks at the clock. A look costs about as much as ten frees.
const FULL_TANK: u32 = 256;
/// What a slow path counts as, in frees.
const SLOW_PATH: u32 = 4;

#[repr(C)]
pub(super) struct Cache {
    bins: [Bin; Class::COUNT],
    /// The frees that are left before the next look at the clock. Without them, a game that lives
    /// within its caches would never come to give anything back.
    fuel: AtomicU32,
    refuels: AtomicU32,
    tank: Cell<u32>,
    /// The last round of upkeep that the owner has seen, and the bins it has emptied since.
    round: Cell<u32>,
    emptied: Cell<usize>,
    slots: NonNull<Slot>,
    shared: &'static Shared,
    /// Those of the heap. A large block elsewhere has a mapping of its own, and is never cached.
    addresses: Range<usize>,
    /// Where the list of all caches has this one.
    pub(super) place: AtomicUsize,
    watch: Lock<Watch>,
}

/// What only the slow paths and a thief need to know.
struct Watch {
    batches: [Batch; Class::COUNT],
    stacks: Stacks,
    /// A bit for each bin that is not shut.
    opened: u128,
    /// The fuel and the refuels at the last visit, and whether it has been emptied since they changed.
    seen: Option<[u32; 2]>,
    is_drained: bool,
}

impl Watch {
    /// False if the bin stays shut, so that its blocks go straight to and from the slabs.
    #[inline]
    fn note_slow_path(&mut self, class: Class) -> bool {
        let batch = &mut self.batches[class.index()];
        batch.note_slow_path();
        self.opened >> class.index() & 1 != 0 || batch.is_worth_opening(class)
    }
}

#[repr(C)]
struct WithSlots(Cache, [Slot; Stacks::SLOTS]);

const LAYOUT: Layout = Layout::new::<WithSlots>();
static_assertions::const_assert!(Class::COUNT <= u128::BITS as usize);

impl Cache {
    /// `None` if there is no memory.
    pub(super) fn make(shared: &'static Shared) -> Option<NonNull<Self>> {
        let block = shared.allocate_in_reservation(LAYOUT)?;
        // SAFETY: the block is new, and has the layout of a cache with its slots (3).
        unsafe {
            block.cast().write(Self {
                bins: core::array::from_fn(|_| Bin::shut()),
                fuel: AtomicU32::new(FULL_TANK),
                refuels: AtomicU32::new(0),
                tank: Cell::new(FULL_TANK),
                round: Cell::new(0),
                emptied: Cell::new(Class::COUNT),
                slots: block.add(core::mem::offset_of!(WithSlots, 1)).cast(),
                shared,
                addresses: shared.addresses(),
                place: AtomicUsize::new(usize::MAX),
                watch: Lock::new(Watch {
                    batches: [Batch::FIRST; Class::COUNT],
                    stacks: Stacks::FIRST,
                    opened: 0,
                    seen: None,
                    is_drained: false,
                }),
            });
        }
        Some(block.cast())
    }

    /// Gives back the blocks, and then the cache itself.
    ///
    /// # Safety
    ///
    /// The cache is live, and no thread uses it again.
    pub(super) unsafe fn free(cache: NonNull<Self>) {
        // SAFETY: the caller's promise.
        unsafe {
            let shared = cache.as_ref().shared;
            cache.as_ref().flush();
            shared.free_large(cache.cast(), LAYOUT);
        }
    }

    #[inline(always)]
    pub(super) fn pop(&self, class: Class) -> Slot {
        self.bins[class.index()].pop()
    }

    /// False, and the block is not taken, if there is no room or no fuel.
    ///
    /// # Safety
    ///
    /// `block` is a block of `class` from this cache's `Shared`, and is not used again.
    #[inline(always)]
    pub(super) unsafe fn push(&self, class: Class, block: NonNull<u8>) -> bool {
        let Some(fuel) = self.fuel.load(Relaxed).checked_sub(1) else { return false };
        self.fuel.store(fuel, Relaxed);
        // SAFETY: the caller's promise.
        unsafe { self.bins[class.index()].push(block) }
    }

    /// A large block for `layout`, if its bin has one. Such a bin is filled by frees alone.
    #[inline]
    pub(super) fn pop_large(&self, layout: Layout, is_zeroed: bool) -> Slot {
        let block = debug_checks::hand_out(self.pop(Class::of_run(layout)?)?, layout.size());
        if is_zeroed {
            // SAFETY: the block is ours now, and has this size.
            unsafe { clear(block, layout.size()) };
        }
        Some(block)
    }

    /// Frees a large block, into its bin if it has one.
    ///
    /// # Safety
    ///
    /// As for [`Shared::free_large`], on this cache's `Shared`.
    #[inline]
    pub(super) unsafe fn free_large(&self, block: NonNull<u8>, layout: Layout) {
        let class = Class::of_run(layout).filter(|_| self.addresses.contains(&block.addr().get()));
        // SAFETY: the caller's promise, and the runs hold a block at such an address.
        unsafe {
            let Some(class) = class else { return self.shared.free_large(block, layout) };
            debug_checks::retire(block, layout.size());
            self.spill(class, block);
        }
    }

    /// Counts a slow path, and says whether the fuel is gone.
    #[inline]
    pub(super) fn burn(&self) -> bool {
        self.fuel.store(self.fuel.load(Relaxed).saturating_sub(SLOW_PATH), Relaxed);
        self.fuel.load(Relaxed) == 0
    }

    /// If upkeep `was_due`, this thread may make few calls, so it looks again soon. Each look that
    /// is too early doubles the wait.
    pub(super) fn refuel(&self, was_due: bool) {
        self.tank.set(if was_due { 1 } else { FULL_TANK.min(2 * self.tank.get()) });
        self.fuel.store(self.tank.get(), Relaxed);
        self.refuels.store(self.refuels.load(Relaxed).wrapping_add(1), Relaxed);
    }

    /// As [`Bin::rearrange`], by the owner, who proves with `watch` that it has the lock.
    #[inline(always)]
    fn rearrange(
        &self,
        watch: &mut Watch,
        class: Class,
        change: impl FnOnce(&mut [Slot], usize) -> usize,
    ) {
        let stack = watch.stacks.of(class, watch.batches[class.index()]);
        watch.opened |= 1 << class.index();
        // SAFETY: these are the bin's slots (3), and we are the owner and have the lock. Its blocks
        // fit (4), or it is empty and its batch has just shrunk.
        unsafe {
            let stack = NonNull::slice_from_raw_parts(self.slots.add(stack.start), stack.len());
            self.bins[class.index()].rearrange(stack, change);
        }
    }

    fn as_visitor(&self) -> Visitor {
        core::ptr::from_ref(self).addr()
    }

    /// The slow path of an allocation.
    pub(super) fn refill(&self, class: Class) -> Slot {
        self.watch.with(|watch| {
            if !watch.note_slow_path(class) {
                return self.shared.take_one(class);
            }
            // There are blocks if the pop met a claim that was then withdrawn.
            self.rearrange(watch, class, |slots, count| {
                let batch = slots.len() / 2;
                if count != 0 {
                    return count;
                }
                let lacking = self.shared.take(class, &mut slots[..batch], self.as_visitor());
                move_down(slots, lacking..batch)
            });
            self.pop(class)
        })
    }

    /// The slow path of a free. It keeps the newer of the two batches, so the next calls of
    /// either kind are far from another slow path.
    ///
    /// # Safety
    ///
    /// As for [`push`](Self::push).
    pub(super) unsafe fn spill(&self, class: Class, block: NonNull<u8>) {
        let bin = &self.bins[class.index()];
        // SAFETY: the caller's promise, and the bin forgets the blocks that it gives.
        unsafe {
            if bin.push(block) {
                return;
            }
            self.watch.with(|watch| {
                if !watch.note_slow_path(class) {
                    return self.shared.give(class, &[Some(block)]);
                }
                self.rearrange(watch, class, |slots, count| {
                    let given = count.saturating_sub(slots.len() / 2);
                    if given != 0 {
                        self.shared.spill(class, &slots[..given], self.as_visitor());
                    }
                    move_down(slots, given..count)
                });
                bin.push(block);
            });
        }
    }

    /// Offers a bin's blocks to `give`, and empties the bin if that takes them.
    fn empty(&self, watch: &mut Watch, class: Class, give: impl FnOnce(&[Slot]) -> bool) {
        if watch.opened >> class.index() & 1 == 0 {
            return;
        }
        let mut is_empty = false;
        self.rearrange(watch, class, |slots, count| {
            is_empty = count == 0 || give(&slots[..count]);
            if is_empty { 0 } else { count }
        });
        if is_empty {
            watch.batches[class.index()].shrink();
            // The bin must lose its room now, or frees would fill it beyond its new stack (4).
            self.rearrange(watch, class, |_, count| count);
        }
    }

    /// Gives every block back.
    pub(super) fn flush(&self) {
        // SAFETY: invariant 1, and the bin then forgets the blocks.
        let give = |class, blocks: &[Slot]| (unsafe { self.shared.give(class, blocks) }, true).1;
        self.watch
            .with(|watch| Class::all().for_each(|it| self.empty(watch, it, |all| give(it, all))));
    }

    /// Gives back the blocks of these classes, as far as it can without waiting for another thread.
    pub(super) fn try_flush(&self, classes: impl Iterator<Item = Class>) {
        // SAFETY: invariant 1, and the bin forgets the blocks if they are taken.
        let give = |class, blocks: &[Slot]| unsafe { self.shared.try_give(class, blocks) };
        self.watch
            .try_with(|watch| classes.for_each(|it| self.empty(watch, it, |all| give(it, all))));
    }

    /// The bin that the owner should empty in this step of `round`. A cached block may be all that
    /// keeps a slab, so in each round every bin has its turn.
    pub(super) fn next_to_empty(&self, round: u32) -> Option<Class> {
        let class = Class::nth(self.emptied.get());
        match class {
            Some(class) => self.emptied.set(class.index() + 1),
            None if self.round.replace(round) != round => self.emptied.set(0),
            None => {}
        }
        class
    }

    /// Empties the cache from another thread, if its owner has freed nothing since the last visit or
    /// if `is_forced`. It waits for no lock, and the owner may be inside a call.
    pub(super) fn visit(&self, is_forced: bool) {
        self.watch.try_with(|watch| {
            let activity = Some([&self.fuel, &self.refuels].map(|count| count.load(Relaxed)));
            let is_asleep = core::mem::replace(&mut watch.seen, activity) == activity;
            watch.is_drained &= is_asleep;
            if is_forced || is_asleep && !watch.is_drained {
                watch.is_drained = self.drain(watch);
            }
        });
    }

    /// Says whether a second try would be of no use.
    fn drain(&self, &mut Watch { opened, .. }: &mut Watch) -> bool {
        let claim = |index: usize| (opened >> index & 1 != 0).then(|| self.bins[index].claim())?;
        let mut claims = [const { None }; Class::COUNT];
        claims.iter_mut().enumerate().for_each(|(index, place)| *place = claim(index));
        let (is_fenced, mut is_done) = (claims.iter().any(Option::is_some) && fence::heavy(), true);
        for ((class, bin), claim) in Class::all().zip(&self.bins).zip(claims) {
            match claim {
                // SAFETY: the lock and the fence are as `steal` asks, and the blocks are the class's.
                Some(claim) if is_fenced => unsafe {
                    bin.steal(claim, |blocks| {
                        let is_taken = self.shared.try_give(class, blocks);
                        is_done &= is_taken;
                        is_taken
                    });
                },
                Some(claim) => bin.withdraw(claim),
                None => {}
            }
        }
        is_done
    }
}

/// Moves `blocks` to the first slots, and says how many they are.
#[inline(always)]
fn move_down(slots: &mut [Slot], blocks: Range<usize>) -> usize {
    if blocks.start != 0 {
        slots.copy_within(blocks.clone(), 0);
    }
    blocks.len()
}
