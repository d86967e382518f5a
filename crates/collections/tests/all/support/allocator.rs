//! Allocators that check their callers and fail on request.

use std::cell::{Cell, RefCell};
use std::ptr::NonNull;
use std::slice;

use mem_alloc::api::{Allocator, Global, Layout, Refused};

/// Larger requests are refused, as sanitizers abort on huge ones.
const LARGEST_BLOCK: usize = 1 << 24;
const FENCE: [u8; 16] = [0xa5; 16];

/// Moves a block on every grow and shrink. Panics if a block is freed that is not live, or with a
/// layout that does not fit it, and on drop if one was never freed.
#[derive(Debug, Default)]
pub struct TestAllocator {
    blocks: RefCell<Vec<LiveBlock>>,
    calls: Cell<usize>,
    failing_call: Cell<Option<usize>>,
    is_full: Cell<bool>,
    surplus: usize,
    fence: &'static [u8],
}

#[derive(Debug)]
struct LiveBlock {
    start: NonNull<u8>,
    asked: usize,
    given: Layout,
}

impl TestAllocator {
    /// One that returns `surplus` more bytes than it is asked for.
    pub fn generous(surplus: usize) -> Self {
        let mut allocator = Self::default();
        allocator.surplus = surplus;
        allocator
    }

    /// One that also panics if a block was written past its end. That is not the default, since
    /// the fence hides a read past the end from the sanitizers.
    pub fn fenced() -> Self {
        let mut allocator = Self::default();
        allocator.fence = &FENCE;
        allocator
    }

    /// Refuses the `nth` request from now, counting from 0, and no other.
    pub fn fail_at(&self, nth: usize) {
        self.failing_call.set(Some(self.calls() + nth));
    }

    /// Refuses every request while `is_full`, for callers that try again with less.
    pub fn set_full(&self, is_full: bool) {
        self.is_full.set(is_full);
    }

    /// How many times it was asked to allocate, grow or shrink.
    pub fn calls(&self) -> usize {
        self.calls.get()
    }
}

// SAFETY: each block is one of `Global`'s, at least as large as asked, and lives until it is freed.
unsafe impl Allocator for &TestAllocator {
    fn allocate(&self, layout: Layout) -> Result<NonNull<[u8]>, Refused> {
        let call = self.calls.replace(self.calls() + 1);
        let is_failing = self.is_full.get() || self.failing_call.get() == Some(call);
        if is_failing || layout.size() > LARGEST_BLOCK {
            return Err(Refused);
        }
        let size = (layout.size() + self.surplus).max(1);
        let given = Layout::from_size_align(size + self.fence.len(), layout.align()).unwrap();
        let start = Global.allocate(given)?.cast::<u8>();
        // SAFETY: the block has room for the fence after `size` bytes.
        unsafe { start.add(size).as_ptr().copy_from(self.fence.as_ptr(), self.fence.len()) };
        self.blocks.borrow_mut().push(LiveBlock { start, asked: layout.size(), given });
        Ok(NonNull::slice_from_raw_parts(start, size))
    }

    unsafe fn deallocate(&self, start: NonNull<u8>, layout: Layout) {
        let mut blocks = self.blocks.borrow_mut();
        let index = blocks.iter().position(|block| block.start == start).expect("not a live block");
        let block = blocks.swap_remove(index);
        assert_eq!(layout.align(), block.given.align());
        let size = block.given.size() - self.fence.len();
        assert!((block.asked..=size).contains(&layout.size()), "{layout:?} {block:?}");
        // SAFETY: `allocate` wrote the fence there.
        let fence =
            unsafe { slice::from_raw_parts(block.start.add(size).as_ptr(), self.fence.len()) };
        assert_eq!(fence, self.fence, "written past the end of {block:?}");
        // SAFETY: `Global` gave this block for this layout.
        unsafe { Global.deallocate(block.start, block.given) }
    }
}

impl Drop for TestAllocator {
    fn drop(&mut self) {
        let leaked = self.blocks.get_mut();
        assert!(leaked.is_empty() || std::thread::panicking(), "leaked {leaked:?}");
    }
}

/// Panics after it frees a block, if it was told to.
pub struct PanicsOnFree<'a>(pub &'a TestAllocator, pub &'a Cell<bool>);

// SAFETY: every call goes to the one `TestAllocator`.
unsafe impl Allocator for PanicsOnFree<'_> {
    fn allocate(&self, layout: Layout) -> Result<NonNull<[u8]>, Refused> {
        self.0.allocate(layout)
    }

    unsafe fn deallocate(&self, block: NonNull<u8>, layout: Layout) {
        // SAFETY: the block is that allocator's.
        unsafe { self.0.deallocate(block, layout) };
        assert!(!self.1.take(), "told to panic");
    }
}
