//! A pool that grows in another allocator.

use std::alloc::Layout;
use std::ptr::NonNull;
use std::sync::{Arc, Mutex};

use mem_alloc::api::{Allocator, Global, Refused};
use mem_alloc::{AllocErrorKind, Pool, Tlsf};
use test_support::{Random, heap_calls, seed};

use crate::pool_twins::{Call, play};

#[test]
fn it_gives_the_keys_of_any_other_pool() {
    let (mut growing, mut fixed) = (Pool::new_in(Global), Pool::with_capacity(1000));
    let (mut keys, mut random) = ([Vec::new(), Vec::new()], Random::new(seed(1)));
    for _ in 0..if cfg!(miri) { 50 } else { 1000 } {
        let call = Call::any(&mut random);
        play(&mut growing, &mut keys[0], Box::new, call);
        play(&mut fixed, &mut keys[1], Box::new, call);
    }
    assert_eq!(format!("{growing:?} {:?}", keys[0]), format!("{fixed:?} {:?}", keys[1]));
}

#[test]
fn over_aligned_and_zero_sized_values_move_with_it() {
    #[repr(align(256))]
    struct OverAligned(usize);

    let (mut aligned, mut empty) = (Pool::new_in(Global), Pool::new_in(Global));
    for number in 0..70 {
        aligned.insert(OverAligned(number));
        empty.insert(());
        assert!(aligned.values().all(|value| std::ptr::from_ref(value).is_aligned()));
    }
    assert!(aligned.values().map(|value| value.0).eq(0..70) && empty.iter().count() == 70);
}

#[test]
fn a_refusal_gives_the_value_back_and_the_pool_still_works() {
    let parent = Tlsf::with_capacity(8192);
    let mut pool = Pool::new_in(&parent);
    let keys = Vec::from_iter((0u64..).map_while(|number| pool.try_insert(number).ok()));
    let refusal = pool.try_insert(7).unwrap_err();
    assert_eq!((refusal.kind(), refusal.into_value()), (AllocErrorKind::BackingRefused, 7));
    assert!(keys.len() >= 64 && keys.iter().all(|&key| pool[key] == key.index() as u64));
    pool.remove(keys[3]);
    assert_eq!(pool.insert(7).index(), 3);
    drop(pool);
    assert_eq!(parent.stats().used, 0);
}

#[test]
fn reserving_grows_once_and_a_size_that_overflows_is_an_error() {
    let mut pool = Pool::new_in(Global);
    let first = pool.insert(0u64);
    for additional in [usize::MAX, usize::MAX / 8 + 1, isize::MAX as usize] {
        assert_eq!(pool.try_reserve(additional).unwrap_err().kind(), AllocErrorKind::SizeOverflow);
    }
    pool.reserve(100);
    let before = (heap_calls(), &raw const pool[first]);
    pool.reserve(pool.capacity() - 1);
    (0..100).for_each(|number| _ = pool.insert(number));
    assert_eq!((heap_calls(), &raw const pool[first]), before);

    let mut fixed = Pool::<u8, _>::with_capacity_in(4, Global);
    assert_eq!([4, 5].map(|more| fixed.try_reserve(more).is_ok()), [true, false]);
}

/// Its clone is another allocator, and it frees only its own blocks.
#[derive(Default)]
struct Jealous(Arc<Mutex<Vec<usize>>>);

impl Clone for Jealous {
    fn clone(&self) -> Self {
        Self::default()
    }
}

// SAFETY: every call goes to the global allocator.
unsafe impl Allocator for Jealous {
    fn allocate(&self, layout: Layout) -> Result<NonNull<[u8]>, Refused> {
        Global.allocate(layout).inspect(|block| self.0.lock().unwrap().push(block.addr().get()))
    }

    unsafe fn deallocate(&self, block: NonNull<u8>, layout: Layout) {
        let mut own = self.0.lock().unwrap();
        let at = own.iter().position(|&it| it == block.addr().get()).expect("the block is ours");
        own.swap_remove(at);
        // SAFETY: the caller's promise.
        unsafe { Global.deallocate(block, layout) }
    }
}

#[test]
fn each_block_goes_back_to_its_own_allocator_though_a_clone_of_that_is_another() {
    let allocator = Jealous::default();
    let blocks = Arc::clone(&allocator.0);
    let mut pool = Pool::new_in(allocator);
    let key = pool.insert(0);
    let mut clone = pool.clone();
    (1..40).for_each(|number| _ = clone.insert(number));
    pool.clone_from(&clone);
    drop(clone);
    assert_eq!((pool[key], pool.len(), blocks.lock().unwrap().len()), (0, 40, 1));
    drop(pool);
    assert!(blocks.lock().unwrap().is_empty());
}
