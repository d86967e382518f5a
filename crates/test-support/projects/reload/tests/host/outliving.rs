//! What a library made still works after it is unloaded: none of it points into the library.

use std::sync::Arc;

use engine_facade::collections::{ChainedMap, FixedMap};
use engine_facade::mem_alloc::{BlockPool, DoubleStack, FrameRing, Pool, Stack, SyncPool, Tlsf};
use engine_facade::mem_defrag::{Handle, Heap, HeapBox, RangeAllocator, SharedHeap};

use crate::support::{Plugin, alone};

fn orphan<T>(maker: &str) -> T {
    Plugin::load().function::<fn() -> T>(maker)()
}

#[test]
fn every_allocator_still_names_itself_in_an_error() {
    const LARGE: [u8; 2000] = [0; 2000];
    let _alone = alone();
    let mut pool = orphan::<Pool<u32>>("new_pool");
    pool.insert(0);
    let errors = [
        orphan::<Stack>("new_stack").try_alloc(LARGE).unwrap_err().to_string(),
        orphan::<DoubleStack>("new_double_stack")
            .split()
            .0
            .try_alloc(LARGE)
            .unwrap_err()
            .to_string(),
        orphan::<FrameRing<1>>("new_ring").try_alloc(LARGE).unwrap_err().to_string(),
        pool.try_insert(0).unwrap_err().to_string(),
        orphan::<BlockPool>("new_block_pool").try_alloc_box(LARGE).unwrap_err().to_string(),
        orphan::<SyncPool>("new_sync_pool").try_alloc_box(LARGE).unwrap_err().to_string(),
        orphan::<Tlsf>("new_tlsf").try_alloc_box(LARGE).unwrap_err().to_string(),
        orphan::<RangeAllocator>("new_ranges").try_alloc(2000, 1).unwrap_err().to_string(),
        orphan::<Heap>("new_heap").try_alloc(LARGE).unwrap_err().to_string(),
        orphan::<SharedHeap>("new_shared_heap").try_alloc(LARGE).unwrap_err().to_string(),
    ];
    for error in errors {
        assert!(error.contains(r#" "theirs" "#), "{error}");
    }
}

#[test]
fn a_map_that_was_empty_is_searched_and_filled() {
    let _alone = alone();
    let mut chained = orphan::<ChainedMap<u32, u32>>("new_chained_map");
    assert_eq!((chained.get(&1), chained.iter().next()), (None, None));
    assert_eq!((chained.remove(&1), chained.clone().len()), (None, 0));
    chained.clear();
    chained.retain(|_, _| false);
    assert_eq!((chained.insert(1, 2), chained[&1]), (None, 2));

    let mut fixed = orphan::<FixedMap<u32, u32>>("new_fixed_map");
    assert_eq!((fixed.get(&1), fixed.iter().next()), (None, None));
    assert_eq!((fixed.remove(&1), fixed.clone().len()), (None, 0));
    assert!(fixed.try_insert(1, 2).is_err());
}

#[test]
fn a_heap_drops_a_value_that_is_freed_by_its_handle_and_calls_no_code_that_is_gone() {
    type Store = fn(&mut Heap, Arc<()>) -> Handle<Arc<()>>;
    let _alone = alone();
    let (mut heap, value) = (Heap::with_capacity(1024), Arc::new(()));
    let [freed, _left] =
        [(); 2].map(|()| Plugin::load().function::<Store>("store")(&mut heap, value.clone()));
    let loaded = Plugin::load();
    loaded.function::<Store>("store")(&mut heap, value.clone());
    heap.alloc(value.clone());

    heap.free(freed).unwrap();
    assert_eq!(Arc::strong_count(&value), 4);
    drop(heap);
    // Only macOS still has the code for the one that is left.
    assert_eq!(Arc::strong_count(&value), if cfg!(target_vendor = "apple") { 1 } else { 2 });
}

#[test]
fn a_shared_block_is_pinned_and_dropped_and_takes_its_heap_with_it() {
    type Store = fn(&SharedHeap, Arc<()>) -> HeapBox<Arc<()>>;
    let _alone = alone();
    let (heap, value) = (orphan::<SharedHeap>("new_shared_heap"), Arc::new(()));
    let block = Plugin::load().function::<Store>("store_shared")(&heap, value.clone());
    drop(heap);
    block.pin();
    assert!(!block.unpin());
    drop(block);
    assert_eq!(Arc::strong_count(&value), 1);
}
