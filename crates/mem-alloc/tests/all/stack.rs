//! Scopes and markers. What a stack shares with other arenas is tested in `arenas`.

use std::panic::{AssertUnwindSafe, catch_unwind};

use allocator_api2::vec::Vec;
use mem_alloc::{AllocErrorKind, Stack};

#[test]
fn outer_values_are_usable_inside_and_after_an_inner_scope() {
    Stack::with_capacity(256).scope(|outer| {
        let (total, name) = (outer.alloc(1u64), outer.alloc_box(String::from("kept")));
        outer.scope(|inner| {
            *total += *inner.alloc(2u64);
            drop(name);
            inner.alloc([u64::MAX; 8]);
        });
        outer.alloc([u64::MAX; 8]);
        assert_eq!(*total, 3);
    });
}

#[test]
fn scope_holds_values_that_borrow_from_outside_it() {
    fn sorted_middle<T: Copy + Ord>(stack: &mut Stack, values: &[T]) -> T {
        stack.scope(|scope| {
            let copy = scope.alloc_slice(values);
            copy.sort();
            copy[copy.len() / 2]
        })
    }
    let (mut stack, line) = (Stack::with_capacity(256), String::from("c a b"));
    let words: std::vec::Vec<&str> = line.split(' ').collect();
    assert_eq!(sorted_middle(&mut stack, &words), "b");

    stack.scope(|outer| {
        let name = &*outer.alloc_str("outer");
        outer.scope(|inner| assert_eq!(inner.alloc([name, &line]), &["outer", "c a b"]));
    });
}

#[test]
#[cfg_attr(panic = "abort", ignore = "needs unwinding")]
fn scope_is_freed_when_it_panics_or_forgets_its_blocks() {
    let mut stack = Stack::with_capacity(256);
    stack.alloc(1u64);
    let panicked = catch_unwind(AssertUnwindSafe(|| {
        stack.scope(|outer| {
            outer.alloc(2u64);
            outer.scope(|inner| panic!("{}", inner.alloc(3u64)))
        })
    }));
    assert!(panicked.is_err());
    stack.scope(|scope| std::mem::forget(Vec::<u8, _>::with_capacity_in(99, &*scope)));
    assert_eq!((stack.stats().used, stack.stats().peak), (8, 112));
}

#[test]
fn request_after_a_rewind_may_be_larger_than_what_was_kept() {
    let mut stack = Stack::with_capacity(200_000);
    let marker = stack.marker();
    stack.alloc([1u8; 100]);
    stack.rewind(marker).unwrap();
    assert_eq!(
        stack.try_alloc_slice(&vec![2u8; 200_001]).unwrap_err().kind(),
        AllocErrorKind::Full
    );
    assert_eq!(stack.alloc_slice(&vec![2u8; 200_000]).len(), 200_000);
}

#[test]
fn marker_out_of_order_is_refused_and_live_data_is_untouched() {
    let mut stack = Stack::with_capacity(256);
    let older = stack.marker();
    let live = &raw const *stack.alloc(7u64);
    let newer = stack.marker();
    let older = stack.rewind(older).unwrap_err().into_value();
    let older = stack.unmark(older).unwrap_err().into_value();
    stack.alloc(u64::MAX);
    // SAFETY: no rewind has freed the value.
    assert_eq!(unsafe { *live }, 7);
    stack.rewind(newer).unwrap();
    stack.rewind(older).unwrap();
    assert_eq!(stack.stats().used, 0);
}

#[test]
fn marker_from_another_stack_or_before_a_reset_is_refused() {
    let (mut stack, other) = (Stack::with_capacity(64), Stack::with_capacity(64));
    let (stale, foreign) = (stack.marker(), other.marker());
    stack.reset();
    let own = stack.marker();
    stack.alloc(1u64);
    assert!(stack.rewind(stale).is_err() && stack.rewind(foreign).is_err());
    assert_eq!(stack.stats().used, 8);
    stack.rewind(own).unwrap();
}

#[test]
fn rewind_never_raises_a_top_that_fell_below_its_marker() {
    let mut stack = Stack::with_capacity(200_000);
    let block = Vec::<u8, _>::with_capacity_in(200_000, &stack);
    let marker = stack.marker();
    drop(block);
    stack.trim(usize::MAX);
    stack.rewind(marker).unwrap();
    assert_eq!((stack.stats().used, *stack.alloc(1u8)), (0, 1));
}

#[test]
#[cfg_attr(target_family = "wasm", ignore = "needs threads")]
fn stack_moves_to_another_thread_with_its_markers() {
    let mut stack = Stack::with_capacity(64).named("level");
    let marker = stack.marker();
    stack.alloc([0u8; 64]);
    let thread = std::thread::spawn(move || {
        assert_eq!(stack.try_alloc(0u8).unwrap_err().name(), "level");
        stack.rewind(marker).map(|()| stack.stats().used)
    });
    assert_eq!(thread.join().unwrap(), Ok(0));
}

#[test]
fn an_inner_scope_can_use_a_value_of_the_outer() {
    Stack::with_capacity(64).scope(|outer| {
        let value = outer.alloc(1);
        outer.scope(|inner| *value += *inner.alloc(2));
        assert_eq!(*value, 3);
    });
}
