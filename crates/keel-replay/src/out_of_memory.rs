//! Ends the program with an error, in place of an abort, when the system refuses it memory.
//!
//! The reader handles a refusal itself, since it can name the line. This covers every other
//! allocation: those of the advice, the report, the workers and the libraries that they use.

use std::alloc::{GlobalAlloc, Layout, System};
use std::io::{self, IsTerminal, Write};
use std::mem::MaybeUninit;

use indicatif::HumanBytes;

use crate::trace::{MORE_MEMORY, room};

/// The `#[global_allocator]` of a replay program. Contenders do not go through it.
pub struct SystemOrExit;

/// Grows the calling thread's stack as far as the program will need it. A main thread's stack takes its
/// addresses as it grows, and if the heap has used up the last of them, that is a crash and not a refusal.
#[inline(never)]
pub(crate) fn claim_stack() {
    std::hint::black_box(&mut MaybeUninit::<[u8; 384 << 10]>::uninit());
}

fn granted(block: *mut u8, bytes: usize) -> *mut u8 {
    if block.is_null() && !room::is_asking() {
        exit(bytes);
    }
    block
}

/// Nothing here allocates.
#[cold]
fn exit(bytes: usize) -> ! {
    let mut stderr = io::stderr();
    // On a terminal, the progress bar is on the present line.
    let start = if stderr.is_terminal() { "\n" } else { "" };
    let bytes = HumanBytes(bytes as u64);
    writeln!(stderr, "{start}error: out of memory: the system refused {bytes}; {MORE_MEMORY}").ok();
    std::process::exit(1)
}

// SAFETY: every block is the system allocator's, and exiting does not unwind.
unsafe impl GlobalAlloc for SystemOrExit {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        granted(unsafe { System.alloc(layout) }, layout.size())
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        granted(unsafe { System.alloc_zeroed(layout) }, layout.size())
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller's promise.
        granted(unsafe { System.realloc(block, layout, size) }, size)
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(block, layout) }
    }
}
