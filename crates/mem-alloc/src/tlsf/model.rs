//! Random operations against a shadow of the live blocks, with every invariant checked after each.

use std::collections::BTreeMap;
use std::ptr::NonNull;
use std::vec::Vec;
use std::{iter, slice, vec};

use proptest::prelude::*;

use super::Tlsf;
use super::granules::{GRANULE, NONE, Tag, Word};
use super::holes::Hole;
use super::raw::{FIRST, RawTlsf, bytes_in, granules_for};
use crate::api::{Allocator, Global, Layout};
use crate::bins::Bin;
use crate::{AllocErrorKind, Backing, Buffer, Parent};

const SCALE: usize = if cfg!(miri) { 1 } else { 32 };
const CAPACITY: usize = 12_345 * SCALE;

#[derive(Clone, Copy, Debug)]
enum Step {
    Allocate(Layout),
    Free(usize),
    Resize(usize, Layout),
    Trim(usize),
    Prefault(usize),
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let layout = || {
        let size = prop_oneof![3 => 0..50usize, 3 => 0..2_200usize, 2 => 0..2_500 * SCALE];
        let align = prop_oneof![6 => 0..5u32, 2 => 5..9u32, 1 => 9..18u32];
        (size, align).prop_map(|(size, log)| Layout::from_size_align(size, 1 << log).unwrap())
    };
    let step = prop_oneof![
        10 => layout().prop_map(Step::Allocate),
        8 => any::<usize>().prop_map(Step::Free),
        5 => (any::<usize>(), layout()).prop_map(|(pick, new)| Step::Resize(pick, new)),
        2 => (0..CAPACITY / 4).prop_map(Step::Trim),
        1 => (0..2 * CAPACITY).prop_map(Step::Prefault),
    ];
    prop::collection::vec(step, 0..20 * SCALE)
}

/// Sizes that repeat, and whose holes merge to both sides of the limit of a narrow one.
fn small_steps() -> impl Strategy<Value = Vec<Step>> {
    let granules = prop_oneof![4 => 1..4usize, 2 => 40..45usize, 1 => 122..131usize];
    let layout = granules.prop_map(|size| Layout::from_size_align(size * GRANULE - 1, 1).unwrap());
    let step = prop_oneof![
        6 => layout.prop_map(Step::Allocate),
        5 => any::<usize>().prop_map(Step::Free),
    ];
    prop::collection::vec(step, 0..60 * SCALE)
}

/// A live block, every byte of which is `fill`.
struct Block {
    start: NonNull<u8>,
    layout: Layout,
    fill: u8,
}

impl Block {
    fn filled(block: NonNull<[u8]>, layout: Layout, fill: u8) -> Self {
        assert_eq!((block.len(), block.addr().get() % layout.align()), (layout.size(), 0));
        // SAFETY: the block was just allocated.
        unsafe { block.cast::<u8>().write_bytes(fill, layout.size()) };
        Self { start: block.cast(), layout, fill }
    }

    fn assert_kept_at(&self, start: NonNull<u8>, len: usize) {
        // SAFETY: the callers pass filled bytes of a live block.
        assert!(unsafe { slice::from_raw_parts(start.as_ptr(), len) } == vec![self.fill; len]);
    }

    fn free(self, allocator: impl Allocator) {
        self.assert_kept_at(self.start, self.layout.size());
        // SAFETY: the block is live, and this consumes it.
        unsafe { allocator.deallocate(self.start, self.layout) };
    }
}

/// The nodes of a list, after checking its backward links.
fn list(raw: &RawTlsf, head: u32) -> Vec<u32> {
    // SAFETY: a list holds records (2, 4).
    let read = |node, word| unsafe { raw.holes.granules.word(node, word).read() };
    let link = |node| Some(node).filter(|&node| node != NONE);
    let nodes: Vec<_> =
        iter::successors(link(head), |&node| link(read(node, Word::Next))).collect();
    for (&prev, &node) in nodes.iter().zip(nodes.iter().skip(1)) {
        assert_eq!(read(node, Word::Prev), prev);
    }
    nodes
}

/// Checks that the allocator's holes are exactly the gaps between `blocks`, and returns them.
fn check(raw: &RawTlsf, blocks: &[Block]) -> Vec<Hole> {
    let mut ranges: Vec<_> = (blocks.iter().filter(|block| block.layout.size() != 0))
        .map(|block| (raw.position(block.start), granules_for(block.layout.size()) as u32))
        .collect();
    let used: usize = ranges.iter().map(|&(_, size)| bytes_in(size)).sum();
    ranges.extend(raw.recent.blocks());
    ranges.sort_unstable();
    let (holes, mut gaps, mut end) = (&raw.holes, Vec::new(), FIRST);
    // SAFETY: these are the tags and records that invariants 2, 3 and 6 promise.
    unsafe {
        for &(start, size) in &ranges {
            let gap = start.checked_sub(end).expect("blocks overlap");
            let expected = Some(gap).filter(|&gap| gap != 0);
            assert_eq!((holes.size_above(end), holes.size_below(start)), (expected, expected));
            gaps.extend(expected.map(|gap| holes.read(end, gap)));
            end = start + size;
        }
        assert_eq!(raw.top, end);
        if raw.ready != 0 || end != FIRST {
            assert!(end <= raw.ready);
            assert_eq!(holes.granules.tag(end).read(), Tag::NO_HOLE);
        }
    }

    let mut expected = BTreeMap::<Bin, Vec<u32>>::new();
    gaps.iter().for_each(|gap| expected.entry(Bin::of(gap.size)).or_default().push(gap.start));
    let sorted = |mut nodes: Vec<u32>| {
        nodes.sort_unstable();
        nodes
    };
    let occupied = &holes.occupied;
    let bins = iter::successors(occupied.first_from(Bin::of(0)), |&bin| occupied.first_after(bin));
    let listed = bins.map(|bin| (bin, sorted(list(raw, holes.heads[bin.index()]))));
    assert_eq!(listed.collect::<BTreeMap<_, _>>(), expected);
    assert_eq!(holes.heads.iter().filter(|&&head| head != NONE).count(), expected.len());
    let untrimmed = gaps.iter().filter(|&&gap| holes.is_large(gap.size) && holes.is_untrimmed(gap));
    assert_eq!(
        sorted(list(raw, holes.untrimmed)),
        Vec::from_iter(untrimmed.map(|gap| gap.start + 1))
    );

    let stats = raw.stats();
    assert_eq!(stats.used, used);
    assert!(stats.used <= stats.peak && stats.peak <= stats.capacity);
    assert!(bytes_in(raw.ready) <= stats.committed && stats.committed <= stats.capacity);
    gaps
}

/// A refusal is right only if no free range is as large as the documented search needs.
fn check_refusal(raw: &mut RawTlsf, blocks: &[Block], layout: Layout, cause: AllocErrorKind) {
    raw.merge_recent();
    let size = granules_for(layout.size());
    let padded = size + (layout.align() - 1) / GRANULE;
    let sure_fit = if padded < Bin::EXACT as usize { padded } else { padded + padded / 64 };
    assert!(check(raw, blocks).iter().all(|hole| (hole.size as usize) < sure_fit));
    assert!(raw.stats().capacity / GRANULE < raw.top as usize + padded);
    let enough_left = size * GRANULE <= raw.left() && raw.top != FIRST;
    assert_eq!(cause, if enough_left { AllocErrorKind::Fragmented } else { AllocErrorKind::Full });
}

fn run<B: Backing>(mut tlsf: Tlsf<B>, steps: &[Step]) {
    let mut blocks = Vec::<Block>::new();
    for (number, &step) in steps.iter().enumerate() {
        let fill = number as u8;
        match step {
            Step::Allocate(layout) => match tlsf.try_allocate(layout) {
                Ok(block) => blocks.push(Block::filled(block, layout, fill)),
                Err(error) => check_refusal(tlsf.raw.get_mut(), &blocks, layout, error.kind()),
            },
            Step::Free(_) | Step::Resize(..) if blocks.is_empty() => {}
            Step::Free(pick) => blocks.swap_remove(pick % blocks.len()).free(&tlsf),
            Step::Resize(pick, new) => {
                let pick = pick % blocks.len();
                let Block { start, layout: old, .. } = blocks[pick];
                // SAFETY: the block is live, and the sizes choose the call.
                let resized = unsafe {
                    if new.size() < old.size() {
                        (&tlsf).shrink(start, old, new)
                    } else if number.is_multiple_of(2) {
                        (&tlsf).grow_zeroed(start, old, new)
                    } else {
                        (&tlsf).grow(start, old, new)
                    }
                };
                if let Ok(block) = resized {
                    blocks[pick].assert_kept_at(block.cast(), old.size().min(new.size()));
                    blocks[pick] = Block::filled(block, new, fill);
                }
            }
            Step::Trim(bytes) => assert!(tlsf.trim(bytes) <= bytes),
            Step::Prefault(bytes) => tlsf.prefault(bytes).unwrap(),
        }
        check(tlsf.raw.get_mut(), &blocks);
    }
    blocks.into_iter().for_each(|block| block.free(&tlsf));
    let all = Layout::from_size_align(tlsf.stats().capacity - Tlsf::OVERHEAD, GRANULE).unwrap();
    Block::filled(tlsf.try_allocate(all).unwrap(), all, 0).free(&tlsf);
}

#[test]
fn a_large_request_merges_the_waiting_blocks_that_split_its_room_and_no_others() {
    let granules = |count: usize| Layout::from_size_align(count * GRANULE - 1, 1).unwrap();
    let mut tlsf = Tlsf::with_capacity(CAPACITY);
    let mut blocks = [100, 1, 100, 100, 100, 1].map(|count| {
        Some(Block::filled(tlsf.try_allocate(granules(count)).unwrap(), granules(count), 0))
    });
    let room = blocks[2].as_ref().unwrap().start;
    [3, 0, 4, 2].into_iter().for_each(|at| blocks[at].take().unwrap().free(&tlsf));
    for (count, fits, waiting) in [(301, false, 4), (300, true, 1)] {
        let block = tlsf.try_allocate(granules(count));
        assert_eq!(block.is_ok_and(|block| block.cast() == room), fits);
        assert_eq!(tlsf.raw.get_mut().recent.blocks().count(), waiting);
    }
}

proptest! {
    #![proptest_config(test_support::config(SCALE as u32))]

    #[test]
    fn agrees_with_its_shadow_on_virtual_memory(steps in steps()) {
        run(Tlsf::with_capacity(CAPACITY), &steps);
    }

    #[test]
    fn agrees_with_its_shadow_on_a_buffer(steps in steps(), skipped in 0..GRANULE) {
        let mut bytes = std::boxed::Box::new_uninit_slice(CAPACITY);
        run(Tlsf::with_backing(Buffer::new(&mut bytes[skipped..])), &steps);
    }

    #[test]
    fn agrees_with_its_shadow_on_small_blocks_in_a_full_heap(steps in small_steps()) {
        run(Tlsf::with_capacity(CAPACITY / 16), &steps);
    }

    #[test]
    fn agrees_with_its_shadow_on_a_parent(steps in steps()) {
        run(Tlsf::with_backing(Parent::new(Global, CAPACITY)), &steps);
    }
}
