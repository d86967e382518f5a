//! Once built, a `SharedHeap` never calls the global allocator.

use mem_defrag::{Budget, SharedHeap};

#[test]
fn no_operation_calls_the_global_allocator() {
    let at_start = test_support::heap_calls();
    let heap = SharedHeap::with_capacity(4096);
    let once_built = test_support::heap_calls();
    assert!(once_built > at_start);
    {
        let [_, mut bytes, _] = [(); 3].map(|()| heap.alloc_bytes(1024, 16));
        let large = heap.making_room().alloc_slice(&[0u8; 2560]);
        assert!(heap.try_alloc_bytes(4096, 1).is_err() && heap.make_room(4096, 1).is_err());
        let nested = heap.alloc((heap.alloc_str("keel"), heap.alloc_iter(0..4))).into_shared();
        bytes.write()[0] = nested.clone().read().1.read()[1];
        drop((nested.downgrade().upgrade(), heap.alloc_split(64, 16, 16)));
        heap.alloc_uninit(16, 1).read_from(std::io::repeat(1)).unwrap().resize(32, 0);
        bytes.pin();
        bytes.unpin();
        drop(large);
        (0..100).for_each(|_| _ = heap.defragment(Budget::bytes(256)));
        assert!(heap.defrag_stats().bytes_moved > 0);
        heap.prefault(4096).unwrap();
        heap.prefault_blocks(16).unwrap();
        heap.trim(usize::MAX);
    }
    assert_eq!(test_support::heap_calls(), once_built);
}
