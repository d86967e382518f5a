//! `Tlsf` as its users see it. Its model test is beside its source, where the invariants are.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::NonNull;

use allocator_api2::vec::Vec as VecIn;
use mem_alloc::api::{Allocator, Box, Global, Layout};
use mem_alloc::{AllocErrorKind, Buffer, Parent, Tlsf};
use static_assertions::{assert_impl_all, assert_not_impl_any};

assert_impl_all!(Tlsf: Send);
assert_not_impl_any!(Tlsf: Sync);
assert_not_impl_any!(Tlsf<Parent<&'static Tlsf>>: Send);
assert_not_impl_any!(Box<u8, &'static Tlsf>: Send);
assert_not_impl_any!(VecIn<u8, &'static Tlsf>: Send);

/// Runs the body with an empty allocator of `$bytes` on each backing.
macro_rules! on_each_backing {
    ($bytes:expr, |$tlsf:ident| $body:block) => {{
        let $tlsf = &Tlsf::with_capacity($bytes);
        $body
        let mut bytes = std::boxed::Box::new_uninit_slice($bytes + 15);
        let skipped = bytes.as_ptr().addr().wrapping_neg() % 16;
        let $tlsf = &Tlsf::with_backing(Buffer::new(&mut bytes[skipped..][..$bytes]));
        $body
        let $tlsf = &Tlsf::with_backing(Parent::new(Global, $bytes));
        $body
    }};
}

fn layout(size: usize, align: usize) -> Layout {
    Layout::from_size_align(size, align).unwrap()
}

/// A vector with room for exactly `len` bytes, all `fill`.
fn bytes<A: Allocator>(allocator: A, len: usize, fill: u8) -> VecIn<u8, A> {
    let mut bytes = VecIn::with_capacity_in(len, allocator);
    bytes.spare_capacity_mut()[..len].write_copy_of_slice(&vec![fill; len]);
    // SAFETY: those bytes were just written. `resize` would write them one by one, slowly under Miri.
    unsafe { bytes.set_len(len) };
    bytes
}

#[test]
fn a_size_or_alignment_near_the_limit_is_an_error_and_the_allocator_still_works() {
    let most = isize::MAX as usize;
    on_each_backing!(4096, |tlsf| {
        let mut kept = bytes(tlsf, 8, 7);
        for size in [most, most - 15, most - 16, most / 2, Tlsf::MAX_CAPACITY.min(most) - 16] {
            assert_eq!(
                tlsf.try_allocate(layout(size, 1)).unwrap_err().kind(),
                AllocErrorKind::Full
            );
            assert!(tlsf.try_allocate(layout(size & !63, 64)).is_err());
            assert!(kept.try_reserve_exact(size - 8).is_err());
        }
        assert!(tlsf.try_allocate(layout(1, most / 2 + 1)).is_err());
        assert_eq!((&kept[..], *tlsf.alloc_box(1)), (&[7; 8][..], 1));
    });
    assert_eq!(
        Tlsf::try_with_capacity(usize::MAX).unwrap_err().kind(),
        AllocErrorKind::SizeOverflow
    );
}

#[test]
fn a_first_request_is_aligned_even_above_a_page() {
    for align in [32, 4096, 1 << 17] {
        on_each_backing!(1 << 18, |tlsf| {
            let block = tlsf.allocate_zeroed(layout(1024, align)).unwrap();
            assert_eq!(block.addr().get() % align, 0);
        });
    }
}

#[test]
fn a_word_is_aligned_after_odd_sizes() {
    on_each_backing!(256, |tlsf| {
        let _three = tlsf.alloc_box([0u8; 3]);
        drop(tlsf.alloc_box([0u8; 5]));
        assert!(NonNull::from(&*tlsf.alloc_box(0u64)).is_aligned());
    });
}

#[test]
#[cfg_attr(target_family = "wasm", ignore = "needs threads")]
fn a_block_of_no_bytes_is_aligned_and_needs_no_memory() {
    on_each_backing!(0, |tlsf| {
        assert_eq!(tlsf.try_allocate(layout(0, 1 << 20)).unwrap().addr().get() % (1 << 20), 0);
        drop(tlsf.alloc_box(()));
        assert_eq!(tlsf.try_alloc_box(1u8).unwrap_err().kind(), AllocErrorKind::Full);
    });
    let threads = [(); 2].map(|()| {
        std::thread::spawn(|| {
            let tlsf = Tlsf::with_capacity(64);
            let _unit = tlsf.alloc_box(());
            tlsf.stats().used
        })
    });
    assert_eq!(threads.map(|thread| thread.join().unwrap()), [0, 0]);
}

#[test]
fn a_block_grows_in_place_into_the_top_a_hole_and_blocks_just_freed() {
    on_each_backing!(1 << 14, |tlsf| {
        let mut grown = bytes(tlsf, 10, 1);
        let address = grown.as_ptr();
        grown.reserve_exact(90);
        let freed = [100, 3000, 100].map(|len| bytes(tlsf, len, 2));
        let fence = bytes(tlsf, 10, 3);
        drop(freed);
        grown.reserve_exact(3290);
        assert_eq!((grown.as_ptr(), &grown[..], &fence[..]), (address, &[1; 10][..], &[3; 10][..]));
    });
}

#[test]
fn a_grow_that_moves_copies_the_old_size_only() {
    on_each_backing!(4096, |tlsf| {
        let (old, new) = (layout(15, 1), layout(1000, 1));
        drop(bytes(tlsf, 4000, 9));
        let block = tlsf.allocate_zeroed(old).unwrap().cast();
        let _fence = bytes(tlsf, 15, 5);
        // SAFETY: the block is live, and every byte of the backing that it moves to was written.
        let grown = unsafe { tlsf.grow(block, old, new).unwrap().as_ref() };
        assert_ne!(grown.as_ptr(), block.as_ptr());
        let freed = if cfg!(feature = "debug-checks") { 0xDD } else { 9 };
        assert_eq!((&grown[..15], &grown[15..]), (&[0; 15][..], &[freed; 985][..]));
    });
}

#[test]
fn a_zeroed_grow_keeps_the_old_bytes_and_zeroes_the_rest() {
    on_each_backing!(4096, |tlsf| {
        drop(bytes(tlsf, 4000, 9));
        let (block, _) = Box::into_raw_with_allocator(tlsf.alloc_box([4u8; 5]));
        let block = NonNull::new(block).unwrap().cast();
        // SAFETY: the block is live, and the call initialises all of the new one.
        let grown =
            unsafe { tlsf.grow_zeroed(block, layout(5, 1), layout(99, 1)).unwrap().as_ref() };
        assert_eq!((&grown[..5], &grown[5..]), (&[4; 5][..], &[0; 94][..]));
    });
}

#[test]
fn a_shrink_keeps_its_place_and_contents_and_frees_the_rest() {
    on_each_backing!(4096, |tlsf| {
        for (old, new) in [(1, 1), (33, 16), (2001, 1000)] {
            let mut shrunk = bytes(tlsf, old, 6);
            let address = shrunk.as_ptr();
            shrunk.truncate(new);
            shrunk.shrink_to_fit();
            assert_eq!((shrunk.as_ptr(), &shrunk[..]), (address, &vec![6; new][..]));
            assert_eq!(tlsf.stats().used, (new + 1).next_multiple_of(16));
        }
    });
}

#[test]
fn a_vector_aligned_to_256_keeps_its_contents_and_alignment() {
    #[repr(align(256))]
    struct Wide(usize);
    on_each_backing!(1 << 16, |tlsf| {
        let (mut wide, mut fences) = (VecIn::new_in(tlsf), Vec::new());
        for len in [1, 9, 3, 20, 2, 0, 30] {
            wide.truncate(len);
            wide.shrink_to_fit();
            fences.push(bytes(tlsf, 300, 0));
            wide.extend((wide.len()..len).map(Wide));
            assert!(wide.as_ptr().is_aligned() && wide.iter().map(|wide| wide.0).eq(0..len));
        }
    });
}

#[test]
#[cfg_attr(panic = "abort", ignore = "needs unwinding")]
fn an_error_tells_full_from_fragmented_and_gives_the_value_back() {
    let tlsf = Tlsf::with_capacity(16 + 8 * 64).named("meshes");
    let mut boxes: Vec<_> = (0..8).map(|_| Some(tlsf.alloc_box([0u8; 63]))).collect();
    let full = r#"TLSF allocator "meshes" is full: asked for 4 bytes aligned to 4, 0 of 528 left"#;
    let error = tlsf.try_alloc_box(7u32).unwrap_err();
    assert_eq!((error.to_string().as_str(), error.into_value()), (full, 7));
    let panic = catch_unwind(AssertUnwindSafe(|| tlsf.alloc_box(7u32))).unwrap_err();
    assert_eq!(panic.downcast_ref::<String>().unwrap(), full);

    boxes.iter_mut().step_by(2).for_each(|slot| *slot = None);
    let error = tlsf.try_allocate(layout(100, 1)).unwrap_err();
    assert_eq!((error.kind(), error.left()), (AllocErrorKind::Fragmented, 256));
}

#[test]
fn blocks_just_freed_are_merged_before_a_request_is_refused() {
    on_each_backing!(16 + 9 * 64, |tlsf| {
        let mut blocks: Vec<_> = (0..9).map(|_| bytes(tlsf, 63, 0)).collect();
        blocks.truncate(1);
        assert!(tlsf.try_allocate(layout(8 * 64 - 1, 16)).is_ok());
    });
}

#[test]
fn a_large_request_merges_blocks_just_freed_before_it_takes_from_the_top() {
    let tlsf = Tlsf::with_capacity(1 << 20);
    let freed: Vec<_> = (0..4).map(|_| bytes(&tlsf, 1023, 0)).collect();
    let (first, _last) = (freed[0].as_ptr(), bytes(&tlsf, 1, 0));
    drop(freed);
    assert_eq!(bytes(&tlsf, 4095, 0).as_ptr(), first);
}

#[test]
fn the_limit_is_exact_and_an_emptied_allocator_gives_it_all() {
    for capacity in [33, 47, 48, 1000, 70_001] {
        on_each_backing!(capacity, |tlsf| {
            assert_eq!(tlsf.stats().capacity, capacity);
            assert_eq!(
                tlsf.try_allocate(layout(capacity, 1)).unwrap_err().kind(),
                AllocErrorKind::Full
            );
            let most = if cfg!(miri) { 5 } else { 100 };
            let boxes = std::iter::from_fn(|| tlsf.try_alloc_box(1u8).ok()).take(most);
            drop(boxes.collect::<Vec<_>>());
            assert!(tlsf.try_allocate(layout(capacity - Tlsf::OVERHEAD, 16)).is_ok());
            assert!(tlsf.stats().peak <= capacity);
        });
    }
}

#[test]
#[cfg_attr(panic = "abort", ignore = "needs unwinding")]
fn a_box_drops_its_value_once_and_a_panic_there_leaves_the_allocator_whole() {
    struct Bomb<'a>(&'a Cell<u32>);
    impl Drop for Bomb<'_> {
        fn drop(&mut self) {
            self.0.set(self.0.get() + 1);
            panic!("in drop");
        }
    }
    on_each_backing!(64, |tlsf| {
        let drops = Cell::new(0);
        let bomb = tlsf.alloc_box(Bomb(&drops));
        assert!(catch_unwind(AssertUnwindSafe(|| drop(bomb))).is_err());
        assert_eq!((drops.get(), *tlsf.alloc_box(2)), (1, 2));
    });
}

#[test]
fn it_serves_as_the_parent_of_another() {
    let parent = Tlsf::new();
    let child = Tlsf::with_backing(Parent::new(&parent, 4096));
    assert_eq!(*child.alloc_box(3), 3);
    drop(child);
    assert_eq!((parent.stats().used, parent.stats().peak), (0, 4096 + 16));
}

#[test]
fn a_request_takes_a_hole_though_the_top_has_room() {
    for (hole, request) in [(100, 50), (5000, 50), (5000, 3000)] {
        let mut tlsf = Tlsf::with_backing(Parent::new(Global, 1 << 20));
        let freed = bytes(&tlsf, hole, 0);
        let start = freed.as_ptr();
        std::mem::forget(tlsf.alloc_box(0u8));
        drop(freed);
        // This merges the block that was just freed.
        tlsf.trim(0);
        assert_eq!(bytes(&tlsf, request, 0).as_ptr(), start);
    }
}
