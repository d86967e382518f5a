//! What the planner chooses, on layouts that are drawn by hand.
//!
//! In a picture, each character is one [`UNIT`], and a number repeats the character before it.
//! Dots are free, a run of one letter is a block, and a capital is pinned: `..aaX3` is a hole of
//! two units, a block of two and a pinned block of three.

mod make_room;
mod pace;
mod settle;
mod widen;

use core::iter::repeat_n;
use core::ops::Range;
use std::collections::BTreeMap;
use std::string::String;
use std::vec::Vec;

use super::carry::Carrier;
use super::{AtOnce, Demand, InTwoPhases, Mover, Planner};
use crate::blocks::id::Owner;
use crate::blocks::record::{END, Hints, Index, State};
use crate::blocks::shape::Shape;
use crate::blocks::{Blocks, Numbering, Place};
use crate::budget::Meter;
use crate::{Budget, Move, PendingMove, Step};

/// Large, so that a move's fixed cost hardly counts.
const UNIT: u64 = 4096;
const ONE_MOVE: Budget = Budget::moves(1);
const MANY_MOVES: Budget = Budget::moves(1000);

fn units(count: usize) -> Budget {
    Budget::bytes(count * UNIT as usize)
}

/// The picture without numbers.
fn drawn(picture: &str) -> String {
    let counts = picture.split(|mark: char| !mark.is_ascii_digit()).skip(1);
    let marks = picture.chars().filter(|mark| !mark.is_ascii_digit());
    marks.zip(counts).flat_map(|(mark, count)| repeat_n(mark, count.parse().unwrap_or(1))).collect()
}

struct Scene {
    blocks: Blocks,
    planner: Planner,
    demand: Demand,
    names: BTreeMap<Index, char>,
    /// The blocks that refuse to move.
    in_use: &'static str,
}

impl Scene {
    /// As [`calm`](Self::calm), after a frame so busy that the heap never has room to spare.
    fn new(picture: &str) -> Self {
        let mut scene = Self::calm(picture);
        let capacity = scene.blocks.capacity();
        scene.earn(capacity).begin_step();
        scene.planner.pace.pay(&scene.blocks, capacity);
        scene
    }

    /// A planner that has had its first step, with no credit and no patience.
    fn calm(picture: &str) -> Self {
        let picture = drawn(picture);
        let mut scene = Self {
            blocks: Blocks::try_new(
                0..picture.len() as u64 * UNIT,
                1024,
                Numbering::named(1024).unwrap(),
            )
            .unwrap(),
            planner: Planner::new(Owner::MIN, 16),
            demand: Demand::default(),
            names: BTreeMap::new(),
            in_use: "",
        };
        let mut offset = 0;
        for run in picture.as_bytes().chunk_by(|one, other| one == other) {
            let (name, size) = (char::from(run[0]), run.len() as u64 * UNIT);
            if name != '.' {
                let index = scene.blocks.new_record(size, 1, State::Placed).unwrap();
                scene.blocks.insert(index, Place { owner: END, offset });
                scene.blocks[index].pinned = name.is_uppercase();
                scene.names.insert(index, name);
            }
            offset += size;
        }
        scene.earn(1).begin_step();
        scene.planner.pace.pay(&scene.blocks, 1);
        scene
    }

    /// Lets every block be copied over several steps.
    fn divisible(mut self) -> Self {
        self.names.keys().for_each(|&index| self.blocks[index].hints.insert(Hints::DIVISIBLE));
        self
    }

    /// Has seen such long gaps between allocations that dozens of idle steps are no pause.
    fn patient(mut self) -> Self {
        (0..300).for_each(|_| _ = self.begin_step());
        self
    }

    /// As if tiny blocks of this many bytes in all had come and gone since the last step.
    fn earn(&mut self, bytes: u64) -> &mut Self {
        self.demand.note(1, bytes);
        self
    }

    /// As if a request for this many units had been seen, but had earned nothing.
    fn expect(&mut self, request: u64) -> &mut Self {
        self.demand.note(request * UNIT, 0);
        self
    }

    /// True if allocation has paused.
    fn begin_step(&mut self) -> bool {
        self.planner.pace.begin_step(&self.blocks, core::mem::take(&mut self.demand))
    }

    fn step_with(&mut self, budget: Budget, mover: &mut impl Mover) -> Step {
        let demand = core::mem::take(&mut self.demand);
        self.planner.step(&mut self.blocks, demand, &mut Meter::new(budget, 0), mover)
    }

    /// The names of the blocks that arrive in one step, in order.
    fn step(&mut self, budget: Budget) -> String {
        let mut log = self.log();
        self.step_with(budget, &mut log);
        log.moved
    }

    fn steps(&mut self, count: usize, budget: Budget) -> String {
        (0..count).map(|_| self.step(budget)).collect()
    }

    fn begin_moves(&mut self, budget: Budget) -> Vec<PendingMove> {
        let mut started = Vec::new();
        self.step_with(budget, &mut InTwoPhases(|pending| started.push(pending)));
        started
    }

    /// The names of the blocks that move, if room is made.
    fn make_room(&mut self, request: u64) -> Option<String> {
        let mut log = self.log();
        let step =
            self.planner.make_room(&mut self.blocks, Shape::linear(request * UNIT, 1), &mut log)?;
        assert!(step.visits >= step.moves);
        assert!(self.blocks[self.planner.cleared().unwrap()].hole >= request * UNIT);
        Some(log.moved)
    }

    fn log(&self) -> Log {
        Log { names: self.names.clone(), in_use: self.in_use, moved: String::new() }
    }

    fn with_carrier<R>(&mut self, work: impl FnOnce(&mut Carrier<'_, AtOnce<fn(Move)>>) -> R) -> R {
        work(&mut Carrier {
            blocks: &mut self.blocks,
            transit: &mut self.planner.transit,
            meter: &mut Meter::new(Budget::UNLIMITED, 0),
            mover: &mut AtOnce(drop),
        })
    }

    fn index_of(&self, name: char) -> Index {
        *self.names.iter().find(|&(_, &other)| other == name).unwrap().0
    }

    #[track_caller]
    fn assert_is(&self, picture: &str) {
        let mut marks = std::vec!['.'; (self.blocks.capacity() / UNIT) as usize];
        for (&index, &name) in &self.names {
            let block = &self.blocks[index];
            marks[(block.offset / UNIT) as usize..(block.end() / UNIT) as usize].fill(name);
        }
        assert_eq!(String::from_iter(marks), drawn(picture));
    }
}

struct Log {
    names: BTreeMap<Index, char>,
    in_use: &'static str,
    moved: String,
}

impl Mover for Log {
    fn carry(&mut self, planned: Move, _: Range<u64>) -> bool {
        assert_ne!(planned.from, planned.to);
        !self.in_use.contains(self.names[&planned.block.index])
    }

    fn moved(&mut self, done: Move) {
        self.moved.push(self.names[&done.block.index]);
    }
}
