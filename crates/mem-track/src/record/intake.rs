//! From a tap's messages, which are about addresses, to the lines of a trace, which are about slots.

use collections::ChainedMap;

use super::text::{Entry, Text};
use super::{RecordError, limits};
use crate::slots::Slots;
use crate::taps::message::{Message, Received, Shape};

/// A block that was allocated or resized during the recording.
#[derive(Clone, Copy)]
struct Block {
    slot: usize,
    size: usize,
}

pub(super) struct Intake {
    pub(super) text: Text,
    /// By address. One that is being resized is under an odd number, which its thread's gives.
    blocks: ChainedMap<usize, Block>,
    slots: Slots,
    /// The thread of the present message, and the one that the text is on.
    thread: u64,
    written_thread: Option<u64>,
    live_bytes: u64,
}

impl Intake {
    pub(super) fn new() -> Self {
        let (blocks, slots) = (ChainedMap::new(), Slots::default());
        Self { text: Text::new(), blocks, slots, thread: 0, written_thread: None, live_bytes: 0 }
    }

    /// An error must end the trace.
    #[inline]
    pub(super) fn take(&mut self, received: Received<'_>) -> Result<(), RecordError> {
        let (thread, address, message) = match received {
            Received::Call { thread, address, message } => (thread, address, message),
            Received::Name(owner, name) => {
                self.text.name(owner.0, name);
                return Ok(());
            }
        };
        self.thread = thread;
        let on_its_way = (thread as usize) << 1 | 1;
        match message {
            Message::Allocate { shape, zeroed } => self.allocate(address, shape, zeroed),
            Message::Free => self.blocks.remove(&address).map_or(Ok(()), |block| self.free(block)),
            Message::Leave => self.rename(address, on_its_way),
            Message::Arrive(None) => self.rename(on_its_way, address),
            Message::Arrive(Some(shape)) => match self.blocks.remove(&on_its_way) {
                Some(Block { slot, size }) => {
                    self.put(address, Block { slot, size: shape.size })?;
                    self.live_bytes = self.live_bytes - size as u64 + shape.size as u64;
                    self.write(Entry::Resize { slot: slot as u64, size: shape.size as u64 })
                }
                None => self.allocate(address, shape, false),
            },
            Message::FrameEnd => self.text.add(Entry::FrameEnd),
        }
    }

    fn allocate(&mut self, address: usize, shape: Shape, zeroed: bool) -> Result<(), RecordError> {
        let block = Block { slot: self.slots.take(), size: shape.size };
        self.put(address, block)?;
        let (slot, size, align) = (block.slot as u64, shape.size as u64, shape.align as u64);
        // Slots are dense, so a new highest one counts the live blocks.
        limits::LIVE_BLOCKS.check(slot + 1)?;
        limits::ALIGN.check(align)?;
        self.live_bytes += size;
        self.write(Entry::Allocate { slot, size, align, label: shape.owner.0, zeroed })
    }

    fn rename(&mut self, from: usize, to: usize) -> Result<(), RecordError> {
        self.blocks.remove(&from).map_or(Ok(()), |block| self.put(to, block))
    }

    /// A block that is there already was freed unseen: by the tools, or past `Tracked`.
    fn put(&mut self, address: usize, block: Block) -> Result<(), RecordError> {
        self.blocks.insert(address, block).map_or(Ok(()), |old| self.free(old))
    }

    fn free(&mut self, block: Block) -> Result<(), RecordError> {
        self.slots.give_back(block.slot);
        self.live_bytes -= block.size as u64;
        self.write(Entry::Free { slot: block.slot as u64 })
    }

    #[inline]
    fn write(&mut self, entry: Entry) -> Result<(), RecordError> {
        limits::LIVE_BYTES.check(self.live_bytes)?;
        if self.written_thread.replace(self.thread) != Some(self.thread) {
            self.text.add(Entry::Thread(self.thread))?;
        }
        self.text.add(entry)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Tag;

    const SMALL: Shape = Shape { size: 1, align: 1, owner: Tag::UNTAGGED.slot() };

    fn call(thread: u64, address: usize, message: Message) -> Received<'static> {
        Received::Call { thread, address, message }
    }

    #[test]
    fn a_block_beyond_a_limit_stops_the_recording_before_it() {
        for (shape, fitting, expected) in [
            (Shape { align: 1 << 30, ..SMALL }, 0, "536870912 bytes of alignment"),
            (Shape { size: 1 << 30, ..SMALL }, 64, "68719476736 live bytes"),
        ] {
            let (mut intake, message) = (Intake::new(), Message::Allocate { shape, zeroed: false });
            (1..=fitting).for_each(|number| intake.take(call(0, 16 * number, message)).unwrap());
            let error = intake.take(call(0, 4096, message)).unwrap_err();
            assert!(error.to_string().ends_with(expected));
            assert_eq!(intake.text.operations, fitting as u64);
        }
    }

    #[test]
    fn another_thread_may_take_an_address_in_the_middle_of_its_resize() {
        let (mut intake, new) = (Intake::new(), Message::Allocate { shape: SMALL, zeroed: false });
        for (thread, address, message) in [
            (0, 16, new),
            (0, 16, Message::Leave),
            (1, 16, new),
            (1, 16, Message::Leave),
            (0, 32, Message::Arrive(Some(Shape { size: 9, ..SMALL }))),
            (1, 16, Message::Arrive(None)),
            (1, 16, Message::Free),
            (1, 32, Message::Free),
        ] {
            intake.take(call(thread, address, message)).unwrap();
        }
        assert!(intake.text.lines.ends_with(b"\na 0 1\nt 1\na 1 1\nt 0\nr 0 9\nt 1\nf 1\nf 0\n"));
    }
}
