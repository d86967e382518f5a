//! `frame-vectors`: 1,000 small vectors and strings, grown from empty and kept to the frame's end.
//!
//! Half are vectors filled one at a time, a quarter are vectors filled in turns, and a quarter are
//! strings. No contender is told a length. bump-scope's `MutBumpVec` is left out because only one
//! can grow at a time, and nothing else can allocate meanwhile.

use std::hint::black_box;

use blink_alloc::BlinkAlloc;
use bump_scope::alloc::Global;
use bump_scope::settings::BumpSettings;
use bump_scope::{BumpString, BumpVec};
use mem_alloc::FrameRing;

use crate::allocators::{Mimalloc, STD};
use crate::board::{Case, Rng, Row, Timed, rng};

/// Of each of the four kinds in a [`Script`].
const PER_KIND: usize = 250;
/// How many vectors grow in turns.
const BUCKETS: usize = 10;
/// Frames differ, so that the branch predictor cannot learn the lengths.
const FRAMES: usize = 64;
/// No arena grows while it is timed.
const ARENA_BYTES: usize = 4 << 20;

type Point = [f32; 3];
/// A minimum alignment of 1 suits this work best, since it has strings.
type BumpScope<const UP: bool, const DEALLOCATES: bool> =
    bump_scope::Bump<Global, BumpSettings<1, UP, true, false, DEALLOCATES>>;

pub(super) fn rows() -> Vec<Row> {
    vec![
        Row::new("frame-vectors", 1.2).case(
            Case::new("1,000 a frame")
                .keel("Array on FrameRing", frames::<FrameRing<1>>)
                .peer("bumpalo", frames::<bumpalo::Bump>)
                .peer("bump-scope, up", frames::<BumpScope<true, true>>)
                .peer("bump-scope, up, no frees", frames::<BumpScope<true, false>>)
                .peer("bump-scope, down", frames::<BumpScope<false, true>>)
                .peer("blink-alloc", frames::<BlinkAlloc>)
                .peer(STD, frames::<Heap>)
                .wants::<Mimalloc>(),
        ),
    ]
}

/// One frame's inputs.
struct Script {
    /// The length of each vector of IDs.
    ids: Vec<usize>,
    /// The length of each vector of points.
    points: Vec<usize>,
    /// For each set of buckets, the bucket that each value goes to.
    turns: Vec<Vec<u8>>,
    /// The words of each string, as ranges of [`TEXT`].
    labels: Vec<Vec<(u8, u8)>>,
}

const TEXT: &str = "the_quick_brown_fox_jumps_over_the_lazy_dog_and_the_five_boxing_wizards";

/// From 1 to below `2^octaves`, with each octave as likely as another: most are short.
fn length(rng: &mut Rng, octaves: u32) -> usize {
    let low = 1 << rng.u32(..octaves);
    rng.usize(low..2 * low)
}

impl Script {
    fn new(rng: &mut Rng) -> Self {
        let turns = |rng: &mut Rng| {
            let mut turns: Vec<u8> =
                (0..BUCKETS as u8).flat_map(|bucket| vec![bucket; length(rng, 6)]).collect();
            rng.shuffle(&mut turns);
            turns
        };
        let word = |rng: &mut Rng| {
            let start = rng.u8(..32);
            (start, start + rng.u8(2..=20))
        };
        Self {
            ids: (0..PER_KIND).map(|_| length(rng, 6)).collect(),
            points: (0..PER_KIND).map(|_| length(rng, 6)).collect(),
            turns: (0..PER_KIND / BUCKETS).map(|_| turns(rng)).collect(),
            labels: (0..PER_KIND)
                .map(|_| (0..length(rng, 4)).map(|_| word(rng)).collect())
                .collect(),
        }
    }
}

/// A contender: somewhere to grow vectors and strings for one frame.
trait Memory: 'static {
    type Vector<'a, T: 'static>;
    type Text<'a>;

    fn create() -> Self;
    fn end_frame(&mut self);
    fn vector<T: 'static>(&self) -> Self::Vector<'_, T>;
    fn text(&self) -> Self::Text<'_>;
    fn push<T: 'static>(vector: &mut Self::Vector<'_, T>, value: T);
    fn push_word(text: &mut Self::Text<'_>, word: &str);
}

fn frames<M: Memory>() -> Timed {
    let mut rng = rng();
    let scripts: Vec<Script> = (0..FRAMES).map(|_| Script::new(&mut rng)).collect();
    let mut memory = M::create();
    Timed::new(FRAMES * 4 * PER_KIND, move || {
        for script in &scripts {
            let frame = (
                in_sequence(&memory, &script.ids, |index| index as u32),
                in_sequence(&memory, &script.points, |index| -> Point { [index as f32; 3] }),
                in_turns(&memory, &script.turns),
                labels(&memory, &script.labels),
            );
            black_box(&frame);
            drop(frame);
            memory.end_frame();
        }
    })
}

#[inline(never)]
fn in_sequence<'a, M: Memory, T>(
    memory: &'a M,
    lengths: &[usize],
    value: impl Fn(usize) -> T,
) -> Vec<M::Vector<'a, T>> {
    let fill = |&length: &usize| {
        let mut vector = memory.vector();
        for index in 0..length {
            M::push(&mut vector, value(index));
        }
        vector
    };
    lengths.iter().map(fill).collect()
}

#[inline(never)]
fn in_turns<'a, M: Memory>(memory: &'a M, sets: &[Vec<u8>]) -> Vec<[M::Vector<'a, u64>; BUCKETS]> {
    let fill = |turns: &Vec<u8>| {
        let mut buckets = std::array::from_fn(|_| memory.vector());
        for (value, &bucket) in (0..).zip(turns) {
            M::push(&mut buckets[usize::from(bucket)], value);
        }
        buckets
    };
    sets.iter().map(fill).collect()
}

#[inline(never)]
fn labels<'a, M: Memory>(memory: &'a M, labels: &[Vec<(u8, u8)>]) -> Vec<M::Text<'a>> {
    let fill = |words: &Vec<(u8, u8)>| {
        let mut text = memory.text();
        for &(start, end) in words {
            M::push_word(&mut text, &TEXT[start.into()..end.into()]);
        }
        text
    };
    labels.iter().map(fill).collect()
}

/// The methods that read the same for every contender. Naming `bytes` builds text in a vector.
macro_rules! pushes {
    () => {
        pushes!(push_str(str::as_ref), '/');
    };
    (bytes) => {
        pushes!(extend_from_slice(str::as_bytes), b'/');
    };
    ($append:ident($convert:path), $separator:literal) => {
        #[inline(always)]
        fn push<T: 'static>(vector: &mut Self::Vector<'_, T>, value: T) {
            vector.push(value);
        }

        #[inline(always)]
        fn push_word(text: &mut Self::Text<'_>, word: &str) {
            text.$append($convert(word));
            text.push($separator);
        }
    };
}

impl Memory for FrameRing<1> {
    type Vector<'a, T: 'static> = collections::Array<T, &'a Self>;
    type Text<'a> = collections::String<&'a Self>;

    fn create() -> Self {
        Self::with_capacity(ARENA_BYTES)
    }

    fn end_frame(&mut self) {
        self.flip();
    }

    fn vector<T: 'static>(&self) -> Self::Vector<'_, T> {
        collections::Array::new_in(self)
    }

    fn text(&self) -> Self::Text<'_> {
        collections::String::new_in(self)
    }

    pushes!();
}

impl Memory for bumpalo::Bump {
    type Vector<'a, T: 'static> = bumpalo::collections::Vec<'a, T>;
    type Text<'a> = bumpalo::collections::String<'a>;

    fn create() -> Self {
        Self::with_capacity(ARENA_BYTES)
    }

    fn end_frame(&mut self) {
        self.reset();
    }

    fn vector<T: 'static>(&self) -> Self::Vector<'_, T> {
        bumpalo::collections::Vec::new_in(self)
    }

    fn text(&self) -> Self::Text<'_> {
        bumpalo::collections::String::new_in(self)
    }

    pushes!();
}

impl<const UP: bool, const DEALLOCATES: bool> Memory for BumpScope<UP, DEALLOCATES> {
    type Vector<'a, T: 'static> = BumpVec<T, &'a Self>;
    type Text<'a> = BumpString<&'a Self>;

    fn create() -> Self {
        Self::with_size(ARENA_BYTES)
    }

    fn end_frame(&mut self) {
        self.reset();
    }

    fn vector<T: 'static>(&self) -> Self::Vector<'_, T> {
        BumpVec::new_in(self)
    }

    fn text(&self) -> Self::Text<'_> {
        BumpString::new_in(self)
    }

    pushes!();
}

/// blink-alloc has no collections, and points to allocator-api2's, which has no string.
impl Memory for BlinkAlloc {
    type Vector<'a, T: 'static> = allocator_api2_04::vec::Vec<T, &'a Self>;
    type Text<'a> = Self::Vector<'a, u8>;

    fn create() -> Self {
        Self::with_chunk_size(ARENA_BYTES)
    }

    fn end_frame(&mut self) {
        self.reset();
    }

    fn vector<T: 'static>(&self) -> Self::Vector<'_, T> {
        allocator_api2_04::vec::Vec::new_in(self)
    }

    fn text(&self) -> Self::Text<'_> {
        self.vector()
    }

    pushes!(bytes);
}

/// The global allocator, which the benchmark programs set to mimalloc if they have it.
struct Heap;

impl Memory for Heap {
    type Vector<'a, T: 'static> = Vec<T>;
    type Text<'a> = String;

    fn create() -> Self {
        Self
    }

    fn end_frame(&mut self) {}

    fn vector<T: 'static>(&self) -> Vec<T> {
        Vec::new()
    }

    fn text(&self) -> String {
        String::new()
    }

    pushes!();
}
