//! `VirtualVec`'s pages, limits and backings. `array_model.rs` compares it with `Vec`.

use std::cell::Cell;
use std::mem;
use std::ptr;
use std::rc::Rc;

use collections::virtual_vec::IntoIter;
use collections::{ReserveErrorKind, VirtualVec};
use mem_alloc::api::Layout;
use mem_alloc::{Backing, Buffer, FrameRing, Parent, Stack, Tlsf, Virtual};
use static_assertions::{assert_impl_all, assert_not_impl_any};

use crate::support::{Counted, CountedUnit, Element, Lying, OverAligned, live, panics};

assert_impl_all!(VirtualVec<u8>: Send, Sync);
assert_impl_all!(IntoIter<u8>: Send, Sync);
assert_not_impl_any!(VirtualVec<Rc<u8>>: Send, Sync);
assert_not_impl_any!(VirtualVec<Cell<u8>>: Sync);
assert_not_impl_any!(VirtualVec<u8, Parent<&'static Stack>>: Send);
assert_not_impl_any!(IntoIter<u8, Parent<&'static Stack>>: Send);

const MIB: usize = 1 << 20;

#[test]
#[cfg_attr(any(miri, target_family = "wasm"), ignore = "needs virtual memory")]
fn ten_million_pushes_move_nothing_and_commit_in_bounded_steps() {
    let mut vector = VirtualVec::new();
    vector.push(0u32);
    let (first, mut largest_step) = (vector.as_ptr(), 0);
    for value in 1..10_000_000 {
        let before = vector.capacity();
        vector.push(value);
        largest_step = largest_step.max(vector.capacity() - before);
    }
    assert_eq!(vector.as_ptr(), first);
    assert!((1..=4 * MIB).contains(&(largest_step * size_of::<u32>())));
    assert!(vector.into_iter().eq(0..10_000_000));
}

#[test]
#[cfg_attr(any(miri, target_family = "wasm"), ignore = "needs virtual memory")]
fn shrinking_keeps_the_elements_and_growth_resumes() {
    // 24 bytes do not divide a page, so elements straddle the edge of what is committed.
    let mut vector = VirtualVec::from_iter((0..100_000u64).map(|n| [n; 3]));
    vector.reserve(0);
    vector.truncate(1001);
    assert!((1..=MIB).contains(&vector.trim(MIB)));
    vector.shrink_to(usize::MAX);
    vector.shrink_to(20_000);
    assert!((20_000..25_000).contains(&vector.capacity()));
    vector.shrink_to_fit();
    assert!((1001..5000).contains(&vector.capacity()));
    vector.prefault_elements(10_000).unwrap();
    assert!(vector.capacity() >= 11_001);
    vector.extend((1001..50_000).map(|n| [n; 3]));
    assert!(vector.drain(..).eq((0..50_000).map(|n| [n; 3])));
    vector.shrink_to_fit();
    assert_eq!(vector.capacity(), 0);
    vector.trim(usize::MAX);
    assert_eq!((vector.capacity(), vector.trim(usize::MAX)), (0, 0));
}

#[test]
#[cfg_attr(any(miri, target_family = "wasm"), ignore = "needs virtual memory")]
fn removing_most_of_a_large_vector_gives_up_its_pages_and_keeps_the_rest() {
    type Block = [u32; 750];
    const LEN: u32 = 1_000;
    let ways: [fn(&mut VirtualVec<Block>); 9] = [
        |vector| (10..LEN).for_each(|_| _ = vector.pop()),
        |vector| (10..LEN).for_each(|_| _ = vector.swap_remove(10)),
        |vector| (10..LEN as usize).rev().for_each(|last| _ = vector.remove(last)),
        |vector| vector.truncate(10),
        |vector| vector.resize(10, [0; _]),
        |vector| vector.retain(|block| block[0] < 10),
        |vector| drop(vector.split_off(10)),
        |vector| (0..2).for_each(|_| drop(vector.drain(10..))),
        |vector| (vector.clear(), vector.extend((0..10).map(|n| [n; _]))).1,
    ];
    for remove in ways {
        let mut vector = VirtualVec::from(Vec::from_iter((0..LEN).map(|n| [n; _])));
        remove(&mut vector);
        assert!(vector.capacity() * size_of::<Block>() <= MIB);
        vector.extend((10..LEN).map(|n| [n; _]));
        assert!(vector.iter().copied().eq((0..LEN).map(|n| [n; _])));
    }
}

#[test]
#[cfg_attr(any(miri, target_family = "wasm"), ignore = "needs virtual memory")]
fn room_that_was_asked_for_outlasts_a_clear_until_it_is_shrunk() {
    let ways: [fn(&mut VirtualVec<u8>); 4] = [
        |vector| *vector = VirtualVec::with_capacity(MIB),
        |vector| vector.reserve(MIB),
        |vector| vector.reserve_exact(MIB),
        |vector| vector.prefault_elements(MIB).unwrap(),
    ];
    let spike = vec![1; 4 * MIB];
    let capacity_after_spike = |vector: &mut VirtualVec<u8>| {
        vector.extend_from_slice(&spike);
        vector.clear();
        // This asks for values, and not for room.
        vector.resize(spike.len(), 1);
        vector.clear();
        vector.capacity()
    };
    for ask in ways {
        let mut vector = VirtualVec::new();
        ask(&mut vector);
        assert!((MIB..2 * MIB).contains(&capacity_after_spike(&mut vector)));
        vector.shrink_to_fit();
        assert!(capacity_after_spike(&mut vector) < MIB);
    }
}

#[test]
#[cfg_attr(any(miri, target_family = "wasm"), ignore = "needs virtual memory")]
fn a_vector_that_is_small_or_still_half_full_keeps_its_capacity() {
    for (len, kept) in [(MIB / 4, 0), (4 * MIB, 2 * MIB)] {
        let mut vector = VirtualVec::from(&vec![1u8; len][..]);
        let capacity = vector.capacity();
        vector.truncate(kept);
        assert_eq!(vector.capacity(), capacity);
    }
}

#[test]
#[cfg(all(target_os = "linux", not(miri)))]
fn prefault_takes_memory_and_shrinking_gives_it_back() {
    /// The resident size of the mapping that holds `address`.
    fn resident(address: usize) -> usize {
        let holds_address = |line: &str| {
            let (start, end) = line.split_once(' ')?.0.split_once('-')?;
            let parse = |digits| usize::from_str_radix(digits, 16).ok();
            Some((parse(start)?..parse(end)?).contains(&address))
        };
        let maps = std::fs::read_to_string("/proc/self/smaps").unwrap();
        let mut lines = maps.lines().skip_while(|line| holds_address(line) != Some(true));
        let kib = lines.find_map(|line| line.strip_prefix("Rss:")?.strip_suffix("kB")).unwrap();
        kib.trim().parse::<usize>().unwrap() << 10
    }
    // A reservation that is taken over from another test may lie in several mappings.
    test_support::alone(|| {
        let mut vector = VirtualVec::<u8>::new();
        vector.prefault_elements(16 * MIB).unwrap();
        let middle = vector.as_ptr().addr() + 8 * MIB;
        assert!(resident(middle) >= 16 * MIB);
        vector.shrink_to_fit();
        // If the process does upkeep, the pages are now waiting for it.
        vector.trim(usize::MAX);
        assert_eq!(resident(middle), 0);
    });
}

#[test]
#[cfg_attr(panic = "abort", ignore = "needs unwinding")]
fn limit_is_exact_and_the_rest_comes_back() {
    let mut vector = VirtualVec::with_max_len(3);
    let error = vector.try_extend(1..=6u16).unwrap_err();
    assert_eq!(error.kind(), ReserveErrorKind::Fixed(Layout::new::<[u16; 4]>()));
    assert!(error.into_value().eq(4..=6));
    assert!(panics(|| vector.push(7)) && vector.prefault_elements(1).is_err());
    assert_eq!((&vector[..], vector.clone().max_len()), (&[1, 2, 3][..], 3));

    let mut units = VirtualVec::with_max_len(1);
    assert!(units.try_push(()).is_ok() && units.try_push(()).is_err());
    assert_eq!(VirtualVec::with_max_len(0).try_push(9).unwrap_err().into_value(), 9);
}

#[test]
fn sizes_that_overflow_are_errors() {
    let mut vector = VirtualVec::from([1u64]);
    for count in [usize::MAX, usize::MAX / 8, usize::MAX / 16 + 1] {
        assert_eq!(vector.try_reserve(count).unwrap_err().kind(), ReserveErrorKind::Overflow);
        assert_eq!(VirtualVec::<u64>::try_with_capacity(count).unwrap_err().layout(), None);
    }
    assert!(VirtualVec::<u8>::try_with_max_len(usize::MAX / 2).is_err());
    vector.extend(Lying(2..4, usize::MAX));
    assert_eq!(vector, [1, 2, 3]);
}

#[test]
#[cfg_attr(any(miri, target_pointer_width = "32"), ignore = "the system may grant any size")]
fn capacity_beyond_the_default_limit_is_asked_of_the_system() {
    let error = VirtualVec::<u8>::try_with_capacity(usize::MAX / 2).unwrap_err();
    assert!(matches!(error.kind(), ReserveErrorKind::Refused(_)), "{error}");
}

#[test]
fn exact_reserve_commits_up_to_the_limit() {
    let mut vector = VirtualVec::<u32>::with_max_len(100);
    assert!(vector.try_reserve_exact(101).is_err());
    vector.reserve_exact(100);
    assert_eq!(vector.capacity(), 100);
}

#[test]
fn converts_to_and_from_vec_and_lends_what_is_unread() {
    assert_eq!(Vec::from(VirtualVec::from(vec![1, 2, 3])), [1, 2, 3]);
    let mut rest = VirtualVec::from([1, 2, 3]).into_iter();
    rest.next();
    rest.as_mut_slice().reverse();
    assert!(rest.eq([3, 2]));
}

#[test]
fn alignment_above_a_page_is_kept() {
    #[repr(align(131072))]
    struct Huge(#[expect(dead_code, reason = "gives it a size")] u8);

    let mut vector = VirtualVec::<Huge>::with_max_len(2);
    vector.prefault_elements(2).unwrap();
    assert!(vector.as_ptr().is_aligned() && vector.capacity() == 2);
    let mut units = VirtualVec::<[Huge; 0]>::with_backing(Virtual::new(64));
    units.prefault_elements(5).unwrap();
    assert!(units.as_ptr().is_aligned() && units.capacity() == usize::MAX);

    // The padding may be more than the backing, so no pointer may be made by skipping it.
    let mut none = VirtualVec::<Huge>::with_backing(Virtual::new(64));
    assert!(none.prefault_elements(0).is_ok() && none.prefault_elements(1).is_err());
    assert_eq!((none.as_ptr(), units.as_ptr().cast()), (ptr::dangling(), ptr::dangling::<Huge>()));
}

#[test]
fn forgotten_drain_only_leaks_and_an_iterator_drops_the_rest() {
    let mut vector: VirtualVec<_> = (0..6).map(Counted::new).collect();
    mem::forget(vector.drain(4..5));
    assert_eq!(vector.into_iter().next().map(|value| value.key()), Some(0));
    drop(VirtualVec::from_iter((0..100).map(CountedUnit::new)));
    assert_eq!(live(), 2);
}

#[test]
fn fills_any_backing() {
    fn fill(backing: impl Backing) -> usize {
        let mut vector = VirtualVec::with_backing(backing);
        while vector.try_push(OverAligned::new(7)).is_ok() {}
        vector.shrink_to_fit();
        assert!(vector.len() == vector.max_len() && vector.iter().all(|value| value.key() == 7));
        vector.len()
    }
    let bytes = 4 * size_of::<OverAligned>() - 1;
    let mut buffer = Box::new_uninit_slice(bytes);
    assert_eq!(fill(Buffer::new(&mut buffer[..100])), 0);
    let lens = [
        fill(Virtual::new(bytes)),
        fill(Buffer::new(&mut buffer)),
        fill(Parent::new(&Stack::with_capacity(4096), bytes)),
        fill(Parent::new(&FrameRing::<2>::with_capacity(8192), bytes)),
        fill(Parent::new(&Tlsf::with_capacity(1 << 16), bytes)),
    ];
    assert_eq!(lens, [3; 5]);
}
