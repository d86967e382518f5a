//! Ranges never overlap: every operation of a range allocator, with moves of both kinds.

use std::collections::{BTreeMap, BTreeSet};

use mem_alloc::AllocErrorKind;
use mem_defrag::{
    BlockId, Budget, Move, MoveOutcome, PendingMove, RangeAllocator, StaleError, Step,
};

use crate::support::{Limits, Random, assert_compact, for_seeds};

const CAPACITY: u64 = 40_000;
const MAX_BLOCKS: usize = 100;

#[derive(Clone, Copy)]
struct Block {
    offset: u64,
    size: u64,
    align: u64,
    pinned: bool,
}

#[derive(Default)]
struct Shadow {
    blocks: BTreeMap<BlockId, Block>,
    /// The start and end of every range in use.
    held: BTreeMap<u64, u64>,
    /// The blocks that were written since their latest move began.
    written: BTreeSet<BlockId>,
}

impl Shadow {
    fn hold(&mut self, offset: u64, size: u64) {
        let below = self.held.range(..offset + size).next_back();
        assert!(offset + size <= CAPACITY && below.is_none_or(|(_, &end)| end <= offset));
        self.held.insert(offset, offset + size);
    }

    fn release(&mut self, offset: u64) {
        self.held.remove(&offset).unwrap();
    }

    fn begin(&mut self, planned: &Move) {
        let block = self.blocks[&planned.block];
        assert_eq!((block.offset, block.size), (planned.from, planned.size));
        assert_ne!(planned.from, planned.to);
        assert!(!block.pinned && planned.to.is_multiple_of(block.align));
        self.hold(planned.to, planned.size);
        self.written.remove(&planned.block);
    }

    fn move_at_once(&mut self, planned: Move) {
        self.release(planned.from);
        self.begin(&planned);
        self.blocks.get_mut(&planned.block).unwrap().offset = planned.to;
    }
}

struct Model {
    ranges: RangeAllocator,
    shadow: Shadow,
    pending: Vec<PendingMove>,
}

impl Model {
    fn allocate(&mut self, size: u64, align: u64, make_room: bool) {
        let copy = |planned| self.shadow.move_at_once(planned);
        let has_room = make_room && self.ranges.make_room_with(size, align, copy).is_ok();
        match self.ranges.try_alloc(size, align) {
            Ok(id) => {
                let offset = self.ranges.get(id).unwrap().start;
                assert!(offset.is_multiple_of(align) && self.shadow.blocks.len() < MAX_BLOCKS);
                if size != 0 {
                    self.shadow.hold(offset, size);
                }
                self.shadow.blocks.insert(id, Block { offset, size, align, pinned: false });
            }
            Err(error) if self.shadow.blocks.len() == MAX_BLOCKS => {
                assert_eq!(error.kind(), AllocErrorKind::TooManyBlocks);
            }
            Err(error) => {
                let full = size > self.ranges.defrag_stats().free;
                assert_eq!(
                    error.kind(),
                    if full { AllocErrorKind::Full } else { AllocErrorKind::Fragmented }
                );
                assert!(!has_room);
            }
        }
    }

    fn free(&mut self, id: BlockId) {
        let block = self.shadow.blocks.remove(&id).unwrap();
        assert_eq!([(); 2].map(|()| self.ranges.free(id)), [Ok(()), Err(StaleError::Freed)]);
        if block.size != 0 && self.pending.iter().all(|pending| pending.block != id) {
            self.shadow.release(block.offset);
        }
    }

    fn set_pinned(&mut self, id: BlockId, pinned: bool) {
        self.ranges.set_pinned(id, pinned).unwrap();
        self.shadow.blocks.get_mut(&id).unwrap().pinned = pinned;
    }

    fn write(&mut self, id: BlockId) {
        let range = self.shadow.blocks.get(&id).map(|at| at.offset..at.offset + at.size);
        assert_eq!(self.ranges.get_for_write(id), range);
        self.shadow.written.insert(id);
    }

    fn end_move(&mut self, at: usize, confirm: bool) {
        let pending = self.pending.swap_remove(at);
        let arrived = confirm && !self.shadow.written.contains(&pending.block);
        let (left, kept) =
            if arrived { (pending.from, pending.to) } else { (pending.to, pending.from) };
        self.shadow.release(left);
        match self.shadow.blocks.get_mut(&pending.block) {
            Some(block) => block.offset = kept,
            None => self.shadow.release(kept),
        }
        let outcome = match self.shadow.blocks.get(&pending.block) {
            None => MoveOutcome::Freed,
            Some(_) if arrived => MoveOutcome::Moved,
            Some(_) => MoveOutcome::Stayed,
        };
        match confirm {
            true => assert_eq!(self.ranges.confirm(pending), Ok(outcome)),
            false => self.ranges.cancel(pending).unwrap(),
        }
    }

    fn step(&mut self, budget: Budget, in_two_phases: bool) -> Step {
        let (mut moves, mut bytes) = (0, 0);
        let mut count =
            |planned: &Move| (moves, bytes) = (moves + 1, bytes + planned.size as usize);
        let step = match in_two_phases {
            true => self.ranges.begin_moves(budget, |pending| {
                count(&pending);
                self.shadow.begin(&pending);
                self.pending.push(pending);
            }),
            false => self.ranges.defragment_with(budget, |planned| {
                count(&planned);
                self.shadow.move_at_once(planned);
            }),
        };
        assert_eq!((step.moves, step.bytes), (moves, bytes));
        step
    }

    fn check(&self) {
        for (&id, block) in &self.shadow.blocks {
            assert_eq!(self.ranges.get(id), Some(block.offset..block.offset + block.size));
        }
        let live = self.shadow.held.iter().map(|(start, end)| end - start).sum();
        let top = self.shadow.held.last_key_value().map_or(0, |(_, &end)| end);
        let stats = self.ranges.defrag_stats();
        assert_eq!((stats.used, stats.free, stats.top), (live, CAPACITY - live, top));
    }

    /// A model that has been through random operations, with no move left pending.
    fn churned(random: &mut Random, align_bits: usize) -> Self {
        let ranges = RangeAllocator::with_capacity(CAPACITY, MAX_BLOCKS);
        let mut model = Self { ranges, shadow: Shadow::default(), pending: Vec::new() };
        for _ in 0..if cfg!(miri) { 40 } else { 100 + random.below(900) } {
            let at = random.below(model.shadow.blocks.len().max(1));
            match (random.below(24), model.shadow.blocks.keys().nth(at).copied()) {
                (0..4, Some(id)) => model.free(id),
                (4, Some(id)) => model.set_pinned(id, random.one_in(2)),
                (5..8, _) => {
                    Limits::any(random).check(|budget| model.step(budget, !random.one_in(3)));
                    model.check();
                }
                (8..14, _) => {
                    if let Some(at) = random.pick(&model.pending) {
                        model.end_move(at, !random.one_in(4));
                    }
                }
                (14, Some(id)) => model.write(id),
                (15, _) => {
                    // Its block may have been freed.
                    if let Some(at) = random.pick(&model.pending) {
                        model.write(model.pending[at].block);
                    }
                }
                (16, _) => {
                    if let Some(at) = random.pick(&model.pending)
                        && model.shadow.blocks.contains_key(&model.pending[at].block)
                    {
                        model.free(model.pending[at].block);
                    }
                }
                _ => {
                    let (size, align) = (random.size(12), random.align(align_bits));
                    model.allocate(size as u64, align as u64, random.one_in(2));
                }
            }
        }
        while let Some(at) = random.pick(&model.pending) {
            model.end_move(at, random.one_in(2));
        }
        model
    }

    fn settle(&mut self, limits: Limits, in_two_phases: bool) {
        limits.settle(|budget| {
            while !self.pending.is_empty() {
                self.end_move(0, true);
            }
            self.step(budget, in_two_phases)
        });
        self.check();
    }
}

#[test]
fn aligned_and_pinned_ranges_never_overlap_and_come_to_rest() {
    for_seeds(80, |random| {
        let mut model = Model::churned(random, 9);
        let (limits, in_two_phases) = (Limits::bytes(random.size(14)), random.one_in(2));
        model.settle(limits, in_two_phases);
        for _ in 0..if cfg!(miri) { 5 } else { 100 } {
            let step = limits.check(|budget| model.step(budget, in_two_phases));
            assert!(step.settled && step.moves == 0, "{step:?}");
        }
    });
}

#[test]
fn whatever_came_before_steps_end_fully_compact() {
    for_seeds(80, |random| {
        let mut model = Model::churned(random, 0);
        // Settling around pins, under a small budget or in two phases, must not be final.
        model.settle(Limits::bytes(random.size(14)), random.one_in(2));
        for id in model.shadow.blocks.keys().copied().collect::<Vec<_>>() {
            model.set_pinned(id, false);
        }
        model.settle(Limits::bytes(random.size(14)), random.one_in(2));
        model.settle(Limits { bytes: 4096, moves: 1 + random.below(8) }, false);
        if model.shadow.blocks.len() == MAX_BLOCKS {
            assert_eq!(model.ranges.defrag_stats().top, model.ranges.defrag_stats().used);
        } else {
            assert_compact(&mut model.ranges);
        }
    });
}
