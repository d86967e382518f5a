//! Freed blocks are used again, and resizing keeps its neighbours whole.

use std::vec::Vec;

use test_support::Random;

use super::*;

fn layout(size: usize, align: usize) -> Layout {
    Layout::from_size_align(size, align).unwrap()
}

fn filled(stack: &RecyclingStack, layout: Layout, fill: u8) -> NonNull<u8> {
    let block = stack.allocate(layout).unwrap().cast::<u8>();
    // SAFETY: the block is ours and has that many bytes.
    unsafe { block.write_bytes(fill, layout.size()) };
    block
}

#[test]
fn a_freed_block_serves_the_small_requests_of_its_padded_layout() {
    let stack = &RecyclingStack::new(Stack::new());
    let sizes = |align| (align..=LARGEST).step_by(align).map(move |size| layout(size, align));
    let small = (GRAIN.ilog2()..=LARGEST.ilog2()).flat_map(|log| sizes(1 << log));
    let layouts = small.step_by(if cfg!(miri) { 101 } else { 1 });
    let blocks = Vec::from_iter(layouts.map(|layout| (filled(stack, layout, 1), layout)));
    // Too long for any of the padding, so it lies at the top.
    let last = filled(stack, layout(LEAST + 1, 1), 1);
    let used = stack.stats().used;
    // SAFETY: each block is live, and has this layout.
    unsafe {
        blocks.iter().for_each(|&(block, layout)| stack.deallocate(block, layout));
        stack.deallocate(last, layout(LEAST + 1, 1));
    }
    assert_eq!(stack.stats().used, used - LEAST - GRAIN);
    for (block, old) in blocks {
        let again = filled(stack, layout(old.size() - old.align() + 1, old.align()), 2);
        assert_eq!(again, block, "{old:?}");
    }
}

#[test]
fn a_zeroed_grow_and_a_shrink_change_only_their_own_block() {
    for (short, long) in [(16, 64), (5000, 6000)] {
        let stack = &RecyclingStack::new(Stack::with_capacity(1 << 15));
        let (old, new) = (layout(short, 1), layout(long, 1));
        let [block, freed, neighbour] = [old, new, old].map(|layout| filled(stack, layout, 7));
        // SAFETY: each block is live with its layout, and is read only where it was written.
        unsafe {
            let all = |start: NonNull<u8>, len, fill| {
                NonNull::slice_from_raw_parts(start, len).as_ref().iter().all(|&b| b == fill)
            };
            stack.deallocate(freed, new);
            let grown = stack.grow_zeroed(block, old, new).unwrap().cast::<u8>();
            assert!(all(grown, short, 7) && all(grown.add(short), long - short, 0));
            let shrunk = stack.shrink(grown, new, old).unwrap().cast::<u8>();
            assert!(all(shrunk, short, 7) && all(neighbour, short, 7));
            assert_eq!([grown == freed, shrunk == block], [long <= LARGEST, true]);
        }
    }
}

#[test]
fn large_blocks_of_any_layout_churn_in_little_more_than_their_size_and_leave_nothing() {
    const LIVE: usize = 8;
    let (stack, mut random) = (&RecyclingStack::new(Stack::new()), Random::new(1));
    let mut blocks = [None::<(NonNull<u8>, Layout)>; LIVE];
    let ends =
        |block: NonNull<u8>, size: usize| [0, size - 1].map(|at| block.as_ptr().wrapping_add(at));
    for step in 0..if cfg!(miri) { 40 } else { 4000 } {
        // The sizes drift upwards, so only holes that have joined can serve them.
        let size = LARGEST + 1 + 4 * step + [random.below(64), random.below(4000)][step % 2];
        let (new, index) = (layout(size, random.align(8)), random.below(LIVE));
        // SAFETY: each block is live with its layout, and its first and last byte are written.
        unsafe {
            let block = match blocks[index] {
                None => stack.allocate(new),
                Some((block, old)) => {
                    assert_eq!(ends(block, old.size()).map(|end| *end), [index as u8; 2]);
                    if random.one_in(2) {
                        stack.deallocate(block, old);
                        stack.allocate(new)
                    } else {
                        stack.resize(block, old, new).inspect(|moved| {
                            assert_eq!(moved.cast::<u8>().read(), index as u8);
                        })
                    }
                }
            };
            let block = block.unwrap().cast::<u8>();
            ends(block, size).into_iter().for_each(|end| *end = index as u8);
            blocks[index] = Some((block, new));
            assert!(block.addr().get().is_multiple_of(new.align()));
        }
        let mut ranges = Vec::from_iter(blocks.iter().flatten().map(|it| ends(it.0, it.1.size())));
        ranges.sort_unstable();
        assert!(ranges.as_flattened().is_sorted_by(|one, next| one < next));
        assert!(stack.stats().used < 2 * LIVE * (LARGEST + 4 * step + 4000), "at {step}");
    }
    // SAFETY: as above.
    blocks.iter().flatten().for_each(|&(block, old)| unsafe { stack.deallocate(block, old) });
    assert_eq!((stack.stats().used, stack.holes.get()), (0, 0));
}

#[test]
fn a_hole_serves_small_and_much_aligned_blocks() {
    let stack = &RecyclingStack::new(Stack::with_capacity(1 << 16));
    let (large, aligned) = (layout(40_000, 8), layout(1, 2 * LARGEST));
    let [block, _] = [large, layout(8, 8)].map(|layout| filled(stack, layout, 1));
    // SAFETY: each block is live, and has this layout.
    unsafe {
        stack.deallocate(block, large);
        for _ in 0..10 {
            let pair = [aligned; 2].map(|layout| filled(stack, layout, 2));
            pair.into_iter().for_each(|block| stack.deallocate(block, aligned));
        }
    }
    assert!(
        (0..30)
            .all(|at| filled(stack, layout(1000, 8), 3).addr().get()
                == block.addr().get() + at * 1000)
    );
    assert_eq!(stack.stats().used, 40_008);
}

#[test]
fn a_reset_forgets_the_freed_blocks_and_lets_a_trim_take_every_page() {
    let mut stack = RecyclingStack::new(Stack::with_capacity(1 << 17));
    stack.prefault(usize::MAX).unwrap();
    let word = Layout::new::<u64>();
    let [first, _] = [word; 2].map(|word| filled(&stack, word, 1));
    // SAFETY: the block is live, and has this layout.
    unsafe { (&stack).deallocate(first, word) };
    stack.reset();
    assert_eq!(stack.trim(usize::MAX), if crate::Virtual::IS_PAGED { 1 << 17 } else { 0 });
    assert_eq!((filled(&stack, word, 2), stack.stats().used), (first, 8));
}
