//! The part of the recorder that runs inside the allocator.

use std::sync::Arc;

use super::queue::{Cursor, Entry, PIECE};
use super::session::Session;
use super::{RecordError, limits};
use crate::Tag;
use crate::watch::{Event, Observer};

pub(super) struct Intake {
    session: Arc<Session>,
    cursor: Cursor,
    thread: Option<u64>,
    live_bytes: u64,
    /// The tag that each label stands for.
    labels: [Tag; 1 << u8::BITS],
}

impl Intake {
    pub(super) fn new(session: Arc<Session>) -> Self {
        let labels = [Tag::UNTAGGED; _];
        Self { session, cursor: Cursor::default(), thread: None, live_bytes: 0, labels }
    }

    #[inline]
    fn take(&mut self, thread: u64, event: Event) -> Result<(), RecordError> {
        let entry = match event {
            Event::Allocate { block, zeroed } => {
                let (slot, size, align) =
                    (block.slot as u64, block.size as u64, block.align as u64);
                // Slots are dense, so a new highest one counts the live blocks.
                limits::LIVE_BLOCKS.check(slot + 1)?;
                limits::ALIGN.check(align)?;
                self.live_bytes += size;
                Entry::Allocate { slot, size, align, label: self.label(block.tag)?, zeroed }
            }
            Event::Resize { old, new } => {
                self.live_bytes = self.live_bytes - old.size as u64 + new.size as u64;
                Entry::Resize { slot: new.slot as u64, size: new.size as u64 }
            }
            Event::Free(block) => {
                self.live_bytes -= block.size as u64;
                Entry::Free { slot: block.slot as u64 }
            }
            Event::FrameEnd => return self.push(Entry::FrameEnd),
        };
        limits::LIVE_BYTES.check(self.live_bytes)?;
        if self.thread.replace(thread) != Some(thread) {
            self.push(Entry::Thread(thread))?;
        }
        self.push(entry)
    }

    #[inline]
    fn label(&mut self, tag: Tag) -> Result<u8, RecordError> {
        let label = tag.index() as u8;
        if std::mem::replace(&mut self.labels[usize::from(label)], tag) != tag {
            tag.with_name(|name| {
                self.push_name(label, if tag == Tag::UNTAGGED { "" } else { name })
            })?;
        }
        Ok(label)
    }

    #[cold]
    fn push_name(&mut self, label: u8, name: &str) -> Result<(), RecordError> {
        for piece in name.as_bytes()[..name.floor_char_boundary(limits::NAME_BYTES)].chunks(PIECE) {
            let mut bytes = [0; PIECE];
            bytes[..piece.len()].copy_from_slice(piece);
            self.push(Entry::NamePiece { bytes, len: piece.len() as u8 })?;
        }
        self.push(Entry::Name { label })
    }

    #[inline]
    fn push(&mut self, entry: Entry) -> Result<(), RecordError> {
        let queue = &self.session.queue;
        match queue.push(&mut self.cursor, entry) {
            true => Ok(()),
            false => Err(RecordError::TooSlow { buffer: queue.bytes() }),
        }
    }
}

impl Observer for Intake {
    fn see(&mut self, thread: u64, event: Event) {
        if !self.session.is_stopped()
            && let Err(error) = self.take(thread, event)
        {
            self.session.stop(Some(error));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::observers::Block;

    #[test]
    fn a_block_beyond_a_limit_stops_the_recording_before_it() {
        let small = Block { slot: 0, address: 16, size: 1, align: 1, tag: Tag::UNTAGGED };
        for (block, fitting, message) in [
            (Block { slot: 30_000_000, ..small }, 0, "30000000 live blocks"),
            (Block { align: 1 << 30, ..small }, 0, "536870912 bytes of alignment"),
            (Block { size: 1 << 30, ..small }, 64, "68719476736 live bytes"),
        ] {
            let mut intake = Intake::new(Arc::new(Session::new(0).unwrap()));
            for _ in 0..fitting {
                intake.see(0, Event::Allocate { block, zeroed: false });
            }
            assert!(!intake.session.is_stopped());
            let before = intake.session.queue.pushed();
            intake.see(0, Event::Allocate { block, zeroed: false });
            intake.see(0, Event::FrameEnd);
            assert_eq!(intake.session.queue.pushed(), before);
            assert!(intake.session.take_error().unwrap().to_string().ends_with(message));
        }
    }
}
