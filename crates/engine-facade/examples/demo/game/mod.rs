//! One game, written twice over the same rules. Tests and benchmarks include this folder.

pub(crate) mod keel;
pub(crate) mod rules;
pub(crate) mod twin;

use std::time::{Duration, Instant};

use rayon::{ThreadPool, ThreadPoolBuildError, ThreadPoolBuilder};

pub(crate) use rules::Settings;

/// Counting the one that runs the frames.
pub(crate) const THREADS: usize = 2;

/// The threads that a game runs on. Run its whole loop inside them: rayon queues a job from
/// outside the pool in heap blocks, whereas one from inside stays on its caller's stack.
pub(crate) fn threads() -> Result<ThreadPool, ThreadPoolBuildError> {
    let threads = ThreadPoolBuilder::new().num_threads(THREADS).build()?;
    // A thread calls the heap as it starts, so wait for that.
    threads.broadcast(|_| ());
    Ok(threads)
}

pub(crate) trait Game {
    /// Makes the ticks that are due, and draws the HUD.
    fn run_frame(&mut self);

    /// The number of the level that is loaded.
    fn level(&self) -> u64;

    /// Covers every frame's HUD so far, and every particle now.
    fn checksum(&self) -> u64;

    /// Plays until particles die as fast as they are born.
    fn warm_up(&mut self) {
        (0..rules::LONGEST_LIFE).for_each(|_| self.run_frame());
    }

    fn time_frame(&mut self) -> Duration {
        let start = Instant::now();
        self.run_frame();
        start.elapsed()
    }
}

/// The least of `times` that `percent` of them do not exceed. Neither may be zero or empty.
pub(crate) fn percentile(times: &[Duration], percent: usize) -> Duration {
    let rank = (times.len() * percent).div_ceil(100);
    *times.to_vec().select_nth_unstable(rank - 1).1
}
