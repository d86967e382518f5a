//! A sweeper over an array of flags that stands for memory.

use std::vec::Vec;

use test_support::{Random, seed};

use super::*;
use crate::Budget;

const UNIT: usize = 64 << 10;
const UNITS: usize = 300;

struct Memory {
    sweeper: Sweeper,
    in_use: [bool; UNITS],
    resident: [bool; UNITS],
    next: usize,
    calls: usize,
}

impl Memory {
    fn new() -> Self {
        let sweeper = Sweeper::try_new(UNITS, UNIT, 0).unwrap();
        Self { sweeper, in_use: [false; UNITS], resident: [false; UNITS], next: 0, calls: 0 }
    }

    fn occupy(&mut self, units: Range<usize>) {
        assert!(self.sweeper.touch(units.clone()));
        self.in_use[units.clone()].fill(true);
        self.resident[units].fill(true);
    }

    fn free(&mut self, units: Range<usize>) {
        self.in_use[units.clone()].fill(false);
        self.sweeper.note_change();
        let freed = Freed { blocks: 1, bytes: units.len() * UNIT, live_blocks: 0 };
        self.sweep(|sweeper, walk| sweeper.after_frees(freed, walk));
    }

    /// Gives how many units went back.
    fn step(&mut self, budget: Budget) -> usize {
        let (meter, before) = (&mut Meter::new(budget, 0), self.count());
        meter.begin_pages();
        self.sweep(|sweeper, walk| sweeper.step(meter, Activity::AtRest, walk));
        before - self.count()
    }

    fn sweep(
        &mut self,
        run: impl FnOnce(&mut Sweeper, &mut dyn FnMut(&mut Sweep<'_>) -> bool) -> bool,
    ) {
        let Self { sweeper, in_use, resident, next, calls } = self;
        run(sweeper, &mut |sweep| {
            while *next < UNITS {
                let span = *next..*next + in_use[*next..].iter().take_while(|&&it| !it).count();
                let give_back = |units: Range<usize>| {
                    assert!(!in_use[units.clone()].contains(&true));
                    resident[units].fill(false);
                    *calls += 1;
                };
                if !sweep.span(span.clone(), give_back) {
                    return false;
                }
                *next = span.end + 1;
            }
            *next = 0;
            true
        });
        assert_eq!(self.sweeper.warm_bytes(), self.count() * UNIT);
        assert!(!self.resident[self.sweeper.end()..].contains(&true));
    }

    fn count(&self) -> usize {
        self.resident.iter().filter(|&&it| it).count()
    }
}

#[test]
fn whatever_happens_only_idle_units_go_back_and_in_the_end_all_of_them_do() {
    let (mut memory, mut random) = (Memory::new(), Random::new(seed(1)));
    for _ in 0..if cfg!(miri) { 1 } else { 20 } {
        for _ in 0..if cfg!(miri) { 20 } else { 200 } {
            let start = random.below(UNITS);
            let units = start..UNITS.min(start + 1 + random.size(7));
            match random.below(4) {
                0 => memory.occupy(units),
                1 => memory.free(units),
                _ => assert!(memory.step(Budget::bytes(2 * UNIT)) <= 8),
            }
        }
        let steps =
            (0..1000).map(|_| (memory.step(Budget::bytes(UNIT)), memory.sweeper.is_settled()));
        assert!(steps.take_while(|&(_, is_settled)| !is_settled).count() < 1000);
        assert_eq!(memory.resident, memory.in_use);
    }
}

#[test]
#[cfg_attr(miri, ignore = "takes hundreds of steps")]
fn a_loop_keeps_its_units_while_its_neighbours_go() {
    for period in [1, 2, 7, 30] {
        let mut memory = Memory::new();
        memory.step(Budget::bytes(UNIT));
        memory.occupy(0..UNITS);
        memory.free(0..UNITS);
        for step in 0..400 {
            if step % period == 0 {
                assert!(!memory.resident[100..150].contains(&false));
                memory.occupy(100..150);
                memory.free(100..150);
            }
            memory.step(Budget::bytes(4 * UNIT));
        }
        assert_eq!(memory.count(), 50);
    }
}

#[test]
#[cfg_attr(miri, ignore = "takes thousands of frees")]
fn without_steps_a_loop_of_any_length_soon_makes_no_calls_and_loses_its_units_once_it_ends() {
    for small_frees in [0, 2500] {
        let mut memory = Memory::new();
        let small = |memory: &mut Memory, frees: usize| {
            let freed = Freed { blocks: 50, bytes: 0, live_blocks: 0 };
            (0..frees / 50)
                .for_each(|_| memory.sweep(|sweeper, walk| sweeper.after_frees(freed, walk)));
        };
        let turns = (0..20).map(|_| {
            memory.occupy(0..100);
            memory.free(0..100);
            small(&mut memory, small_frees);
            core::mem::take(&mut memory.calls)
        });
        let calls = Vec::from_iter(turns);
        assert!(calls[0] != 0 && calls[4..] == [0; 16], "{calls:?}");
        small(&mut memory, 40_000);
        assert_eq!(memory.count(), 0);
    }
}
