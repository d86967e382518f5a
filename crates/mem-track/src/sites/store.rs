//! The process's sampled stacks, and the samples whose blocks are live. Nothing here takes a lock.
//!
//! A stack and a tag make a *site*, which has a number and lasts for good. Live samples are in a
//! tree of buckets: a key's hash picks one bucket on each level, and the first with room takes it.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicU16, AtomicU64, AtomicUsize};
use std::time::Instant;

use collections::Array;
use mem_alloc::internal::ProcessWide;
use mem_alloc::internal::System;

use super::counters::{Amount, Bucket, Counters};
use super::counts::SharedCounts;
use super::sampler::{Pace, Sampler};
use crate::base::arrays::LazyZeroes;
use crate::base::{Shelf, process_wide};
use crate::tag::Tag;

/// Beyond this many sites a new one has no tag, so that tags that come and go leave room for stacks.
const MOST_TAGGED: usize = 40_000;
/// Beyond this many, new stacks all count as one that has no frames.
const MOST_SITES: usize = 60_000;
const INDEX: usize = 1 << 17;

const FIRST_LEVEL: usize = 16;
/// As many as a shelf holds. They have room for a million samples.
const LEVELS: u32 = 12;
/// The shortest interval doubles with each this many live samples, so the buckets do not fill up.
const CROWD: f64 = 32_768.0;

/// Class `n` holds the sizes up to `16 << n`, and the last holds all larger ones too.
pub(crate) const SIZE_CLASSES: usize = 28;
/// The most frame ends that a block of each class saw. One more class holds the longer lives.
pub(crate) const LIFE_LIMITS: [u64; 6] = [0, 1, 4, 16, 256, 4096];
pub(crate) type ByLife<T> = [[T; LIFE_LIMITS.len() + 1]; SIZE_CLASSES];

pub(crate) fn size_class(size: u64) -> usize {
    ((size.saturating_sub(1) | 15).ilog2() as usize - 3).min(SIZE_CLASSES - 1)
}

pub(crate) fn life_class(frames: u64) -> usize {
    LIFE_LIMITS.partition_point(|&limit| limit < frames)
}

pub(crate) struct Entry {
    /// Return addresses, innermost first.
    pub(crate) addresses: Array<usize, System>,
    pub(crate) tag: Tag,
    pub(crate) counters: Counters,
    pub(crate) samples: AtomicU64,
    /// Its calls while a guard over all threads was on.
    pub(crate) guarded: SharedCounts,
}

/// A sampled block that is live.
#[derive(Clone, Copy)]
pub(crate) struct Sample {
    /// How many samples were taken before it.
    pub(crate) serial: u64,
    pub(crate) site: u16,
    pub(crate) tag: Tag,
    pub(crate) size: u64,
    /// How many blocks it stands for.
    pub(crate) blocks: u64,
    /// How many frames had ended.
    pub(crate) frame: u64,
}

const WORDS: usize = 5;

impl Sample {
    pub(crate) fn amount(&self) -> Amount {
        [self.blocks, self.blocks.saturating_mul(self.size)]
    }

    fn pack(self) -> [u64; WORDS] {
        let owner = u64::from(self.site) << Tag::BITS | self.tag.0;
        [self.serial, owner, self.size, self.blocks, self.frame]
    }

    fn unpack([serial, owner, size, blocks, frame]: [u64; WORDS]) -> Self {
        let (site, tag) = ((owner >> Tag::BITS) as u16, Tag::in_word(owner));
        Self { serial, site, tag, size, blocks, frame }
    }
}

/// What a live sample is found by.
#[derive(Clone, Copy)]
pub(crate) struct Key(u64);

impl Key {
    /// A block of the global allocator's. It is aligned, so the key is even.
    pub(crate) fn global(block: *mut u8) -> Self {
        Self(block.addr() as u64)
    }

    /// Another allocator's block, which may have the address of the one that it lies in.
    pub(crate) fn other(number: u64) -> Self {
        Self((number << 1 | 1).wrapping_add(2).max(3))
    }

    /// The key's bucket on each level.
    fn path(self) -> impl Iterator<Item = usize> {
        // Fibonacci hashing: the factor is 2^64 over the golden ratio.
        let hash = (self.0.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 48) as usize;
        (0..LEVELS).map(move |level| {
            let buckets = FIRST_LEVEL << level;
            buckets - FIRST_LEVEL + ((hash * buckets) >> 16)
        })
    }
}

pub(crate) struct Store {
    sites: Shelf<Entry, 0>,
    site_count: AtomicUsize,
    /// Each site's number plus 1, by its hash.
    index: LazyZeroes<AtomicU16, INDEX>,
    buckets: Shelf<Bucket<16, WORDS>, 0>,
    live_count: AtomicUsize,
    freed: ByLife<AtomicU64>,
    pub(crate) serial: AtomicU64,
    pub(crate) frames: AtomicU64,
    /// 0 if threads choose their own.
    pub(crate) fixed_interval: AtomicUsize,
    pub(crate) is_thorough: AtomicBool,
    /// How many reports are being collected.
    pub(crate) reports: AtomicUsize,
    /// How many guards cover all threads, and the calls that such guards have seen.
    pub(crate) guards: AtomicUsize,
    pub(crate) guarded: SharedCounts,
    /// `None` where there is no clock.
    began: Option<Instant>,
}

#[inline]
pub(crate) fn store() -> &'static Store {
    static STORE: ProcessWide<Store> = process_wide(Store::new);
    STORE.get()
}

impl Store {
    fn new() -> Self {
        let (site_count, index, live_count, freed, serial, frames, fixed_interval, is_thorough) =
            Default::default();
        Self {
            sites: Shelf::new(),
            site_count,
            index,
            buckets: Shelf::new(),
            live_count,
            freed,
            serial,
            frames,
            fixed_interval,
            is_thorough,
            reports: AtomicUsize::new(0),
            guards: AtomicUsize::new(0),
            guarded: SharedCounts::default(),
            began: (!cfg!(all(target_family = "wasm", target_os = "unknown"))).then(Instant::now),
        }
    }

    pub(crate) fn seconds(&self) -> f64 {
        // With no clock, a frame counts as a sixtieth of a second.
        let by_frames = || self.frames.load(Relaxed) as f64 / 60.0;
        self.began.map_or_else(by_frames, |began| began.elapsed().as_secs_f64())
    }

    /// As [`Sampler::decide`], at the process's pace.
    pub(crate) fn decide(&self, sampler: &Sampler, size: usize) -> u64 {
        let pace = match self.fixed_interval.load(Relaxed) {
            0 if self.is_thorough.load(Relaxed) => Pace::THOROUGH,
            0 if self.reports.load(Relaxed) != 0 => Pace::REPORTED,
            0 => Pace::LIGHT,
            bytes => Pace::Fixed(bytes),
        };
        let crowding = (self.live_count.load(Relaxed) as f64 / CROWD).floor().exp2();
        sampler.decide(size, pace, crowding, self.seconds())
    }

    /// The number of a site, which is made if it is new. `None` if there is no memory for it.
    pub(crate) fn site(&self, addresses: &[usize], tag: Tag) -> Option<u16> {
        self.find_or_make(addresses, tag, MOST_TAGGED)
            .or_else(|| self.find_or_make(addresses, Tag::UNTAGGED, MOST_SITES))
            .or_else(|| self.find_or_make(&[], Tag::UNTAGGED, u16::MAX.into()))
    }

    fn find_or_make(&self, addresses: &[usize], tag: Tag, most: usize) -> Option<u16> {
        let index = self.index.get().or_else(|| self.index.make())?;
        let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one((addresses, tag)) as usize;
        let mut made = None;
        // The index is at most half full, so this ends.
        for at in hash % INDEX.. {
            let place = index.at(at % INDEX);
            let mut found = place.load(Acquire);
            if found == 0 {
                let new = made.or_else(|| self.make(addresses, tag, most))?;
                match place.compare_exchange(0, new + 1, AcqRel, Acquire) {
                    Ok(_) => return Some(new),
                    Err(other) => (found, made) = (other, Some(new)),
                }
            }
            let entry = self.entry(found - 1)?;
            if entry.tag == tag && entry.addresses[..] == *addresses {
                return Some(found - 1);
            }
        }
        None
    }

    fn make(&self, addresses: &[usize], tag: Tag, most: usize) -> Option<u16> {
        let next = |count: usize| (count < most).then_some(count + 1);
        let number = self.site_count.try_update(Relaxed, Relaxed, next).ok()?;
        let mut kept = Array::new_in(System);
        kept.try_reserve(addresses.len()).ok()?;
        kept.extend_from_slice(addresses);
        let (counters, samples, guarded) = Default::default();
        self.sites.get_or_make(number, || Entry {
            addresses: kept,
            tag,
            counters,
            samples,
            guarded,
        })?;
        Some(number as u16)
    }

    pub(crate) fn entry(&self, site: u16) -> Option<&Entry> {
        self.sites.get(site.into())
    }

    /// In the order of their numbers.
    pub(crate) fn entries(&self) -> impl Iterator<Item = (u16, &Entry)> {
        let count = self.site_count.load(Relaxed) as u16;
        (0..count).filter_map(|site| Some((site, self.entry(site)?)))
    }

    /// Counts a new block that stands for `blocks`. Says whether it can be found by its key.
    pub(crate) fn allocate(&self, key: Key, site: u16, tag: Tag, size: u64, blocks: u64) -> bool {
        // Its free has gone past us.
        self.remove(key).inspect(|stale| self.count_free(stale));
        let (serial, frame) = (self.serial.fetch_add(1, Relaxed), self.frames.load(Relaxed));
        let sample = Sample { serial, site, tag, size, blocks, frame };
        if let Some(entry) = self.entry(site) {
            entry.samples.fetch_add(1, Relaxed);
            entry.counters.allocate(sample.amount());
        }
        self.insert(key, sample)
    }

    /// False if there is no room. The sample then counts as freed.
    pub(crate) fn insert(&self, key: Key, sample: Sample) -> bool {
        let mut buckets = key.path().map_while(|at| self.buckets.get_or_make(at, Bucket::new));
        let is_kept = buckets.any(|bucket| bucket.insert(key.0, sample.pack()));
        if is_kept {
            self.live_count.fetch_add(1, Relaxed);
        } else {
            self.count_free(&sample);
        }
        is_kept
    }

    /// Follow this with [`count_free`](Self::count_free) or [`insert`](Self::insert).
    pub(crate) fn remove(&self, key: Key) -> Option<Sample> {
        let mut buckets = key.path().map_while(|at| self.buckets.get(at));
        let words = buckets.find_map(|bucket| bucket.remove(key.0))?;
        self.live_count.fetch_sub(1, Relaxed);
        Some(Sample::unpack(words))
    }

    pub(crate) fn count_free(&self, sample: &Sample) {
        self.entry(sample.site).inspect(|entry| entry.counters.free(sample.amount()));
        let life = life_class(self.frames.load(Relaxed).saturating_sub(sample.frame));
        self.freed[size_class(sample.size)][life].fetch_add(sample.blocks, Relaxed);
    }

    /// How many blocks of each size have been freed at each age.
    pub(crate) fn freed(&self) -> ByLife<u64> {
        self.freed.each_ref().map(|lives| lives.each_ref().map(|blocks| blocks.load(Relaxed)))
    }

    pub(crate) fn live(&self) -> impl Iterator<Item = Sample> {
        let level = |level| {
            (FIRST_LEVEL << level) - FIRST_LEVEL..(FIRST_LEVEL << (level + 1)) - FIRST_LEVEL
        };
        let buckets = move |at: u32| level(at).filter_map(|at| self.buckets.get(at));
        let levels = (0..LEVELS).take_while(move |&at| buckets(at).next().is_some());
        levels.flat_map(buckets).flat_map(Bucket::iter).map(Sample::unpack)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn samples_are_found_again_on_every_level_and_leave_nothing_live() {
        // A store is made to last, and frees nothing.
        static STORE: std::sync::LazyLock<Store> = std::sync::LazyLock::new(Store::new);
        let (store, count) = (&*STORE, if cfg!(miri) { 300 } else { 5000 });
        let [one, other] = [[1, 2], [1, 3]].map(|stack| store.site(&stack, Tag::UNTAGGED).unwrap());
        assert!(one != other && store.site(&[1, 2], Tag::UNTAGGED) == Some(one));
        for number in 0..count {
            assert!(store.allocate(Key::other(number * 48), one, Tag::TOOLS, number, 2));
        }
        assert_eq!(store.live().count() as u64, count);
        for number in 0..count {
            let sample = store.remove(Key::other(number * 48)).unwrap();
            assert!((sample.size, sample.site, sample.tag.0) == (number, one, Tag::TOOLS.0));
            store.count_free(&sample);
        }
        let all = [2 * count, count * (count - 1)];
        assert_eq!(store.entry(one).unwrap().counters.read(), (all, [0, 0]));
        assert_eq!(store.live().count(), 0);
    }
}
