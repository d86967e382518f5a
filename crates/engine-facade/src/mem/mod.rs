//! An owned allocator for containers that are stored.
//!
//! Invariants:
//! 1. All clones of a `Mem` share one account, and an account never changes its source.
//! 2. A level's stack is reset or dropped only when no `Mem` of it is alive and none of its blocks
//!    is live.

mod default;
mod holders;
mod level;
mod shared_stack;

use std::alloc::Layout;
use std::fmt;
use std::ptr::NonNull;
use std::sync::Arc;

pub use level::{Level, UnloadError};
use mem_alloc::api::{Allocator, Global, Refused};
use mem_alloc::internal::or_panic;
use mem_track::internal::{Counters, is_global_uncounted};
use mem_track::{OwnedTag, Tag, TagError, Tagged, Usage};
use shared_stack::SharedStack;
pub(crate) use shared_stack::searches;

/// The allocator for containers that a subsystem or a level stores. It has no lifetime, so it fits
/// in any struct. It is one pointer wide, and counts its bytes under a name.
///
/// An [`Engine`](crate::Engine) gives each subsystem its own, which takes its blocks from the
/// global allocator. [`Level::mem`] gives one that takes them from a level. Clones share one count,
/// and the memory lasts at least as long as any of them.
///
/// For data that is needed only in this frame or the next, the [`Frame`](crate::Frame) is faster.
///
/// ```
/// use engine_facade::{Mem, collections::Array};
///
/// let mem = Mem::new("scores");
/// let scores: Array<u32, Mem> = Array::with_capacity_in(100, mem.clone());
/// assert_eq!(mem.usage().live, 400);
/// drop(scores);
/// assert_eq!((mem.usage().live, mem.usage().peak), (0, 400));
/// ```
#[derive(Clone)]
pub struct Mem(Arc<Account>);

static_assertions::assert_eq_size!(Option<Mem>, usize);
static_assertions::assert_impl_all!(Mem: Send, Sync);

struct Account {
    tag: OwnedTag,
    counters: Counters,
    source: Source,
}

/// Where an account's blocks come from.
enum Source {
    /// The global allocator, which a `Tracked` counts under the tag that is entered.
    Tracked,
    /// The global allocator with no `Tracked`, so the `Mem` counts under its tag by itself.
    Untracked,
    Level(Arc<SharedStack>),
}

impl Source {
    fn global() -> Self {
        if is_global_uncounted() { Self::Untracked } else { Self::Tracked }
    }
}

impl Drop for Account {
    fn drop(&mut self) {
        // A block can be leaked without its `Mem`. It then keeps the level's memory for good (2).
        if self.counters.usage().live != 0 {
            std::mem::forget(std::mem::replace(&mut self.source, Source::Untracked));
        }
    }
}

impl Mem {
    /// A new account on the global allocator. The name is copied, and is kept as by an
    /// [`OwnedTag`], so it may be one that comes and goes.
    ///
    /// # Panics
    ///
    /// If the name is new and [`Tag::MAX_NAMES`] tags are in use.
    #[must_use]
    #[track_caller]
    pub fn new(name: impl AsRef<str>) -> Self {
        or_panic(Self::try_new(name))
    }

    /// As [`new`](Self::new), but a refusal is an error.
    pub fn try_new(name: impl AsRef<str>) -> Result<Self, TagError> {
        Ok(Self::with_source(OwnedTag::try_new(name)?, Source::global()))
    }

    fn with_source(tag: OwnedTag, source: Source) -> Self {
        Self(Arc::new(Account { tag, counters: Counters::default(), source }))
    }

    /// The name that it was made with. As with [`Tag::name`], one copy of that text then stays for
    /// the rest of the process. To print a name without that, format the [`tag`](Self::tag).
    #[must_use]
    pub fn name(&self) -> &'static str {
        self.tag().name()
    }

    /// The tag of this name, on which a budget can be set. This `Mem`'s blocks count there, with
    /// or without [`Tracked`](crate::Tracked).
    #[inline]
    #[must_use]
    pub fn tag(&self) -> Tag {
        *self.0.tag
    }

    /// What this `Mem` and its clones hold.
    #[must_use]
    pub fn usage(&self) -> Usage {
        self.0.counters.usage()
    }

    /// Counts a block that went from `old_size` to `new`'s size, if it did. The result is cut to
    /// that size, so that the caller frees what was counted.
    #[inline]
    fn count(&self, block: BlockResult, old_size: usize, new: Layout) -> BlockResult {
        let block = block.inspect_err(|_| {
            if let Source::Level(level) = &self.0.source {
                level.explain_refusal(self.0.tag.name(), new);
            }
        })?;
        self.0.counters.resized(old_size, new.size());
        Ok(NonNull::slice_from_raw_parts(block.cast(), new.size()))
    }
}

type BlockResult = Result<NonNull<[u8]>, Refused>;

/// Calls a method of the account's source.
macro_rules! on_source {
    ($mem:ident.$method:ident($($argument:expr),*)) => {
        match &$mem.0.source {
            Source::Tracked => $mem.tag().scope(|| Global.$method($($argument),*)),
            Source::Untracked => Tagged::new($mem.tag(), Global).$method($($argument),*),
            Source::Level(level) => {
                level.with(|stack| Tagged::new($mem.tag(), stack).$method($($argument),*))
            }
        }
    };
}

// SAFETY: every call from every clone goes to the same source (1), whose blocks stay valid until
// they are freed (2). The lock keeps a level's stack to one thread at a time.
unsafe impl Allocator for Mem {
    #[inline]
    fn allocate(&self, layout: Layout) -> BlockResult {
        self.count(on_source!(self.allocate(layout)), 0, layout)
    }

    #[inline]
    fn allocate_zeroed(&self, layout: Layout) -> BlockResult {
        self.count(on_source!(self.allocate_zeroed(layout)), 0, layout)
    }

    #[inline]
    unsafe fn deallocate(&self, block: NonNull<u8>, layout: Layout) {
        // SAFETY: the caller's promise, passed to the source that made the block (1).
        unsafe { on_source!(self.deallocate(block, layout)) };
        self.0.counters.freed(layout.size());
    }

    #[inline]
    unsafe fn grow(&self, block: NonNull<u8>, old: Layout, new: Layout) -> BlockResult {
        // SAFETY: the caller's promise, passed to the source that made the block (1).
        self.count(unsafe { on_source!(self.grow(block, old, new)) }, old.size(), new)
    }

    #[inline]
    unsafe fn grow_zeroed(&self, block: NonNull<u8>, old: Layout, new: Layout) -> BlockResult {
        // SAFETY: the caller's promise, passed to the source that made the block (1).
        self.count(unsafe { on_source!(self.grow_zeroed(block, old, new)) }, old.size(), new)
    }

    #[inline]
    unsafe fn shrink(&self, block: NonNull<u8>, old: Layout, new: Layout) -> BlockResult {
        // SAFETY: the caller's promise, passed to the source that made the block (1).
        self.count(unsafe { on_source!(self.shrink(block, old, new)) }, old.size(), new)
    }
}

// SAFETY: clones of one account have one source (1).
unsafe impl collections::SameAllocator for Mem {
    fn is_same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl fmt::Debug for Mem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Mem")
            .field("name", &self.0.tag.name())
            .field("usage", &self.usage())
            .finish()
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Weak;

    use super::*;

    fn stack_of(mem: &Mem) -> Weak<SharedStack> {
        let Source::Level(stack) = &mem.0.source else { panic!("it is not a level's") };
        Arc::downgrade(stack)
    }

    #[test]
    fn a_levels_memory_goes_with_its_last_mem() {
        let mem = Level::with_capacity(64).mem("tidy");
        let stack = stack_of(&mem);
        drop(collections::Array::from_elem_in(0u8, 1, mem));
        assert_eq!(stack.strong_count(), 0);
    }

    #[test]
    fn a_block_that_outlives_its_level_and_every_mem_keeps_the_memory() {
        let mem = Level::with_capacity(64).mem("leaky");
        let (stack, block) = (stack_of(&mem), mem.allocate_zeroed(Layout::new::<u64>()).unwrap());
        drop(mem);
        assert_eq!(stack.strong_count(), 1);
        // SAFETY: the block was never freed, and its stack is alive.
        assert_eq!(unsafe { block.as_ref() }, [0; 8]);
        let stack = Arc::into_raw(stack.upgrade().unwrap());
        // SAFETY: one count is ours, and the account forgot the other. Leak checkers would see it.
        (0..2).for_each(|_| unsafe { Arc::decrement_strong_count(stack) });
    }
}
