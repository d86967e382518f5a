//! What a heap and its handles say about themselves.

use std::hash::{BuildHasher, RandomState};

use mem_alloc::Virtual;
use mem_defrag::Heap;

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
            assert_eq!([one == other, hash_alike, print_alike], [at == other_at; 3]);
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
