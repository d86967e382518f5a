//! Writes the HUD in a string on frame memory, and keeps it for whoever runs the engine.
//!
//! This is the game's drawing, so it is an update: it runs once a frame, however many ticks that had.

use std::fmt::Write;

use engine_facade::mem_alloc::FrameRef;
use engine_facade::{Frame, Subsystem};

use super::journal::{Entry, Journal};
use super::rules::{self, Status};
use super::{Collisions, Particles, Score, World};

pub(super) struct Hud {
    /// Of every frame's text so far.
    pub(super) hash: u64,
    text: Option<FrameRef<str>>,
    _entry: Entry,
}

impl Hud {
    pub(super) fn start(journal: &Journal) -> Self {
        Self { hash: 0, text: None, _entry: journal.enter("Hud") }
    }

    pub(super) fn text<'f>(&self, frame: &'f Frame) -> &'f str {
        self.text.and_then(|text| frame.get(text)).unwrap_or_default()
    }
}

impl Subsystem<Frame> for Hud {
    type Needs<'a> = (&'a World, &'a Particles, &'a Collisions, &'a Score);

    fn update(&mut self, (world, particles, collisions, score): Self::Needs<'_>, frame: &Frame) {
        let status = Status {
            tick: frame.tick_number(),
            level: world.level(),
            particles: particles.pool.len(),
            pairs: collisions.pairs,
            points: score.points(),
            totals: &score.totals,
        };
        let mut text = frame.string();
        write!(text, "frame {}, {status}", frame.number()).expect("frame memory has room");
        self.hash = rules::hash_text(self.hash, &text);
        self.text = Some(text.freeze());
    }
}
