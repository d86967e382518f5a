//! The runs on a reservation of their own, with a clock that the test sets.

use std::vec::Vec;

use test_support::{Random, seed};

use super::opening::units_of_chunks;
use super::supply::Plan;
use super::*;
use crate::pages::step::{Moment, Step};

const MIB: usize = 1 << 20;
/// Whole pages of any size.
const PAGES: usize = 64 << 10;

fn allocate(runs: &mut Runs, size: usize) -> NonNull<u8> {
    runs.allocate(Layout::from_size_align(size, 1).unwrap(), Writes::FromStart).unwrap()
}

/// Allocates blocks of these sizes, end to end, and frees the first and then every other one.
fn make_holes(runs: &mut Runs, sizes: &[usize]) -> NonNull<u8> {
    let blocks = Vec::from_iter(sizes.iter().map(|&size| (allocate(runs, size), size)));
    for &(block, size) in blocks.iter().step_by(2) {
        // SAFETY: the block is live, and has this size.
        assert!(unsafe { runs.free(block, size) });
    }
    blocks[0].0
}

fn trim(runs: &mut Runs) -> usize {
    let mut sweep = Sweep::default();
    core::iter::from_fn(|| runs.trim_once(&mut sweep, usize::MAX)).sum()
}

fn assert_mib(runs: &Runs, [used, peak, committed]: [usize; 3]) {
    assert_eq!(runs.stats(), Stats::new(used * MIB, peak * MIB, committed * MIB, 32 * MIB));
}

#[test]
fn statistics_follow_every_call() {
    let mut runs = Runs::new(32 * MIB);
    make_holes(&mut runs, &[MIB, MIB]);
    assert_mib(&runs, [1, 2, 2]);
    let block = allocate(&mut runs, 2 * MIB);
    // SAFETY: the block is live with each old size, and is zero as if its pages had been taken.
    unsafe {
        assert_eq!(runs.resize_in_place(block, 2 * MIB, 5 * MIB), Some(block));
        assert_mib(&runs, [6, 6, 7]);
        assert_eq!(runs.resize_in_place(block, 5 * MIB, 4 * MIB), Some(block));
        assert_mib(&runs, [5, 6, 7]);
        runs.free_emptied(block, 4 * MIB, 0..3 * MIB);
    }
    assert_mib(&runs, [1, 6, 4]);
    assert_eq!(trim(&mut runs), 3 * MIB);
    assert_mib(&runs, [1, 6, 1]);
}

#[test]
fn the_reservation_is_used_to_its_last_byte_and_no_further() {
    let mut runs = Runs::new(32 * MIB);
    let all = allocate(&mut runs, 32 * MIB);
    assert_eq!(runs.allocate(Layout::new::<u8>(), Writes::FromStart), None);
    let holds = |offset| runs.holds(NonNull::new(all.as_ptr().wrapping_offset(offset)).unwrap());
    assert_eq!([-1, 0, (32 << 20) - 1, 32 << 20].map(holds), [false, true, true, false]);
    // SAFETY: the block is live, and has this size.
    assert!(unsafe { runs.free(all, 32 * MIB) });
    assert_eq!(trim(&mut runs), 32 * MIB);
}

#[test]
fn a_block_is_aligned_wherever_the_reservation_starts() {
    let layout = Layout::from_size_align(1, 8 * MIB).unwrap();
    for runs in &mut [10, 10, 12, 14].map(|mib| Runs::new(mib * MIB)) {
        assert_eq!(
            runs.allocate(layout, Writes::FromStart).unwrap().addr().get() % layout.align(),
            0
        );
    }
}

#[test]
fn only_the_part_of_a_new_block_that_was_used_before_is_dirty() {
    let mut runs = Runs::new(32 * MIB);
    allocate(&mut runs, MIB);
    make_holes(&mut runs, &[PAGES]);
    let block = allocate(&mut runs, MIB);
    assert_eq!(
        [0, PAGES].map(|from| runs.first_dirty(block, MIB, from)),
        [Some((0..PAGES, 0)), None]
    );
}

#[test]
fn a_trim_finds_every_hole_and_ends_though_blocks_are_freed_as_fast() {
    let mut runs = Runs::new(32 * MIB);
    const HOLES: usize = if cfg!(miri) { 4 } else { 40 };
    make_holes(&mut runs, &[PAGES; 2 * HOLES]);
    assert_eq!(trim(&mut runs), HOLES * PAGES);

    let mut sweep = Sweep::default();
    assert!((0..2 * Chunk::UNITS).any(|_| {
        make_holes(&mut runs, &[PAGES]);
        runs.trim_once(&mut sweep, usize::MAX).is_none()
    }));
}

#[test]
#[cfg_attr(miri, ignore = "no heap is roomy there")]
fn the_first_hole_of_a_roomy_heap_outlasts_the_closing_of_its_chunks() {
    let mut runs = Runs::new(ROOMY);
    let first = make_holes(&mut runs, &[4 * MIB, PAGES]);
    assert_ne!(Some(first), runs.base());
    trim(&mut runs);
    let blocks = [(); 4].map(|()| allocate(&mut runs, MIB).addr().get() - first.addr().get());
    assert_eq!(blocks, [0, MIB, 2 * MIB, 3 * MIB]);
}

#[test]
fn idle_pages_go_back_in_the_second_round_and_within_the_budget() {
    let mut runs = Runs::new(32 * MIB);
    make_holes(&mut runs, &[MIB / 2; 6]);
    let turns = [0, 2, 4, 4].map(|seconds| {
        let mut step = Step::counted(Moment(seconds * 1000), 16, MIB);
        while runs.turn(&mut step).is_some() {}
        (step.given(), runs.rounds())
    });
    assert_eq!(turns, [(0, 0), (0, 1), (MIB, 1), (MIB / 2, 2)]);
}

/// Whether the system heeds advice on huge pages, which an emulator does not.
#[cfg(target_os = "linux")]
fn heeds_advice() -> bool {
    let probe = crate::os::Mapping::reserve(2 * MIB).unwrap();
    crate::os::allow_huge_pages(probe.pages(), true);
    let is_heeded = test_support::huge_page_advice(probe.pages().addresses().start).is_some();
    if !is_heeded {
        // Written directly, since the harness hides what a passing test prints.
        let note = b"not run: this system ignores advice on huge pages\n";
        std::io::Write::write_all(&mut std::io::stderr(), note).unwrap();
    }
    is_heeded
}

#[test]
#[cfg(target_os = "linux")]
#[cfg_attr(miri, ignore = "asks the kernel about huge pages")]
fn only_a_large_blocks_interior_is_huge_and_not_where_it_was_partly_trimmed() {
    if !heeds_advice() {
        return;
    }
    let mut runs = Runs::new(64 * MIB);
    let block = allocate(&mut runs, 12 * MIB);
    let advice = || {
        [0, 2, 4, 8, 10].map(|mib| test_support::huge_page_advice(block.addr().get() + mib * MIB))
    };
    assert_eq!(advice(), [false, true, true, true, false].map(Some));
    // SAFETY: the block is live, and has this size.
    assert!(unsafe { runs.resize_in_place(block, 12 * MIB, 5 * MIB) }.is_some());
    trim(&mut runs);
    assert_eq!(advice()[..3], [false, true, false].map(Some));
    runs.rejoin(block, 5 * MIB);
    assert_eq!(advice()[..3], [Some(true); 3]);
}

#[test]
#[cfg(target_os = "linux")]
#[cfg_attr(miri, ignore = "asks the kernel about huge pages")]
fn each_small_chunk_that_has_filled_is_offered_for_merging_once_the_heap_is_large() {
    let mut runs = Runs::new(64 * MIB);
    let mut grow = |written: &[usize]| {
        // SAFETY: each block is new, and has at least this size.
        written.iter().for_each(|&len| unsafe { allocate(&mut runs, 2 * MIB).write_bytes(1, len) });
        let base = runs.base().unwrap().addr().get();
        let looks = (0..10).filter_map(|_| runs.take_full_chunk());
        Vec::from_iter(looks.map(|chunk| (chunk.addr().get() - base) / MIB))
    };
    assert_eq!(grow(&[2 * MIB, MIB, 2 * MIB]), [0usize; 0]);
    assert_eq!([grow(&[0, 0]), grow(&[0])], [std::vec![0, 4], std::vec![]]);
}

#[test]
#[cfg(target_os = "linux")]
#[cfg_attr(miri, ignore = "asks the kernel about huge pages")]
fn a_chunk_becomes_huge_within_a_burst_if_its_start_was_written_and_it_keeps_those_bytes() {
    // Several pages of any size, so that writing one byte leaves most of a block untouched.
    const BLOCK: usize = 4 * PAGES;
    for (written, last_was_slow) in [(BLOCK, false), (1, false), (BLOCK, true)] {
        let mut runs = Runs::new(64 * MIB);
        let blocks = [(); MIB / 2 / BLOCK].map(|()| allocate(&mut runs, BLOCK));
        // SAFETY: each block is new, and has at least this size.
        blocks.iter().for_each(|block| unsafe { block.write_bytes(7, written) });
        // From this moment no time has passed, however slow the machine is.
        let later = Instant::now() + std::time::Duration::from_secs(3600);
        runs.reserved().unwrap().newest = Some((0, later));
        if last_was_slow {
            let now = crate::pages::now();
            runs.reserved().unwrap().rest.note(Moment(now.0.wrapping_sub(5)), now);
        }
        allocate(&mut runs, PAGES);
        let is_merged = written == BLOCK && !last_was_slow;
        assert_eq!(count_chunks(&mut runs, |chunk| chunk.is_huge), usize::from(is_merged));
        // SAFETY: as above.
        assert!(blocks.iter().all(|block| unsafe { block.add(written - 1).read() } == 7));
    }
}

#[test]
#[cfg(all(page_layer, not(miri)))]
fn whichever_call_the_system_refuses_no_block_is_lost_and_a_clean_one_is_zero() {
    let calls = crate::os::faults::at_every_call(|| {
        let (mut runs, mut live) = (Runs::new(128 * MIB), Vec::new());
        for size in [PAGES, 3 * MIB, MIB, 40 * MIB, PAGES, 5 * MIB] {
            let layout = Layout::from_size_align(size, 1).unwrap();
            // SAFETY: each block is live with its size until it is freed.
            unsafe {
                if let Some(block) = runs.allocate(layout, Writes::FromStart) {
                    let is_clean =
                        runs.first_dirty(block, size, 0).is_none_or(|it| it.0.start != 0);
                    assert!(!is_clean || block.read() == 0);
                    [0, size - 1].into_iter().for_each(|at| block.add(at).write(7));
                    live.push((block, size));
                }
                if live.len() > 2 {
                    let (block, size) = live.remove(1);
                    assert!(runs.free(block, size));
                    trim(&mut runs);
                }
                assert!(
                    live.iter()
                        .all(|&(block, size)| block.read() & block.add(size - 1).read() == 7)
                );
            }
            assert_eq!(runs.stats().used, live.iter().map(|block| block.1).sum::<usize>());
        }
    });
    assert!(calls >= 20, "{calls}");
}

/// Does all of a plan, as a step with time to spare does.
fn supply_all(runs: &mut Runs, now: Moment, huge: HugePages) {
    let Some(mut plan) = runs.plan(now) else { return };
    while runs.supply(&mut plan, huge).is_some() {}
}

/// Lets enough rounds pass from `now` on for all that is idle to go back.
fn let_rounds_pass(runs: &mut Runs, now: Moment) {
    for seconds in 0..4 {
        let mut step = Step::counted(Moment(now.0 + 1000 * seconds), usize::MAX, usize::MAX);
        while runs.turn(&mut step).is_some() {}
    }
}

fn count_chunks(runs: &mut Runs, counts: impl Fn(&Chunk) -> bool) -> usize {
    let chunks = runs.reserved.as_mut().map_or(&[][..], |heap| heap.reservation.chunks());
    chunks.iter().filter(|chunk| counts(chunk)).count()
}

#[test]
fn a_load_that_is_called_off_or_never_comes_earns_no_huge_page() {
    let endings: [fn(&mut Runs); 3] = [
        |runs| runs.expect_load(0, Moment(1)),
        |runs| runs.expect_load(PAGES, Moment(1)),
        |runs| let_rounds_pass(runs, Moment(5000)),
    ];
    for end in endings {
        let mut runs = Runs::new(32 * MIB);
        runs.expect_load(16 * MIB, Moment(0));
        end(&mut runs);
        (0..4).for_each(|_| _ = allocate(&mut runs, MIB));
        assert_eq!(count_chunks(&mut runs, |chunk| chunk.is_huge), 0);
    }
}

#[test]
fn a_chunk_that_spare_time_opened_and_had_no_time_to_fill_closes_again() {
    let endings: [fn(&mut Runs); 2] =
        [|runs| _ = trim(runs), |runs| let_rounds_pass(runs, Moment(5000))];
    for end in endings.into_iter().filter(|_| !cfg!(miri)) {
        let mut runs = Runs::new(32 * MIB);
        runs.expect_load(16 * MIB, Moment(0));
        supply_all(&mut runs, Moment(0), HugePages::NextStep);
        assert_ne!(count_chunks(&mut runs, |chunk| chunk.is_open), 0);
        end(&mut runs);
        assert_eq!(count_chunks(&mut runs, |chunk| chunk.is_open), 0);
    }
}

#[test]
fn a_huge_page_goes_back_with_its_only_block_however_small_that_was() {
    let mut runs = Runs::new(32 * MIB);
    runs.expect_load(16 * MIB, Moment(0));
    make_holes(&mut runs, &[PAGES]);
    let_rounds_pass(&mut runs, Moment(0));
    assert_eq!(runs.stats().committed, 0);
}

#[test]
#[cfg_attr(miri, ignore = "touches too many pages")]
fn an_absurd_load_is_cut_to_half_of_the_reservation() {
    let mut runs = Runs::new(16 * MIB);
    runs.expect_load(usize::MAX, Moment(0));
    supply_all(&mut runs, Moment(0), HugePages::Now);
    assert_eq!(runs.stats().committed, 8 * MIB);
}

/// A program that makes every kind of call at random, and knows what its blocks hold.
struct Model {
    runs: Runs,
    random: Random,
    now: Moment,
    /// The first byte of each of their units is `MARK`.
    live: Vec<(NonNull<u8>, usize)>,
    /// It outlasts other calls, as it does when other threads make them.
    plan: Option<Plan>,
    most_ahead: usize,
}

impl Model {
    const MARK: u8 = 7;

    fn new(bytes: usize, seed: u64) -> Self {
        let (runs, random) = (Runs::new(bytes), Random::new(seed));
        Self { runs, random, now: Moment(0), live: Vec::new(), plan: None, most_ahead: 0 }
    }

    fn units(block: NonNull<u8>, bytes: Range<usize>) -> impl Iterator<Item = *mut u8> {
        bytes.step_by(UNIT).map(move |offset| block.as_ptr().wrapping_add(offset))
    }

    fn size(&mut self) -> usize {
        let most = 4 << self.random.below(8);
        UNIT * (1 + self.random.below(most))
    }

    /// Checks that the new bytes of a block are zero unless they are said to be dirty, and marks them.
    fn adopt(&mut self, block: NonNull<u8>, new: Range<usize>) {
        let mut done = new.start;
        while done < new.end {
            let dirty = self.runs.first_dirty(block, new.end, done);
            let dirty = dirty.map_or(new.end..new.end, |(bytes, _)| bytes);
            // SAFETY: the units lie in a live block.
            assert!(Self::units(block, done..dirty.start).all(|unit| unsafe { unit.read() } == 0));
            done = dirty.end;
        }
        // SAFETY: as above.
        Self::units(block, new.clone()).for_each(|unit| unsafe { unit.write(Self::MARK) });
        self.live.push((block, new.end));
    }

    fn allocate(&mut self) {
        let layout = Layout::from_size_align(self.size(), 1).unwrap();
        if let Some(block) = self.runs.allocate_if_spare(layout, Writes::FromStart) {
            self.adopt(block, 0..layout.size());
        }
    }

    /// Frees a block, or resizes it if there is a `new` size.
    fn change(&mut self, new: Option<usize>) {
        if let Some(index) = self.random.pick(&self.live) {
            self.change_nth(index, new);
        }
    }

    fn change_nth(&mut self, index: usize, new: Option<usize>) {
        let (block, old) = self.live.swap_remove(index);
        // SAFETY: the block is live, and has the old size.
        unsafe {
            assert!(Self::units(block, 0..old).all(|unit| unit.read() == Self::MARK));
            let Some(new) = new else { return assert!(self.runs.free(block, old)) };
            let new = self.runs.resize_in_place(block, old, new).map_or(old, |_| new);
            self.adopt(block, old.min(new)..new);
        }
    }

    /// Frees all but the highest block and trims, so that whole chunks close under a hole.
    fn unload(&mut self) {
        self.live.sort_unstable_by(|one, other| other.cmp(one));
        (1..self.live.len()).rev().for_each(|index| self.change_nth(index, None));
        trim(&mut self.runs);
    }

    fn supply(&mut self) {
        if self.plan.is_none() || self.random.one_in(2) {
            self.plan = self.runs.plan(self.now);
        }
        let huge = [HugePages::Now, HugePages::NextStep, HugePages::Never][self.random.below(3)];
        let Some(plan) = &mut self.plan else { return };
        _ = (0..self.random.below(24)).try_for_each(|_| self.runs.supply(plan, huge).map(drop));
    }

    fn call(&mut self) {
        self.now.0 += self.random.below(200) as u32;
        match self.random.below(20) {
            0..6 => self.allocate(),
            6..9 => self.change(None),
            9 => {
                let size = self.size();
                self.change(Some(size));
            }
            10 => self.runs.expect_load(self.random.below(12 * MIB), self.now),
            11 => _ = self.runs.trim_once(&mut Sweep::default(), PAGES << self.random.below(6)),
            12..14 => {
                let mut step = Step::counted(self.now, self.random.below(32), usize::MAX);
                while self.runs.turn(&mut step).is_some() {}
            }
            14 if self.random.one_in(4) => self.unload(),
            _ => self.supply(),
        }
        self.check_counts();
    }

    fn check_counts(&mut self) {
        let Some(heap) = &mut self.runs.reserved else { return };
        let (open, closed): (Vec<_>, Vec<_>) =
            heap.reservation.chunks().iter().partition(|chunk| chunk.is_open);
        assert!(closed.iter().all(|chunk| chunk.held_units() == 0));
        let sum = |units: fn(&Chunk) -> usize| open.iter().copied().map(units).sum::<usize>();
        let held = sum(Chunk::held_units);
        assert_eq!([heap.held, heap.ahead], [held, held - sum(Chunk::handed_out_units)]);
        assert_eq!(heap.used * UNIT, self.live.iter().map(|block| block.1).sum::<usize>());
        self.most_ahead = self.most_ahead.max(heap.ahead);

        // The blocks and the holes fill all that lies between the bottom and the top.
        let base = heap.reservation.base().addr().get();
        let mut parts = Vec::from_iter(self.live.iter().map(|&(block, size)| {
            let first = (block.addr().get() - base) / UNIT;
            first..first + size / UNIT
        }));
        let (holes, edges) = (&heap.holes, &*heap.reservation.tables().0);
        let after = |last| holes.next_hole(edges, last, 1);
        let listed = core::iter::successors(after(None), |hole| after(Some(hole.clone())));
        parts.extend(listed.take(self.live.len() + 1));
        parts.sort_unstable_by_key(|part| part.start);
        let follow = |end, part: &Range<usize>| (part.start == end).then_some(part.end);
        assert_eq!(parts.iter().try_fold(holes.bottom(), follow), Some(holes.top()), "{parts:?}");
    }

    fn free_all(&mut self) {
        (0..self.live.len()).for_each(|_| self.change(None));
        self.check_counts();
    }
}

#[test]
#[cfg_attr(miri, ignore = "touches too many pages")]
fn supplying_amid_random_calls_keeps_the_blocks_the_zeroes_and_the_counts_and_leaves_nothing() {
    let most_ahead = (1..=4).map(|nth| {
        let mut model = Model::new(if nth <= 2 { 32 * MIB } else { ROOMY }, seed(nth));
        (0..300).for_each(|_| model.call());
        model.free_all();
        let Model { runs, now, .. } = &mut model;
        if nth % 2 == 0 {
            _ = trim(runs);
        } else {
            let_rounds_pass(runs, *now);
        }
        assert_eq!((runs.stats().committed, count_chunks(runs, |chunk| chunk.is_open)), (0, 0));
        let reservation = &runs.reserved.as_ref().unwrap().reservation;
        // The first page is written when the heap is reserved.
        let resident = |index| reservation.resident_bytes(units_of_chunks(index..index + 1));
        assert_eq!((1..16).filter_map(resident).sum::<usize>(), 0);
        model.most_ahead
    });
    assert_ne!(most_ahead.max(), Some(0));
}

#[test]
#[cfg(all(page_layer, not(miri)))]
fn whichever_call_the_system_refuses_supplying_keeps_the_blocks_the_zeroes_and_the_counts() {
    let calls = crate::os::faults::at_every_call(|| {
        let mut model = Model::new(8 * MIB, 1);
        for turn in 0..3 {
            model.runs.expect_load(MIB / 4, model.now);
            supply_all(&mut model.runs, model.now, HugePages::Now);
            model.check_counts();
            let layout = Layout::from_size_align(3 * PAGES, 1).unwrap();
            if let Some(block) = model.runs.allocate(layout, Writes::FromStart) {
                model.adopt(block, 0..layout.size());
            }
            if turn != 0 {
                model.change(None);
                trim(&mut model.runs);
            }
        }
        model.free_all();
        trim(&mut model.runs);
        model.check_counts();
    });
    assert!(calls >= 15, "{calls}");
}
