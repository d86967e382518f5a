//! How a `Tlsf` takes pages from the OS and gives them back.

#![cfg(all(any(unix, windows), not(miri)))]

use std::mem::{MaybeUninit, forget};

use mem_alloc::api::{Allocator, Layout};
use mem_alloc::{Buffer, Tlsf};
use test_support::undisturbed;

const MIB: usize = 1 << 20;
/// At least two pages of any size.
const SLACK: usize = 128 << 10;

fn filled(tlsf: &Tlsf, len: usize) -> allocator_api2::vec::Vec<u8, &Tlsf> {
    let mut bytes = allocator_api2::vec::Vec::with_capacity_in(len, tlsf);
    // SAFETY: the vector has room for `len` bytes, and this writes them all.
    unsafe {
        bytes.spare_capacity_mut().as_mut_ptr().write_bytes(1, len);
        bytes.set_len(len);
    }
    bytes
}

/// Trims a slice at a time until nothing is left, and returns the total.
fn trim_in_slices(tlsf: &mut Tlsf) -> usize {
    let slices = std::iter::repeat_with(|| tlsf.trim(MIB)).take_while(|&given| given != 0);
    let slices: Vec<_> = slices.take(1000).collect();
    assert!(slices.len() < 1000 && slices.iter().all(|&given| given <= MIB));
    slices.iter().sum()
}

/// Leaves `count` holes of `len` bytes between blocks, and returns the address of the first.
fn make_holes(tlsf: &Tlsf, count: usize, len: usize) -> usize {
    let fenced = |_| (filled(tlsf, len), forget(tlsf.alloc_box(1u8))).0;
    (0..count).map(fenced).collect::<Vec<_>>()[0].as_ptr().addr()
}

#[test]
fn pages_are_committed_as_they_are_used_or_ahead_on_request() {
    let mut tlsf = Tlsf::with_capacity(8 * MIB + 5);
    assert_eq!(tlsf.stats().committed, 0);
    drop(tlsf.alloc_box(1u8));
    assert!((1..MIB).contains(&tlsf.stats().committed));
    tlsf.prefault(usize::MAX).unwrap();
    assert_eq!(tlsf.stats().committed, 8 * MIB + 5);
}

#[test]
fn a_spike_is_given_back_and_can_come_again() {
    undisturbed(|| {
        let mut tlsf = Tlsf::with_capacity(64 * MIB);
        for _ in 0..2 {
            drop(filled(&tlsf, 50 * MIB));
            (0..1000).for_each(|frame| drop(tlsf.alloc_box(frame)));
            assert!(trim_in_slices(&mut tlsf) >= 50 * MIB);
            assert_eq!(tlsf.stats().committed, 0);
        }
    });
}

#[test]
fn each_page_inside_holes_is_given_back_once() {
    undisturbed(|| {
        let mut tlsf = Tlsf::with_capacity(12 * MIB + SLACK);
        make_holes(&tlsf, 4, 3 * MIB);
        assert!((12 * MIB - 4 * SLACK..=12 * MIB + SLACK).contains(&trim_in_slices(&mut tlsf)));

        // What is left of a trimmed hole stays trimmed.
        forget(filled(&tlsf, MIB));
        assert_eq!(tlsf.trim(usize::MAX), 0);
    });
}

#[test]
fn a_buffer_has_no_pages_to_give_back() {
    let mut bytes = vec![MaybeUninit::uninit(); MIB];
    let mut tlsf = Tlsf::with_backing(Buffer::new(&mut bytes));
    tlsf.prefault(usize::MAX).unwrap();
    assert_eq!(tlsf.trim(usize::MAX), 0);
    assert!((&tlsf).allocate(Layout::new::<[u8; MIB / 2]>()).is_ok());
}

#[cfg(target_os = "linux")]
#[test]
fn a_hole_leaves_memory_when_trimmed_and_returns_when_prefaulted() {
    undisturbed(|| {
        let mut tlsf = Tlsf::with_capacity(8 * MIB);
        let inside = (make_holes(&tlsf, 1, 4 * MIB) + 1).next_multiple_of(SLACK);
        let any_and_all_resident = || {
            // SAFETY: `sysconf` has no precondition.
            let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
            let mut pages = vec![0u8; 3 * MIB / page];
            let start = std::ptr::without_provenance_mut(inside);
            // SAFETY: the call reads no memory, and writes one byte for each page of the range.
            assert_eq!(unsafe { libc::mincore(start, 3 * MIB, pages.as_mut_ptr()) }, 0);
            (pages.iter().any(|page| page & 1 == 1), pages.iter().all(|page| page & 1 == 1))
        };
        for _ in 0..2 {
            assert_eq!(any_and_all_resident(), (true, true));
            trim_in_slices(&mut tlsf);
            assert_eq!(any_and_all_resident(), (false, false));
            tlsf.prefault(MIB).unwrap();
            assert_eq!(any_and_all_resident(), (true, false));
            trim_in_slices(&mut tlsf);
            assert_eq!(any_and_all_resident(), (false, false));
            tlsf.prefault(usize::MAX).unwrap();
        }
    });
}
