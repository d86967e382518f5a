//! Weak pointers find a value for exactly as long as it has an owner.

use std::sync::Mutex;

use mem_alloc::Virtual;
use mem_defrag::{Budget, HeapWeak, SharedHeap};

use crate::support::{Drops, pattern};

#[test]
fn last_owner_drops_the_value_and_frees_its_bytes_whatever_weak_pointers_remain() {
    let (heap, drops) = (SharedHeap::with_capacity(256), Drops::default());
    let owner = heap.alloc(drops.value()).into_shared();
    let weak = owner.downgrade();
    let (copy, second) = (weak.clone(), weak.upgrade().unwrap());
    assert!(second.ptr_eq(&owner) && copy.ptr_eq(&weak));
    drop(owner);
    assert!(weak.is_alive() && drops.count() == 0);
    second.pin();
    drop(second);
    assert!(!weak.is_alive() && copy.upgrade().is_none());
    assert_eq!((drops.count(), heap.stats().used), (1, 0));
    drop(heap.alloc_bytes(256, 16));
    drop(weak);
    assert_eq!(heap.defrag_stats().blocks, 1);
    drop(copy);
    assert_eq!((drops.count(), heap.defrag_stats().blocks), (1, 0));
}

#[test]
fn dead_pointer_stays_dead_while_its_place_is_used_again_and_after_the_heap_is_dropped() {
    let heap = SharedHeap::with_backing(Virtual::new(16), 2);
    let weak = heap.alloc(0u64).into_shared().downgrade();
    for value in 1..10u64 {
        let owner = heap.alloc(value).into_shared();
        assert!(weak.upgrade().is_none() && !weak.ptr_eq(&owner.downgrade()));
    }
    drop(heap);
    assert_eq!(format!("{:?}", weak.clone()), "HeapWeak { is_alive: false }");
}

#[test]
fn upgrade_follows_a_move_and_a_death_cancels_one() {
    for dies_halfway in [false, true] {
        let heap = SharedHeap::with_capacity(2048);
        let (hole, owner) = (heap.alloc_bytes(1024, 16), heap.alloc_slice(&pattern(1, 1024)));
        let owner = owner.into_shared();
        let (weak, owner) = (owner.downgrade(), Some(owner));
        drop(hole);
        assert_eq!(heap.defragment(Budget::bytes(512)).bytes, 512);
        let owner = owner.filter(|_| !dies_halfway);
        while !heap.defragment(Budget::bytes(512)).settled {}
        let found = weak.upgrade().map(|found| found.read().to_vec());
        assert_eq!(found, owner.as_ref().map(|_| pattern(1, 1024)));
        assert_eq!(heap.defrag_stats().top, if dies_halfway { 0 } else { 1024 });
    }
}

#[test]
fn value_that_points_to_itself_cannot_upgrade_while_it_is_dropped() {
    struct Node(Mutex<Option<HeapWeak<Node>>>);

    impl Drop for Node {
        fn drop(&mut self) {
            assert!(self.0.get_mut().unwrap().as_ref().unwrap().upgrade().is_none());
        }
    }

    let heap = SharedHeap::with_capacity(256);
    let node = heap.alloc(Node(Mutex::new(None))).into_shared();
    *node.read().0.lock().unwrap() = Some(node.downgrade());
    drop(node);
    assert_eq!(heap.defrag_stats().blocks, 0);
}

#[test]
#[cfg_attr(panic = "abort", ignore = "needs unwinding")]
fn destructor_that_panics_leaves_the_pointer_dead_and_the_bytes_free() {
    let (heap, drops) = (SharedHeap::with_capacity(256), Drops::default());
    let owner = heap.alloc(drops.value()).into_shared();
    owner.write().panics = true;
    let weak = owner.downgrade();
    assert!(std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| drop(owner))).is_err());
    assert_eq!((weak.is_alive(), drops.count(), heap.stats().used), (false, 1, 0));
}

#[test]
#[cfg_attr(target_family = "wasm", ignore = "needs threads")]
fn thread_upgrades_while_the_last_owner_drops_and_blocks_move() {
    let (heap, drops) = (SharedHeap::with_capacity(1 << 16), Drops::default());
    let count = if cfg!(miri) { 8 } else { 500 };
    let owners = Vec::from_iter((0..count).map(|_| heap.alloc(drops.value()).into_shared()));
    let weaks = Vec::from_iter(owners.iter().map(|owner| owner.downgrade()));
    std::thread::scope(|threads| {
        threads.spawn(|| {
            for found in weaks.iter().cycle().take(4 * count).filter_map(HeapWeak::upgrade) {
                assert!(found.read().is_from(&drops));
            }
        });
        for owner in owners {
            drop(owner);
            heap.defragment(Budget::moves(2));
        }
    });
    drop(weaks);
    assert_eq!((drops.count(), heap.defrag_stats().blocks), (count, 0));
}
