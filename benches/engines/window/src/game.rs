//! The game, which knows nothing of winit.

use engine_facade::{EventReader, Events, Frame, Subsystem};

/// In pixels a second.
const SPEED: f32 = 200.0;

#[derive(Clone, Copy)]
pub(crate) enum Input {
    Width(u32),
}

pub(crate) struct Ball {
    inputs: EventReader<Input>,
    pub(crate) inputs_seen: usize,
    pub(crate) width: u32,
    speed: f32,
    before: f32,
    after: f32,
}

impl Ball {
    pub(crate) fn new(inputs: EventReader<Input>) -> Self {
        Self { inputs, inputs_seen: 0, width: 400, speed: SPEED, before: 0.0, after: 0.0 }
    }

    /// Between the places of the last two ticks.
    pub(crate) fn drawn_at(&self, frame: &Frame) -> f32 {
        self.before + (self.after - self.before) * frame.tick_fraction()
    }
}

impl Subsystem<Frame> for Ball {
    type Needs<'a> = &'a Events<Input>;

    fn tick(&mut self, inputs: &Events<Input>, frame: &Frame) {
        for Input::Width(width) in inputs.read(&mut self.inputs, frame) {
            (self.width, self.inputs_seen) = (width, self.inputs_seen + 1);
        }
        if self.after <= 0.0 || self.after >= self.width as f32 {
            self.speed = if self.after <= 0.0 { SPEED } else { -SPEED };
        }
        self.before = self.after;
        self.after += self.speed * frame.delta().as_secs_f32();
    }
}
