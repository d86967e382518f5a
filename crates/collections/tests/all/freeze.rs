//! Freezing a frame's array or string.

use collections::{Array, String, array};
use mem_alloc::FrameRing;

#[test]
fn frozen_contents_stay_in_place_until_their_frame_is_reused() {
    let mut ring = FrameRing::<2>::with_capacity(4096);
    let numbers = Array::from_iter_in(0..5u32, &ring);
    let text = String::from_str_in("héllo", &ring);
    let (numbers_at, text_at) = (numbers.as_ptr(), text.as_ptr());
    let (numbers, text) = (numbers.freeze(), text.freeze());
    ring.alloc([!0u64; 16]);

    ring.flip();
    assert_eq!(ring.get(numbers), Some(&[0, 1, 2, 3, 4][..]));
    assert_eq!(ring.get(text), Some("héllo"));
    assert_eq!(ring.get(numbers).unwrap().as_ptr(), numbers_at);
    assert_eq!(ring.get(text).unwrap().as_ptr(), text_at);

    ring.flip();
    assert_eq!((ring.get(numbers), ring.get(text)), (None, None));
}

#[test]
fn freezing_the_last_block_returns_its_spare_capacity() {
    let ring = FrameRing::<1>::with_capacity(1024);
    let mut numbers = Array::with_capacity_in(128, &ring);
    numbers.push(1u64);
    assert_eq!(ring.get(numbers.freeze()), Some(&[1][..]));
    assert!(ring.try_alloc([0u64; 127]).is_ok());
}

#[test]
fn empty_and_zero_sized_contents_freeze_in_a_full_frame() {
    let ring = FrameRing::<1>::with_capacity(64);
    ring.alloc([0u8; 64]);
    assert_eq!(ring.get(Array::<u128, _>::new_in(&ring).freeze()), Some(&[][..]));
    assert_eq!(ring.get(array![in &ring; (); 3].freeze()), Some(&[(); 3][..]));
    assert_eq!(ring.get(String::new_in(&ring).freeze()), Some(""));
}
