//! What the tests share.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use mem_defrag::{BlockId, Budget, Handle, Heap, RangeAllocator, Step};
pub(crate) use test_support::Random;

/// Runs `test` with each of `count` seeds, and names the one that fails.
pub(crate) fn for_seeds(count: u32, test: impl Fn(&mut Random)) {
    let first = test_support::seed(0);
    for seed in 0..u64::from(test_support::cases(count)) {
        let run = std::panic::AssertUnwindSafe(|| test(&mut Random::new(first ^ seed)));
        assert!(std::panic::catch_unwind(run).is_ok(), "seed {seed} failed");
    }
}

/// A budget whose numbers can be read.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    pub(crate) bytes: usize,
    pub(crate) moves: usize,
}

impl Limits {
    pub(crate) fn any(random: &mut Random) -> Self {
        let (bytes, moves) = (random.size(13), random.below(6));
        match random.below(24) {
            0 => Self { bytes: usize::MAX, moves: usize::MAX },
            1 => Self::bytes(usize::MAX - 1),
            2..6 => Self { bytes: usize::MAX, moves },
            6..12 => Self { bytes, moves },
            _ => Self::bytes(bytes),
        }
    }

    pub(crate) fn bytes(bytes: usize) -> Self {
        Self { bytes, moves: usize::MAX }
    }

    /// Runs one step, and checks that it kept to what `Budget` promises.
    pub(crate) fn check(self, step: impl FnOnce(Budget) -> Step) -> Step {
        let step = step(Budget::bytes(self.bytes).and_moves(self.moves));
        let visits = (self.bytes / 64).min(self.moves.saturating_mul(16)).max(256);
        let kept = step.bytes <= self.bytes && step.moves <= self.moves && step.visits <= visits;
        assert!(kept, "{step:?} exceeds {self:?}");
        step
    }

    /// Runs steps until one is settled, and gives that one.
    #[track_caller]
    pub(crate) fn settle(self, mut step: impl FnMut(Budget) -> Step) -> Step {
        (0..20_000).map(|_| self.check(&mut step)).find(|step| step.settled).expect("a stall")
    }
}

/// `count` blocks of `size` in a full allocator, of which the first and every other are freed.
pub(crate) fn every_other_freed(count: usize, size: u64) -> (RangeAllocator, Vec<BlockId>) {
    let mut ranges = RangeAllocator::with_capacity(count as u64 * size, count);
    let blocks: Vec<_> = (0..count).map(|_| ranges.alloc(size, 1)).collect();
    blocks.iter().step_by(2).for_each(|&block| ranges.free(block).unwrap());
    (ranges, blocks.into_iter().skip(1).step_by(2).collect())
}

#[track_caller]
pub(crate) fn assert_compact(ranges: &mut RangeAllocator) {
    let stats = ranges.defrag_stats();
    assert_eq!(stats.top, stats.used);
    let rest = ranges.alloc(stats.free, 1);
    ranges.free(rest).unwrap();
}

/// Bytes that differ by seed and by position, so that a shifted or partial copy shows.
pub(crate) fn pattern(seed: usize, len: usize) -> Vec<u8> {
    const PERIOD: usize = if cfg!(miri) { 13 } else { 251 };
    let period: Vec<_> = (0..len.min(PERIOD)).map(|at| (seed + at * 7) as u8).collect();
    let mut bytes = period.repeat(len.div_ceil(PERIOD));
    bytes.truncate(len);
    bytes
}

pub(crate) fn address(heap: &Heap<impl mem_alloc::Backing>, handle: Handle<[u8]>) -> usize {
    heap[handle].as_ptr().addr()
}

/// Counts the drops of the values that it makes.
#[derive(Clone, Debug, Default)]
pub(crate) struct Drops(Arc<AtomicUsize>);

impl Drops {
    pub(crate) fn value(&self) -> Counted {
        Counted { drops: self.clone(), panics: false }
    }

    pub(crate) fn count(&self) -> usize {
        self.0.load(Ordering::Relaxed)
    }
}

#[derive(Debug)]
#[repr(align(32))]
pub(crate) struct Counted {
    drops: Drops,
    pub(crate) panics: bool,
}

impl Counted {
    pub(crate) fn is_from(&self, drops: &Drops) -> bool {
        Arc::ptr_eq(&self.drops.0, &drops.0)
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        self.drops.0.fetch_add(1, Ordering::Relaxed);
        assert!(!self.panics, "a destructor panics");
    }
}

/// A file that is removed when this is dropped.
#[cfg(all(feature = "std", not(any(miri, target_family = "wasm"))))]
pub(crate) use temp_file::TempFile;

#[cfg(all(feature = "std", not(any(miri, target_family = "wasm"))))]
mod temp_file {
    use std::path::{Path, PathBuf};

    pub(crate) struct TempFile(PathBuf);

    impl TempFile {
        pub(crate) fn new(name: &str, bytes: &[u8]) -> Self {
            let folder = Path::new(env!("CARGO_TARGET_TMPDIR"));
            let path = folder.join(format!("mem-defrag-{name}-{}", std::process::id()));
            std::fs::create_dir_all(folder).and_then(|()| std::fs::write(&path, bytes)).unwrap();
            Self(path)
        }
    }

    impl AsRef<Path> for TempFile {
        fn as_ref(&self) -> &Path {
            &self.0
        }
    }

    impl Drop for TempFile {
        fn drop(&mut self) {
            let _ = std::fs::remove_file(&self.0);
        }
    }
}
