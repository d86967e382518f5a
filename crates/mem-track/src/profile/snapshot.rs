//! The samples as plain data.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::atomic::Ordering::Relaxed;

use crate::current::as_tools;
use crate::sites::store::store;
use crate::sites::{CodeLine, Lines};
use crate::tag::Tag;

/// How many lines each list of a printed [`Sites`] has at most.
const LISTED: usize = 10;

/// A call stack under a tag. It stays the same for the life of the process, and
/// [`Symbols`](crate::Symbols) names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SiteId(pub(super) u16);

/// Estimates of what one call stack has allocated under one tag. A resize counts as a free, and an
/// allocation of the new size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Site {
    /// Which stack it is.
    pub id: SiteId,
    /// What its blocks count under.
    pub tag: Tag,
    /// The bytes that are live. In a [difference](Sites::since), what they grew by.
    pub live_bytes: i64,
    /// The same for blocks.
    pub live_blocks: i64,
    /// The bytes that it has allocated, freed or not.
    pub bytes: u64,
    /// The same for blocks.
    pub allocations: u64,
    /// How many samples that rests on. The relative error is about 1 over its square root.
    pub samples: u64,
}

/// A moment in the program's run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Mark(u64);

impl Mark {
    /// The present one. The default is the program's start.
    #[must_use]
    pub fn now() -> Self {
        Self(store().serial.load(Relaxed))
    }
}

/// A sampled block that has not been freed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LiveSample {
    /// Where it was allocated.
    pub site: SiteId,
    /// What it counts under.
    pub tag: Tag,
    /// Its own size.
    pub size: u64,
    /// How many blocks of that size it stands for.
    pub blocks: u64,
    /// How many frames had ended when it was allocated.
    pub frame: u64,
}

/// The sampled blocks that were allocated after `since` and are still live, in time that grows with
/// the most samples that have been live at once.
#[must_use]
pub fn live_samples(since: Mark) -> Vec<LiveSample> {
    let samples = store().live().filter(|sample| sample.serial >= since.0).map(|sample| {
        let crate::sites::store::Sample { site, tag, size, blocks, frame, .. } = sample;
        LiveSample { site: SiteId(site), tag, size, blocks, frame }
    });
    as_tools(|| samples.collect())
}

/// Who holds memory and who allocates, by call stack. [`Tracked`](crate::Tracked) samples every
/// thread's allocations all the time, so this needs no setting up.
///
/// ```
/// use mem_track::{Sites, Tracked};
///
/// #[global_allocator]
/// static HEAP: Tracked<std::alloc::System> = Tracked::new(std::alloc::System);
///
/// let before = Sites::now();
/// let level = std::hint::black_box(vec![0u8; 1 << 20]);
/// let grown = Sites::now().since(&before);
/// assert!(grown.iter().any(|site| site.live_bytes == 1 << 20));
/// println!("{grown}"); // The lines that hold the most, and those that allocate the most.
/// ```
///
/// # Samples
///
/// A thread takes one sample in each *interval* of bytes on average, from 1 KiB up, and one of every
/// block that is at least that large. A sample that had the chance `p` counts as `1 / p` blocks, so every
/// sum is unbiased. A stack reaches 64 calls out from the allocator, and its addresses are looked up only
/// when they are shown.
///
/// With each 32,768 live samples the shortest interval doubles, which bounds their memory. A live sample
/// takes 48 bytes in a table that does not shrink, and a stack about 100 and 8 for each call. Beyond 40,000
/// pairs of a stack and a tag, new ones have no tag, and beyond 60,000 no stack.
///
/// Sampling takes no lock of Keel's. With glibc before 2.35 the system's unwinder takes the loader's, and
/// on 32-bit Windows one of its own.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Sites {
    /// In the order of their IDs.
    sites: Vec<Site>,
    frames: u64,
}

impl Sites {
    /// The figures from the program's start until now, in time that grows with the number of sites.
    #[must_use]
    pub fn now() -> Self {
        let sites = store().entries().filter_map(|(id, entry)| {
            let ([allocations, bytes], live) = entry.counters.read();
            let [live_blocks, live_bytes] = live.map(u64::cast_signed);
            let (id, tag, samples) = (SiteId(id), entry.tag, entry.samples.load(Relaxed));
            let site = Site { id, tag, live_bytes, live_blocks, bytes, allocations, samples };
            (samples != 0).then_some(site)
        });
        Self { sites: as_tools(|| sites.collect()), frames: store().frames.load(Relaxed) }
    }

    /// What has changed since `earlier`, in time that grows with the number of sites.
    #[must_use]
    pub fn since(&self, earlier: &Self) -> Self {
        let changes = self.iter().filter_map(|site| {
            let Some(was) = earlier.get(site.id) else { return Some(*site) };
            (site != was).then(|| Site {
                live_bytes: site.live_bytes.wrapping_sub(was.live_bytes),
                live_blocks: site.live_blocks.wrapping_sub(was.live_blocks),
                bytes: site.bytes.saturating_sub(was.bytes),
                allocations: site.allocations.saturating_sub(was.allocations),
                samples: site.samples.saturating_sub(was.samples),
                ..*site
            })
        });
        let frames = self.frames.saturating_sub(earlier.frames);
        Self { sites: as_tools(|| changes.collect()), frames }
    }

    /// How many [frames](crate::end_frame) ended in the time that the figures cover.
    #[must_use]
    pub fn frames(&self) -> u64 {
        self.frames
    }

    /// The sites, in the order of their IDs.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &Site> + Clone {
        self.sites.iter()
    }

    /// One site's figures, if it has any.
    #[must_use]
    pub fn get(&self, id: SiteId) -> Option<&Site> {
        Some(&self.sites[self.sites.binary_search_by_key(&id, |site| site.id).ok()?])
    }

    /// Each line's live bytes, allocations and bytes.
    fn by_line(&self) -> Vec<(CodeLine, (i64, u64, u64))> {
        let entries = self.iter().filter_map(|site| store().entry(site.id.0));
        let mut names = Lines::of(entries.map(|entry| &entry.addresses[..]));
        let mut lines = BTreeMap::<_, (i64, u64, u64)>::new();
        for site in self.iter() {
            let entry = store().entry(site.id.0);
            let line = entry.map(|entry| names.caller(&entry.addresses)).unwrap_or_default();
            let sum = lines.entry(line).or_default();
            *sum = (sum.0 + site.live_bytes, sum.1 + site.allocations, sum.2 + site.bytes);
        }
        lines.into_iter().collect()
    }
}

/// The lines that hold the most, and those that allocate most often. It reads the debug info.
impl fmt::Display for Sites {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut lines = as_tools(|| self.by_line());
        lines.sort_unstable_by_key(|&(_, (live, ..))| Reverse(live));
        f.write_str("  live bytes")?;
        for (line, (live, ..)) in lines.iter().take(LISTED).filter(|(_, sum)| sum.0 > 0) {
            write!(f, "\n{live:>12}  {line}")?;
        }
        lines.sort_unstable_by_key(|&(_, (_, allocations, _))| Reverse(allocations));
        write!(f, "\n allocations       bytes{}", if self.frames == 0 { "" } else { "  a frame" })?;
        let each = |sum: u64| sum as f64 / self.frames.max(1) as f64;
        for (line, (_, calls, bytes)) in lines.iter().take(LISTED).filter(|(_, sum)| sum.1 > 0) {
            write!(f, "\n{:>12.1}{:>12.0}  {line}", each(*calls), each(*bytes))?;
        }
        if !lines.is_empty() && lines.iter().all(|(line, _)| line.line.is_none()) {
            write!(f, "\n{}", CodeLine::NO_DEBUG_INFO)?;
        }
        Ok(())
    }
}
