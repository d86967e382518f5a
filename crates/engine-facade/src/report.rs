//! The report, for a program that has an engine.
#![forbid(unsafe_code)]

use std::fmt;
use std::io::{self, Write};

use collections::Array;
use mem_alloc::internal::System;
use mem_track::{FrameFigures, Tag, TimeSpent};

use crate::engine::Engine;

/// Collects this program's memory use frame by frame, and writes it as one HTML file.
///
/// The page opens with its findings: what keeps growing, what allocates in each frame, and which
/// budget is near. It has a flame graph of call sites between any two of up to 128 frames, and a table
/// from the resident size down to each tag. It also shows
/// memory by [`Tag`] with budgets, heap calls per frame with their spikes, sizes
/// and lifetimes, and for an [`Engine`] each frame's time and a map of its relocating heap. Without
/// [`Tracked`](crate::Tracked) it shows what it can, and says what is missing.
///
/// ```
/// use engine_facade::{Engine, GlobalHeap, Report, Tracked};
///
/// #[global_allocator]
/// static HEAP: Tracked<GlobalHeap> = Tracked::new(GlobalHeap::new());
///
/// let mut report = Report::begin("My game");
/// let mut engine = Engine::builder().start()?;
/// for _ in 0..100 {
///     engine.run_frame();
///     report.add_frame(Some(&engine));
///     engine.wait_for_next_frame();
/// }
/// let mut html = Vec::new(); // Or a `File`.
/// report.write_html(&mut html)?;
/// # Ok::<(), engine_facade::BoxedError>(())
/// ```
///
/// While there is a report, threads take four times as many samples. Nothing that it keeps grows with
/// the number of frames, calls or tags. Its own memory is left out of the page, and no
/// [`NoAlloc`](crate::NoAlloc) guard counts what `add_frame` takes.
///
/// [`mem_track::Report`] describes the findings, the panels and their limits.
pub struct Report {
    collected: mem_track::Report,
    /// What each subsystem's `Mem` holds. It is in the system's memory, which no tool counts.
    counted: Array<(Tag, usize), System>,
    /// The number of the engine's frame that was added last.
    last_number: Option<u64>,
}

static_assertions::assert_impl_all!(Report: Send);

impl Report {
    /// Begins to collect. Sizes and lifetimes are estimates, of blocks allocated or freed from now on.
    #[must_use]
    pub fn begin(title: &str) -> Self {
        let collected = mem_track::Report::begin(title);
        Self { collected, counted: Array::new_in(System), last_number: None }
    }

    /// Adds the frame that has just ended, in time that grows with the number of tags in use and
    /// not with the number of blocks. Ever fewer frames also read every call site's figures.
    ///
    /// Call it once after each [`Engine::run_frame`], or with `None` after each
    /// [`end_frame`](crate::end_frame) of a program that has no engine.
    ///
    /// It makes the engine [time its frames](crate::EngineBuilder::time_frames) from the next one on.
    pub fn add_frame(&mut self, engine: Option<&Engine>) {
        let mems = engine.into_iter().flat_map(Engine::mems);
        self.counted.clear();
        self.counted.extend(mems.map(|mem| (mem.tag(), mem.usage().live)));
        let figures = engine.map(Engine::figures);
        // The last frame may have been added before its upkeep and its sleep.
        let last = std::mem::replace(&mut self.last_number, figures.map(|all| all.number));
        if let Some(spent) = engine.zip(last).and_then(|(it, last)| it.final_times_of(last)) {
            self.add_time(spent);
        }
        self.collected.add_frame(figures.map(|all| FrameFigures { counted: &self.counted, ..all }));
        let Some(frame) = engine.map(Engine::frame) else { return };
        frame.set_time_frames(true);
        frame.times().into_iter().for_each(|times| self.add_time(times.spent()));
    }

    /// For a program that has no engine: says where the time went in the frame that was added last.
    /// A second call for the same frame replaces the first.
    pub fn add_time(&mut self, spent: TimeSpent) {
        self.collected.add_time(spent);
    }

    /// Writes the page for the frames so far, in time that grows with the program's debug info, which
    /// names the call sites. The page is under 5 MiB, and needs no other file.
    ///
    /// # Errors
    ///
    /// If `out` fails. The report is unchanged, and can be written again.
    pub fn write_html(&self, out: impl Write) -> io::Result<()> {
        self.collected.write_html(out)
    }
}

impl fmt::Debug for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.collected.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[cfg_attr(miri, ignore = "too slow")]
    fn without_tracked_the_map_remains_and_calls_are_left_out() {
        let (mut report, mut engine) =
            (Report::begin("untracked"), Engine::builder().start().unwrap());
        let _asset = engine.frame().heap().alloc_bytes(64, 16);
        engine.run_frame();
        report.add_frame(Some(&engine));
        let mut html = Vec::new();
        report.write_html(&mut html).unwrap();
        let html = String::from_utf8(html).unwrap();
        assert!(html.contains(r#""calls":null,"lifetimes":null,"maps":[{"blocks":1,"live":64,"#));
    }

    #[test]
    #[cfg_attr(miri, ignore = "too slow")]
    fn a_frames_whole_times_reach_the_page_whether_it_is_added_before_its_wait_or_after() {
        [true, false].into_iter().for_each(check_the_second_frames_times);
    }

    fn check_the_second_frames_times(is_added_first: bool) {
        let builder = Engine::builder().clock(crate::ManualClock::new()).frame_rate(60.0);
        let (mut report, mut engine) = (Report::begin("timed"), builder.start().unwrap());
        let [_, times, _] = [(); 3].map(|()| {
            engine.run_frame();
            is_added_first.then(|| report.add_frame(Some(&engine)));
            engine.wait_for_next_frame();
            (!is_added_first).then(|| report.add_frame(Some(&engine)));
            engine.frame().times()
        });
        let mut html = Vec::new();
        report.write_html(&mut html).unwrap();
        let times = times.unwrap();
        let [ticks, updates, upkeep, sleep] =
            [times.ticks, times.updates, times.upkeep, times.sleep].map(|time| time.as_nanos());
        let faults = times.page_faults.map_or("null".to_owned(), |faults| faults.to_string());
        let expected = format!(
            "\"times\":[null,{{\"frame\":2,\"ticks\":{ticks},\"updates\":{updates},\
             \"upkeep\":{upkeep},\"sleep\":{sleep},\"faults\":{faults},"
        );
        assert!(String::from_utf8(html).unwrap().contains(&expected), "no {expected}");
    }
}
