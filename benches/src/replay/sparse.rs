//! How much stays resident once most of a heap is freed. Each run is a process of its own.

use std::alloc::Layout;
use std::hint::black_box;
use std::process::Command;

use keel_replay::replay::contenders::Global;
use keel_replay::replay::heap::Heap;
use keel_replay::replay::{Plan, resident_bytes};
use mem_defrag::Budget;

use crate::allocators::{Jemalloc, Mimalloc, Named, System};
use crate::board::{Role, log_uniform, rng};

const FRAMES: usize = 600;
const SMALLEST: usize = 16;

/// An allocator, with the way to give memory back that its docs name.
#[derive(Clone, Copy, Debug)]
pub struct Purger {
    /// Its name on the scoreboard.
    pub name: &'static str,
    /// The name under which all its resident bytes are shown.
    pub whole_name: &'static str,
    /// Its part in the ratio.
    pub role: Role,
    run: fn(Work) -> Result<u64, String>,
}

/// Keel and the peers that this build has.
pub fn purgers() -> Vec<Purger> {
    let peer = |name, whole_name, run| Purger { name, whole_name, role: Role::Peer, run };
    let mut all = vec![
        Purger {
            name: "Heap",
            whole_name: "Heap, in all",
            role: Role::Keel,
            run: |work| play::<mem_defrag::Heap>(work, || Ok(())),
        },
        peer("system", "system, in all", |work| play::<Global<System>>(work, purge_system)),
        // What stays in a game that cannot afford a purge, which is one long pause.
        Purger {
            name: "system, not trimmed",
            whole_name: "system, not trimmed, in all",
            role: Role::Shown,
            run: |work| play::<Global<System>>(work, || Ok(())),
        },
    ];
    if Mimalloc::BUILT {
        all.push(peer("mimalloc", "mimalloc, in all", |work| {
            play::<Global<Mimalloc>>(work, Mimalloc::purge)
        }));
    }
    if Jemalloc::BUILT {
        all.push(peer("jemalloc", "jemalloc, in all", |work| {
            play::<Global<Jemalloc>>(work, Jemalloc::purge)
        }));
    }
    all
}

/// Blocks are allocated and written, 80% of them are freed at random, and 600 frames pass.
#[derive(Clone, Copy, Debug)]
pub struct Work {
    /// How many bytes are allocated.
    pub total: usize,
    /// Sizes are log-uniform from 16 bytes to this.
    pub largest: usize,
}

impl Work {
    /// Every block's layout, and whether it is kept.
    fn blocks(self) -> impl Iterator<Item = (Layout, bool)> {
        let (mut rng, mut left) = (rng(), self.total);
        std::iter::from_fn(move || {
            let size = log_uniform(&mut rng, SMALLEST, self.largest.max(SMALLEST));
            left = left.checked_sub(size)?;
            Some((Layout::from_size_align(size, 8).ok()?, rng.u8(..5) == 0))
        })
    }

    /// The bytes that are not freed, which no allocator can go below.
    pub fn live_bytes(self) -> usize {
        self.blocks().filter(|&(_, kept)| kept).map(|(layout, _)| layout.size()).sum()
    }
}

impl Purger {
    /// The rise in resident bytes after `work`. The running program must call [`serve`] with the
    /// three values that follow `--sparse-worker`, print the number, and exit.
    pub fn measure(&self, work: Work) -> Result<u64, String> {
        let failed = |error| format!("cannot run {}'s process: {error}", self.name);
        let output = Command::new(std::env::current_exe().map_err(failed)?)
            .args(["--sparse-worker", self.name])
            .args([work.total, work.largest].map(|bytes| bytes.to_string()))
            .output()
            .map_err(failed)?;
        let [stdout, stderr] = [&output.stdout, &output.stderr].map(|t| String::from_utf8_lossy(t));
        let bytes = stdout.trim().parse().ok().filter(|_| output.status.success());
        bytes.ok_or_else(|| format!("{} ({}): {}", self.name, output.status, stderr.trim()))
    }
}

/// The worker's side of [`Purger::measure`].
pub fn serve(name: &str, total: &str, largest: &str) -> Result<u64, String> {
    let purger = purgers().into_iter().find(|purger| purger.name == name);
    let purger = purger.ok_or_else(|| format!("this build has no allocator {name:?}"))?;
    let bytes = |text: &str| text.parse().map_err(|_| format!("{text:?} is not a size"));
    (purger.run)(Work { total: bytes(total)?, largest: bytes(largest)? })
}

fn play<H: Heap>(work: Work, purge: fn() -> Result<(), String>) -> Result<u64, String> {
    const FULL: &str = "out of memory";
    let resident = || resident_bytes().ok_or("resident size is read only on Linux");
    // Nothing of ours may grow or be freed from here on: the global allocator is a contender.
    let count = work.blocks().count();
    let mut doomed = vec![None; count];
    black_box(&mut doomed).fill(None);
    let baseline = resident()?;

    let mut heap = H::start(work.total.saturating_mul(2)).ok_or(FULL)?;
    for (slot, (layout, kept)) in doomed.iter_mut().zip(work.blocks()) {
        let block = heap.allocate(layout).ok_or(FULL)?;
        // SAFETY: the block is new, and valid for its size.
        unsafe { black_box(heap.address(block)).write_bytes(1, layout.size()) };
        *slot = (!kept).then_some((block, layout));
    }
    rng().shuffle(&mut doomed);
    for &(block, layout) in doomed.iter().flatten() {
        // SAFETY: each block is listed once, with its layout.
        unsafe { heap.free(block, layout) };
    }
    for _ in 0..FRAMES {
        heap.end_frame(Budget::bytes(Plan::DEFAULT_STEP_BYTES as usize));
    }
    // A peer's purge has no budget and waits for nothing, so one does all that 600 would.
    purge()?;
    Ok(resident()?.saturating_sub(baseline))
}

/// Only glibc has a call for it.
fn purge_system() -> Result<(), String> {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it may be called at any time.
    unsafe {
        libc::malloc_trim(0);
    }
    Ok(())
}
