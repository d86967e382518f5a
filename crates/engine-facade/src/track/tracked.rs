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
use super::tallies::Tallies;
use super::thread::{self, Thread};
use super::{Tag, ledger, observe, owners};

/// A global allocator that counts what another one does. [`Tag`]s, [`NoAlloc`](crate::NoAlloc) and
/// the recorder all need it.
///
/// ```
/// use engine_facade::{GlobalHeap, Tracked};
///
/// #[global_allocator]
/// static HEAP: Tracked<GlobalHeap> = Tracked::new(GlobalHeap::new());
/// # let _block = std::hint::black_box(Box::new(0));
/// # assert_ne!(engine_facade::Tag::UNTAGGED.usage().live, 0);
/// ```
///
/// Blocks keep their sizes, and are aligned to at least 16 bytes. A table from the system's
/// allocator holds their owners: a few bytes for each block, and about an eighth of the addresses
/// that the heap has used. With 64-bit pointers it takes those 32 MiB at a time, and only the pages
/// that it writes become resident. If the system refuses, blocks count as untagged.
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
    pub(crate) fn check() -> Result<(), Self> {
        static IS_INSTALLED: AtomicBool = AtomicBool::new(false);
        if IS_INSTALLED.load(Relaxed) {
            return Ok(());
        }
        let seen = thread::as_tools(|| {
            thread::with(|thread| {
                let was_guarded = thread.is_guarded();
                thread.set_guarded(true);
                thread.was_called.set(false);
                // The optimiser assumes that allocating has no effect, unless it cannot see the call.
                black_box((|| drop(black_box(Box::new(0u8)))) as fn())();
                thread.set_guarded(was_guarded);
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

/// The thread's tallies, if a call needs nothing but to be counted.
#[inline(always)]
fn unwatched(thread: &Thread) -> Option<&'static Tallies> {
    thread.unwatched().filter(|_| !observe::is_on())
}

/// Shows a call to the guard, and says whether observers must see it too.
fn watch(thread: &Thread, call: Option<Call>) -> bool {
    thread.was_called.set(true);
    if thread.is_in_tools() {
        return false;
    }
    if let Some(call) = call.filter(|_| thread.is_guarded()) {
        guard::note(call);
    }
    // A thread that the exit has ended may hold the observers' lock.
    observe::is_on() && !is_process_exiting()
}

/// Records a new block's owner. It has been counted as `owner`'s.
#[inline(always)]
fn assign(block: *mut u8, owner: Tag, size: usize) {
    if !owners::set(block, size, owner) {
        ledger::transfer(owner, Tag::UNTAGGED, size);
    }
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
        let (owner, tallies) = thread::with(|thread| (thread.tag(), unwatched(thread)));
        // SAFETY: the caller's promise.
        unsafe {
            let Some(tallies) = tallies.filter(|_| !ledger::is_strict(owner)) else {
                return self.allocate_slowly(layout, zeroed);
            };
            let Some(block) = self.call_inner(layout, zeroed) else { return ptr::null_mut() };
            ledger::gain(tallies, owner, layout.size());
            assign(block, owner, layout.size());
            block
        }
    }

    /// # Safety
    ///
    /// The size is not 0.
    #[cold]
    #[inline(never)]
    unsafe fn allocate_slowly(&self, layout: Layout, zeroed: bool) -> *mut u8 {
        thread::with(|thread| {
            let (owner, is_observed) = (thread.tag(), watch(thread, Some(Call::Allocate)));
            // SAFETY: the caller's promise.
            let call = || unsafe { self.call_inner(layout, zeroed) };
            let block = ledger::resize(thread.tallies(), owner, (0, layout.size()), call)?;
            assign(block, owner, layout.size());
            if is_observed {
                observe::allocated(block, layout, zeroed, owner);
            }
            Some(block)
        })
        .unwrap_or(ptr::null_mut())
    }
}

#[cold]
#[inline(never)]
fn count_free_slowly(block: *mut u8, owner: Tag, size: usize) {
    thread::with(|thread| {
        // What the tools hand out, such as a list of call sites, is freed by the program.
        if watch(thread, (owner != Tag::TOOLS).then_some(Call::Free)) {
            observe::freeing(block);
        }
        ledger::lose(thread.tallies(), owner, size);
    });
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
        // Another thread may have the address as soon as it is freed.
        let owner = owners::get(block, layout.size());
        // SAFETY: the block is live, so it was allocated with this layout (1).
        let free = || unsafe {
            self.0.dealloc(block, widened(layout.size(), layout.align()).unwrap_unchecked());
        };
        let Some(tallies) = thread::with(unwatched) else {
            count_free_slowly(block, owner, layout.size());
            return free();
        };
        // The count waits for the owner, and the processor holds later loads back until it is stored.
        free();
        ledger::lose(Some(tallies), owner, layout.size());
    }

    unsafe fn realloc(&self, block: *mut u8, old: Layout, size: usize) -> *mut u8 {
        let owner = owners::get(block, old.size());
        let call = || {
            widened(size, old.align())?;
            // SAFETY: the block is live with this layout (1), and the new size was just checked.
            let moved = unsafe { self.0.realloc(block, widened(old.size(), old.align())?, size) };
            (!moved.is_null()).then_some(moved)
        };
        let moved = thread::with(|thread| {
            if let Some(tallies) = unwatched(thread)
                && size >= old.size()
                && !ledger::is_strict(owner)
            {
                return call().inspect(|_| ledger::gain(tallies, owner, size - old.size()));
            }
            let is_observed = watch(thread, Some(Call::Resize));
            ledger::resize(thread.tallies(), owner, (old.size(), size), || match is_observed {
                true => observe::resize(block, old.align(), size, owner, call),
                false => call(),
            })
        });
        moved.inspect(|&moved| assign(moved, owner, size)).unwrap_or(ptr::null_mut())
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
