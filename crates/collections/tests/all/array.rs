//! `Array`'s capacity, errors and conversions.

use std::cell::Cell;
use std::mem;
use std::rc::Rc;

use collections::array::{Drain, IntoIter};
use collections::growth::{Add, Growth};
use collections::{Array, ReserveErrorKind, array};
use mem_alloc::Stack;
use mem_alloc::api::Layout;
use static_assertions::{assert_impl_all, assert_not_impl_any};

use crate::support::{
    Counted, CountedUnit, Element, Lying, TestAllocator, live, panic_message, panics,
};

assert_impl_all!(Array<u8>: Send, Sync);
assert_impl_all!(IntoIter<u8>: Send, Sync);
assert_impl_all!(Drain<'static, u8>: Send, Sync);
assert_not_impl_any!(Array<Rc<u8>>: Send, Sync);
assert_not_impl_any!(Array<Cell<u8>>: Sync);
assert_not_impl_any!(Array<u8, &'static Stack>: Send, Sync);
assert_not_impl_any!(IntoIter<u8, &'static Stack>: Send, Sync);
assert_not_impl_any!(Drain<'static, Rc<u8>>: Send, Sync);

#[test]
fn empty_array_and_zero_sized_elements_never_allocate() {
    let allocator = TestAllocator::default();
    let mut empty = Array::<u64, _>::with_capacity_in(0, &allocator);
    empty.extend(Lying(None::<u64>.into_iter(), 10));
    empty.reserve(0);
    assert_eq!(empty.clone().split_off(0).into_iter().count(), 0);
    let units = Array::from_iter_in((0..100).map(CountedUnit::new), &allocator);
    assert_eq!(live(), 100);
    drop(units);
    assert_eq!((live(), allocator.calls()), (0, 0));
}

#[test]
fn whole_block_is_used_before_growing() {
    let allocator = TestAllocator::generous(13);
    let mut array = Array::with_capacity_in(2, &allocator);
    assert_eq!(array.capacity(), 5);
    array.reserve(5);
    array.reserve_exact(5);
    array.extend(0..5u32);
    assert_eq!(allocator.calls(), 1);
}

#[test]
fn capacity_follows_the_policy() {
    fn capacities<G: Growth>() -> Vec<usize> {
        let mut array = Array::with_capacity(100).with_growth::<G>();
        let push = |value: u32| {
            array.push(value);
            array.capacity()
        };
        let mut capacities: Vec<_> = (0..250).map(push).collect();
        capacities.dedup();
        capacities
    }
    struct TooLittle;
    impl Growth for TooLittle {
        fn next_capacity(_: usize, _: usize, _: usize) -> Option<usize> {
            Some(0)
        }
    }
    assert_eq!(capacities::<collections::growth::Double>(), [100, 200, 400]);
    assert_eq!(capacities::<Add<60>>(), [100, 160, 220, 280]);
    assert_eq!(capacities::<TooLittle>(), Vec::from_iter(100..=250));
}

#[test]
fn exact_reserve_and_shrinking_set_the_capacity() {
    let allocator = TestAllocator::default();
    let mut array = array![in &allocator; 7u32; 10];
    array.reserve_exact(3);
    assert_eq!(array.capacity(), 13);
    array.shrink_to(12);
    assert_eq!(array.capacity(), 12);
    allocator.fail_at(0);
    array.shrink_to_fit();
    assert_eq!(array.capacity(), 12);
    array.shrink_to_fit();
    assert_eq!((array.capacity(), &array[..]), (10, &[7; 10][..]));
}

#[test]
fn spare_capacity_is_the_slots_after_the_elements() {
    let mut array = Array::fixed(5);
    array.extend([1u32, 2]);
    let end = array.as_ptr_range().end;
    let spare = array.spare_capacity_mut();
    assert_eq!((spare.as_ptr().cast(), spare.len()), (end, 3));
}

#[test]
fn extract_if_may_yield_what_is_left_of_its_range() {
    let mut array = Array::from_iter(0..10);
    let mut even = array.extract_if(3..9, |value| *value % 2 == 0);
    assert_eq!(even.size_hint(), (0, Some(6)));
    assert_eq!((even.next(), even.size_hint()), (Some(4), (0, Some(4))));
}

#[test]
fn last_block_of_a_stack_grows_in_place() {
    let stack = Stack::with_capacity(1 << 16);
    let mut array = array![in &stack; 0u32];
    let start = array.as_ptr();
    (1..1000).for_each(|value| array.push(value));
    assert_eq!(array.as_ptr(), start);
}

#[test]
#[cfg_attr(panic = "abort", ignore = "needs unwinding")]
fn fixed_array_holds_exactly_its_capacity_and_gives_the_rest_back() {
    let allocator = TestAllocator::generous(64);
    let mut array = Array::fixed_in(3, &allocator);
    let error = array.try_extend(1..=6u16).unwrap_err();
    assert_eq!(error.kind(), ReserveErrorKind::Fixed(Layout::new::<[u16; 4]>()));
    assert!(error.into_value().eq(4..=6));
    assert!(panics(|| array.extend([7])));
    assert!(array.try_reserve_exact(1).is_err());
    assert_eq!(array, [1, 2, 3]);
    array.pop();
    assert_eq!(array.clone().capacity(), 3);

    let mut units = Array::fixed(1);
    assert!(units.try_push(()).is_ok() && units.try_push(()).is_err());
}

#[test]
fn extend_resumes_an_adapter_wherever_the_room_ends() {
    let items = || (0..4).chain((4..12).filter(|n| n % 3 != 0)).flat_map(|n| [n, n + 100]);
    for capacity in 0..=items().count() + 1 {
        let mut array = Array::<u32>::with_capacity(capacity);
        array.extend(items());
        assert!(array.iter().copied().eq(items()));
    }
}

#[test]
fn refused_call_changes_nothing_and_gives_the_value_back() {
    let allocator = TestAllocator::default();
    let mut array = array![in &allocator; 1u32; 2];
    let mut other = array![5];
    macro_rules! refused {
        ($call:expr) => {{
            allocator.set_full(true);
            let error = $call.map(drop).unwrap_err();
            allocator.set_full(false);
            assert!(matches!(error.kind(), ReserveErrorKind::Refused(_)));
            error.into_value()
        }};
    }
    assert_eq!(refused!(array.try_push(7)), 7);
    assert_eq!(refused!(array.try_insert(0, 8)), 8);
    assert_eq!(refused!(array.try_resize(5, 9)), 9);
    refused!(array.try_resize_with(5, || 9));
    refused!(array.try_extend_from_slice(&[1]));
    refused!(array.try_extend_from_within(..));
    refused!(array.try_append(&mut other));
    refused!(array.try_split_off(1));
    refused!(array.try_clone());
    array.reserve(10);
    assert_eq!(refused!(array.try_into_boxed_slice()), [1, 1]);
    assert_eq!(other, [5]);
}

#[test]
fn refused_splice_loses_nothing() {
    let mut array = Array::fixed(4);
    array.extend([1, 2, 3]);
    assert!(array.try_splice(..1, [7, 8, 9]).unwrap_err().into_value().eq([8, 9]));
    assert_eq!(array, [1, 7, 2, 3]);
}

#[test]
#[cfg_attr(panic = "abort", ignore = "needs unwinding")]
fn plain_form_panics_with_the_errors_message() {
    let stack = Stack::with_capacity(64);
    let mut array = Array::<u32, _>::new_in(&stack);
    let message = "the container's allocator is out of memory: asked for 4000 bytes aligned to 4";
    assert_eq!(array.try_reserve(1000).unwrap_err().to_string(), message);
    assert_eq!(panic_message(|| array.reserve(1000)), message);
}

#[test]
fn sizes_that_overflow_are_errors() {
    let mut array = array![1u64];
    for count in [usize::MAX, usize::MAX - 1, usize::MAX / 8, usize::MAX / 16] {
        assert_eq!(array.try_reserve(count).unwrap_err().kind(), ReserveErrorKind::Overflow);
        assert_eq!(array.try_reserve_exact(count).unwrap_err().layout(), None);
    }
    assert!(array![()].try_reserve(usize::MAX).is_err());
    array.extend(Lying(2..4, usize::MAX));
    assert_eq!(array, [1, 2, 3]);
}

#[test]
#[cfg_attr(panic = "abort", ignore = "needs unwinding")]
fn positions_out_of_bounds_panic_and_change_nothing() {
    let mut array = array![1, 2];
    let (low, high) = (1, 2);
    assert!(panics(|| array.insert(3, 0)));
    assert!(panics(|| array.remove(2)));
    assert!(panics(|| array.swap_remove(2)));
    assert!(panics(|| array.split_off(3)));
    assert!(panics(|| array.drain(..3).count()));
    assert!(panics(|| array.drain(high..low).count()));
    assert!(panics(|| array.extend_from_within(..=usize::MAX)));
    assert_eq!(array, [1, 2]);
}

#[test]
fn forgotten_drain_only_leaks() {
    let mut array: Array<_> = (0..6).map(Counted::new).collect();
    let mut drain = array.drain(2..4);
    drain.next();
    mem::forget(drain);
    let mut picked = array.extract_if(1.., |_| true);
    picked.next();
    mem::forget(picked);
    array.push(Counted::new(9));
    assert!(array.iter().map(Counted::key).eq([0, 9]));
    drop(array);
    assert_eq!(live(), 3);
}

#[test]
fn leaked_elements_outlive_later_allocations() {
    let stack = Stack::with_capacity(1024);
    let first = array![in &stack; 1, 2, 3].leak();
    let second = array![in &stack; 0; 8];
    assert_eq!((&*first, &*second), (&[1, 2, 3][..], &[0; 8][..]));
}

#[test]
fn converts_and_compares_like_vec() {
    let array = Array::from(vec![1, 2]);
    assert_eq!(array, Array::from(&[1, 2]));
    assert!(array < array![1, 3]);
    assert_eq!(format!("{array:?}"), "[1, 2]");
    assert_eq!(Vec::from(array.clone()), array);
    assert!(std::collections::HashSet::from([array.clone()]).contains(&[1, 2][..]));
    assert_eq!(<[i32; 3]>::try_from(array.clone()), Err(array.clone()));
    assert_eq!(<[i32; 2]>::try_from(array), Ok([1, 2]));
}

#[cfg(feature = "std")]
#[test]
fn io_write_that_does_not_fit_adds_nothing() {
    use std::io::{ErrorKind, Write};

    let mut bytes = Array::fixed(4);
    assert_eq!(bytes.write(b"abc").unwrap(), 3);
    assert_eq!(bytes.write(b"de").unwrap_err().kind(), ErrorKind::OutOfMemory);
    assert_eq!(bytes, b"abc");
}

#[test]
fn refused_doubling_asks_next_for_half_as_much_to_spare() {
    let allocator = TestAllocator::default();
    let mut array = array![in &allocator; 0u32; 101];
    allocator.fail_at(0);
    array.push(0);
    assert_eq!(array.capacity(), 102 + 50);
}

#[test]
fn refused_doubling_falls_back_until_the_allocator_is_full() {
    let pool = mem_alloc::BlockPool::with_capacity(Layout::new::<[u8; 32]>(), 1);
    let mut bytes = Array::new_in(&pool);
    (0..32u8).for_each(|byte| bytes.push(byte));
    assert_eq!(bytes.try_push(0).unwrap_err().layout(), Some(Layout::new::<[u8; 33]>()));

    let stack = Stack::with_capacity(1000 * 24);
    let mut array = Array::new_in(&stack);
    let mut capacities = Vec::new();
    while array.try_push([0u64; 3]).is_ok() {
        capacities.push(array.capacity());
    }
    capacities.dedup();
    assert!(array.len() >= 990, "{}", array.len());
    assert!(capacities.len() < 20, "{capacities:?}");
}
