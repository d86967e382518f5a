//! The allocator that wraps another, and tells the rest of this folder about every call.
//!
//! Invariant:
//! 1. Every call reaches the inner allocator with the caller's own pointer and size, and the
//!    alignment that `widened` gives.

use std::alloc::{GlobalAlloc, Layout};
use std::hint::black_box;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::{fmt, ptr};

use mem_alloc::internal::is_process_exiting;

use super::guard::{self, Call};
use super::ledger::{self, Tallies};
use super::owners::{self, Entry, Regions};
use super::tags::{Hold, Slot};
use super::thread::{self, Thread};
use super::{Tag, observe, state};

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
/// Blocks keep their sizes, and are aligned to at least 16 bytes. A table from the system's
/// allocator holds their owners: a few bytes for each block, and about a quarter of the addresses
/// that the heap has used. With 64-bit pointers it takes those 32 MiB at a time, and only the pages
/// that it writes become resident. If the system refuses, blocks go uncounted.
///
/// To count an [`Allocator`](mem_alloc::api::Allocator), use [`Tagged`](crate::Tagged).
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

/// The program's global allocator is not a [`Tracked`], so its heap calls cannot be seen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct NotTracked;

impl NotTracked {
    /// Makes a heap call, and looks whether a `Tracked` saw it.
    #[doc(hidden)]
    pub fn check() -> Result<(), Self> {
        static IS_INSTALLED: AtomicBool = AtomicBool::new(false);
        if IS_INSTALLED.load(Relaxed) {
            return Ok(());
        }
        let seen = thread::as_tools(|| {
            thread::with(|thread| {
                let Some(thread) = thread else { return false };
                thread.close_gate();
                thread.was_called.set(false);
                // The optimiser assumes that allocating has no effect, unless it cannot see the call.
                black_box((|| drop(black_box(Box::new(0u8)))) as fn())();
                thread.was_called.get()
            })
        });
        seen.then(|| IS_INSTALLED.store(true, Relaxed)).ok_or(Self)
    }
}

impl fmt::Display for NotTracked {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(
            "heap calls are not tracked: make a `Tracked` the program's #[global_allocator]",
        )
    }
}

impl std::error::Error for NotTracked {}

/// A layout that gives the block an entry of its own among the owners.
#[inline(always)]
fn widened(size: usize, align: usize) -> Option<Layout> {
    let align = align.max(owners::GRANULE);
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
    unsafe { Layout::from_size_align_unchecked(layout.size(), layout.align().max(owners::GRANULE)) }
}

/// The thread and the owners' tables, if a call needs nothing but to be counted.
#[inline(always)]
fn unwatched(thread: Option<&Thread>) -> Option<(&Thread, Regions)> {
    Some((thread?, thread?.gate()?))
}

/// Shows a call to the guard, and says whether observers must see it too.
#[inline(always)]
fn watch(thread: Option<&Thread>, call: Option<Call>) -> bool {
    // Nothing watches a thread whose gate is open. One with no state cannot tell the tools' own
    // calls from the program's.
    let Some(thread) = thread.filter(|thread| thread.gate().is_none()) else { return false };
    thread.was_called.set(true);
    thread.open_gate();
    if thread.in_tools.get() {
        return false;
    }
    if let Some(call) = call.filter(|_| thread.is_guarded()) {
        guard::note(call);
    }
    // A thread that the exit has ended may hold the observers' lock.
    state::get().observers.is_on() && !is_process_exiting()
}

/// Records the owner that a new block has been counted under.
#[inline(always)]
fn assign(tallies: &Tallies, regions: Regions, block: *mut u8, size: usize, owner: Slot) {
    match Entry::find(regions, block, size) {
        Some(entry) => entry.set(owner),
        None => assign_slowly(Some(tallies), block, size, owner),
    }
}

#[cold]
#[inline(never)]
fn assign_slowly(tallies: Option<&Tallies>, block: *mut u8, size: usize, owner: Slot) {
    match find_entry(block, size).or_else(|| state::get().owners.make_entry(block, size)) {
        Some(entry) => entry.set(owner),
        // Its free will not be counted either.
        None => ledger::lose_in(tallies, owner, size),
    }
}

#[inline(always)]
fn find_entry(block: *mut u8, size: usize) -> Option<Entry> {
    Entry::find(state::get().owners.regions()?, block, size)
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

    /// # Safety
    ///
    /// The size is not 0.
    #[inline(always)]
    unsafe fn allocate(&self, layout: Layout, zeroed: bool) -> *mut u8 {
        // SAFETY: the caller's promise.
        unsafe {
            thread::with_shortcut(
                #[inline(always)]
                |thread| self.allocate_quickly(thread, layout, zeroed),
            )
            .unwrap_or_else(|| self.allocate_slowly(layout, zeroed))
        }
    }

    /// `None` if the call needs more than to be counted.
    ///
    /// # Safety
    ///
    /// The size is not 0.
    #[inline(always)]
    unsafe fn allocate_quickly(
        &self,
        thread: Option<&Thread>,
        layout: Layout,
        zeroed: bool,
    ) -> Option<*mut u8> {
        // The tag is read first, so that one which has just been entered is still in a register.
        let (tag, (Thread { tallies, .. }, regions)) = (thread?.tag(), unwatched(thread)?);
        if !ledger::is_armed(tallies, tag) {
            return None;
        }
        // SAFETY: the caller's promise.
        let Some(block) = (unsafe { self.call_inner(layout, zeroed) }) else {
            return Some(ptr::null_mut());
        };
        let owner = ledger::gain(Some(tallies), tag, (0, layout.size()));
        assign(tallies, regions, block, layout.size(), owner);
        Some(block)
    }

    /// Every call of a library's comes here, since its threads have no shortcut.
    ///
    /// # Safety
    ///
    /// The size is not 0.
    #[cold]
    #[inline(never)]
    unsafe fn allocate_slowly(&self, layout: Layout, zeroed: bool) -> *mut u8 {
        thread::with(|thread| {
            // SAFETY: the caller's promise.
            if let Some(block) = unsafe { self.allocate_quickly(thread, layout, zeroed) } {
                return Some(block);
            }
            let is_observed = watch(thread, Some(Call::Allocate));
            let tallies = thread.map(|thread| &thread.tallies);
            let tag = thread.map_or(Tag::UNTAGGED, Thread::tag);
            // SAFETY: the caller's promise.
            let call = || unsafe { self.call_inner(layout, zeroed) };
            let (block, owner) = ledger::resize(tallies, tag, (0, layout.size()), call)?;
            assign_slowly(tallies, block, layout.size(), owner);
            if is_observed {
                observe::allocated(block, layout, zeroed, counted_as(tag, owner));
            }
            Some(block)
        })
        .unwrap_or(ptr::null_mut())
    }
}

/// A forgotten tag's blocks count as untagged.
fn counted_as(tag: Tag, owner: Slot) -> Tag {
    if tag.slot() == owner { tag } else { Tag::UNTAGGED }
}

#[cold]
#[inline(never)]
fn count_free_slowly(block: *mut u8, size: usize) {
    thread::with(|thread| {
        let owner = find_entry(block, size).map_or(Slot::NONE, Entry::take);
        // What the tools hand out, such as a list of call sites, is freed by the program.
        if watch(thread, (owner != Tag::TOOLS.slot()).then_some(Call::Free)) {
            observe::freeing(block);
        }
        ledger::lose_in(thread.map(|thread| &thread.tallies), owner, size);
    });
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
    thread::with(|thread| {
        let is_observed = watch(thread, Some(Call::Resize));
        let tallies = thread.map(|thread| &thread.tallies);
        let entry = find_entry(block, old.size());
        let (tag, counted) = match entry.and_then(|entry| state::get().table.tag_in(entry.get())) {
            Some(tag) => (tag, old.size()),
            None => (*Hold::or_untagged(Tag::current()).tag(), 0),
        };
        let call = || match entry {
            Some(entry) => entry.while_cleared(call),
            None => call(),
        };
        let (moved, owner) = ledger::resize(tallies, tag, (counted, size), || match is_observed {
            true => observe::resize(block, old.align(), size, tag, call),
            false => call(),
        })?;
        assign_slowly(tallies, moved, size, owner);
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
        // SAFETY: the block is live, so it was allocated with this layout (1).
        let free = move || unsafe { self.0.dealloc(block, as_allocated(layout)) };
        thread::with_shortcut(
            #[inline(always)]
            |thread| {
                let Some((thread, entry)) = unwatched(thread).and_then(|(thread, regions)| {
                    Some((thread, Entry::find(regions, block, layout.size())?))
                }) else {
                    count_free_slowly(block, layout.size());
                    return free();
                };
                // Another thread may have the address as soon as it is freed.
                let owner = entry.take();
                // The count waits for the owner, and the processor holds later loads back until
                // it is stored.
                free();
                ledger::lose_in(Some(&thread.tallies), owner, layout.size());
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
        thread::with_shortcut(
            #[inline(always)]
            move |thread| {
                if let Some((Thread { tallies, .. }, regions)) = unwatched(thread)
                    && let Some(entry) = Entry::find(regions, block, old.size())
                    && let Some(tag) = ledger::armed_tag(tallies, entry.get())
                {
                    let Some(moved) = entry.while_cleared(call) else { return ptr::null_mut() };
                    let owner = ledger::gain(Some(tallies), tag, (old.size(), size));
                    assign(tallies, regions, moved, size, owner);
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
