//! The constructors that size or fill a container, when there is room and when there is none.

use collections::{Array, ReserveErrorKind, String, VirtualVec};
use mem_alloc::api::Layout;

use crate::support::TestAllocator;

#[test]
fn constructors_give_the_room_and_the_elements_asked_for() {
    let capacities = [
        Array::<u8>::try_with_capacity(100).unwrap().capacity(),
        String::with_capacity(100).capacity(),
        String::try_with_capacity(100).unwrap().capacity(),
        VirtualVec::<u8>::with_capacity(100).capacity(),
    ];
    assert!(capacities.iter().all(|&capacity| capacity >= 100), "{capacities:?}");
    assert_eq!(Array::from_elem(b'x', 3), b"xxx");
}

#[test]
fn refused_constructor_names_its_block_and_succeeds_the_next_time() {
    let allocator = TestAllocator::default();
    let refused = ReserveErrorKind::Refused(Layout::new::<[u8; 3]>());

    allocator.fail_at(0);
    assert_eq!(Array::try_from_slice_in(b"abc", &allocator).unwrap_err().kind(), refused);
    assert_eq!(Array::try_from_slice_in(b"abc", &allocator).unwrap(), b"abc");

    allocator.fail_at(0);
    assert_eq!(String::try_from_str_in("aé", &allocator).unwrap_err().kind(), refused);
    assert_eq!(String::try_from_str_in("aé", &allocator).unwrap(), "aé");

    allocator.fail_at(0);
    let error = Array::try_from_elem_in(b'x', 3, &allocator).unwrap_err();
    assert_eq!((error.kind(), error.into_value()), (refused, b'x'));
    assert_eq!(Array::try_from_elem_in(b'x', 3, &allocator).unwrap(), b"xxx");
}

#[test]
fn refused_collect_gives_every_item_back_in_order() {
    let stack = mem_alloc::Stack::with_capacity(256);
    let (fitted, rest) = Array::try_from_iter_in(0..100u64, &stack).unwrap_err().into_value();
    assert!(!fitted.is_empty());
    assert!(fitted.into_iter().chain(rest).eq(0..100));
}

#[test]
fn length_that_overflows_is_an_error() {
    assert_eq!(Array::<u64, _, _>::try_fixed(usize::MAX).unwrap_err().layout(), None);
    let error = Array::try_from_elem(7u64, usize::MAX).unwrap_err();
    assert_eq!((error.kind(), error.into_value()), (ReserveErrorKind::Overflow, 7));
}
