//! `Aligned` over a parent that aligns nothing.

use std::alloc::Layout;
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::ptr::NonNull;

use mem_alloc::api::{Allocator, Global, Refused};
use mem_alloc::{Aligned, Stack};
use proptest::prelude::*;
use proptest::sample::Index;

static_assertions::assert_impl_all!(Aligned<Global>: Send);
static_assertions::assert_not_impl_any!(Aligned<Global>: Sync, Clone);
static_assertions::assert_not_impl_any!(Aligned<&'static Stack>: Send);

fn layout(size: usize, align: usize) -> Layout {
    Layout::from_size_align(size, align).unwrap()
}

/// Gives odd addresses only, and checks that each block comes back as it went out.
#[derive(Default)]
struct Odd {
    /// By the address that was given out: the heap's block, and the size asked for.
    live: RefCell<BTreeMap<usize, (NonNull<u8>, usize)>>,
    refuses: Cell<bool>,
}

impl Odd {
    fn holds(&self, block: &Block) -> bool {
        let (live, start) = (self.live.borrow(), block.start.addr().get());
        let before = live.range(..=start).next_back();
        before.is_some_and(|(first, (_, size))| start + block.layout.size() <= first + size)
    }
}

// SAFETY: each block is the end of a heap block of its own.
unsafe impl Allocator for Odd {
    fn allocate(&self, asked: Layout) -> Result<NonNull<[u8]>, Refused> {
        assert_eq!(asked.align(), 1);
        if self.refuses.get() || asked.size() > 1 << 20 {
            return Err(Refused);
        }
        let whole = Global.allocate(layout(asked.size() + 1, 2))?.cast::<u8>();
        // SAFETY: the heap block has one byte more.
        let block = unsafe { whole.add(1) };
        self.live.borrow_mut().insert(block.addr().get(), (whole, asked.size()));
        Ok(NonNull::slice_from_raw_parts(block, asked.size()))
    }

    unsafe fn deallocate(&self, block: NonNull<u8>, asked: Layout) {
        let (whole, size) = self.live.borrow_mut().remove(&block.addr().get()).unwrap();
        assert_eq!(asked, layout(size, 1));
        // SAFETY: this is the heap block and its layout.
        unsafe { Global.deallocate(whole, layout(size + 1, 2)) }
    }
}

#[derive(Clone, Copy)]
struct Block {
    start: NonNull<u8>,
    layout: Layout,
    fill: u8,
}

impl Block {
    fn starts_with(&self, len: usize, fill: u8) -> bool {
        // SAFETY: callers name only bytes of a live block that were written.
        let bytes = unsafe { std::slice::from_raw_parts(self.start.as_ptr(), len) };
        bytes == vec![fill; len]
    }
}

#[derive(Clone, Copy, Debug)]
enum Call {
    Allocate,
    Resize(Index),
    Free(Index),
}

fn calls() -> impl Strategy<Value = Vec<(Call, Layout, bool)>> {
    let call = prop_oneof![
        2 => Just(Call::Allocate),
        1 => any::<Index>().prop_map(Call::Resize),
        1 => any::<Index>().prop_map(Call::Free),
    ];
    let size = prop_oneof![1 => Just(0usize), 7 => 1..80usize];
    let layouts = (size, 0..14).prop_map(|(size, shift)| layout(size, 1usize << shift));
    let most = if cfg!(miri) { 30 } else { 400 };
    prop::collection::vec((call, layouts, prop::bool::weighted(0.1)), 0..most)
}

proptest! {
    #![proptest_config(test_support::config(64))]

    #[test]
    fn blocks_are_aligned_keep_their_bytes_and_all_go_back(calls in calls()) {
        let (aligned, mut live) = (Aligned::new(Odd::default(), 1), Vec::<Block>::new());
        for (turn, (call, layout, refuses)) in calls.into_iter().enumerate() {
            aligned.parent().refuses.set(refuses);
            let (result, old) = match call {
                Call::Free(index) if !live.is_empty() => {
                    let old = live.swap_remove(index.index(live.len()));
                    assert!(old.starts_with(old.layout.size(), old.fill));
                    // SAFETY: the block is live and has this layout.
                    unsafe { aligned.deallocate(old.start, old.layout) };
                    continue;
                }
                Call::Resize(index) if !live.is_empty() => {
                    let old = live.swap_remove(index.index(live.len()));
                    let grows = layout.size() >= old.layout.size();
                    let resize = if grows { Aligned::grow } else { Aligned::shrink };
                    // SAFETY: the block is live, has this layout, and the sizes are in order.
                    (unsafe { resize(&aligned, old.start, old.layout, layout) }, Some(old))
                }
                _ => (aligned.allocate(layout), None),
            };
            let Ok(start) = result else {
                assert!(refuses);
                live.extend(old);
                continue;
            };
            let new = Block { start: start.cast(), layout, fill: turn as u8 };
            assert!(start.addr().get().is_multiple_of(layout.align()));
            assert!(layout.size() == 0 || aligned.parent().holds(&new));
            let kept = |old: Block| new.starts_with(old.layout.size().min(layout.size()), old.fill);
            assert!(old.is_none_or(kept));
            // SAFETY: the block is ours and has that many bytes.
            unsafe { new.start.write_bytes(new.fill, layout.size()) };
            live.push(new);
        }
        for block in live {
            assert!(block.starts_with(block.layout.size(), block.fill));
            // SAFETY: the block is live and has this layout.
            unsafe { aligned.deallocate(block.start, block.layout) };
        }
        assert!(aligned.parent().live.borrow().is_empty());
    }
}

#[test]
fn size_that_overflows_with_its_padding_is_refused() {
    const LARGEST: usize = isize::MAX as usize;
    let aligned = Aligned::new(Odd::default(), 1);
    for huge in [layout(LARGEST - 1, 2), layout(LARGEST - 63, 64), layout(1, LARGEST / 2 + 1)] {
        assert!(aligned.allocate(huge).is_err());
    }
}

#[test]
fn request_that_the_parent_can_align_costs_nothing_more_and_grows_in_place() {
    let stack = Stack::with_capacity(64);
    let mut numbers = allocator_api2::vec::Vec::new_in(Aligned::new(&stack, 8));
    (0..8u64).for_each(|number| numbers.push(number));
    assert_eq!((numbers.iter().sum::<u64>(), stack.stats().used), (28, 64));
}

#[test]
#[should_panic = "an alignment must be a power of two"]
fn parent_alignment_must_be_a_power_of_two() {
    let _ = Aligned::new(Global, 24);
}
