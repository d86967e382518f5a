//! A player who walks past every file of a folder, and often looks back at recent ones.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{fmt, fs, io};

use engine_facade::BoxedError;
use engine_facade::mem_defrag::{AssetCache, Budget, SharedHeap};

use crate::loaders::{Arrival, Loaders};

/// What a frame may copy. It is an `Engine`'s default.
const STEP: Budget = Budget::bytes(1 << 20);
/// A frame looks back at this many files. So some stay for long, and evictions leave holes all over.
const LOOKS_BACK: usize = 8;
/// The loads under way may take one part in this many of the budget, unless there is only one.
const AHEAD: u64 = 16;

pub(crate) struct Settings {
    pub(crate) budget: usize,
    pub(crate) threads: usize,
    /// The longest that the game waits for loads between two frames.
    pub(crate) frame_time: Duration,
}

#[derive(Debug, Default)]
pub(crate) struct Outcome {
    pub(crate) frames: usize,
    pub(crate) files: usize,
    pub(crate) bytes_loaded: u64,
    pub(crate) bytes_moved: u64,
    /// The most that the heap's blocks took at once. One that is moved over several steps counts twice.
    pub(crate) peak: u64,
    pub(crate) evictions: usize,
    /// How often a look back found its file in the cache.
    pub(crate) hits: usize,
    /// The sum of the files' [`checksum`]s, as the game read them.
    pub(crate) checksum: u64,
    /// The files that could not be loaded, and why.
    pub(crate) skipped: Vec<(PathBuf, io::Error)>,
}

/// Stands for the game's use of an asset. It reads a byte of every 61, and depends on their order.
pub(crate) fn checksum(bytes: &[u8]) -> u64 {
    let stir = |sum: u64, &byte| sum.wrapping_mul(31).wrapping_add(u64::from(byte));
    bytes.iter().step_by(61).fold(bytes.len() as u64, stir)
}

/// Adds the paths and sizes of the files in and below `folder`. It follows no links.
fn list(folder: &Path, files: &mut Vec<(PathBuf, u64)>) -> Result<(), BoxedError> {
    let named = |error| format!("cannot list {}: {error}", folder.display());
    for entry in fs::read_dir(folder).map_err(named)? {
        let entry = entry.map_err(named)?;
        let metadata = entry.metadata().map_err(named)?;
        if metadata.is_dir() {
            list(&entry.path(), files)?;
        } else if metadata.is_file() {
            files.push((entry.path(), metadata.len()));
        }
    }
    Ok(())
}

pub(crate) fn run(folder: &Path, settings: &Settings) -> Result<Outcome, BoxedError> {
    let mut files = Vec::new();
    list(folder, &mut files)?;
    files.sort();
    let files = Arc::new(files);

    // An asset's key is its file's place in the list.
    let heap = SharedHeap::try_with_capacity(settings.budget.saturating_add(settings.budget / 8))?;
    let cache = AssetCache::<usize>::try_new(settings.budget)?;
    let mut loaders = Loaders::start(settings.threads, {
        let (heap, cache, files) = (heap.clone(), cache.clone(), files.clone());
        move |&file: &usize, evicted| {
            cache.load_file(&heap, file, &files[file].0, |gone, _| evicted.push(gone))
        }
    })?;

    // What a file counts for in the cache.
    let cost = |file: usize| files[file].1.max(1).next_multiple_of(16);
    let (mut outcome, mut random) = (Outcome::default(), fastrand::Rng::with_seed(0));
    let (mut wanted, mut bytes_ahead) = (VecDeque::from_iter(0..files.len()), 0);
    let mut seen: Vec<(usize, u64)> = Vec::new();
    while !wanted.is_empty() || loaders.pending() != 0 {
        let start = Instant::now();
        outcome.frames += 1;

        // Ask for what lies ahead.
        let has_room = |ahead, file| ahead + cost(file) <= settings.budget as u64 / AHEAD;
        while let Some(file) =
            wanted.pop_front_if(|&mut file| loaders.pending() == 0 || has_room(bytes_ahead, file))
        {
            bytes_ahead += cost(file);
            loaders.request(file);
        }

        // Read, while the loaders load and evict. The pointer holds an asset, and the guard keeps it
        // in place.
        let recent = &seen[seen.len().saturating_sub(2 * cache.stats().assets)..];
        for &(file, expected) in (0..LOOKS_BACK).filter_map(|_| random.choice(recent)) {
            // To hold an asset that leaves the loads no room would make them fail.
            if bytes_ahead + cost(file) > settings.budget as u64 / 2 {
                continue;
            }
            let Some(asset) = cache.get(&file) else { continue };
            if checksum(&asset.read()) != expected {
                return Err(format!("{} was damaged", files[file].0.display()).into());
            }
            outcome.hits += 1;
        }

        // Take what arrives in the rest of the frame.
        while let Some(Arrival { key: file, asset, evicted }) =
            loaders.next_arrival(settings.frame_time.saturating_sub(start.elapsed()))
        {
            bytes_ahead -= cost(file);
            outcome.evictions += evicted.len();
            match asset {
                Ok(asset) => {
                    let bytes = asset.read();
                    seen.push((file, checksum(&bytes)));
                    outcome.bytes_loaded += bytes.len() as u64;
                }
                Err(error) => outcome.skipped.push((files[file].0.clone(), error)),
            }
        }

        // An `Engine` does this by itself. It skips the step if a loader has the heap's lock.
        heap.try_defragment(STEP);
    }

    let stats = heap.defrag_stats();
    let checksum = seen.iter().fold(0u64, |all, (_, sum)| all.wrapping_add(*sum));
    Ok(Outcome {
        files: seen.len(),
        bytes_moved: stats.bytes_moved,
        peak: stats.peak,
        checksum,
        ..outcome
    })
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (path, error) in &self.skipped {
            writeln!(f, "skipped {}: {error}", path.display())?;
        }
        let Self { frames, files, bytes_loaded, bytes_moved, peak, evictions, hits, .. } = self;
        writeln!(f, "{files} files in {frames} frames: {evictions} evicted, {hits} read again")?;
        writeln!(f, "loaded   {bytes_loaded} bytes")?;
        writeln!(f, "moved    {bytes_moved} bytes")?;
        writeln!(f, "at most  {peak} bytes at once")?;
        writeln!(f, "checksum {:016x}", self.checksum)
    }
}
