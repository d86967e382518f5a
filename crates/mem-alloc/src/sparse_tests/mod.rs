//! The free pages between live blocks go back, in every allocator that can have them.
//!
//! These tests move the page layer's clock on by themselves, and so each runs alone. Nothing drives
//! upkeep in them unless they say so.

mod copies;
mod subjects;

use core::ptr::NonNull;
use std::vec::Vec;

use subjects::{PoolOf, Subject};
use test_support::{Random, alone, cases, seed};

use crate::os::faults::{at_every_call, count_calls};
use crate::os::process_size::process_size;
use crate::pages::step::Occasion;
use crate::pages::{self, Owner, committed_by, skip_time, with_clock_stopped};
use crate::stack::RecyclingStack;
use crate::{BlockPool, Tlsf};

const MIB: usize = 1 << 20;
const SPIKE: usize = 48 * MIB;
/// What an allocator keeps at its start, above its top, and around a few blocks.
const FEW_PAGES: usize = 6 * MIB;
const FRAME_MILLIS: u32 = 16;
/// At that rate, six seconds.
const FRAMES: usize = 375;

/// A live block, which has `mark` on each of its pages.
struct Block<Name> {
    name: Name,
    start: NonNull<u8>,
    size: usize,
    mark: u8,
}

impl<Name> Block<Name> {
    fn marked((name, start): (Name, NonNull<u8>), size: usize, mark: u8) -> Self {
        let block = Self { name, start, size, mark };
        // SAFETY: the places lie in the new block.
        block.places().for_each(|place| unsafe { place.write(mark) });
        block
    }

    fn places(&self) -> impl Iterator<Item = *mut u8> {
        let last = self.size - 1;
        (0..last).step_by(4096).chain([last]).map(|at| self.start.as_ptr().wrapping_add(at))
    }

    fn check(&self) {
        // SAFETY: the block is live, and those bytes were written.
        assert!(self.places().all(|at| unsafe { at.read() } == self.mark), "a live block changed");
    }
}

/// An allocator and its live blocks.
struct Game<S: Subject<SIZE>, const SIZE: usize> {
    subject: S,
    blocks: Vec<Block<S::Name>>,
    random: Random,
}

impl<S: Subject<SIZE>, const SIZE: usize> Game<S, SIZE> {
    fn new() -> Option<Self> {
        Some(Self { subject: S::make()?, blocks: Vec::new(), random: Random::new(seed(1)) })
    }

    fn take(&mut self, size: usize) {
        let mark = 1 + self.random.below(255) as u8;
        self.blocks.extend(self.subject.take(size).map(|it| Block::marked(it, size, mark)));
    }

    fn fill(&mut self, bytes: usize) {
        (0..bytes.div_ceil(SIZE)).for_each(|_| self.take(SIZE));
    }

    fn free(&mut self, at: core::ops::Range<usize>) {
        for block in self.blocks.drain(at) {
            block.check();
            // SAFETY: the block is live, and this consumes it.
            unsafe { self.subject.free(block.name, block.size) };
        }
    }

    fn shuffle(&mut self, len: usize) {
        (1..len).for_each(|at| self.blocks.swap(at, self.random.below(at + 1)));
    }

    /// Takes so many bytes of blocks, and frees them.
    fn frame(&mut self, bytes: usize) {
        let live = self.blocks.len();
        self.fill(bytes);
        self.free(live..self.blocks.len());
        skip_time(FRAME_MILLIS);
    }

    /// Plays quiet frames until little is committed. A slice of work goes by the real clock, so a slow
    /// build or a busy machine needs more of them.
    fn play_until_small(&mut self) {
        let is_small = |_| (self.frame(1), self.subject.stats().committed <= FEW_PAGES).1;
        assert!((0..100 * FRAMES).any(is_small), "blocks of {SIZE}: {}", self.subject.stats());
    }

    fn check(&self) {
        self.blocks.iter().for_each(Block::check);
        let stats = self.subject.stats();
        let live: usize = self.blocks.iter().map(|block| block.size).sum();
        assert!(live <= stats.used && stats.used <= stats.committed, "{live} {stats}");
    }
}

fn resident() -> Option<usize> {
    process_size().filter(|_| cfg!(target_os = "linux")).map(|size| size.resident)
}

/// Only the newest block is left, or else only the oldest.
fn a_spike_goes_back<S: Subject<SIZE>, const SIZE: usize>() {
    let mut game = Game::<S, SIZE>::new().unwrap();
    for (is_shuffled, keeps_newest) in [(false, true), (true, true), (true, false)] {
        game.fill(SPIKE);
        if !keeps_newest {
            game.blocks.reverse();
        }
        let (freed, was_resident) = (game.blocks.len() - 1, resident());
        let was_counted = committed_by(Owner::ALLOCATORS);
        game.shuffle(if is_shuffled { freed } else { 0 });
        game.free(0..freed);
        game.play_until_small();
        game.check();
        assert!(committed_by(Owner::ALLOCATORS) + SPIKE - FEW_PAGES <= was_counted);
        // A sanitizer has pages of its own.
        if let Some((before, after)) =
            was_resident.zip(resident()).filter(|_| !cfg!(any(asan, tsan)))
        {
            assert!(after + SPIKE - 2 * FEW_PAGES <= before, "{before} {after}");
        }
    }
    drop(game);
    assert_eq!(committed_by(Owner::ALLOCATORS), 0);
}

fn a_trim_finds_the_free_pages_at_once<S: Subject<SIZE>, const SIZE: usize>() {
    let mut game = Game::<S, SIZE>::new().unwrap();
    for max_bytes in [usize::MAX, MIB] {
        game.fill(2 * FEW_PAGES);
        let freed = game.blocks.len() - 1;
        game.shuffle(freed);
        game.free(0..freed);
        let calls = if max_bytes == MIB { 200 } else { 1 };
        let given = Vec::from_iter((0..calls).map(|_| game.subject.trim(max_bytes)));
        assert!(given.iter().all(|&bytes| bytes <= max_bytes));
        assert!(given.iter().sum::<usize>() >= 2 * FEW_PAGES - 2 * MIB, "{given:?}");
        game.check();
    }
}

/// However slow the slices are, the allocator has begun to give pages back after a few seconds.
fn pages_begin_to_go_within_seconds_and_not_at_once<S: Subject<SIZE>, const SIZE: usize>() {
    let mut game = Game::<S, SIZE>::new().unwrap();
    game.fill(8 * MIB);
    let full = game.subject.stats().committed;
    assert_eq!(count_calls(|| game.free(0..game.blocks.len() - 1)), 0);
    let has_begun = |_: &usize| (game.frame(1), game.subject.stats().committed < full).1;
    assert!((0..2 * FRAMES).find(has_begun).is_some_and(|frame| frame > 60));
}

fn a_loop_makes_no_call<S: Subject<SIZE>, const SIZE: usize>() {
    for has_spiked in [false, true] {
        let mut game = Game::<S, SIZE>::new().unwrap();
        if has_spiked {
            game.fill(SPIKE);
            game.free(0..game.blocks.len() - 1);
            game.play_until_small();
        } else {
            // The loop's blocks lie under one that stays.
            game.fill(8 * MIB);
            game.free(0..game.blocks.len() - 1);
        }
        // Ten frames to a second, for long enough that all else has gone back.
        let mut play = |frames| (0..frames).for_each(|_| (game.frame(6 * MIB), skip_time(84)).1);
        play(100);
        assert_eq!(count_calls(|| play(100)), 0);
        game.check();
    }
}

fn what_was_prefaulted_stays_and_comes_back<S: Subject<SIZE>, const SIZE: usize>() {
    let mut game = Game::<S, SIZE>::new().unwrap();
    game.fill(16 * MIB);
    game.free(0..game.blocks.len() - 1);
    game.play_until_small();
    let was_resident = resident();
    assert!(game.subject.prefault(20 * MIB));
    assert!(was_resident.is_none_or(|before| resident() >= Some(before + 10 * MIB)));
    let calls = count_calls(|| {
        game.fill(15 * MIB);
        game.free(1..game.blocks.len());
        (0..2 * FRAMES).for_each(|_| game.frame(1));
    });
    assert_eq!(calls, 0);
    assert!(game.subject.stats().committed >= 20 * MIB);
    game.check();
}

fn blocks_stay_intact_while_pages_go<S: Subject<SIZE>, const SIZE: usize>() {
    let (mut game, mut gone) = (Game::<S, SIZE>::new().unwrap(), 0);
    let size = |random: &mut Random| match S::HAS_ONE_SIZE || random.one_in(2) {
        true => SIZE,
        false => (1 + random.size(21)) | if random.one_in(8) { 63 } else { 0 },
    };
    for turn in 0.. {
        // However few the cases are, pages must have gone in them.
        if turn >= cases(150) && gone > MIB {
            break;
        }
        assert!(turn < 5000, "{gone}");
        let len = game.blocks.len();
        match game.random.below(32) {
            0 => game.free(0..len),
            1 => _ = game.subject.trim(1 << game.random.below(26)),
            2 if turn > 100 => _ = game.subject.prefault(game.random.below(6 * MIB)),
            3..6 => game.shuffle(len),
            6..14 if game.subject.stats().used < SPIKE => {
                let mut bytes = game.random.below(12 * MIB);
                while bytes != 0 {
                    let size = size(&mut game.random);
                    game.take(size);
                    bytes = bytes.saturating_sub(size);
                }
            }
            14..22 => {
                let start = game.random.below(len / 2 + 1);
                let end = len - game.random.below((len - start) / 8 + 1);
                game.free(start..end);
            }
            22..26
                if !S::HAS_ONE_SIZE
                    && let Some(at) = game.random.pick(&game.blocks) =>
            {
                let (Block { name, size: old, mark, .. }, new) =
                    (&game.blocks[at], size(&mut game.random));
                // SAFETY: the block is live, and its first byte was written.
                if let Some(resized) = unsafe { game.subject.resize(*name, *old, new) } {
                    // SAFETY: as above.
                    assert_eq!(unsafe { resized.1.read() }, *mark);
                    game.blocks[at] = Block::marked(resized, new, *mark);
                }
            }
            // A pool needs a second or more to find its free pages, and upkeep two more to take them.
            _ => (0..70 + game.random.below(150)).for_each(|_| game.frame(1)),
        }
        // A tile that waits loses its contents, also if a block has wrongly been put there since.
        let before = game.subject.stats().committed;
        if game.random.one_in(3) {
            pages::flush(usize::MAX);
        }
        gone += before - game.subject.stats().committed;
        game.check();
    }
    drop(game);
    assert_eq!(committed_by(Owner::ALLOCATORS), 0);
}

fn any_call_may_be_refused<S: Subject<SIZE>, const SIZE: usize>() {
    let calls = at_every_call(|| {
        let Some(mut game) = Game::<S, SIZE>::new() else { return };
        for _ in 0..2 {
            game.fill(3 * MIB);
            game.free(0..game.blocks.len().saturating_sub(1));
            (0..140).for_each(|_| (game.frame(1), skip_time(200)).1);
            game.check();
        }
    });
    assert!(calls >= 6, "{calls}");
    assert_eq!(committed_by(Owner::ALLOCATORS), 0);
}

fn undisturbed(test: impl FnOnce()) {
    alone(|| with_clock_stopped(test));
}

macro_rules! for_subject {
    ($name:ident, $small:ty, $large:ty) => {
        mod $name {
            use super::*;

            for_subject!(@both $small, $large, a_spike_goes_back, a_trim_finds_the_free_pages_at_once,
                blocks_stay_intact_while_pages_go);
            for_subject!(@large $large, pages_begin_to_go_within_seconds_and_not_at_once, a_loop_makes_no_call,
                what_was_prefaulted_stays_and_comes_back, any_call_may_be_refused);
        }
    };
    (@both $small:ty, $large:ty, $($test:ident),*) => {$(
        #[test]
        fn $test() {
            undisturbed(|| (super::$test::<$small, SMALL>(), super::$test::<$large, LARGE>()).1);
        }
    )*};
    (@large $large:ty, $($test:ident),*) => {$(
        #[test]
        fn $test() {
            undisturbed(super::$test::<$large, LARGE>);
        }
    )*};
}

/// Neither divides a tile, and only the first fills a row of the shelf within one.
const SMALL: usize = 1000;
const LARGE: usize = 100_008;

for_subject!(tlsf, Tlsf, Tlsf);
for_subject!(level, RecyclingStack, RecyclingStack);
for_subject!(block_pool, BlockPool, BlockPool);
#[cfg(target_has_atomic = "64")]
for_subject!(sync_pool, crate::SyncPool, crate::SyncPool);
for_subject!(pool, PoolOf<SMALL>, PoolOf<LARGE>);

/// Only so many blocks use the sorted set, whose table has pages of its own to commit and to leave.
#[test]
fn a_block_pools_table_takes_no_call_in_a_loop_and_may_be_refused() {
    undisturbed(|| {
        a_loop_makes_no_call::<BlockPool, 5000>();
        what_was_prefaulted_stays_and_comes_back::<BlockPool, 5000>();
        any_call_may_be_refused::<BlockPool, 5000>();
    });
}

#[test]
fn a_block_pool_that_goes_on_freeing_slowly_after_a_spike_gives_pages_back_as_soon() {
    undisturbed(|| {
        for survivors in (1000..5000).step_by(500) {
            let mut game = Game::<BlockPool, SMALL>::new().unwrap();
            game.fill(12 * MIB);
            let full = game.subject.stats().committed;
            game.free(survivors..game.blocks.len());
            assert!((0..FRAMES).any(|_| {
                game.free(game.blocks.len() - 1..game.blocks.len());
                skip_time(FRAME_MILLIS);
                game.subject.stats().committed < full
            }));
        }
    });
}

#[test]
fn a_block_pools_table_goes_back_with_its_blocks() {
    undisturbed(|| {
        let mut game = Game::<BlockPool, 64>::new().unwrap();
        let table = |game: &Game<BlockPool, 64>| {
            pages::flush(usize::MAX);
            committed_by(Owner::ALLOCATORS) - game.subject.stats().committed
        };
        game.fill(SPIKE);
        assert!(table(&game) >= SPIKE / 64 / 4);
        game.free(0..game.blocks.len());
        assert!(table(&game) <= 64 << 10);
        game.subject.trim(usize::MAX);
        assert!(table(&game) < crate::os::page_size());
    });
}

/// The block ends at the start of a tile or just below it, so the rest's record lies in the next one.
#[test]
fn a_block_that_is_taken_from_a_hole_or_grows_into_it_retakes_its_tiles_and_the_rests_record() {
    fn check<S: Subject<LARGE>>() {
        for (short_by, grows) in (0..48).step_by(8).flat_map(|it| [(it, false), (it, true)]) {
            let mut game = Game::<S, LARGE>::new().unwrap();
            [2 * MIB, 4 * MIB, 8].into_iter().for_each(|size| game.take(size));
            let [first, hole] = [0, 1].map(|at| game.blocks[at].start.addr().get());
            let end = (hole + MIB).next_multiple_of(pages::TILE) - short_by;
            game.free(1..2);
            if grows {
                // SAFETY: the block is live, and has this size.
                let grown =
                    unsafe { game.subject.resize(game.blocks[0].name, 2 * MIB, end - first) };
                game.blocks[0] = Block::marked(grown.unwrap(), end - first, 7);
            } else {
                game.take(end - hole);
            }
            assert!(pages::flush(usize::MAX) > 2 * MIB);
            game.take(2 * MIB);
            assert!((end..=end + 16).contains(&game.blocks.last().unwrap().start.addr().get()));
            game.check();
        }
    }
    undisturbed(|| (check::<Tlsf>(), check::<RecyclingStack>()).1);
}

/// With so much prefaulted, too little lies above it for an empty allocator to retire that.
#[test]
fn an_allocator_that_starts_over_retakes_the_tiles_that_wait() {
    fn check<S: Subject<LARGE>>(empty: impl Fn(&mut Game<S, LARGE>)) {
        let mut game = Game::<S, LARGE>::new().unwrap();
        assert!(game.subject.prefault(4 * MIB));
        game.fill(11 * MIB / 2);
        game.free(0..game.blocks.len() - 1);
        (0..80).for_each(|_| game.frame(1));
        assert_eq!(pages::flush(pages::TILE), pages::TILE);
        empty(&mut game);
        game.fill(11 * MIB / 2);
        pages::flush(usize::MAX);
        game.check();
    }
    undisturbed(|| {
        check::<Tlsf>(|game| game.free(0..1));
        check::<BlockPool>(|game| game.free(0..1));
        check::<RecyclingStack>(|game| (game.blocks.clear(), game.subject.reset()).1);
        check::<PoolOf<LARGE>>(|game| (game.blocks.clear(), game.subject.clear()).1);
    });
}

/// So many go by way of the marks, which a request that finds no hole joins too.
#[test]
fn a_level_joins_a_crowd_of_small_blocks_while_it_serves_requests() {
    undisturbed(|| {
        let mut game = Game::<RecyclingStack, 200>::new().unwrap();
        game.fill(12 * MIB);
        game.shuffle(game.blocks.len() - 1);
        game.free(3..game.blocks.len() - 1);
        for frame in 0..FRAMES {
            game.frame(1);
            game.take(32 + frame % 7 * 500);
            pages::flush(usize::MAX);
            game.check();
        }
        game.play_until_small();
        game.check();
    });
}

#[test]
fn a_level_joins_the_scraps_between_its_holes_and_those_that_lie_together() {
    undisturbed(|| {
        for sizes in [&[1000, 8][..], &[16_000, 8, 16, 8, 16, 8], &[250_000, 8], &[24]] {
            let mut game = Game::<RecyclingStack, 8>::new().unwrap();
            let count = 10 * MIB / sizes.iter().sum::<usize>() * sizes.len();
            sizes.iter().cycle().take(count).for_each(|&size| game.take(size));
            game.shuffle(game.blocks.len() - 1);
            game.free(0..game.blocks.len() - 1);
            game.play_until_small();
            game.check();
        }
    });
}

/// A burst leaves dozens of calls that do not read the clock.
#[test]
fn under_a_loops_upkeep_a_few_rare_calls_begin_the_search() {
    fn check<S: Subject<LARGE>>(survivors: usize) {
        let mut game = Game::<S, LARGE>::new().unwrap();
        game.fill(SPIKE / 2);
        let full = game.subject.stats().committed;
        game.free(0..game.blocks.len() - survivors);
        let calls = (0..100).position(|_| {
            skip_time(500);
            pages::give_back(&mut pages::begin_step(Occasion::Frame).unwrap());
            game.frame(1);
            pages::flush(usize::MAX);
            game.subject.stats().committed < full
        });
        assert!(
            calls.is_some_and(|calls| calls < 16),
            "{}: {calls:?}",
            core::any::type_name::<S>()
        );
    }
    undisturbed(|| {
        for survivors in [1, 20, 40] {
            check::<BlockPool>(survivors);
            check::<PoolOf<LARGE>>(survivors);
        }
    });
}

#[test]
fn a_stack_leaves_a_spike_at_its_first_reset_and_keeps_what_it_needs_in_every_frame() {
    use crate::Stack;
    use crate::api::{Allocator, Layout};

    const BLOCK: Layout = Layout::new::<[u8; 8 * MIB]>();
    let ways: [fn(&mut Stack); 3] = [
        |stack| ((&*stack).allocate(BLOCK).unwrap(), stack.reset()).1,
        |stack| stack.scope(|scope| _ = (&*scope).allocate(BLOCK).unwrap()),
        |stack| {
            let marker = stack.marker();
            (&*stack).allocate(BLOCK).unwrap();
            stack.rewind(marker).unwrap();
        },
    ];
    undisturbed(|| {
        for way in ways {
            let mut stack = Stack::with_capacity(16 * MIB);
            for _level in 0..3 {
                (0..40).for_each(|_asset| way(&mut stack));
                assert!(pages::flush(usize::MAX) > 7 * MIB && stack.stats().committed < MIB);
                skip_time(5000);
            }
            let mut frame = || (way(&mut stack), skip_time(FRAME_MILLIS)).1;
            frame();
            assert_eq!(count_calls(|| (0..40).for_each(|_| frame())), 0);
            assert_eq!(pages::flush(usize::MAX), 0);
        }
    });
}

#[test]
fn a_loops_upkeep_takes_the_holes_of_an_allocator_that_is_not_called_again() {
    fn check<S: Subject<LARGE>>() {
        let mut game = Game::<S, LARGE>::new().unwrap();
        game.fill(SPIKE);
        game.free(0..game.blocks.len() - 1);
        for _ in 0..FRAMES {
            skip_time(FRAME_MILLIS);
            pages::give_back(&mut pages::begin_step(Occasion::Bytes(usize::MAX)).unwrap());
        }
        assert!(game.subject.stats().committed <= FEW_PAGES);
        game.check();
    }
    undisturbed(|| (check::<Tlsf>(), check::<RecyclingStack>()).1);
}

#[test]
#[cfg(target_has_atomic = "64")]
fn threads_keep_their_blocks_and_get_the_whole_capacity_while_pages_go() {
    use core::alloc::Layout;
    use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

    use crate::api::Allocator;

    const THREADS: usize = 3;
    const EACH: usize = 200;
    const LAYOUT: Layout = Layout::new::<[u64; 2500]>();
    undisturbed(|| {
        let (pool, gone) =
            (crate::SyncPool::with_capacity(LAYOUT, THREADS * EACH), AtomicUsize::new(0));
        let play = |thread: usize| {
            let mut random = Random::new(seed(thread as u64));
            for _ in 0..cases(2000).max(300) {
                let count = if random.one_in(30) { EACH } else { 1 };
                let take = |_| (&pool).allocate(LAYOUT).expect("each thread has its share").cast();
                let mark = |start| Block::marked(((), start), LAYOUT.size(), 1 + thread as u8);
                let blocks = Vec::from_iter((0..count).map(take).map(mark));
                skip_time(300);
                gone.fetch_add(pages::flush(usize::MAX), Relaxed);
                for block in blocks {
                    block.check();
                    // SAFETY: the block is live, and this consumes it.
                    unsafe { (&pool).deallocate(block.start, LAYOUT) };
                }
            }
        };
        std::thread::scope(|scope| {
            (0..THREADS).for_each(|thread| _ = scope.spawn(move || play(thread)));
        });
        assert!(pool.is_empty() && gone.load(Relaxed) > 4 * MIB);
    });
}
