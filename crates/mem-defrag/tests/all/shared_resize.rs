//! Resizing and splitting a `SharedHeap`'s blocks.

use mem_alloc::AllocErrorKind;
use mem_defrag::{Budget, SharedHeap, SplitError};

use crate::support::{for_seeds, pattern};

#[test]
fn resized_slices_match_vectors_and_stay_aligned_among_steps() {
    for_seeds(8, |random| {
        let heap = SharedHeap::with_capacity(4096);
        let mut slices = [1, 16, 64, 256].map(|align| {
            let block = heap.alloc_bytes(0, align).into_shared();
            (block.downgrade(), block, Vec::new(), align)
        });
        for fill in 0..if cfg!(miri) { 30 } else { 200 } {
            let (_, block, model, _) = &mut slices[random.below(4)];
            let len = random.below(8) * random.below(300);
            if block.try_resize(len, fill).is_ok() {
                model.resize(len, fill);
            }
            heap.defragment(Budget::bytes(random.size(10)));
            for (weak, _, model, align) in &slices {
                let block = weak.upgrade().unwrap();
                let bytes = block.read();
                assert!(*bytes == **model && bytes.as_ptr().addr().is_multiple_of(*align));
            }
        }
        drop(slices);
        assert_eq!((heap.stats().used, heap.defrag_stats().blocks), (0, 0));
    });
}

#[test]
fn refused_resize_leaves_the_slice_and_a_pinned_one_grows_only_in_place() {
    let heap = SharedHeap::with_capacity(256);
    let (mut slice, neighbour) = (heap.alloc_slice(&[7u32; 4]), heap.alloc(0u8));
    for (len, kind) in [(100, AllocErrorKind::Full), (usize::MAX / 2, AllocErrorKind::SizeOverflow)]
    {
        assert_eq!(slice.try_resize(len, 0).unwrap_err().kind(), kind);
    }
    let address = slice.pin().addr();
    assert!(slice.try_resize(5, 0).is_err());
    assert_eq!(*slice.read(), [7; 4]);
    drop(neighbour);
    slice.resize(5, 1);
    assert_eq!((&*slice.read(), slice.pin().addr()), (&[7, 7, 7, 7, 1][..], address));
}

#[test]
fn split_block_fits_where_no_hole_would_and_is_read_across_chunks_that_move() {
    let heap = SharedHeap::with_capacity(16 * 256);
    let mut blocks = Vec::from_iter((0..16).map(|at| (at, heap.alloc_bytes(256, 16))));
    blocks.retain(|(at, _)| at % 2 == 0);
    assert!(heap.try_alloc_bytes(1500, 16).is_err());
    let (mut split, mut model) = (heap.alloc_split(1500, 256, 16), vec![0; 1500]);
    model[200..1400].copy_from_slice(&pattern(1, 1200));
    split.write_at(200, &model[200..1400]).unwrap();
    assert_eq!(split.with_chunk_mut(5, |chunk| chunk.len()), Some(220));
    assert_eq!(split.with_chunk_mut(6, |_| ()), None);

    drop(blocks);
    while !heap.defragment(Budget::bytes(256)).settled {}
    let mut read = vec![1; 1500];
    split.read_at(0, &mut read).unwrap();
    assert!(read == model && heap.defrag_stats().bytes_moved > 0);
    for offset in [1499, usize::MAX] {
        let error = SplitError::OutOfBounds { offset, len: 2, split_len: 1500 };
        assert_eq!(split.write_at(offset, &[1, 2]), Err(error));
        assert_eq!(split.read_at(offset, &mut [0; 2]), Err(error));
    }
    drop(split);
    assert_eq!(heap.defrag_stats().blocks, 0);
}

#[test]
fn refused_split_names_the_whole_request_and_leaves_no_chunk() {
    let heap = SharedHeap::with_capacity(1024);
    // The first runs out at its last chunk, since the list takes room too.
    for len in [1024, 1025, isize::MAX as usize - 64] {
        let error = heap.try_alloc_split(len, 256, 16).unwrap_err();
        assert_eq!((error.kind(), error.size()), (AllocErrorKind::Full, len));
        assert_eq!(heap.defrag_stats().blocks, 0);
    }
    assert_eq!(heap.try_alloc_split(0, 1, 3).unwrap_err().kind(), AllocErrorKind::BadAlignment);
    assert!(heap.alloc_split(0, 1, 1).is_empty());
}
