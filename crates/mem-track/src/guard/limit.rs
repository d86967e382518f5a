//! A test's limit on what each frame allocates.

use std::fmt::Write;

use super::no_alloc::NoAlloc;
use crate::current::as_tools;
use crate::sites::{CodeLine, Counts};

/// Asserts that no frame allocates more than so many blocks or bytes, and names the lines if one does.
///
/// The counts are exact, and a resize counts as an allocation of its new size. They cover all threads,
/// so use [`on_this_thread`](Self::on_this_thread) where other tests run in the process meanwhile.
/// [`allow_alloc`](crate::allow_alloc) leaves calls out.
///
/// ```
/// use mem_track::{FrameLimit, Tracked};
///
/// #[global_allocator]
/// static HEAP: Tracked<std::alloc::System> = Tracked::new(std::alloc::System);
///
/// let mut score = 0;
/// # #[cfg(not(miri))]
/// FrameLimit::new().allocations(2).bytes(256).assert_frames(100, || {
///     score += 1;
///     std::hint::black_box(format!("score: {score}"));
/// });
/// ```
#[derive(Clone, Copy, Debug, Default)]
#[must_use = "it checks nothing until `assert_frames`"]
pub struct FrameLimit {
    allocations: Option<usize>,
    bytes: Option<usize>,
    is_on_this_thread: bool,
}

impl FrameLimit {
    /// A limit on all threads. Until it is given a figure, it allows no allocation.
    pub fn new() -> Self {
        Self::default()
    }

    /// Allows each frame `most` allocations.
    pub fn allocations(self, most: usize) -> Self {
        Self { allocations: Some(most), ..self }
    }

    /// Allows each frame to allocate `most` bytes, whether or not it frees them.
    pub fn bytes(self, most: usize) -> Self {
        Self { bytes: Some(most), ..self }
    }

    /// Counts only the thread that calls [`assert_frames`](Self::assert_frames).
    pub fn on_this_thread(self) -> Self {
        Self { is_on_this_thread: true, ..self }
    }

    /// Calls `frame` `count` times. Each heap call takes microseconds meanwhile.
    ///
    /// # Panics
    ///
    /// After the first frame that goes beyond the limit, or if there is no [`Tracked`](crate::Tracked).
    #[track_caller]
    pub fn assert_frames(self, count: usize, mut frame: impl FnMut()) {
        let allocations = self.allocations.or(self.bytes.is_none().then_some(0));
        for number in 1..=count {
            let guard = match self.is_on_this_thread {
                true => NoAlloc::with_call_sites(),
                false => NoAlloc::on_all_threads(),
            };
            frame();
            let (counts, stacks) = match guard.end_unnamed() {
                Ok(found) => found,
                Err(error) => panic!("{error}"),
            };
            let figures = [
                (counts.requests(), allocations, "allocations"),
                (counts.bytes, self.bytes, "bytes"),
            ];
            for (found, most, what) in figures {
                let Some(most) = most.filter(|&most| found > most) else { continue };
                let list = as_tools(|| {
                    let sites = stacks.map(|stacks| stacks.into_sites(Counts::requests));
                    let mut list = String::from("\n allocations       bytes");
                    for site in sites.iter().flatten() {
                        let _ = write!(list, "\n{:>12}{:>12}  {site}", site.calls, site.bytes);
                    }
                    if sites.iter().flatten().all(|site| site.line.is_none()) {
                        let _ = write!(list, "\n{}", CodeLine::NO_DEBUG_INFO);
                    }
                    list
                });
                panic!(
                    "expected at most {most} {what} a frame, but frame {number} had {found}{list}"
                );
            }
        }
    }
}
