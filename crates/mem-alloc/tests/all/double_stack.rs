//! What a double stack does beyond the shared arena tests.

use std::iter::repeat_n;

use allocator_api2::vec::Vec;
use mem_alloc::{AllocErrorKind, Bottom, DoubleStack, End, FrameRef, Scope, Top};
use static_assertions::assert_not_impl_any;

assert_not_impl_any!(End<'static, Bottom>: Send, Sync);
assert_not_impl_any!(End<'static, Top>: Send, Sync);
assert_not_impl_any!(Scope<'static, 'static, Top>: Send, Sync);

#[test]
fn error_when_the_ends_meet_gives_the_use_of_both() {
    let mut stack = DoubleStack::with_capacity(100).named("level");
    let (bottom, top) = stack.split();
    let (low, high) = (bottom.alloc([1u8; 56]), top.alloc([2u8; 32]));
    for error in [bottom.try_alloc([3u8; 9]).unwrap_err(), top.try_alloc([3u8; 9]).unwrap_err()] {
        assert_eq!(
            error.to_string(),
            "double stack \"level\" is full: asked for 9 bytes aligned to 1, 8 of 100 left; \
             the bottom uses 56 and the top 32"
        );
        assert_eq!((error.ends(), error.into_value()), (Some([56, 32]), [3; 9]));
    }
    assert_eq!((*top.alloc(4u64), *low, *high), (4, [1; 56], [2; 32]));
}

#[test]
fn top_does_not_count_a_short_last_grain_as_left() {
    let mut stack = DoubleStack::with_capacity(13);
    let (mut bottom, top) = stack.split();
    assert_eq!(top.try_alloc([0u8; 9]).unwrap_err().left(), 8);
    bottom.alloc([1u8; 13]);
    assert_eq!(top.try_alloc(0u8).unwrap_err().left(), 0);
    bottom.reset();
    top.alloc(2u64);
    assert_eq!(bottom.try_alloc(0u8).unwrap_err().kind(), AllocErrorKind::Full);
}

#[test]
fn ends_that_take_turns_fill_every_byte() {
    const PAIRS: usize = if cfg!(miri) { 40 } else { 20_001 };
    let mut stack = DoubleStack::with_capacity(PAIRS * 16);
    let (bottom, top) = stack.split();
    let pairs: Vec<_> = (0..PAIRS as u64).map(|n| (bottom.alloc(n), top.alloc(!n))).collect();
    assert_eq!(top.try_alloc(0u8).unwrap_err().ends(), Some([PAIRS * 8; 2]));
    assert!(pairs.iter().zip(0..).all(|((low, high), n)| (**low, **high) == (n, !n)));
}

#[test]
fn each_end_rewinds_while_the_others_values_stay_borrowed() {
    let mut stack = DoubleStack::with_capacity(64);
    let (mut bottom, mut top) = stack.split();
    let level = bottom.alloc(1u64);
    top.alloc([2u8; 56]);
    top.reset();
    let temporary = top.alloc([3u8; 56]);
    assert_eq!(*level, 1);
    bottom.reset();
    assert_eq!((*bottom.alloc(4u64), *temporary), (4, [3; 56]));
}

#[test]
fn peak_is_the_most_that_both_ends_held_at_once() {
    let mut stack = DoubleStack::with_capacity(1000);
    let (mut bottom, mut top) = stack.split();
    bottom.alloc([0u8; 600]);
    top.scope(|scope| scope.alloc([0u8; 80]).len());
    bottom.reset();
    top.alloc([0u8; 640]);
    assert_eq!((bottom.stats().peak, top.stats().peak), (600, 640));
    assert_eq!((stack.stats().used, stack.stats().peak), (640, 680));
}

#[test]
fn vector_at_the_top_slides_down_and_can_fill_the_stack() {
    const CAPACITY: usize = if cfg!(miri) { 256 } else { 1 << 18 };
    let mut stack = DoubleStack::with_capacity(CAPACITY);
    let (_, top) = stack.split();
    let mut bytes = Vec::new_in(&top);
    (0..CAPACITY).for_each(|index| bytes.push(index as u8));
    assert!(bytes.iter().enumerate().all(|(index, &byte)| byte == index as u8));
    drop(bytes);
    assert_eq!(top.stats().used, 0);
}

#[test]
fn markers_and_kept_values_follow_their_stack_when_ends_are_swapped() {
    let [mut first, mut second] = [64, 64].map(DoubleStack::with_capacity);
    let ((mut one, mut top), (mut other, _)) = (first.split(), second.split());
    let (marker, kept) = (one.marker(), one.keep(1u8));
    std::mem::swap(&mut one, &mut other);
    assert_eq!((one.get(kept), top.get(kept), other.get(kept)), (None, None, Some(&1)));
    let marker = one.rewind(marker).unwrap_err().into_value();
    let marker = top.rewind(marker).unwrap_err().into_value();
    other.rewind(marker).unwrap();
    assert_eq!((first.get(kept), second.get(kept)), (None, None));
}

#[test]
#[cfg_attr(panic = "abort", ignore = "needs unwinding")]
fn frozen_vector_outlives_a_scope_that_panics_and_a_reset_of_the_other_end() {
    let mut stack = DoubleStack::with_capacity(256);
    let (mut bottom, mut top) = stack.split();
    let mut numbers = Vec::new_in(&top);
    numbers.extend(0..5u32);
    let frozen = FrameRef::freeze(numbers.into_boxed_slice());
    let used = top.stats().used;
    let fail = || top.scope(|scope| panic!("{}", scope.alloc_str("no")));
    assert!(std::panic::catch_unwind(std::panic::AssertUnwindSafe(fail)).is_err());
    assert_eq!(top.stats().used, used);
    bottom.reset();
    bottom.alloc_iter(repeat_n(9u8, 256 - used));
    assert_eq!(stack.get(frozen), Some(&[0, 1, 2, 3, 4][..]));
}

#[test]
#[cfg_attr(any(miri, not(any(unix, windows))), ignore = "needs virtual memory")]
fn trim_gives_back_the_gap_whichever_end_committed_it() {
    const CAPACITY: usize = 4 << 20;
    for (low, high) in [(usize::MAX, 0), (0, usize::MAX), (3 << 20, 3 << 20)] {
        let mut stack = DoubleStack::with_capacity(CAPACITY);
        stack.prefault(low, high).unwrap();
        let (bottom, top) = stack.split();
        let kept = [bottom.keep([1u8; 1000]), top.keep([2u8; 1000])];
        assert!(stack.trim(usize::MAX) >= CAPACITY - (128 << 10));
        assert_eq!(stack.trim(usize::MAX), 0);
        stack.split().1.alloc_slice(&vec![3u8; CAPACITY - 2000]);
        assert_eq!(kept.map(|kept| *stack.get(kept).unwrap()), [[1; 1000], [2; 1000]]);
    }
}

#[test]
#[cfg_attr(any(miri, not(any(unix, windows))), ignore = "needs virtual memory")]
fn trim_at_the_top_counts_whole_pages_and_the_short_last_one() {
    let mut stack = DoubleStack::with_capacity((1 << 20) + 100);
    stack.prefault(0, usize::MAX).unwrap();
    assert_eq!(stack.trim((64 << 10) + 1), 64 << 10);
    assert_eq!((stack.trim(usize::MAX), stack.stats().committed), ((15 << 16) + 100, 0));
}
