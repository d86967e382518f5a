//! Connects [`Events`] to the loop. Before each flip, every registered type of event is told to
//! save what its readers have not yet read.

use std::any::TypeId;

use core_lifecycle::{Running, Subsystem};
use mem_track::Warning;

use super::frame::Frame;
use crate::events::{Event, Events};

impl<E: Event> Subsystem<Frame> for Events<E> {
    type Needs<'a> = ();
}

type BeforeFlip = fn(&mut Running<Frame>, &Frame) -> Option<Warning>;

/// The registered types of events.
#[derive(Default)]
pub(super) struct Channels(Vec<(TypeId, BeforeFlip)>);

impl Channels {
    pub(super) fn has<E: Event>(&self) -> bool {
        self.0.iter().any(|&(id, _)| id == TypeId::of::<E>())
    }

    pub(super) fn add<E: Event>(&mut self) {
        self.0.push((TypeId::of::<E>(), |subsystems, frame| {
            subsystems.get_mut::<Events<E>>()?.before_flip(frame)
        }));
    }

    pub(super) fn before_flip(
        &self,
        subsystems: &mut Running<Frame>,
        frame: &Frame,
        mut warn: impl FnMut(&Warning),
    ) {
        self.0.iter().filter_map(|(_, tell)| tell(subsystems, frame)).for_each(|it| warn(&it));
    }
}
