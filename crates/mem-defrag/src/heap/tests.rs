//! Offsets beyond 32 bits, reached past a block that is never written and so costs no memory.

use core::alloc::Layout;

use mem_alloc::Virtual;

use super::Heap;
use crate::Budget;

#[test]
fn values_above_4_gib_are_found_before_and_after_they_move_down() {
    const LOW: usize = 1 << 32;
    if option_env!("RUSTFLAGS").is_some_and(|flags| flags.contains("sanitizer")) {
        return std::eprintln!("not checked: a sanitizer would write the block's shadow");
    }
    let heap = Virtual::try_new(LOW + 64).map(|backing| Heap::with_backing(backing, 3));
    let layout = Layout::from_size_align(LOW, 16).unwrap();
    let filled = heap.and_then(|mut heap| Ok((heap.moving.allocate(layout, false)?, heap)));
    let Ok(((filler, start), mut heap)) = filled else {
        return std::eprintln!("not checked: the OS refuses 4 GiB");
    };
    let (value, text) = (heap.alloc(7u64), heap.alloc_str("keel"));
    assert_eq!((heap[value], &heap[text]), (7, "keel"));
    heap.moving.space.plot.free(filler.name());
    assert_eq!(heap.defragment(Budget::moves(2)).moves, 2);
    assert!(heap.address(value).unwrap().addr().get() < start.addr().get() + 32);
    assert_eq!((heap[value], &heap[text]), (7, "keel"));
}
