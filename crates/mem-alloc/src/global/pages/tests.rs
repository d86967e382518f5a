//! The pages on a reservation of their own, with a clock that the test sets. No block is written.

use core::time::Duration;
use std::time::Instant;
use std::vec::Vec;

use super::*;

const MIB: usize = 1 << 20;
/// Whole pages of any size.
const PAGES: usize = 64 << 10;

fn allocate(pages: &mut Pages, size: usize) -> NonNull<u8> {
    pages.allocate(Layout::from_size_align(size, 1).unwrap()).unwrap()
}

/// Allocates blocks of these sizes, end to end, and frees the first and then every other one.
fn make_holes(pages: &mut Pages, sizes: &[usize]) -> NonNull<u8> {
    let blocks = Vec::from_iter(sizes.iter().map(|&size| (allocate(pages, size), size)));
    for &(block, size) in blocks.iter().step_by(2) {
        // SAFETY: the block is live, and has this size.
        assert!(unsafe { pages.free(block, size) });
    }
    blocks[0].0
}

fn trim(pages: &mut Pages) -> usize {
    let mut sweep = Sweep::default();
    core::iter::from_fn(|| pages.trim_once(&mut sweep, usize::MAX)).sum()
}

fn assert_mib(pages: &Pages, [used, peak, committed]: [usize; 3]) {
    assert_eq!(pages.stats(), Stats::new(used * MIB, peak * MIB, committed * MIB, 32 * MIB));
}

#[test]
fn statistics_follow_every_call() {
    let mut pages = Pages::new(32 * MIB);
    make_holes(&mut pages, &[MIB, MIB]);
    assert_mib(&pages, [1, 2, 2]);
    let block = allocate(&mut pages, 2 * MIB);
    // SAFETY: the block is live with each old size, and is zero as if its pages had been taken.
    unsafe {
        assert_eq!(pages.resize_in_place(block, 2 * MIB, 5 * MIB), Some(block));
        assert_mib(&pages, [6, 6, 7]);
        assert_eq!(pages.resize_in_place(block, 5 * MIB, 4 * MIB), Some(block));
        assert_mib(&pages, [5, 6, 7]);
        pages.free_emptied(block, 4 * MIB, 3 * MIB);
    }
    assert_mib(&pages, [1, 6, 4]);
    assert_eq!(trim(&mut pages), 3 * MIB);
    assert_mib(&pages, [1, 6, 1]);
}

#[test]
fn the_reservation_is_used_to_its_last_byte_and_no_further() {
    let mut pages = Pages::new(32 * MIB);
    let all = allocate(&mut pages, 32 * MIB);
    assert_eq!(pages.allocate(Layout::new::<u8>()), None);
    let holds = |offset| pages.holds(NonNull::new(all.as_ptr().wrapping_offset(offset)).unwrap());
    assert_eq!([-1, 0, (32 << 20) - 1, 32 << 20].map(holds), [false, true, true, false]);
    // SAFETY: the block is live, and has this size.
    assert!(unsafe { pages.free(all, 32 * MIB) });
    assert_eq!(trim(&mut pages), 32 * MIB);
}

#[test]
fn a_block_is_aligned_wherever_the_reservation_starts() {
    let layout = Layout::from_size_align(1, 8 * MIB).unwrap();
    for pages in &mut [10, 10, 12, 14].map(|mib| Pages::new(mib * MIB)) {
        assert_eq!(pages.allocate(layout).unwrap().addr().get() % layout.align(), 0);
    }
}

#[test]
fn only_the_part_of_a_new_block_that_was_used_before_is_dirty() {
    let mut pages = Pages::new(32 * MIB);
    allocate(&mut pages, MIB);
    make_holes(&mut pages, &[PAGES]);
    let block = allocate(&mut pages, MIB);
    assert_eq!([0, PAGES].map(|from| pages.first_dirty(block, MIB, from)), [Some(0..PAGES), None]);
}

#[test]
fn a_trim_finds_every_hole_and_ends_though_blocks_are_freed_as_fast() {
    let mut pages = Pages::new(32 * MIB);
    const HOLES: usize = if cfg!(miri) { 4 } else { 40 };
    make_holes(&mut pages, &[PAGES; 2 * HOLES]);
    assert_eq!(trim(&mut pages), HOLES * PAGES);

    let mut sweep = Sweep::default();
    assert!((0..2 * Chunk::UNITS).any(|_| {
        make_holes(&mut pages, &[PAGES]);
        pages.trim_once(&mut sweep, usize::MAX).is_none()
    }));
}

#[test]
fn idle_pages_go_back_in_the_second_round_and_within_the_budget() {
    let (mut pages, start) = (Pages::new(32 * MIB), Instant::now());
    make_holes(&mut pages, &[MIB / 2; 6]);
    let turns = [0, 2, 4, 4].map(|seconds| {
        (pages.trim_idle(MIB, start + Duration::from_secs(seconds)), pages.rounds())
    });
    assert_eq!(turns, [(0, 0), (0, 1), (MIB, 1), (MIB / 2, 2)]);
}

/// Whether the mapping that holds `address` was advised to have huge pages, or not to.
#[cfg(target_os = "linux")]
fn huge_page_advice(address: usize) -> Option<bool> {
    let maps = std::fs::read_to_string("/proc/self/smaps").unwrap();
    let holds = |line: &str| {
        let (start, end) = line.split(' ').next()?.split_once('-')?;
        let [start, end] = [start, end].map(|hex| usize::from_str_radix(hex, 16).ok());
        (start?..end?).contains(&address).then_some(())
    };
    let mut lines = maps.lines().skip_while(|line| holds(line).is_none());
    let mut flags = lines.find_map(|line| line.strip_prefix("VmFlags:"))?.split(' ');
    flags.find(|flag| ["hg", "nh"].contains(flag)).map(|flag| flag == "hg")
}

#[test]
#[cfg(target_os = "linux")]
#[cfg_attr(miri, ignore = "asks the kernel about huge pages")]
fn a_chunk_that_was_partly_trimmed_is_no_huge_page_until_it_is_rejoined() {
    // An emulator, or a kernel without huge pages, ignores the advice.
    let probe = crate::internal::Region::new(crate::Virtual::new(2 * MIB));
    // SAFETY: the pages are ours, and this advice changes no contents.
    unsafe { libc::madvise(probe.as_ptr().as_ptr().cast(), 2 * MIB, libc::MADV_HUGEPAGE) };
    if huge_page_advice(probe.as_ptr().addr().get()).is_none() {
        // Written directly, since the harness hides what a passing test prints.
        let note = b"not run: this system ignores advice on huge pages\n";
        return std::io::Write::write_all(&mut std::io::stderr(), note).unwrap();
    }

    let mut pages = Pages::new(32 * MIB);
    let base = make_holes(&mut pages, &[MIB; 4]).addr().get();
    let advice = || [0, 2, 4].map(|mib| huge_page_advice(base + mib * MIB));
    trim(&mut pages);
    assert_eq!(advice(), [false, false, true].map(Some));
    let in_second_chunk = pages.base().unwrap().with_addr((base + 3 * MIB).try_into().unwrap());
    pages.rejoin(in_second_chunk, MIB);
    assert_eq!(advice(), [false, true, true].map(Some));
}
