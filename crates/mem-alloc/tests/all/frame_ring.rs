//! Flips and `FrameRef`. What a ring shares with other arenas is tested in `arenas`.

use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use allocator_api2::vec::Vec;
use mem_alloc::{AllocErrorKind, Buffer, FrameRef, FrameRing};

static_assertions::assert_impl_all!(FrameRef<[u8]>: Copy, Send, Sync);

#[test]
fn kept_data_lives_for_exactly_n_frames() {
    fn check<const N: usize>() {
        let mut ring = FrameRing::<N>::with_capacity(64);
        ring.flip();
        let (value, unit, slice) = (ring.keep(7u8), ring.keep(()), ring.keep_slice(&[1u16, 2]));
        let (text, collected) = (ring.keep_str("hit"), ring.keep_iter(0..3u8));
        for age in 0..3 * N {
            let alive = age < N;
            assert_eq!(ring.get(value), alive.then_some(&7));
            assert_eq!(ring.get(unit), alive.then_some(&()));
            assert_eq!(ring.get(slice), alive.then_some(&[1, 2][..]));
            assert_eq!(ring.get(text), alive.then_some("hit"));
            assert_eq!(ring.get(collected), alive.then_some(&[0, 1, 2][..]));
            ring.flip();
            ring.alloc([u8::MAX; 64]);
        }
    }
    check::<1>();
    check::<2>();
    check::<3>();
    check::<16>();
}

#[test]
fn reference_from_another_ring_gives_none() {
    let (small, mut large) = (FrameRing::<1>::with_capacity(8), FrameRing::<16>::with_capacity(8));
    let from_small = small.keep(1u8);
    for _ in 0..16 {
        assert_eq!((small.get(large.keep(2u8)), large.get(from_small)), (None, None));
        large.flip();
    }
}

#[test]
fn reference_from_a_forgotten_ring_at_the_same_address_gives_none() {
    let mut bytes = [MaybeUninit::uninit(); 64];
    let ring =
        std::mem::ManuallyDrop::new(FrameRing::<2, _>::with_backing(Buffer::new(&mut bytes)));
    let stale = ring.keep(true);
    let ring = FrameRing::<2, _>::with_backing(Buffer::new(&mut bytes));
    ring.keep(9u8);
    assert_eq!(ring.get(stale), None);
}

#[test]
fn reference_follows_its_ring_through_a_swap() {
    let [mut first, mut second] = [8; 2].map(FrameRing::<2>::with_capacity);
    let kept = first.keep(1u8);
    std::mem::swap(&mut first, &mut second);
    assert_eq!((first.get(kept), second.get(kept)), (None, Some(&1)));
}

#[test]
fn vector_is_frozen_in_place() {
    let mut ring = FrameRing::<2>::with_capacity(256);
    let mut events = Vec::with_capacity_in(32, &ring);
    events.extend([1u32, 2, 3]);
    let start = events.as_ptr();
    let frozen = FrameRef::freeze(events.into_boxed_slice());
    let empty = FrameRef::freeze(Vec::<u32, _>::new_in(&ring).into_boxed_slice());
    ring.alloc([u8::MAX; 240]);
    ring.flip();
    assert_eq!((ring.get(frozen), ring.get(empty)), (Some(&[1, 2, 3][..]), Some(&[][..])));
    assert_eq!(ring.get(frozen).unwrap().as_ptr(), start);
    ring.flip();
    assert_eq!((ring.get(frozen), ring.get(empty)), (None, None));
}

#[test]
#[cfg_attr(target_family = "wasm", ignore = "needs threads")]
fn workers_share_a_kept_value() {
    let ring = FrameRing::<2>::with_capacity(8);
    let kept = ring.keep(AtomicU32::new(0));
    let counter = ring.get(kept).unwrap();
    std::thread::scope(|threads| {
        for _ in 0..2 {
            threads.spawn(|| counter.fetch_add(1, Relaxed));
        }
    });
    assert_eq!(ring.get(kept).unwrap().load(Relaxed), 2);
}

#[test]
fn first_request_larger_than_the_frame_is_refused_and_takes_nothing() {
    let mut ring = FrameRing::<2>::with_capacity(100).named("ui");
    for _ in 0..4 {
        let error = ring.try_keep([7u8; 101]).unwrap_err();
        assert_eq!(
            error.to_string(),
            r#"frame allocator "ui" is full: asked for 101 bytes aligned to 1, 100 of 100 left"#
        );
        assert_eq!(error.into_value(), [7; 101]);
        assert_eq!(ring.try_keep_iter(0..101u8).unwrap_err().into_value(), 0..101);
        assert_eq!(ring.try_keep_slice(&[0u8; 101]).unwrap_err().kind(), AllocErrorKind::Full);
        assert_eq!(ring.try_keep_str(&"x".repeat(101)).unwrap_err().kind(), AllocErrorKind::Full);
        ring.keep([0u8; 100]);
        ring.flip();
    }
}

#[test]
fn frame_peak_starts_again_and_the_peak_does_not() {
    let mut ring = FrameRing::<2>::with_capacity(256);
    drop(Vec::<u8, _>::with_capacity_in(200, &ring));
    assert_eq!((ring.stats().used, ring.frame_peak()), (0, 200));
    ring.flip();
    ring.alloc(0u64);
    assert_eq!((ring.frame_peak(), ring.stats().peak), (8, 200));
}
