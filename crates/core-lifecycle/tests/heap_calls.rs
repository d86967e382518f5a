//! Updates make no heap call. This is its own program because it replaces the global allocator.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use core_lifecycle::{Builder, Subsystem};

thread_local!(static CALLS: Cell<usize> = const { Cell::new(0) });

struct Counting;

// SAFETY: every call goes to `System` unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        CALLS.set(CALLS.get() + 1);
        // SAFETY: the caller's contract is the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        CALLS.set(CALLS.get() + 1);
        // SAFETY: `alloc` got the block from `System`.
        unsafe { System.dealloc(block, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

struct Score(u32);
impl Subsystem for Score {
    type Needs<'a> = ();
}

struct Player;
impl Subsystem for Player {
    type Needs<'a> = (&'a mut Score, Option<&'a String>);

    fn update(&mut self, (score, _): Self::Needs<'_>, (): &()) {
        score.0 += 1;
    }
}

#[test]
fn updates_make_no_heap_call() {
    let at_first = CALLS.get();
    let builder = Builder::new().add::<Player>(|_| Ok(Player)).add::<Score>(|()| Ok(Score(0)));
    let mut running = builder.start().unwrap();
    let after_start = CALLS.get();
    assert!(after_start > at_first, "the counter is not counting");

    for _ in 0..10 {
        running.update(&());
    }
    assert_eq!(running.get::<Score>().unwrap().0, 10);
    assert_eq!(CALLS.get(), after_start);
}
