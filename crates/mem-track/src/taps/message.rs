//! Heap calls as words of a ring.
//!
//! ```text
//! | thread 17 | address / 16: 44 | kind 3 |      every message
//! | size 37 | log2 align 5 | tag's slot 22 |     the second word of an allocation or a resize
//! ```
//!
//! A name has its tag's slot in place of the address and its length in place of the thread, and its
//! bytes follow. Names go through the ring, since a tag may be forgotten before its calls are read.

use super::ring::Ring;
use crate::owners::GRANULE;
use crate::tag::Slot;

/// No more of a tag's name is sent.
pub(crate) const NAME_BYTES: usize = 256;

const ADDRESS_AT: u32 = 3;
/// Threads whose numbers differ only beyond these bits count as one. A trace has fewer.
const THREAD_AT: u32 = 47;
const ALIGN_AT: u32 = Slot::BITS;
const SIZE_AT: u32 = ALIGN_AT + 5;

/// A size or an alignment that its field cannot hold is cut to one that is still too large for a trace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Shape {
    pub(crate) size: usize,
    pub(crate) align: usize,
    pub(crate) owner: Slot,
}

/// What a thread says about an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Message {
    Allocate {
        shape: Shape,
        zeroed: bool,
    },
    Free,
    /// The block is about to be resized, and another thread may have its address from now on.
    Leave,
    /// The block that the thread has left is here now. With no shape, the resize failed.
    Arrive(Option<Shape>),
    FrameEnd,
}

pub(crate) enum Received<'a> {
    Call { thread: u64, address: usize, message: Message },
    Name(Slot, &'a [u8]),
}

fn first_word(kind: u64, middle: u64, top: u64) -> u64 {
    kind | ((middle << ADDRESS_AT) % (1 << THREAD_AT)) | top << THREAD_AT
}

/// Says whether the ring is more than half full.
#[inline]
pub(super) fn send(ring: &Ring, thread: u64, address: usize, message: Message) -> bool {
    let (kind, shape) = match message {
        Message::Allocate { shape, zeroed } => (u64::from(zeroed), Some(shape)),
        Message::Arrive(Some(shape)) => (2, Some(shape)),
        Message::Arrive(None) => (3, None),
        Message::Free => (4, None),
        Message::Leave => (5, None),
        Message::FrameEnd => (6, None),
    };
    // An allocation's address is not 0, so no first word is.
    let first = first_word(kind, (address / GRANULE) as u64, thread);
    let Some(Shape { size, align, owner }) = shape else { return ring.push(&[first]) };
    let (size, align) = ((size as u64).min(u64::MAX >> SIZE_AT), align.ilog2().min(31));
    ring.push(&[first, size << SIZE_AT | u64::from(align) << ALIGN_AT | u64::from(owner.0)])
}

#[cold]
pub(super) fn send_name(ring: &Ring, owner: Slot, name: &str) {
    let name = &name.as_bytes()[..name.floor_char_boundary(NAME_BYTES)];
    let mut words = [0; 1 + NAME_BYTES / 8];
    words[0] = first_word(7, owner.0.into(), name.len() as u64);
    for (at, &byte) in name.iter().enumerate() {
        words[1 + at / 8] |= u64::from(byte) << (at % 8 * 8);
    }
    ring.push(&words[..1 + name.len().div_ceil(8)]);
}

/// The message at the consumer's `count`, if it is there yet.
#[inline]
pub(crate) fn receive<'a>(
    ring: &Ring,
    count: &mut u64,
    name: &'a mut [u8; NAME_BYTES],
) -> Option<Received<'a>> {
    let first = ring.pop_first(count)?;
    let (middle, top) = ((first % (1 << THREAD_AT)) >> ADDRESS_AT, first >> THREAD_AT);
    let mut shape = || {
        let word = ring.pop_next(count);
        let (size, align) =
            ((word >> SIZE_AT) as usize, 1 << ((word % (1 << SIZE_AT)) >> ALIGN_AT));
        Shape { size, align, owner: Slot(word as u32 % (1 << ALIGN_AT)) }
    };
    let message = match first % (1 << ADDRESS_AT) {
        kind @ (0 | 1) => Message::Allocate { shape: shape(), zeroed: kind == 1 },
        2 => Message::Arrive(Some(shape())),
        3 => Message::Arrive(None),
        4 => Message::Free,
        5 => Message::Leave,
        6 => Message::FrameEnd,
        _ => {
            for piece in name.chunks_mut(8).take((top as usize).div_ceil(8)) {
                piece.copy_from_slice(&ring.pop_next(count).to_le_bytes());
            }
            return Some(Received::Name(Slot(middle as u32), &name[..top as usize]));
        }
    };
    Some(Received::Call { thread: top, address: middle as usize * GRANULE, message })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn extreme_messages_survive_every_place_in_the_ring() {
        let (owner, size) =
            (Slot((1 << Slot::BITS) - 1), usize::try_from(64u64 << 30).unwrap_or(!0));
        let shape = Shape { size, align: 1 << 29, owner };
        let messages = [
            Message::Allocate { shape, zeroed: true },
            Message::Allocate { shape: Shape { size: 0, align: 1, owner: Slot(0) }, zeroed: false },
            Message::Arrive(Some(shape)),
            Message::Arrive(None),
            Message::Free,
            Message::Leave,
            Message::FrameEnd,
        ];
        let (ring, mut count, mut name) = (Ring::new(37).unwrap(), 0, [0; NAME_BYTES]);
        let (last_thread, top) = ((1 << 17) - 1, ((1u64 << 48) - 16) as usize);
        for sent in messages.into_iter().cycle().take(if cfg!(miri) { 14 } else { 300 }) {
            send(&ring, last_thread, top, sent);
            send_name(&ring, owner, &"€".repeat(100));
            let call = receive(&ring, &mut count, &mut name);
            let Some(Received::Call { thread, address, message }) = call else { panic!() };
            assert_eq!((thread, address, message), (last_thread, top, sent));
            let text = receive(&ring, &mut count, &mut name);
            let Some(Received::Name(slot, text)) = text else { panic!() };
            assert_eq!((slot, text), (owner, "€".repeat(85).as_bytes()));
            assert!(receive(&ring, &mut count, &mut name).is_none());
            ring.release(count);
        }
    }
}
