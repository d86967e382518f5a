//! What a heap and its handles say about themselves.

use std::hash::{BuildHasher, RandomState};

use mem_alloc::Virtual;
use mem_defrag::{Budget, Heap};

#[test]
fn handle_equals_only_its_copies_and_is_contained_only_while_it_is_live() {
    let (mut heap, mut other) = (Heap::new().named("assets"), Heap::with_capacity(16));
    let freed = heap.alloc(0u8);
    heap.free(freed).unwrap();
    let handles = [freed, heap.alloc(0), heap.alloc(0), other.alloc(0)];
    assert_eq!(handles.map(|handle| heap.contains(handle)), [false, true, true, false]);
    let hasher = RandomState::new();
    for (at, one) in handles.iter().enumerate() {
        for (other_at, other) in handles.iter().enumerate() {
            let hash_alike = hasher.hash_one(one) == hasher.hash_one(other);
            let print_alike = format!("{one:?}") == format!("{other:?}");
            assert_eq!(one == other, at == other_at);
            // The first handle of each heap is alike, though the two are not equal.
            assert_eq!([hash_alike, print_alike], [at % 3 == other_at % 3; 2]);
        }
    }
    assert!(format!("{heap:?}").contains("assets"));
}

#[test]
fn separate_region_is_counted_apart() {
    let mut heap = Heap::with_capacity(64);
    assert!(heap.separate_stats().is_none());
    heap.add_separate_region(Virtual::new(64));
    heap.alloc_immovable([0u8; 32]);
    assert_eq!((heap.stats().used, heap.separate_stats().unwrap().used), (0, 32));
}

#[test]
fn handles_do_not_depend_on_how_the_heap_is_defragmented() {
    let play = |budget| {
        let mut heap = Heap::with_capacity(1 << 16);
        let mut live = Vec::from_iter((0..8).map(|_| heap.alloc_bytes(1024, 16)));
        let (mut names, mut slices) = (Vec::new(), 0);
        for turn in 0..if cfg!(miri) { 1 } else { 40 } {
            heap.free(live.remove(turn * 5 % live.len())).unwrap();
            // The pause in allocation lets a copy begin, and the next turn meets it half done.
            slices += (0..70).find(|_| heap.defragment(budget).bytes == 256).iter().count();
            live.push(heap.alloc_bytes(1024, 16));
            names.push(format!("{:?} {:?}", heap.alloc(()), live.last()));
        }
        (names, slices)
    };
    let ((unmoved, _), (sliced, slices)) = (play(Budget::moves(0)), play(Budget::bytes(256)));
    assert!(slices > 0);
    assert_eq!(sliced, unmoved);
    assert_eq!(play(Budget::UNLIMITED).0, unmoved);
}
