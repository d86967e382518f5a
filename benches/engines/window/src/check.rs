//! The test. It resizes the window, waits until a tick has read the new size, and does so again.

use std::time::{Duration, Instant};

use engine_facade::{Engine, Frame};
use winit::dpi::PhysicalSize;
use winit::event::WindowEvent;
use winit::window::Window;

use crate::game::Ball;

const WIDTHS: [u32; 8] = [410, 300, 520, 330, 640, 250, 470, 380];
/// A minute of frames. The check needs about thirty.
const MOST_FRAMES: u64 = 7200;

pub(crate) struct Check {
    began: Instant,
    /// How many of `WIDTHS` were asked for.
    asked: usize,
    resizes: usize,
    is_done: bool,
}

impl Check {
    pub(crate) fn new() -> Self {
        Self { began: Instant::now(), asked: 0, resizes: 0, is_done: false }
    }

    pub(crate) fn note(&mut self, event: &WindowEvent) {
        self.resizes += usize::from(matches!(event, WindowEvent::Resized(_)));
    }

    pub(crate) fn after_frame(&mut self, window: &Window, ball: &Ball, frame: &Frame) {
        let has_heard = WIDTHS[..self.asked].last().is_none_or(|&width| width == ball.width);
        if has_heard && let Some(&width) = WIDTHS.get(self.asked) {
            _ = window.request_inner_size(PhysicalSize::new(width, 100));
            self.asked += 1;
        } else if has_heard && ball.inputs_seen == self.resizes {
            self.is_done = true;
        }
        if self.is_done || frame.number() == MOST_FRAMES {
            frame.quit();
        }
    }

    pub(crate) fn judge(self, engine: &Engine) -> Result<(), String> {
        let (frames, ticks) = (engine.frame().number(), engine.frame().tick_number());
        let seen = engine.get::<Ball>().map_or(0, |ball| ball.inputs_seen);
        let summary =
            format!("{frames} frames, {ticks} ticks, {seen} of {} resizes read", self.resizes);
        let is_paced = self.began.elapsed() >= Duration::from_secs(frames.saturating_sub(1)) / 120;
        let is_stepped = u128::from(ticks) == engine.frame().elapsed().as_millis() / 20;
        match (self.is_done, is_paced, is_stepped) {
            (false, ..) => Err(format!("the game did not read each resize once: {summary}")),
            (_, false, _) => Err(format!("frames came faster than their rate: {summary}")),
            (.., false) => Err(format!("the ticks do not cover the game's time: {summary}")),
            _ => {
                println!("{summary}");
                Ok(())
            }
        }
    }
}
