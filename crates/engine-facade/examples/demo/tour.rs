//! Plays the game, its twin and the streamer in one paced engine, and collects a report of their
//! time and memory.
//!
//! Collecting slows each heap call, so this is apart from the race.

use engine_facade::{BoxedError, Clock, Frame, Limit, Report, Subsystem, Tag, end_frame};

use crate::game::keel::{Journal, KeelGame};
use crate::game::twin::Twin;
use crate::game::{self, Settings};
use crate::streaming::{self, Streamer};

/// Twice the tick rate, so every other frame only draws.
pub(crate) const FRAME_RATE: f64 = 120.0;
pub(crate) const FRAMES: u64 = 1_200;
/// Loading stops between these frames, and the map shows the heap compact.
const PAUSE: [u64; 2] = [780, 900];
/// On purpose too little to load a level in, so that the report has a broken budget to show.
const TWIN_BUDGET: usize = 5_769 << 10;

/// As a subsystem, the twin gets a tag from the engine.
struct StdTwin(Twin);

impl Subsystem<Frame> for StdTwin {
    type Needs<'a> = ();

    fn tick(&mut self, (): (), _: &Frame) {
        self.0.tick();
    }

    fn update(&mut self, (): (), _: &Frame) {
        self.0.draw();
    }
}

pub(crate) fn run(
    settings: Settings,
    frames: u64,
    clock: impl Clock + Send,
) -> Result<Report, BoxedError> {
    game::threads()?.install(|| {
        // So that the first frame holds nothing of what ran before.
        end_frame(|_| ());
        let mut report = Report::begin("Keel's demo");
        let game = KeelGame::describe(settings, &Journal::default());
        let mut engine = streaming::add_to(game, true)?
            .frame_rate(FRAME_RATE)
            .clock(clock)
            .time_frames(true)
            .add(move |(), _mem| Ok(StdTwin(Twin::new(settings))))
            // The report shows the broken budget, so it need not be printed.
            .on_warning(|_| ())
            .start()?;
        Tag::new("StdTwin").set_budget(Some(Limit::Warn(TWIN_BUDGET)));

        // `Engine::run` is this loop, without the report.
        for frame in 1..=frames {
            if frame == PAUSE[0] {
                engine.get_mut::<Streamer>().ok_or("no streamer")?.leave_area(PAUSE[1]);
            }
            engine.run_frame();
            engine.wait_for_next_frame();
            report.add_frame(Some(&engine));
        }
        Ok(report)
    })
}
