//! The allocator that wraps another, and tells the rest of this crate about every call.
//!
//! A loop of heap calls waits mostly for cache misses, and each instruction that is added leaves the
//! processor room for fewer of them at once. So only the commonest call is inlined: one for a fine
//! block under a narrow slot, which nothing watches or samples. All others take one call more.
//!
//! Invariant:
//! 1. Every call reaches the inner allocator with the caller's own pointer and size, and the
//!    alignment that `widened` gives.

use std::alloc::{GlobalAlloc, Layout};
use std::ptr;
use std::sync::atomic::{Ordering::SeqCst, fence};

use mem_alloc::internal::is_process_exiting;

use crate::guard::{self, all_threads};
use crate::owners::{Entry, GRANULE, LARGEST_FINE, Regions, owners};
use crate::profile::sampling;
use crate::sites::Counts;
use crate::sites::store::{Key, Sample, store};
use crate::table::{Hold, table};
use crate::tag::{Slot, Tag};
use crate::threads::{Tallies, Thread};
use crate::{accountant, current, ledger, observers, outputs};

/// Requests of up to this size reach the inner allocator before their budget is asked, and are given
/// back if it refuses. No tally can count more, so a larger one is slow in any case.
const SMALL: usize = 32 << 10;

/// A global allocator that counts what another one does. [`Tag`]s, [`NoAlloc`](crate::NoAlloc) and
/// the recorder all need it.
///
/// ```
/// use mem_alloc::GlobalHeap;
/// use mem_track::Tracked;
///
/// #[global_allocator]
/// static HEAP: Tracked<GlobalHeap> = Tracked::new(GlobalHeap::new());
/// # let _block = std::hint::black_box(Box::new(0));
/// # assert_ne!(mem_track::Tag::UNTAGGED.usage().live, 0);
/// ```
///
/// Blocks keep their sizes, and are aligned to at least 16 bytes. A request of up to 32 KiB reaches the
/// inner allocator before its budget is asked, and is freed at once if that refuses.
///
/// To count an [`Allocator`](mem_alloc::api::Allocator), use [`Tagged`](crate::Tagged).
///
/// # Its memory
///
/// Each block's tag is one byte in a table for its region of addresses. A table is made when the region
/// gets its first block, and keeps its addresses for good. Tags after the first 188 also need a wide
/// table, of twice the size. The tables come from Keel's page layer, or with 32-bit pointers from the
/// system's allocator, whatever is wrapped. So they come on top of a `StaticHeap`'s buffer.
///
/// - With 64-bit pointers only the written pages are resident: at most a twelfth of a dense heap, a
///   quarter with wide tables, or a page for a block that lies alone. Huge pages that are always on,
///   and `mlockall`, make it more.
/// - Once all the blocks under 64 KiB of a table are freed, [`end_frame`](crate::end_frame) gives
///   those pages back, after 64 to 200 frames and at most 256 KiB in a frame. Parts that a loop fills
///   and empties stay. This takes 64-bit pointers, and Linux, Windows or macOS.
/// - If the system refuses a table, a line on standard error says so, once. Blocks in its region are
///   not counted, so their tag's budget and leak check miss them. It is asked for again after 1,024
///   such blocks. Nor are blocks counted once they have started in 32,768 other regions of 16 MiB.
///
/// A tag takes about 300 bytes, and a thread 8 KiB, which pass to a later one. A thread has counters for
/// 256 tags at a time. With more than 254 names, two may take turns at one, which makes their calls slower.
#[derive(Debug, Default)]
pub struct Tracked<A>(A);

impl<A> Tracked<A> {
    /// Wraps `inner`, which must not itself get its memory from a `Tracked`.
    pub const fn new(inner: A) -> Self {
        Self(inner)
    }

    /// The allocator that does the work. Blocks from it must not be freed through this one.
    pub const fn inner(&self) -> &A {
        &self.0
    }
}

/// A layout that gives the block an entry of its own among the owners.
#[inline(always)]
fn widened(size: usize, align: usize) -> Option<Layout> {
    let align = align.max(GRANULE);
    // SAFETY: the alignment is a power of two, and the size is checked against it.
    (size <= isize::MAX as usize - (align - 1))
        .then(|| unsafe { Layout::from_size_align_unchecked(size, align) })
}

/// What [`widened`] gave for a live block.
///
/// # Safety
///
/// `widened` gives a layout for this one.
#[inline(always)]
unsafe fn as_allocated(layout: Layout) -> Layout {
    // SAFETY: the caller's promise.
    unsafe { Layout::from_size_align_unchecked(layout.size(), layout.align().max(GRANULE)) }
}

#[inline(always)]
fn is_fine(size: usize) -> bool {
    size.wrapping_sub(1) < LARGEST_FINE
}

/// The thread and the owners' tables, if a call needs nothing but to be counted.
#[inline(always)]
fn unwatched(thread: Option<&Thread>) -> Option<(&Thread, Regions)> {
    Some((thread?, thread?.gate()?))
}

/// Lets the thread's next heap calls take the fast path, unless something must see them.
fn open_gate(thread: &Thread) {
    let is_watched = || observers::is_on() || all_threads::is_on();
    if !thread.is_guarded() && !is_watched() {
        thread.open_gate(owners().regions());
        // Either this sees a new observer or guard, or that one's `close_gates` comes later.
        fence(SeqCst);
        if is_watched() {
            thread.close_gate();
        }
    }
}

/// Shows a call to the guard, and says whether observers must see it too.
#[inline(always)]
fn watch(thread: Option<&Thread>, call: Option<Counts>) -> bool {
    // Nothing watches a thread whose gate is open. One with no state cannot tell the tools' own
    // calls from the program's.
    let Some(thread) = thread.filter(|thread| thread.gate().is_none()) else { return false };
    thread.was_called.set(true);
    accountant::appoint();
    outputs::link();
    open_gate(thread);
    if thread.in_tools.get() {
        return false;
    }
    if let Some(call) = call.filter(|_| thread.is_guarded() || all_threads::is_on()) {
        guard::note(call);
    }
    // A thread that the exit has ended may hold a lock of the listener's.
    observers::is_on() && !is_process_exiting()
}

/// Records the owner that a new block has been counted under.
#[inline(always)]
fn assign(tallies: &Tallies, regions: Regions, block: *mut u8, size: usize, owner: Slot) {
    if !Entry::find(regions, block, size).is_some_and(|entry| entry.try_set(owner)) {
        assign_slowly(Some(tallies), block, size, owner);
    }
}

#[cold]
#[inline(never)]
fn assign_slowly(tallies: Option<&Tallies>, block: *mut u8, size: usize, owner: Slot) {
    if owners().set(block, size, owner).is_none() {
        // Its free will not be counted either.
        ledger::lose_in(tallies, owner, size);
    }
}

/// Runs `resize`, after which the entry may be another block's. If that fails, the block gets its
/// owner back.
#[inline(always)]
fn while_cleared<T>(
    entry: Entry,
    (block, size): (*mut u8, usize),
    owner: Slot,
    resize: impl FnOnce() -> Option<T>,
) -> Option<T> {
    entry.clear();
    let resized = resize();
    if resized.is_none() {
        assign_slowly(None, block, size, owner);
    }
    resized
}

impl<A: GlobalAlloc> Tracked<A> {
    /// # Safety
    ///
    /// The size is not 0.
    #[inline(always)]
    unsafe fn call_inner(&self, layout: Layout, zeroed: bool) -> Option<*mut u8> {
        let layout = widened(layout.size(), layout.align())?;
        // SAFETY: the caller's promise.
        let block =
            unsafe { if zeroed { self.0.alloc_zeroed(layout) } else { self.0.alloc(layout) } };
        (!block.is_null()).then_some(block)
    }

    /// A fine block is allocated first and counted afterwards. Little then has to be kept across
    /// the inner allocator's slow path, so the fast path stays in registers.
    ///
    /// # Safety
    ///
    /// The size is not 0.
    #[inline(always)]
    unsafe fn allocate(&self, layout: Layout, zeroed: bool) -> *mut u8 {
        // SAFETY: the caller's promise, and the block is new.
        unsafe {
            let mut early = None;
            if is_fine(layout.size()) {
                early = self.call_inner(layout, zeroed);
                if let Some(block) = early
                    && current::with_shortcut(
                        #[inline(always)]
                        |thread| count_fine(thread, block, layout.size()),
                    )
                    .is_some()
                {
                    return block;
                }
            }
            self.allocate_slowly(early.unwrap_or_default(), layout, zeroed)
        }
    }

    /// Every call of a library's comes here, since its threads have no shortcut.
    ///
    /// # Safety
    ///
    /// The size is not 0. If it is fine, `early` is what the inner allocator gave for it.
    #[cold]
    #[inline(never)]
    unsafe fn allocate_slowly(&self, early: *mut u8, layout: Layout, zeroed: bool) -> *mut u8 {
        let early = match layout.size() {
            ..=LARGEST_FINE => (!early.is_null()).then_some(early),
            // SAFETY: the caller's promise.
            size => (size <= SMALL).then(|| unsafe { self.call_inner(layout, zeroed) }).flatten(),
        };
        let counted = current::with(|thread| {
            if early.is_some_and(|block| count_quickly(thread, block, layout.size()).is_some()) {
                return early;
            }
            let is_observed = watch(thread, Some(Counts::allocation(layout.size())));
            let tallies = thread.map(|thread| &thread.tallies);
            let tag = thread.map_or(Tag::UNTAGGED, Thread::tag);
            let call = || match layout.size() {
                ..=SMALL => early,
                // SAFETY: the caller's promise.
                _ => unsafe { self.call_inner(layout, zeroed) },
            };
            let (block, owner) = ledger::resize(tallies, tag, (0, layout.size()), call)?;
            assign_slowly(tallies, block, layout.size(), owner);
            thread.inspect(|thread| offer(thread, block, layout.size(), counted_as(tag, owner)));
            if is_observed {
                observers::allocated(block, layout, zeroed, counted_as(tag, owner));
            }
            Some(block)
        });
        if let (None, Some(refused)) = (counted, early) {
            // SAFETY: the block is live with this layout (1), and nobody else has seen it.
            unsafe { self.0.dealloc(refused, as_allocated(layout)) };
        }
        counted.unwrap_or_default()
    }

    /// # Safety
    ///
    /// As for [`GlobalAlloc::dealloc`].
    #[cold]
    #[inline(never)]
    unsafe fn free_slowly(&self, block: *mut u8, layout: Layout) {
        count_free(block, layout.size());
        // SAFETY: the block is live, so it was allocated with this layout (1).
        unsafe { self.0.dealloc(block, as_allocated(layout)) };
    }
}

/// As [`count_quickly`], for a fine block under a narrow slot.
#[inline(always)]
fn count_fine(thread: Option<&Thread>, block: *mut u8, size: usize) -> Option<()> {
    let (thread, regions) = unwatched(thread)?;
    let (tag, left) = (thread.tag(), thread.sampler.left_after(size)?);
    thread.tallies.of(tag.slot()).try_add_fine(tag, size).then_some(())?;
    thread.sampler.pass(left);
    if !Entry::find(regions, block, size).is_some_and(|entry| entry.try_set_narrow(tag.slot())) {
        assign_slowly(Some(&thread.tallies), block, size, tag.slot());
    }
    Some(())
}

/// Counts a new block and records its owner. `None` if that takes more, and then nothing is done.
#[inline(always)]
fn count_quickly(thread: Option<&Thread>, block: *mut u8, size: usize) -> Option<()> {
    let (thread, regions) = unwatched(thread)?;
    let (tag, entry) = (thread.tag(), Entry::find(regions, block, size)?);
    let left = thread.sampler.left_after(size)?;
    ledger::try_gain(&thread.tallies, tag, (0, size)).then(|| {
        thread.sampler.pass(left);
        if !entry.try_set(tag.slot()) {
            assign_slowly(Some(&thread.tallies), block, size, tag.slot());
        }
    })
}

/// Shows the sampler a block whose owner has been recorded.
#[inline(always)]
fn offer(thread: &Thread, block: *mut u8, size: usize, tag: Tag) {
    if sampling::offer(thread, Key::global(block), size, tag) {
        mark_sampled(block, size);
    }
}

#[cold]
fn mark_sampled(block: *mut u8, size: usize) {
    match owners().find(block, size).filter(|&(_, owner)| owner != Slot::NONE) {
        Some((entry, _)) => entry.mark_sampled(),
        // Its free will not be seen.
        None => _ = store().remove(Key::global(block)).inspect(|sample| store().count_free(sample)),
    }
}

/// A live block's entry and owner. If it is sampled, its sample is taken out of the store.
fn find_owner(block: *mut u8, size: usize) -> (Option<(Entry, Slot)>, Option<Sample>) {
    match owners().find(block, size) {
        Some((entry, _)) if entry.is_sampled() => {
            let sample = store().remove(Key::global(block));
            (Some((entry, sample.map_or(Slot::NONE, |sample| sample.tag.slot()))), sample)
        }
        found => (found, None),
    }
}

/// A forgotten tag's blocks count as untagged.
fn counted_as(tag: Tag, owner: Slot) -> Tag {
    if tag.slot() == owner { tag } else { Tag::UNTAGGED }
}

#[inline]
fn count_free(block: *mut u8, size: usize) {
    current::with(|thread| {
        let (found, sample) = find_owner(block, size);
        found.inspect(|(entry, _)| entry.clear());
        sample.inspect(|sample| store().count_free(sample));
        let owner = found.map_or(Slot::NONE, |(_, owner)| owner);
        // What the tools hand out, such as a list of call sites, is freed by the program.
        if watch(thread, (owner != Tag::TOOLS.slot()).then_some(Counts::FREE)) {
            observers::freeing(block);
        }
        let tallies = thread.map(|thread| &thread.tallies);
        if !tallies.is_some_and(|tallies| ledger::try_lose_in(tallies, owner, size)) {
            settle_free(tallies, block, size, owner);
        }
    });
}

/// Counts a free that its tally has no slack for. Only the block's address is used.
#[cold]
#[inline(never)]
fn settle_free(tallies: Option<&Tallies>, block: *mut u8, size: usize, owner: Slot) {
    if owner != Slot::NONE {
        owners().note_free(block, size);
        ledger::lose_in(tallies, owner, size);
    }
}

/// `call` does the work. A block that has no owner counts as a new one from here on.
#[cold]
#[inline(never)]
fn resize_slowly(
    block: *mut u8,
    old: Layout,
    size: usize,
    call: impl FnOnce() -> Option<*mut u8>,
) -> Option<*mut u8> {
    current::with(|thread| {
        let is_observed = watch(thread, Some(Counts::resize(size)));
        let tallies = thread.map(|thread| &thread.tallies);
        let (found, sample) = find_owner(block, old.size());
        let (tag, counted) = match found.and_then(|(_, owner)| table().tag_in(owner)) {
            Some(tag) => (tag, old.size()),
            None => (*Hold::or_untagged(Tag::current()).tag(), 0),
        };
        let call = || match found {
            Some((entry, owner)) => while_cleared(entry, (block, old.size()), owner, call),
            None => call(),
        };
        let resized = ledger::resize(tallies, tag, (counted, size), || match is_observed {
            true => observers::resize(block, old, size, tag, call),
            false => call(),
        });
        let Some((moved, owner)) = resized else {
            if let Some(sample) = sample {
                assign_slowly(tallies, block, old.size(), sample.tag.slot());
                store().insert(Key::global(block), sample).then(|| mark_sampled(block, old.size()));
            }
            return None;
        };
        sample.inspect(|sample| store().count_free(sample));
        assign_slowly(tallies, moved, size, owner);
        thread.inspect(|thread| offer(thread, moved, size, counted_as(tag, owner)));
        Some(moved)
    })
}

// SAFETY: the inner allocator does the work, with layouts that are at least what was asked for and
// that are the same for all calls on one block (1). The guard and the observers do not unwind.
unsafe impl<A: GlobalAlloc> GlobalAlloc for Tracked<A> {
    #[inline(always)]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        unsafe { self.allocate(layout, false) }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        unsafe { self.allocate(layout, true) }
    }

    #[inline(always)]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        current::with_shortcut(
            #[inline(always)]
            |thread| {
                let size = layout.size();
                if is_fine(size)
                    && let Some((thread, regions)) = unwatched(thread)
                    && let Some(entry) = Entry::find(regions, block, size)
                    && let Some(owner) = entry.get()
                {
                    // Another thread may have the address as soon as it is freed.
                    entry.clear();
                    // The count waits for the owner, and the processor holds later loads back until
                    // it is stored.
                    // SAFETY: the block is live, so it was allocated with this layout (1).
                    unsafe { self.0.dealloc(block, as_allocated(layout)) };
                    if !thread.tallies.of(owner).try_subtract_fine(size) {
                        settle_free(Some(&thread.tallies), block, size, owner);
                    }
                } else {
                    // SAFETY: the caller's promise.
                    unsafe { self.free_slowly(block, layout) };
                }
            },
        );
    }

    unsafe fn realloc(&self, block: *mut u8, old: Layout, size: usize) -> *mut u8 {
        let call = move || {
            widened(size, old.align())?;
            // SAFETY: the block is live with this layout (1), and the new size was just checked.
            let moved = unsafe { self.0.realloc(block, as_allocated(old), size) };
            (!moved.is_null()).then_some(moved)
        };
        current::with_shortcut(
            #[inline(always)]
            move |thread| {
                if let Some((thread @ Thread { tallies, .. }, regions)) = unwatched(thread)
                    && let Some(entry) = Entry::find(regions, block, old.size())
                    && let Some(tag) =
                        entry.get().and_then(|owner| ledger::armed_tag(tallies, owner))
                {
                    let Some(moved) = while_cleared(entry, (block, old.size()), tag.slot(), call)
                    else {
                        return ptr::null_mut();
                    };
                    let owner = ledger::gain(Some(tallies), tag, (old.size(), size));
                    assign(tallies, regions, moved, size, owner);
                    offer(thread, moved, size, counted_as(tag, owner));
                    return moved;
                }
                resize_slowly(block, old, size, call).unwrap_or(ptr::null_mut())
            },
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn widening_refuses_just_the_sizes_that_no_layout_has() {
        for (align, wide) in [(1, 16), (16, 16), (4096, 4096)] {
            let largest = isize::MAX as usize + 1 - wide;
            assert_eq!(
                widened(largest, align),
                Some(Layout::from_size_align(largest, wide).unwrap())
            );
            assert_eq!(widened(largest + 1, align), None);
        }
    }
}
