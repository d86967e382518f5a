//! Each thread's temporary stacks.
#![cfg(feature = "std")]

use std::cell::RefCell;
use std::sync::mpsc::{Sender, channel};

use mem_alloc::{Scratch, Stack, scratch, trim_scratch};

static_assertions::assert_not_impl_any!(Scratch: Send, Sync);

/// Each level reads its callee's result from its own scratch, and writes into its caller's.
fn count_down(out: &Stack, from: u32) -> &str {
    if from == 0 {
        return out.alloc_str("go");
    }
    let own = scratch();
    out.alloc_fmt(format_args!("{from} {}", count_down(&own, from - 1)))
}

#[test]
#[cfg_attr(target_family = "wasm", ignore = "needs threads")]
fn callees_return_data_into_their_callers_scratch_with_no_heap_call_once_warm() {
    let heap_calls = || {
        let before = test_support::heap_calls();
        assert_eq!(count_down(&scratch(), 3), "3 2 1 go");
        test_support::heap_calls() - before
    };
    let calls = std::thread::spawn(move || [(); 3].map(|()| heap_calls())).join().unwrap();
    // Without virtual memory, the stacks themselves come from the heap.
    assert_eq!((calls[0] == 0, &calls[1..]), (mem_alloc::Virtual::IS_PAGED, &[0, 0][..]));
}

#[test]
fn scratches_dropped_out_of_order_free_only_their_own_blocks() {
    for first_dropped in 0..3 {
        let mut live = vec![scratch(), scratch(), scratch()];
        let dropped = live.remove(first_dropped);
        dropped.alloc([9u8; 64]);
        let values: Vec<_> = live.iter().map(|stack| &*stack.alloc([1u8; 64])).collect();
        drop(dropped);
        let next = scratch();
        assert_eq!(next.stats().used, 0);
        next.alloc([2u8; 256]);
        assert_eq!(values, [&[1; 64]; 2]);
    }
}

#[test]
fn marker_does_not_reach_the_next_user_of_the_stack() {
    let marker = scratch().marker();
    assert!(scratch().rewind(marker).is_err());
}

/// So many reservations change how the later ones of the process are mapped.
#[test]
#[cfg_attr(tsan, ignore = "its shadow memory runs out of mappings")]
fn scratches_nest_100_000_deep() {
    test_support::alone(|| {
        // Only here is there address space, and overcommit, for that many.
        let depth = if cfg!(all(target_os = "linux", target_pointer_width = "64", not(miri))) {
            100_000
        } else {
            40
        };
        let stacks: Vec<_> = (0..depth).map(|_| scratch()).collect();
        // Each value costs a page, so only some of the stacks get one.
        let some = || (0..depth).step_by(depth / 1000 + 1);
        let values: Vec<_> = some().map(|level| &*stacks[level].alloc(level)).collect();
        assert!(values.into_iter().copied().eq(some()));
        let capacity = stacks[0].stats().capacity;
        drop(stacks);
        assert_eq!(scratch().stats().capacity, capacity);
    });
}

#[test]
#[cfg_attr(target_family = "wasm", ignore = "needs threads")]
fn scratch_works_in_a_thread_locals_destructor() {
    struct Farewell(Sender<String>, Option<Scratch>);

    impl Drop for Farewell {
        fn drop(&mut self) {
            self.1 = None;
            trim_scratch(usize::MAX);
            self.0.send(count_down(&scratch(), 2).to_owned()).unwrap();
        }
    }

    thread_local! {
        static EARLY: RefCell<Option<Farewell>> = const { RefCell::new(None) };
        static LATE: RefCell<Option<Farewell>> = const { RefCell::new(None) };
    }
    let (sender, farewells) = channel();
    // In either order of destruction, one of the two outlives the thread's list of stacks.
    let thread = std::thread::spawn(move || {
        EARLY.set(None);
        EARLY.set(Some(Farewell(sender.clone(), Some(scratch()))));
        LATE.set(Some(Farewell(sender, Some(scratch()))));
    });
    thread.join().unwrap();
    assert_eq!(Vec::from_iter(farewells), ["2 1 go"; 2]);
}

#[test]
#[cfg_attr(any(miri, not(any(unix, windows))), ignore = "needs virtual memory")]
fn trim_keeps_to_its_budget_and_spares_live_scratches() {
    test_support::undisturbed(|| {
        // No more than a scratch keeps for itself.
        const BYTES: usize = 128 << 10;
        let (live, bytes) = (scratch(), vec![7u8; BYTES]);
        let value = live.alloc_slice(&bytes);
        for idle in [scratch(), scratch()] {
            idle.alloc_slice(&bytes);
        }
        assert_eq!(trim_scratch(BYTES / 2), BYTES / 2);
        assert!(trim_scratch(usize::MAX) >= BYTES + BYTES / 2);
        assert_eq!((trim_scratch(usize::MAX), &*value), (0, &bytes[..]));
    });
}
