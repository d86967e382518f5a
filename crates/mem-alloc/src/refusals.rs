//! Every user of the page layer, on a system that refuses each of its calls in turn. An error must
//! come back, and whatever was stored must stay.

use core::alloc::Layout;
use std::vec::Vec;

use crate::api::Allocator;
use crate::backing::Column;
use crate::os::faults::{at_every_call, count_calls};
use crate::pages::Owner;
use crate::{BlockPool, DoubleStack, FrameRing, Pool, Stack, Tlsf, Virtual};

const BLOCK: Layout = Layout::new::<[u8; 100 << 10]>();

/// Never a warm reservation, which would need no call.
fn backing() -> Option<Virtual> {
    Virtual::reserve(3 << 20, crate::pages::Contents::Zeroes).ok()
}

/// Takes what blocks it can, checks that they all keep their ends, and frees them.
fn fill(allocator: impl Allocator) {
    let blocks = Vec::from_iter((0..8).flat_map(|_| allocator.allocate(BLOCK)));
    let ends = |nth: usize| {
        [0, BLOCK.size() - 1].map(|at| blocks[nth].cast::<u8>().as_ptr().wrapping_add(at))
    };
    // SAFETY: each block is live, and has this layout, until it is freed.
    unsafe {
        (0..blocks.len()).for_each(|nth| ends(nth).iter().for_each(|end| end.write(nth as u8)));
        assert!((0..blocks.len()).all(|nth| ends(nth).iter().all(|end| end.read() == nth as u8)));
        blocks.iter().rev().for_each(|block| allocator.deallocate(block.cast(), BLOCK));
    }
}

macro_rules! survives {
    ($name:ident, |$backing:ident| $make:expr, |$it:ident| $use:expr) => {
        #[test]
        fn $name() {
            let calls = at_every_call(|| {
                let Some($backing) = backing() else { return };
                let mut $it = $make;
                for _ in 0..2 {
                    $use;
                    $it.trim(usize::MAX);
                    assert!($it.stats().used <= $it.stats().committed);
                }
            });
            assert!(calls >= 6, "{calls}");
        }
    };
}

survives!(a_stack, |backing| Stack::with_backing(backing), |stack| (fill(&stack), stack.reset()));
survives!(a_ring, |backing| FrameRing::<2>::with_backing(backing), |ring| (
    fill(&ring),
    ring.flip()
));
survives!(a_tlsf, |backing| Tlsf::with_backing(backing), |tlsf| fill(&tlsf));
survives!(a_block_pool, |backing| BlockPool::with_backing(BLOCK, backing), |pool| fill(&pool));
#[cfg(target_has_atomic = "64")]
survives!(a_sync_pool, |backing| crate::SyncPool::with_backing(BLOCK, backing), |pool| fill(&pool));
survives!(a_double_stack, |backing| DoubleStack::with_backing(backing), |stack| {
    let (bottom, top) = stack.split();
    (fill(&top), fill(&bottom))
});
survives!(a_pool, |backing| Pool::<[u8; 4096]>::with_backing(backing), |pool| {
    let insert = |nth| match pool.try_insert([nth; 4096]) {
        Ok(key) => Some((key, nth)),
        Err(error) => (assert_eq!(error.into_value(), [nth; 4096]), None).1,
    };
    let keys = Vec::from_iter((0..100).filter_map(insert));
    assert!(keys.into_iter().all(|(key, nth)| pool.remove(key) == Some([nth; 4096])));
});

#[test]
fn a_column() {
    let calls = at_every_call(|| {
        let Ok(mut column) = Column::<usize>::try_new(1 << 20, Owner::TRACKER) else { return };
        for len in [10_000, 30_000, 60_000] {
            let old = column.len();
            assert_eq!(column.grow_to(len, |at| at), column.len() != old);
            column.truncate(column.len() / 2);
            column.trim(usize::MAX);
            assert!(column.iter().enumerate().step_by(100).all(|(at, &value)| at == value));
        }
    });
    assert!(calls >= 6, "{calls}");
}

/// The pool's last page is shared with another column, and the others' is cut short by their size.
#[test]
fn filling_and_emptying_an_allocator_of_any_size_comes_to_need_no_call() {
    const COUNT: usize = 301;
    type Value = [u8; 10_001];
    let mut pool = Pool::<Value>::with_capacity(COUNT);
    let blocks = BlockPool::with_capacity(Layout::new::<Value>(), COUNT);
    let tlsf = Tlsf::with_capacity(COUNT * size_of::<Value>() + 100);
    let mut frame = || {
        while pool.try_insert([1; _]).is_ok() {}
        pool.clear();
        let (layout, allocators): (_, [&dyn Allocator; 2]) =
            (Layout::new::<Value>(), [&&blocks, &&tlsf]);
        for allocator in allocators {
            let taken = Vec::from_iter(core::iter::from_fn(|| allocator.allocate(layout).ok()));
            // SAFETY: each block is live, and has this layout.
            taken.iter().for_each(|block| unsafe { allocator.deallocate(block.cast(), layout) });
        }
    };
    // Another test's trim, or a long pause, can take the idle pages between two frames.
    assert!((0..100).any(|_| count_calls(&mut frame) == 0));
}

#[test]
fn a_table_that_takes_back_its_own_pages_in_each_frame_does_not_ask_about_huge_ones() {
    let layout = Layout::new::<[u8; 16 << 10]>();
    let test = || {
        let tlsf = Tlsf::with_capacity(16 << 20);
        let frame = || {
            let blocks = [(); 500].map(|()| (&tlsf).allocate_zeroed(layout).unwrap());
            // SAFETY: each block is live, and has this layout.
            blocks.iter().for_each(|block| unsafe { (&tlsf).deallocate(block.cast(), layout) });
        };
        assert_eq!([(); 4].map(|()| count_calls(frame))[2..], [0; 2]);
    };
    // With the clock stopped, all growth is a burst.
    test_support::alone(|| crate::pages::with_clock_stopped(test));
}
