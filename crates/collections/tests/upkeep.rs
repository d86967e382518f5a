//! What a `VirtualVec` leaves to the page layer. The ledger and the promise of upkeep are one for
//! the process, so this is its own program, with one test.
#![cfg(all(feature = "std", any(unix, windows), not(miri)))]

use collections::VirtualVec;
use mem_alloc::internal::{Driver, Owner, committed_by};

/// `GlobalHeap` would do upkeep, and have idle pages of its own.
#[global_allocator]
static HEAP: std::alloc::System = std::alloc::System;

type Page = [u8; 4096];

/// The containers' bytes and the idle ones, in whole MiB.
fn ledger() -> [usize; 2] {
    [Owner::CONTAINERS, Owner::IDLE].map(|owner| committed_by(owner) >> 20)
}

#[test]
fn pages_wait_for_upkeep_if_there_is_any_and_otherwise_go_at_once() {
    let ways: [fn(&mut Option<VirtualVec<Page>>); 3] = [
        |vector| *vector = None,
        |vector| vector.iter_mut().for_each(VirtualVec::clear),
        |vector| vector.iter_mut().for_each(|vector| (vector.clear(), vector.shrink_to_fit()).1),
    ];
    let pages = vec![[1; _]; (8 << 20) / size_of::<Page>()];
    for has_upkeep in [false, true] {
        for give_up in ways {
            let driver = has_upkeep.then(Driver::start);
            let mut vector = Some(VirtualVec::from(&pages[..]));
            assert_eq!(ledger(), [8, 0]);
            give_up(&mut vector);
            let [used, idle] = ledger();
            assert!(used == 0 && (idle >= 7) == has_upkeep, "{used} {idle}");
            drop((vector, driver));
            assert_eq!(ledger(), [0, 0]);
        }
    }
}
