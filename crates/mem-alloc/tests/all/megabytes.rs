//! Random calls on allocators that hold megabytes, as the default ones can.
//!
//! Only at that size does an allocator leave pages to the page layer when it is reset or becomes
//! empty. The other models stay far below it, since they check every byte. This one writes only a few
//! bytes of each block, and so touches few pages.

#![cfg(all(any(unix, windows), not(miri)))]

use std::ptr::NonNull;

use mem_alloc::api::{Allocator, Layout};
use mem_alloc::{DoubleStack, End, Pool, Side, Stack, Tlsf};
use test_support::{Random, cases, seed};

const MIB: usize = 1 << 20;

/// A live block, which has `mark` at each of its [`places`](Self::places).
struct Block {
    start: NonNull<u8>,
    layout: Layout,
    mark: u8,
}

impl Block {
    /// `None` if the allocator is full.
    fn new(allocator: impl Allocator, random: &mut Random) -> Option<Self> {
        let size = 1 + if random.one_in(2) { random.below(3 * MIB) } else { random.size(18) };
        let layout = Layout::from_size_align(size, random.align(16)).unwrap();
        let start = allocator.allocate(layout).ok()?.cast();
        let block = Self { start, layout, mark: 1 + random.below(255) as u8 };
        // SAFETY: the places lie in the new block.
        block.places().for_each(|place| unsafe { place.write(block.mark) });
        Some(block)
    }

    fn places(&self) -> impl Iterator<Item = *mut u8> {
        let last = self.layout.size() - 1;
        (0..last).step_by(MIB / 2).chain([last]).map(|at| self.start.as_ptr().wrapping_add(at))
    }
}

fn check(blocks: &[Block]) {
    // SAFETY: the blocks are live, and those bytes were written.
    let is_intact = |block: &Block| block.places().all(|at| unsafe { at.read() } == block.mark);
    assert!(blocks.iter().all(is_intact), "a live block changed");
}

fn trim(random: &mut Random, trim: impl FnOnce(usize) -> usize) {
    let max_bytes = if random.one_in(2) { usize::MAX } else { random.below(4 * MIB) };
    assert!(trim(max_bytes) <= max_bytes);
}

/// Adds a block to one end, or resets it.
fn grow_or_reset(end: &mut End<'_, impl Side>, blocks: &mut Vec<Block>, random: &mut Random) {
    if random.one_in(5) {
        blocks.clear();
        end.reset();
    } else {
        blocks.extend(Block::new(&*end, random));
    }
}

#[test]
fn a_tlsf_keeps_its_blocks_through_trims_and_after_it_was_empty() {
    let (mut tlsf, mut blocks, random) = (Tlsf::new(), Vec::new(), &mut Random::new(seed(1)));
    let free = |tlsf: &Tlsf, Block { start, layout, .. }| {
        // SAFETY: the block is live, and this consumes it.
        unsafe { tlsf.deallocate(start, layout) }
    };
    for _ in 0..cases(300) {
        match random.below(16) {
            0 => blocks.drain(..).for_each(|block| free(&tlsf, block)),
            1..4 => trim(random, |bytes| tlsf.trim(bytes)),
            4..7 if let Some(index) = random.pick(&blocks) => {
                free(&tlsf, blocks.swap_remove(index));
            }
            _ => blocks.extend(Block::new(&tlsf, random)),
        }
        check(&blocks);
    }
    blocks.into_iter().for_each(|block| free(&tlsf, block));
    tlsf.trim(usize::MAX);
    assert_eq!((tlsf.stats().used, tlsf.stats().committed), (0, 0));
}

#[test]
fn a_stack_keeps_the_blocks_under_a_spike_that_goes_back() {
    let (mut stack, mut blocks, random) = (Stack::new(), Vec::new(), &mut Random::new(seed(2)));
    for _ in 0..cases(200) {
        match random.below(8) {
            0 => {
                blocks.clear();
                stack.reset();
            }
            1 => trim(random, |bytes| stack.trim(bytes)),
            2..6 => stack.scope(|scope| {
                let spike = (0..random.size(4)).filter_map(|_| Block::new(&*scope, random));
                check(&Vec::from_iter(spike));
            }),
            _ => blocks.extend(Block::new(&stack, random)),
        }
        check(&blocks);
    }
    stack.reset();
    stack.trim(usize::MAX);
    assert_eq!(stack.stats().committed, 0);
}

#[test]
fn each_end_of_a_double_stack_keeps_its_blocks_while_the_gap_goes_back() {
    let random = &mut Random::new(seed(3));
    // In the smaller one the ends meet, and commit each other's pages.
    for (mut stack, calls) in
        [(DoubleStack::new(), 100), (DoubleStack::with_capacity(6 * MIB + 13), 1500)]
    {
        let (mut low, mut high) = (Vec::new(), Vec::new());
        for _ in 0..cases(calls) {
            match random.below(9) {
                0 => trim(random, |bytes| stack.trim(bytes)),
                1..5 => grow_or_reset(&mut stack.split().0, &mut low, random),
                _ => grow_or_reset(&mut stack.split().1, &mut high, random),
            }
            check(&low);
            check(&high);
            assert!(stack.stats().used <= stack.stats().committed);
        }
    }
}

#[test]
fn a_pool_keeps_its_values_through_trims_and_after_it_was_cleared() {
    const LEN: usize = 20_000;
    const FILL: usize = 5 * MIB / 2 / LEN;
    let (mut pool, mut live, random) = (Pool::new(), Vec::new(), &mut Random::new(seed(4)));
    for _ in 0..cases(3) {
        for call in 0..FILL + 30 {
            match random.below(4) {
                0 if call > FILL => trim(random, |bytes| pool.trim(bytes)),
                1 | 2 if call > FILL => {
                    let (key, mark) = live.swap_remove(random.below(live.len()));
                    assert!(pool.remove(key) == Some([mark; LEN]));
                }
                _ => {
                    let mark = 1 + random.below(255) as u8;
                    live.push((pool.insert([mark; LEN]), mark));
                }
            }
        }
        assert!(live.drain(..).all(|(key, mark)| pool[key] == [mark; LEN]));
        pool.clear();
    }
    pool.trim(usize::MAX);
    assert_eq!(pool.stats().committed, 0);
}
