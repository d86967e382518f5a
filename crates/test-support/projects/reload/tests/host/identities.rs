//! No copy accepts what names a value of another.
//!
//! Each load would count from the start if it counted by itself, so values of two loads are the
//! surest to collide.

use engine_facade::collections::HandleList;
use engine_facade::collections::intrusive::IntrusiveList;
use engine_facade::mem_alloc::{DoubleStack, FrameRing, Marker, Pool, Stack};
use engine_facade::mem_defrag::{Heap, RangeAllocator};

use crate::element::Element;
use crate::support::{Plugin, alone};

fn from_two_loads<T>(maker: &str) -> [T; 2] {
    let _alone = alone();
    [(); 2].map(|()| Plugin::load().function::<fn() -> T>(maker)())
}

#[test]
fn a_heap_refuses_another_copys_handle() {
    let [mut first, mut second] = from_two_loads::<Heap>("new_heap");
    let (text, _numbers) = (first.alloc("text"), second.alloc([16usize, 8]));
    assert_eq!((first.get(text), second.contains(text)), (Some(&"text"), false));
}

#[test]
#[cfg(target_os = "linux")]
fn a_copy_that_is_loaded_with_one_file_descriptor_to_spare_finds_the_others() {
    let _alone = alone();
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: each call reads or fills a valid limit, and the descriptor is ours.
    let [mut first, mut second] = unsafe {
        let lowest_free = libc::dup(0);
        libc::close(lowest_free);
        libc::getrlimit(libc::RLIMIT_NOFILE, &raw mut limit);
        let one_to_spare = libc::rlimit { rlim_cur: lowest_free as libc::rlim_t + 1, ..limit };
        assert_eq!(libc::setrlimit(libc::RLIMIT_NOFILE, &one_to_spare), 0);
        let heaps = [(); 2].map(|()| Plugin::load().function::<fn() -> Heap>("new_heap")());
        libc::setrlimit(libc::RLIMIT_NOFILE, &limit);
        heaps
    };
    let (handle, _) = (first.alloc(1u8), second.alloc(2u8));
    assert!(!second.contains(handle));
}

#[test]
fn a_range_allocator_refuses_another_copys_block() {
    let mut both = from_two_loads::<RangeAllocator>("new_ranges");
    let [first, _] = both.each_mut().map(|ranges| ranges.alloc(8, 1));
    assert_eq!(both.map(|ranges| ranges.get(first)), [Some(0..8), None]);
}

#[test]
fn a_pool_refuses_another_copys_key() {
    let mut both = from_two_loads::<Pool<u32>>("new_pool");
    let [first, _] = both.each_mut().map(|pool| pool.insert(7));
    assert_eq!(both.each_ref().map(|pool| pool.get(first)), [Some(&7), None]);
}

#[test]
fn a_ring_and_a_double_stack_refuse_another_copys_reference() {
    let rings = from_two_loads::<FrameRing<1>>("new_ring");
    let kept = rings[0].keep(7u8);
    assert_eq!(rings.each_ref().map(|ring| ring.get(kept)), [Some(&7), None]);

    let mut stacks = from_two_loads::<DoubleStack>("new_double_stack");
    let kept = stacks[0].split().0.keep(7u8);
    assert_eq!(stacks.each_ref().map(|stack| stack.get(kept)), [Some(&7), None]);
}

#[test]
fn a_reference_is_dead_after_a_flip_by_any_copy() {
    let _alone = alone();
    let mut ring = Plugin::load().function::<fn() -> FrameRing<1>>("new_ring")();
    for _ in 0..3 {
        let kept = ring.keep(7u8);
        Plugin::load().function::<fn(&mut FrameRing<1>)>("flip")(&mut ring);
        assert_eq!(ring.get(kept), None);
    }
}

#[test]
fn a_stack_refuses_a_marker_that_another_copy_made() {
    let _alone = alone();
    let mut stacks = [(); 2].map(|()| Stack::with_capacity(64));
    let [first, _second] = stacks
        .each_mut()
        .map(|stack| Plugin::load().function::<fn(&mut Stack) -> Marker>("mark")(stack));
    assert!(stacks[1].rewind(first).is_err());
}

#[test]
fn a_list_refuses_an_element_of_another_copys_list() {
    let _alone = alone();
    let element = Element::default();
    Plugin::load().function::<fn(&Element)>("link_and_forget")(&element);
    assert!(!Plugin::load().function::<fn(&Element) -> bool>("is_in_a_new_list")(&element));
    assert!(!IntrusiveList::<&Element>::new().contains(&element));
}

#[test]
fn a_list_refuses_another_copys_handle() {
    let mut both = from_two_loads::<HandleList<u32>>("new_handle_list");
    let [first, _] = both.each_mut().map(|list| list.push_back_handle(7));
    assert_eq!(both.each_ref().map(|list| list.get(first)), [Some(&7), None]);
}
