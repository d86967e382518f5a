//! A list of the live blocks and their bytes, against which random calls are checked.

use std::alloc::Layout;
use std::ops::Range;
use std::ptr::NonNull;

use mem_alloc::Stats;
use mem_alloc::api::Allocator;
use test_support::Random;

/// What the model needs of an arena. `impl_subject!` writes it.
pub(crate) trait Subject {
    fn allocator(&self) -> impl Allocator;
    fn stats(&self) -> Stats;
    /// Stores `text`, or as much as suits the call, and returns the block.
    fn store(&self, call: Typed, text: &str) -> Option<NonNull<[u8]>>;
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Typed {
    Value,
    With,
    Slice,
    Iter,
    Str,
    Fmt,
}

/// A value that is more aligned than a block's start has to be.
#[repr(C, align(32))]
pub(crate) struct Wide(pub(crate) [u8; 32]);

pub(crate) const SMALL: usize = 3;

macro_rules! impl_subject {
    ([$($generics:tt)*] $arena:ty) => {
        impl<$($generics)*> $crate::arenas::model::Subject for $arena {
            fn allocator(&self) -> impl mem_alloc::api::Allocator {
                self
            }

            fn stats(&self) -> mem_alloc::Stats {
                <$arena>::stats(self)
            }

            fn store(
                &self,
                call: $crate::arenas::model::Typed,
                text: &str,
            ) -> Option<std::ptr::NonNull<[u8]>> {
                use $crate::arenas::model::{SMALL, Typed, Wide};
                let bytes = text.as_bytes();
                let (head, tail) = text.split_at(text.len() / 3);
                let wide = || Ok::<_, mem_alloc::AllocError>(Wide(bytes.try_into().unwrap()));
                let stored: &[u8] = match call {
                    Typed::Value => self.try_alloc(<[u8; SMALL]>::try_from(bytes).unwrap()).ok()?,
                    Typed::With => &self.try_alloc_with(wide).ok()?.0,
                    Typed::Slice => self.try_alloc_slice(bytes).ok()?,
                    Typed::Iter => self.try_alloc_iter(text.bytes()).ok()?,
                    Typed::Str => self.try_alloc_str(text).ok()?.as_bytes(),
                    Typed::Fmt => self.try_alloc_fmt(format_args!("{head}{tail}")).ok()?.as_bytes(),
                };
                Some(stored.into())
            }
        }
    };
}
pub(crate) use impl_subject;

struct Block {
    start: NonNull<u8>,
    layout: Layout,
    contents: String,
    /// Whether it came through `Allocator`, and so may go back.
    owned: bool,
}

impl Block {
    fn addresses(&self) -> Range<usize> {
        self.start.addr().get()..self.start.addr().get() + self.layout.size()
    }

    fn is_intact(&self) -> bool {
        // SAFETY: the block is live, and its first `contents.len()` bytes were written.
        let bytes = unsafe { std::slice::from_raw_parts(self.start.as_ptr(), self.contents.len()) };
        bytes == self.contents.as_bytes()
    }
}

pub(crate) struct Model {
    pub(crate) random: Random,
    /// The live blocks, by the scope, marker or frame that will free them. Calls use the last.
    levels: Vec<Vec<Block>>,
    /// Where new blocks must lie.
    region: Range<usize>,
    highest_used: usize,
    /// The bytes of the capacity that are out of reach, as the other end of a double stack is.
    pub(crate) out_of_reach: usize,
    /// Whether other lanes part this one's room from what is unclaimed, so that a block may move.
    pub(crate) shares_frame: bool,
}

impl Model {
    pub(crate) fn new(seed: u64) -> Self {
        Self {
            random: Random::new(seed),
            levels: vec![vec![]],
            region: 0..0,
            highest_used: 0,
            out_of_reach: 0,
            shares_frame: false,
        }
    }

    /// An empty model of another arena in the same memory.
    pub(crate) fn neighbour(&mut self) -> Self {
        let seed = self.random.below(usize::MAX) as u64;
        Self { region: self.region.clone(), shares_frame: self.shares_frame, ..Self::new(seed) }
    }

    /// Learns where an empty arena lies, from its first byte and its capacity.
    pub(crate) fn locate(&mut self, arena: &impl Subject) {
        let (stats, byte) = (arena.stats(), Layout::new::<u8>());
        assert_eq!(stats.used, 0);
        let base = arena.allocator().allocate(byte).map_or(0, |block| {
            // SAFETY: the block was just allocated with this layout.
            unsafe { arena.allocator().deallocate(block.cast(), byte) };
            block.addr().get()
        });
        self.region = base..base + stats.capacity;
    }

    pub(crate) fn open_level(&mut self) {
        self.levels.push(vec![]);
    }

    pub(crate) fn free_level(&mut self) {
        self.levels.pop();
    }

    pub(crate) fn merge_level(&mut self) {
        let blocks = self.levels.pop().unwrap();
        self.level().extend(blocks);
    }

    /// Frees the oldest levels, down to `count`, and opens a new one.
    pub(crate) fn turn_over(&mut self, count: usize) {
        self.levels.drain(..self.levels.len().saturating_sub(count));
        self.open_level();
    }

    /// Makes a few random calls, and checks everything after each.
    pub(crate) fn churn(&mut self, arena: &impl Subject) {
        self.check(arena);
        for _ in 0..self.random.below(if cfg!(miri) { 5 } else { 12 }) {
            match self.random.below(8) {
                0 | 1 => self.allocate(arena),
                2 | 3 => self.store(arena),
                4 => self.free(arena),
                _ => self.resize(arena),
            }
            self.check(arena);
        }
    }

    pub(crate) fn check_blocks(&self) {
        assert!(self.levels.iter().flatten().all(Block::is_intact), "a live block changed");
    }

    fn left(&self, stats: Stats) -> usize {
        (stats.capacity - stats.used).saturating_sub(self.out_of_reach)
    }

    fn check(&mut self, arena: &impl Subject) {
        self.check_blocks();
        let stats @ Stats { used, peak, committed, capacity, .. } = arena.stats();
        self.highest_used = self.highest_used.max(used);
        assert!(self.highest_used <= peak && peak <= capacity, "{stats}");
        assert!(used <= committed && committed <= capacity, "{stats}");
        let held = self.levels.iter().flatten().map(Block::addresses);
        let held = held.filter(|block| self.region.contains(&block.start));
        assert!(held.map(|block| block.len()).sum::<usize>() <= used, "{stats}");
    }

    fn level(&mut self) -> &mut Vec<Block> {
        self.levels.last_mut().unwrap()
    }

    fn size(&mut self, stats: Stats) -> usize {
        match self.random.below(16) {
            0 | 1 => 0,
            2 => (self.left(stats) + 2).saturating_sub(self.random.below(12)),
            3 | 4 => self.random.below(stats.capacity / 3 + 1),
            _ => self.random.below(40),
        }
    }

    fn layout(&mut self, stats: Stats) -> Layout {
        let shifts = if self.random.below(8) == 0 { 18 } else { 6 };
        Layout::from_size_align(self.size(stats), 1 << self.random.below(shifts)).unwrap()
    }

    fn text(&mut self, len: usize) -> String {
        let unit: String = (0..13).map(|_| char::from(self.random.below(128) as u8)).collect();
        let mut text = unit.repeat(len.div_ceil(unit.len()));
        text.truncate(len);
        text
    }

    /// Removes a block that may go back to the arena. The newest is the likeliest.
    fn take(&mut self) -> Option<Block> {
        let len = self.level().len();
        let newest = len.checked_sub(1)?;
        let index = if self.random.below(2) == 0 { newest } else { self.random.below(len) };
        self.level()[index].owned.then(|| self.level().remove(index))
    }

    /// Checks a new block's place and contents. One from `Allocator` is then filled anew.
    fn admit(&mut self, mut block: Block) {
        let new = block.addresses();
        assert!(new.start.is_multiple_of(block.layout.align()), "{new:x?} is misaligned");
        if !new.is_empty() {
            let region = &self.region;
            assert!(region.start <= new.start && new.end <= region.end, "{new:x?}, {region:x?}");
            for old in self.levels.iter().flatten().map(Block::addresses) {
                let apart = old.is_empty() || old.end <= new.start || new.end <= old.start;
                assert!(apart, "{new:x?} overlaps {old:x?}");
            }
        }
        assert!(block.is_intact(), "a new block has the wrong contents");
        if block.owned {
            block.contents = self.text(new.len());
            // SAFETY: the block is ours and has that many bytes.
            unsafe { block.start.as_ptr().copy_from(block.contents.as_ptr(), new.len()) };
        }
        self.level().push(block);
    }

    fn allocate(&mut self, arena: &impl Subject) {
        let before = arena.stats();
        let layout = self.layout(before);
        let (result, contents) = match self.random.below(4) {
            0 => (arena.allocator().allocate_zeroed(layout), "\0".repeat(layout.size())),
            _ => (arena.allocator().allocate(layout), String::new()),
        };
        match result {
            Ok(block) => self.admit(Block { start: block.cast(), layout, contents, owned: true }),
            Err(_) => self.check_refusal(arena, before, layout),
        }
    }

    fn store(&mut self, arena: &impl Subject) {
        use Typed::{Fmt, Iter, Slice, Str, Value, With};
        let before = arena.stats();
        let call = [Value, With, Slice, Iter, Str, Fmt][self.random.below(6)];
        let layout = match call {
            Value => Layout::new::<[u8; SMALL]>(),
            With => Layout::new::<Wide>(),
            Iter => Layout::array::<u8>(self.random.below(40)).unwrap(),
            Slice | Str | Fmt => Layout::array::<u8>(self.size(before)).unwrap(),
        };
        let contents = self.text(layout.size());
        let Some(block) = arena.store(call, &contents) else {
            return self.check_refusal(arena, before, layout);
        };
        assert_eq!(block.len(), layout.size(), "{call:?}");
        self.admit(Block { start: block.cast(), layout, contents, owned: false });
    }

    fn free(&mut self, arena: &impl Subject) {
        if let Some(block) = self.take() {
            // SAFETY: the block is live, from this allocator, and has this layout.
            unsafe { arena.allocator().deallocate(block.start, block.layout) };
        }
    }

    fn resize(&mut self, arena: &impl Subject) {
        let Some(block) = self.take() else { return };
        let (before, allocator) = (arena.stats(), arena.allocator());
        let (old, mut layout) = (block.layout, self.layout(before));
        if self.random.below(2) == 0 {
            layout = Layout::from_size_align(layout.size(), old.align()).unwrap();
        }
        let mut contents = block.contents[..old.size().min(layout.size())].to_owned();
        // SAFETY: the block is live, from this allocator, and has the old layout; the sizes are
        // in the order that each call needs.
        let result = unsafe {
            if layout.size() < old.size() + self.random.below(2) {
                allocator.shrink(block.start, old, layout)
            } else if self.random.below(2) == 0 {
                allocator.grow(block.start, old, layout)
            } else {
                contents += &"\0".repeat(layout.size() - old.size());
                allocator.grow_zeroed(block.start, old, layout)
            }
        };
        if let Ok(resized) = result {
            self.admit(Block { start: resized.cast(), layout, contents, owned: true });
        } else {
            self.check_refusal(arena, before, layout);
            self.level().push(block);
        }
    }

    /// A refusal takes nothing, and happens only if the block and its padding might not fit.
    fn check_refusal(&self, arena: &impl Subject, before: Stats, layout: Layout) {
        // Text that is refused halfway may have moved a lane on to a new chunk.
        assert!(self.shares_frame || arena.stats().used == before.used);
        let in_one_piece = self.left(before) / if self.shares_frame { 3 } else { 1 };
        let may_not_fit = layout.size() + layout.align().saturating_sub(8) > in_one_piece;
        assert!(layout.size() > 0 && may_not_fit, "refused {layout:?} with {before}");
    }
}
