//! Small blocks that wait on their lists become holes.

use std::collections::{BTreeMap, VecDeque};
use std::vec::Vec;

use test_support::{Random, cases};

use super::*;

/// A block whose bytes all have one value. It checks them, and frees itself, when it is dropped.
struct Block<'a>(&'a RecyclingStack, NonNull<u8>, Layout, u8);

impl<'a> Block<'a> {
    fn new(stack: &'a RecyclingStack, size: usize, align: usize) -> Option<Self> {
        let layout = Layout::from_size_align(size, align).unwrap();
        let (start, fill) = (stack.allocate(layout).ok()?.cast::<u8>(), size as u8 | 1);
        assert!(start.addr().get().is_multiple_of(align));
        // SAFETY: the block is ours and has that many bytes.
        unsafe { start.write_bytes(fill, size) };
        Some(Self(stack, start, layout, fill))
    }
}

impl Drop for Block<'_> {
    fn drop(&mut self) {
        let Self(stack, start, layout, fill) = *self;
        // SAFETY: the block is live with this layout, and was filled.
        unsafe {
            let bytes = NonNull::slice_from_raw_parts(start, layout.size()).as_ref();
            assert!(*bytes == *std::vec![fill; layout.size()]);
            stack.deallocate(start, layout);
        }
    }
}

#[test]
#[cfg_attr(miri, ignore = "has no unsafe code")]
fn a_class_knows_the_length_of_its_blocks() {
    for (size, log) in (1..=LARGEST).flat_map(|size| (0..=12).map(move |log| (size, log))) {
        let layout = Layout::from_size_align(size, 1 << log).unwrap();
        assert_eq!(class(layout).map(len_of_class), Some(len_of(padded(layout))), "{layout:?}");
    }
}

#[test]
fn snapshots_whose_sizes_drift_take_little_more_than_the_most_that_were_live() {
    let (kept, sizes) = if cfg!(miri) { (2, 6) } else { (8, LARGEST / GRAIN) };
    for (aligns, is_rising) in [([8, 8], true), ([8, 16], true), ([8, 64], true), ([8, 16], false)]
    {
        let stack = &RecyclingStack::new(Stack::new());
        let (mut past, mut most) = (VecDeque::new(), 0);
        for tick in 0..sizes * kept {
            let size = GRAIN * if is_rising { 1 + tick / kept } else { sizes - tick / kept };
            past.truncate(kept - 1);
            let tiny = Block::new(stack, 16, 8).unwrap();
            past.push_front((aligns.map(|align| Block::new(stack, size, align).unwrap()), tiny));
            most = most.max(kept * (2 * size + 128));
            assert!(stack.stats().used < 2 * most, "{aligns:?} at {size}: {:?}", stack.stats());
        }
    }
}

#[test]
fn a_request_joins_few_blocks_while_the_stack_has_room() {
    let stack = &RecyclingStack::new(Stack::new());
    let small = Vec::from_iter((0..5 * BATCH).map(|_| Block::new(stack, 64, 8).unwrap()));
    let _last = Block::new(stack, 8, 8).unwrap();
    drop(small);
    let _large = Block::new(stack, 2 * LARGEST, 8).unwrap();
    let class = class(Layout::new::<[u64; 8]>()).unwrap();
    assert_eq!(core::iter::from_fn(|| stack.pop_freed(class)).count(), 4 * BATCH);
}

#[test]
fn a_full_stack_joins_all_its_waiting_blocks_before_it_refuses() {
    let stack = &RecyclingStack::new(Stack::with_capacity(2 * LARGEST));
    drop(Vec::from_iter(core::iter::from_fn(|| Block::new(stack, 128, 8))));
    assert!(Block::new(stack, 2 * LARGEST, 8).is_some());
    assert_eq!(stack.stats().used, 0);
}

#[test]
fn a_full_stack_grows_a_block_over_those_that_wait_behind_it() {
    let stack = &RecyclingStack::new(Stack::with_capacity(2 * LARGEST));
    let mut block = Block::new(stack, 1000, 8).unwrap();
    drop(Vec::from_iter(core::iter::from_fn(|| Block::new(stack, 128, 8))));
    let all = Layout::from_size_align(2 * LARGEST, 8).unwrap();
    // SAFETY: the block is live with its layout, and then with the new one.
    unsafe {
        assert_eq!(stack.grow(block.1, block.2, all).unwrap().cast(), block.1);
        block.1.add(1000).write_bytes(block.3, all.size() - 1000);
    }
    block.2 = all;
}

#[test]
fn a_refusal_takes_no_room_from_the_layouts_that_were_freed() {
    let stack = &RecyclingStack::new(Stack::with_capacity(LARGEST));
    // The lower hole would leave a scrap of each later request, and is not aligned for the second.
    let layouts = [(8, 8), (72, 8), (48, 8), (64, 64), (LARGEST - 192, 8)];
    let [_first, loose, _wall, aligned, _rest] =
        layouts.map(|(size, align)| Block::new(stack, size, align).unwrap());
    let starts = [aligned.1, loose.1];
    drop((loose, aligned));
    assert!(Block::new(stack, 100, 8).is_none());
    let again = [(64, 64), (64, 8), (8, 8)].map(|(size, align)| Block::new(stack, size, align));
    assert_eq!(again.each_ref().map(|it| it.as_ref().unwrap().1)[..2], starts);
    assert!(Block::new(stack, 8, 8).is_none());
}

#[test]
fn small_blocks_never_overlap_in_a_stack_that_is_often_full() {
    for seed in 0..cases(20).into() {
        let mut stack = RecyclingStack::new(Stack::with_capacity(1 << 13));
        let (mut random, mut refusals) = (Random::new(seed), 0);
        for _level in 0..2 {
            let mut blocks = BTreeMap::new();
            for _ in 0..if cfg!(miri) { 60 } else { 2000 } {
                let (most, slot) = ([40, 300, 2000][random.below(3)], random.below(40));
                blocks.remove(&slot);
                let block = Block::new(&stack, 1 + random.below(most), random.align(7));
                refusals += usize::from(block.is_none());
                blocks.extend(block.map(|block| (slot, block)));
            }
            drop(blocks);
            stack.reset();
        }
        assert_ne!(refusals, 0);
    }
}

#[test]
fn a_full_stack_joins_its_scraps_with_each_other_and_with_holes_before_it_refuses() {
    const CAPACITY: usize = if cfg!(miri) { 1 << 10 } else { 1 << 16 };
    let patterns: [&[(usize, usize)]; 6] = [
        &[(8, 8)],
        &[(16, 16)],
        &[(24, 8), (8, 8), (16, 8)],
        &[(200, 8), (8, 8)],
        &[(40, 8), (16, 16)],
        &[(8, 8), (128, 128)],
    ];
    for pattern in patterns {
        let (stack, mut random) =
            (&RecyclingStack::new(Stack::with_capacity(CAPACITY)), Random::new(1));
        let layouts = pattern.iter().cycle();
        let mut blocks =
            Vec::from_iter(layouts.map_while(|&(size, align)| Block::new(stack, size, align)));
        while let Some(at) = random.pick(&blocks) {
            blocks.swap_remove(at);
        }
        assert!(Block::new(stack, CAPACITY, 8).is_some(), "{pattern:?}");
    }
}

#[test]
fn scraps_that_cannot_be_joined_keep_their_layouts_through_a_refusal() {
    let stack = &RecyclingStack::new(Stack::with_capacity(256));
    let layouts = [(16, 16), (8, 8), (8, 8), (8, 8), (8, 8), (208, 8)];
    let [aligned, _wall, _other_wall, one, two, _rest] =
        layouts.map(|(size, align)| Block::new(stack, size, align).unwrap());
    drop((aligned, one, two));
    assert!(Block::new(stack, 100, 8).is_none());
    let again =
        [(16, 16), (8, 8), (8, 8), (8, 8)].map(|(size, align)| Block::new(stack, size, align));
    assert_eq!(again.each_ref().map(Option::is_some), [true, true, true, false]);
}

/// A pass is spread over many calls, between which blocks come and go.
#[test]
fn scraps_and_blocks_never_overlap_while_passes_go_on_and_none_is_lost() {
    const CAPACITY: usize = 1 << 15;
    for own in 0..cases(20).into() {
        let (stack, mut random) = (
            &RecyclingStack::new(Stack::with_capacity(CAPACITY)),
            Random::new(test_support::seed(own)),
        );
        let mut blocks = Vec::new();
        for _ in 0..if cfg!(miri) { 12 } else { 300 } {
            for _ in 0..random.below(if cfg!(miri) { 20 } else { 150 }) {
                let most = if random.one_in(10) { 300 } else { 24 };
                blocks.extend(Block::new(stack, 1 + random.below(most), random.align(6)));
            }
            for _ in 0..random.below(blocks.len() / 4 + 20).min(blocks.len()) {
                blocks.swap_remove(random.below(blocks.len()));
            }
            (0..random.below(12)).for_each(|_| _ = stack.search(random.one_in(2)));
        }
        drop(blocks);
        assert!(Block::new(stack, CAPACITY, 8).is_some());
    }
}

#[test]
fn a_full_stack_serves_a_scrap_that_a_pass_has_taken_off_its_list() {
    const CAPACITY: usize = 640;
    let stack = &RecyclingStack::new(Stack::with_capacity(CAPACITY));
    let mut blocks = Vec::from_iter(core::iter::from_fn(|| Block::new(stack, 8, 8)));
    blocks.retain(|block| block.1.addr().get() % 16 != 0);
    assert!(stack.search(true) && stack.scraps.are_in_pass());
    let again = Vec::from_iter(core::iter::from_fn(|| Block::new(stack, 8, 8)));
    assert_eq!(again.len() + blocks.len(), CAPACITY / 8);
}

#[test]
fn a_block_that_shrinks_in_a_full_stack_gives_up_its_tail() {
    for tail in [8, 200] {
        let stack = &RecyclingStack::new(Stack::with_capacity(512));
        let [mut block, _rest] = [256; 2].map(|size| Block::new(stack, size, 8).unwrap());
        let shorter = Layout::from_size_align(256 - tail, 8).unwrap();
        // SAFETY: the block is live with its layout, and then with the new one.
        assert_eq!(unsafe { stack.shrink(block.1, block.2, shorter) }.unwrap().cast(), block.1);
        block.2 = shorter;
        assert!(Block::new(stack, tail, 8).is_some());
    }
}

#[test]
#[cfg_attr(miri, ignore = "too slow")]
fn steady_churn_beside_scraps_makes_no_pass_due() {
    let stack = &RecyclingStack::new(Stack::new());
    let mut large = Block::new(stack, 200_000, 8);
    let mut tiny = Vec::from_iter((0..1000).map(|_| Block::new(stack, 8, 8).unwrap()));
    tiny.retain(|block| block.1.addr().get() % 16 != 0);
    while stack.search(false) {}
    for _ in 0..100 {
        drop((large, Block::new(stack, 8, 8)));
        large = Block::new(stack, 200_000, 8);
        assert!(!stack.scraps.are_due());
    }
}

#[test]
#[cfg_attr(miri, ignore = "takes hundreds of blocks")]
fn a_search_joins_scraps_though_other_blocks_are_freed_as_fast_as_it_joins_those() {
    let stack = &RecyclingStack::new(Stack::new());
    let blocks = |size| Vec::from_iter((0..400).map(|_| Block::new(stack, size, 8).unwrap()));
    let (scraps, mut others, _top) = (blocks(8), blocks(64), Block::new(stack, 64, 8));
    let run = scraps[0].1.addr().get()..others[0].1.addr().get();
    drop(scraps);
    while others.len() > BATCH {
        others.truncate(others.len() - BATCH);
        assert!(stack.search(false));
    }
    assert_eq!(stack.holes().starting_at(run.start), Some(run));
}
