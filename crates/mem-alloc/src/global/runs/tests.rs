//! The runs on a reservation of their own, with a clock that the test sets.

use std::vec::Vec;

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
