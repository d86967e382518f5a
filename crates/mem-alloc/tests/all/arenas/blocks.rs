//! Sizes, alignments and limits.

use std::alloc::Layout;
use std::iter::repeat_n;
use std::rc::Rc;

use allocator_api2::vec::Vec;
use mem_alloc::api::{Allocator, Box};
use mem_alloc::{AllocErrorKind, ArenaBox, FrameRing, Scope, Stack};
use static_assertions::{assert_impl_all, assert_not_impl_any};

use super::every::{every_arena, every_upward_arena};

assert_not_impl_any!(Vec<u8, &'static Stack>: Send, Sync);
assert_not_impl_any!(Vec<u8, &'static Scope<'static, 'static>>: Send, Sync);
assert_not_impl_any!(Vec<u8, &'static FrameRing>: Send, Sync);
assert_not_impl_any!(ArenaBox<'static, Rc<u8>>: Send, Sync);
assert_not_impl_any!(ArenaBox<'static, std::cell::Cell<u8>>: Sync);
assert_impl_all!(ArenaBox<'static, [String]>: Send, Sync);

fn layout(size: usize, align: usize) -> Layout {
    Layout::from_size_align(size, align).unwrap()
}

#[test]
fn huge_sizes_are_refused_and_the_arena_still_works() {
    every_arena!(256, |arena| {
        const LARGEST: usize = isize::MAX as usize;
        let mut bytes = Vec::new_in(arena);
        bytes.push(7u8);
        for huge in [layout(LARGEST, 1), layout(LARGEST - 7, 8), layout(1, LARGEST / 2 + 1)] {
            assert!(arena.allocate(huge).is_err());
        }
        assert!(bytes.try_reserve_exact(LARGEST - 1).is_err());
        let cause = |count| arena.try_alloc_iter(repeat_n(0u64, count)).unwrap_err().kind();
        assert_eq!(cause(LARGEST / 8), AllocErrorKind::Full);
        assert_eq!(cause(LARGEST / 8 + 1), AllocErrorKind::SizeOverflow);
        assert_eq!(cause(usize::MAX / 8 + 2), AllocErrorKind::SizeOverflow);
        assert_eq!(cause(usize::MAX), AllocErrorKind::SizeOverflow);
        assert_eq!((*arena.alloc(9u8), bytes[0], arena.stats().used), (9, 7, 16));
    });
}

#[test]
fn first_request_is_aligned_also_above_a_page() {
    const WIDEST: usize = 128 << 10;
    every_arena!(1024 + WIDEST, |arena| {
        for align in [32, WIDEST] {
            let block = arena.allocate(layout(1024, align)).unwrap().cast::<u8>();
            assert!(block.addr().get().is_multiple_of(align));
            // SAFETY: the block is ours and has this layout.
            unsafe {
                block.write_bytes(1, 1024);
                arena.deallocate(block, layout(1024, align));
            }
        }
    });
}

#[test]
fn typed_calls_align_values_wider_than_a_page() {
    #[repr(align(8192))]
    struct Page(u8);
    every_arena!(3 * 8192, |arena| {
        arena.alloc(1u8);
        let page = arena.alloc(Page(7));
        assert_eq!(((&raw const *page).addr() % 8192, page.0), (0, 7));
    });
}

#[test]
fn value_is_aligned_after_an_odd_block_is_freed() {
    every_arena!(64, |arena| {
        let three = Box::new_in([3u8; 3], arena);
        drop(Box::new_in([5u8; 5], arena));
        assert!((&raw const *arena.alloc(u64::MAX)).is_aligned());
        assert_eq!((*three, arena.stats().used), ([3; 3], 16));
    });
}

#[test]
fn zero_sized_blocks_need_no_room_at_any_alignment() {
    #[repr(align(4096))]
    struct Nothing;
    every_arena!(0, |arena| {
        for align in
            (0..usize::BITS - 1).step_by(if cfg!(miri) { 31 } else { 1 }).map(|shift| 1 << shift)
        {
            let block = arena.allocate(layout(0, align)).unwrap().cast::<u8>();
            assert!(block.addr().get().is_multiple_of(align));
            // SAFETY: the block is ours and has this layout; a failed grow leaves it so.
            unsafe {
                assert!(arena.grow(block, layout(0, align), layout(1, 1)).is_err());
                arena.deallocate(block, layout(0, align));
            }
        }
        assert_eq!((&raw const *arena.alloc(Nothing)).addr() % 4096, 0);
        assert_eq!(arena.alloc_slice(&[(); usize::MAX]).len(), usize::MAX);
        assert_eq!(arena.alloc_fmt(format_args!("")), "");
        assert_eq!(arena.try_alloc(1u8).unwrap_err().kind(), AllocErrorKind::Full);
    });
}

/// ThreadSanitizer and Miri see a write to anything that empty arenas share.
#[test]
#[cfg_attr(target_family = "wasm", ignore = "needs threads")]
fn empty_arenas_on_two_threads_share_nothing() {
    let work = || {
        every_arena!(0, |arena| {
            arena.alloc(());
            drop(Box::new_in((), arena));
            assert_eq!(arena.stats().peak, 0);
        });
    };
    std::thread::scope(|threads| {
        for thread in [threads.spawn(work), threads.spawn(work)] {
            thread.join().unwrap();
        }
    });
}

#[test]
fn grow_that_moves_copies_the_old_size_only() {
    every_arena!(256, |arena| {
        let [block, _neighbour, target] = [(8, 1), (64, 2), (64, 3)].map(|(size, fill)| {
            let block = arena.allocate(layout(size, 1)).unwrap().cast::<u8>();
            // SAFETY: the block is ours and has that many bytes.
            unsafe { block.write_bytes(fill, size) };
            block
        });
        // SAFETY: the blocks have these layouts. The grown one takes the place of the freed one,
        // whose bytes are initialised.
        let grown = unsafe {
            arena.deallocate(target, layout(64, 1));
            let grown = arena.grow(block, layout(8, 1), layout(64, 1)).unwrap();
            assert_eq!(grown.addr(), target.addr());
            grown.as_ref()
        };
        assert_eq!(grown[..8], [1; 8]);
        assert!(!grown[8..].contains(&2));
    });
}

#[test]
fn shrink_keeps_the_contents() {
    every_arena!(256, |arena| {
        for (old, new) in [(1, 1), (3, 1), (9, 4), (33, 16), (33, 17)]
            .into_iter()
            .skip(if cfg!(miri) { 3 } else { 0 })
        {
            let source: [u8; 33] = std::array::from_fn(|index| (index + new) as u8);
            let block = arena.allocate(layout(old, 1)).unwrap().cast::<u8>();
            // SAFETY: the block is ours, has the old layout, and is written in full.
            let shrunk = unsafe {
                block.as_ptr().copy_from(source.as_ptr(), old);
                arena.shrink(block, layout(old, 1), layout(new, 1)).unwrap().as_ref()
            };
            assert_eq!(shrunk, &source[..new]);
        }
    });
}

#[test]
fn last_block_grows_shrinks_and_frees_in_place() {
    const CAPACITY: usize = if cfg!(miri) { 1003 } else { 300_003 };
    every_upward_arena!(CAPACITY, |arena| {
        let mut bytes = Vec::new_in(arena);
        bytes.push(7u8);
        let start = bytes.as_ptr().addr();
        bytes.reserve_exact(CAPACITY - 1);
        assert_eq!((bytes.as_ptr().addr(), arena.stats().used), (start, CAPACITY));
        bytes.shrink_to_fit();
        assert_eq!((bytes.as_ptr().addr(), arena.stats().used, bytes[0]), (start, 8, 7));
        drop(bytes);
        assert_eq!((arena.stats().used, arena.stats().peak), (0, CAPACITY));
    });
}

#[test]
fn capacity_that_is_not_round_is_exact() {
    for capacity in
        [1, 7, 9, 1001, 4097, 70_001].into_iter().step_by(if cfg!(miri) { 4 } else { 1 })
    {
        every_upward_arena!(capacity, |arena| {
            let capacity = arena.stats().capacity;
            assert_eq!(capacity % 2, 1);
            let error = arena.try_alloc_slice(&vec![1u8; capacity + 1]).unwrap_err();
            assert_eq!((error.kind(), error.size()), (AllocErrorKind::Full, capacity + 1));
            assert_eq!((error.left(), arena.stats().used), (capacity, 0));
            assert_eq!(arena.alloc_slice(&vec![1u8; capacity]).len(), capacity);
            assert_eq!(arena.try_alloc(1u8).unwrap_err().left(), 0);
        });
    }
}

#[test]
fn refusal_gives_the_value_back() {
    every_arena!(4, |arena| {
        assert_eq!(arena.try_alloc(5u64).unwrap_err().into_value(), 5);
        assert_eq!(arena.try_alloc_box(String::from("x")).unwrap_err().into_value(), "x");
        assert_eq!(arena.try_alloc_iter(0..9).unwrap_err().into_value(), 0..9);
        assert_eq!(arena.try_alloc_box_iter(0..9).unwrap_err().into_value(), 0..9);
    });
}

#[test]
fn last_block_grows_in_place_to_a_stricter_alignment_that_it_already_has() {
    let stack = &Stack::with_capacity(64);
    let block = stack.allocate(layout(8, 1)).unwrap().cast();
    // SAFETY: the block is ours and has the old layout.
    let grown = unsafe { stack.grow(block, layout(8, 1), layout(64, 8)) };
    assert_eq!(grown.map(|grown| grown.cast()), Ok(block));
}
