//! Memory comes back.

use mem_alloc::Virtual;
use mem_defrag::{Budget, Handle, Heap};

use crate::support::{Limits, address, pattern};

const MIB: usize = 1 << 20;
const CAPACITY: usize = 32 * MIB;
/// No multiple of a page, so that blocks share pages with holes.
const BLOCK: usize = 50_000;

/// The bytes of the heap at `start` that are in memory, where the OS tells.
fn resident(start: usize) -> Option<usize> {
    cfg_select! {
        target_os = "linux" => {{
            let mut pages = vec![0u8; CAPACITY / 4096];
            // SAFETY: the call writes one byte for each page, and no page is smaller than that.
            let (failed, page) = unsafe {
                let start = std::ptr::without_provenance_mut(start);
                (libc::mincore(start, CAPACITY, pages.as_mut_ptr()), libc::sysconf(libc::_SC_PAGESIZE))
            };
            assert_eq!(failed, 0);
            Some(pages.into_iter().filter(|state| state & 1 != 0).count() * page as usize)
        }}
        _ => {{
            eprintln!("resident memory at {start:#x} was not checked on this system");
            None
        }}
    }
}

/// A heap that was full, its first address, and the one block in 16 that is left.
fn sparse() -> (Heap, usize, Vec<Handle<[u8]>>) {
    let mut heap = Heap::with_capacity(CAPACITY);
    let mut blocks: Vec<_> = (0..656).map(|_| heap.alloc_slice(&pattern(1, BLOCK))).collect();
    let start = address(&heap, blocks[0]);
    assert!(resident(start).is_none_or(|bytes| bytes > 30 * MIB));
    let mut kept = (1..=16).cycle().map(|at| at == 16);
    blocks.retain(|&block| kept.next().unwrap() || heap.free(block).is_err());
    (heap, start, blocks)
}

fn settle_and_check(heap: &mut Heap, start: usize, blocks: &[Handle<[u8]>], slack: usize) {
    Limits::bytes(40_000).settle(|budget| heap.defragment(budget));
    let bytes = resident(start);
    assert!(bytes.is_none_or(|bytes| bytes <= heap.stats().used + slack), "{bytes:?}");
    assert!(blocks.iter().all(|&block| heap[block] == pattern(1, BLOCK)));
}

#[test]
fn memory_falls_to_about_the_live_bytes() {
    let (mut heap, start, blocks) = sparse();
    settle_and_check(&mut heap, start, &blocks, MIB / 4);
    assert!(!Virtual::IS_PAGED || heap.stats().committed <= heap.stats().used + MIB / 4);
}

#[test]
fn memory_below_a_pinned_top_block_comes_back_and_can_be_used_again() {
    let (mut heap, start, blocks) = sparse();
    heap.pin(*blocks.last().unwrap()).unwrap();
    settle_and_check(&mut heap, start, &blocks, MIB / 2);
    let again = heap.alloc_bytes(20 * MIB, 16);
    assert!(heap[again] == vec![0; 20 * MIB]);
}

#[test]
fn pages_between_pinned_blocks_come_back_and_their_edges_stay() {
    let (mut heap, start, blocks) = sparse();
    blocks.iter().for_each(|&block| heap.pin(block).unwrap());
    settle_and_check(&mut heap, start, &blocks, blocks.len() * (128 << 10));
}

#[test]
fn pages_go_back_in_slices() {
    let mut heap = Heap::with_capacity(CAPACITY);
    let spike = heap.alloc_bytes(CAPACITY, 16);
    heap.free(spike).unwrap();
    Limits::bytes(MIB / 4).settle(|budget| {
        let (before, step) = (heap.stats().committed, heap.defragment(budget));
        assert!(before - heap.stats().committed <= MIB);
        step
    });
    assert!(!Virtual::IS_PAGED || heap.stats().committed == 0);
}

#[test]
fn prefaulted_pages_stay_until_a_trim() {
    let mut heap = Heap::with_capacity(MIB);
    let text = heap.alloc_str("kept");
    heap.prefault(0, 0).unwrap();
    heap.prefault(usize::MAX, usize::MAX).unwrap();
    assert!(heap.defragment(Budget::UNLIMITED).settled);
    assert_eq!(heap.stats().committed, MIB);
    assert_eq!((heap.trim(usize::MAX) > 0, &heap[text]), (Virtual::IS_PAGED, "kept"));
}

#[test]
fn one_limit_covers_a_trim_of_both_regions() {
    let mut heap = Heap::with_capacity(MIB);
    heap.add_separate_region(Virtual::new(MIB));
    for block in [heap.alloc_bytes(MIB, 16), heap.alloc_immovable_bytes(MIB, 16)] {
        heap.free(block).unwrap();
    }
    let expected = [3 * MIB / 2, MIB / 2].map(|bytes| bytes * usize::from(Virtual::IS_PAGED));
    assert_eq!([(); 2].map(|()| heap.trim(3 * MIB / 2)), expected);
}

#[test]
#[cfg(feature = "std")]
fn step_that_is_out_of_time_gives_no_pages_back() {
    let mut heap = Heap::with_capacity(MIB);
    let spike = heap.alloc_bytes(MIB, 16);
    heap.free(spike).unwrap();
    (0..100).for_each(|_| _ = heap.defragment(Budget::time(std::time::Duration::ZERO)));
    assert_eq!(heap.stats().committed, MIB);
}

#[test]
#[cfg(all(target_os = "linux", feature = "std"))]
fn prefaulted_blocks_and_their_bookkeeping_take_no_page_faults() {
    const BLOCKS: usize = 15_000;
    if option_env!("RUSTFLAGS").is_some_and(|flags| flags.contains("sanitizer")) {
        return eprintln!("not checked: a sanitizer takes page faults of its own");
    }
    let faults = || {
        // SAFETY: all zeroes are a valid `rusage`, and the call writes only that.
        unsafe {
            let mut usage: libc::rusage = std::mem::zeroed();
            assert_eq!(libc::getrusage(libc::RUSAGE_THREAD, &raw mut usage), 0);
            usage.ru_minflt
        }
    };
    // With 32-bit pointers a heap keeps track of one block for each 256 bytes.
    let bytes = BLOCKS * 256;
    let (mut heap, shared) =
        (Heap::with_capacity(bytes), mem_defrag::SharedHeap::with_capacity(bytes));
    heap.prefault(MIB, BLOCKS).unwrap();
    shared.prefault(MIB, BLOCKS).unwrap();
    let mut boxes: Vec<_> = (0..BLOCKS).map(|_| None).collect();
    let mut fill = |place: &mut Option<_>| {
        let handle = heap.alloc(1u8);
        heap.pin(handle).unwrap();
        *place = Some(shared.alloc(1u8));
    };
    // The first turn brings the code in, and the vector is written before the count begins.
    fill(&mut std::hint::black_box(&mut boxes)[0]);
    boxes[1..].iter_mut().for_each(|place| *std::hint::black_box(place) = None);
    let before = faults();
    boxes[1..].iter_mut().for_each(fill);
    let taken = faults() - before;
    assert!(taken < 32, "{taken} page faults");
}
