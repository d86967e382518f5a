//! `PlainHeap` against a map, beside a copy that is defragmented in another way.

use std::collections::BTreeMap;

use mem_defrag::mem_alloc::AllocErrorKind;
use mem_defrag::{Budget, PlainHandle, PlainHeap, StaleError};
use test_support::{Random, heap_calls, seed};

const CAPACITY: usize = 8 << 10;

fn bytes_of(len: usize) -> usize {
    (len * size_of::<u32>()).next_multiple_of(16)
}

#[test]
fn a_heap_and_its_copies_match_the_model_and_refuse_only_when_too_few_bytes_are_free() {
    let mut random = Random::new(seed(1));
    let mut heap = PlainHeap::<u32>::with_capacity(CAPACITY);
    let mut heaps = [heap.clone(), heap];
    let (mut model, mut issued) = (BTreeMap::<PlainHandle<u32>, Vec<u32>>::new(), Vec::new());
    for turn in 0..if cfg!(miri) { 40 } else { 4000 } {
        let free = CAPACITY - model.values().map(|values| bytes_of(values.len())).sum::<usize>();
        let len = random.size(9);
        let recent = &issued[issued.len().saturating_sub(60)..];
        match (random.below(12), random.pick(recent).map(|at| recent[at])) {
            (0..5, Some(handle)) => {
                let expected = model.remove(&handle).map(drop).ok_or(StaleError::Freed);
                assert_eq!(heaps.each_mut().map(|heap| heap.free(handle)), [expected; 2]);
            }
            (5, Some(handle)) => {
                let values =
                    model.get_mut(&handle).filter(|it| len <= it.len() || bytes_of(len) <= free);
                let fits = values.map(|values| values.resize(len, turn)).is_some();
                assert_eq!(
                    heaps.each_mut().map(|heap| heap.try_resize(handle, len, turn).is_ok()),
                    [fits; 2]
                );
            }
            (6, _) => _ = heaps[0].defragment(Budget::bytes(random.size(11))),
            (7, _) if random.one_in(20) => {
                let [from, to] = &mut heaps;
                to.clone_from(from);
                heaps.swap(0, random.below(2));
            }
            _ => {
                let values = vec![turn; len];
                let handle = heaps[0].try_alloc_slice(&values).ok();
                assert_eq!(heaps[1].try_alloc_filled(len, turn).ok(), handle);
                assert_eq!(handle.is_some(), bytes_of(len) <= free);
                model.extend(handle.map(|handle| (handle, values)));
                issued.extend(handle);
            }
        }
        // The oldest blocks go, so that the heap is not full for good.
        if let Some(&old) = issued.iter().rev().nth(60)
            && model.remove(&old).is_some()
        {
            heaps.iter_mut().for_each(|heap| heap.free(old).unwrap());
        }
        for heap in heaps.iter().filter(|_| turn % 16 == 0) {
            assert!(heap.iter().eq(model.iter().map(|(&handle, values)| (handle, &values[..]))));
        }
    }
    heap = heaps[0].clone();
    assert!(issued.iter().all(|&handle| heap.get(handle) == model.get(&handle).map(Vec::as_slice)));
}

#[test]
fn clone_from_allocates_nothing_and_takes_over_the_capacity() {
    let mut heap = PlainHeap::with_capacity(64);
    let (mut copy, mut larger) = (heap.clone(), PlainHeap::with_capacity(4096));
    let (text, foreign) = (heap.alloc_slice(b"keel"), larger.alloc_slice(b"else"));
    copy.alloc_filled(64, 0);
    let before = heap_calls();
    copy.clone_from(&heap);
    assert_eq!((heap_calls(), &copy[text]), (before, &b"keel"[..]));

    larger.clone_from(&heap);
    larger[text][0] = b'h';
    assert_eq!((larger.stats().capacity, larger.get(foreign)), (64, None));
    assert_eq!([&heap[text], &larger[text]], [b"keel", b"heel"]);
}

#[test]
fn how_many_blocks_fit_depends_on_neither_the_address_nor_the_platform() {
    #[derive(Clone, Copy)]
    #[repr(align(8192))]
    struct Wide(#[expect(dead_code, reason = "it only takes room")] u8);

    fn fill<T: Copy + Send + Sync + 'static>(heap: &mut PlainHeap<T>, value: T) -> usize {
        std::iter::from_fn(|| heap.try_alloc_slice(&[value]).ok()).count()
    }

    // With a spare page each, neighbours start at both odd and even pages.
    for bytes in [2 * 8192, 2 * 8192 + 4096] {
        let mut heaps = [(); 8].map(|()| PlainHeap::with_capacity(bytes));
        assert_eq!(heaps.each_mut().map(|heap| fill(heap, Wide(0))), [2; 8]);
        assert_eq!(heaps.each_ref().map(|heap| heap.clone().len()), [2; 8]);
    }
    assert_eq!(fill(&mut PlainHeap::with_capacity(80 * 16), 0u8), 80);
}

#[test]
fn a_length_that_overflows_is_an_error_and_the_heap_still_works() {
    let mut heap = PlainHeap::with_capacity(64);
    let handle = heap.alloc_filled(2, 7u64);
    for len in [usize::MAX, usize::MAX / 8 + 1, isize::MAX as usize / 8 + 1] {
        assert_eq!(heap.try_alloc_filled(len, 0).unwrap_err().kind(), AllocErrorKind::SizeOverflow);
        assert!(heap.try_resize(handle, len, 0).is_err());
    }
    heap.resize(handle, 3, 8);
    assert_eq!((&heap[handle], heap.len()), (&[7, 7, 8][..], 1));
}
