//! Frame rings. C chooses the number of frames at run time, so each is a ring of one.

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::ops::Range;

use mem_alloc::{FrameRing, Virtual};

use crate::error::keel_status::{self, *};
use crate::error::{
    Outcome, fail, layout, no_memory_for, optional_result, pointer, result, status,
};
use crate::figures::keel_stats;
use crate::slot::{Body, Kind, Side, keel_id};
use crate::text::keel_name;

/// The most frames that a ring can have.
pub const KEEL_MAX_FRAMES: usize = 16;

/// Memory that lasts a number of frames: that many stacks, used in turn.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct keel_ring {
    id: keel_id,
}

struct Ring {
    frames: Vec<FrameRing<1>>,
    current: usize,
}

impl Ring {
    fn new(count: usize, capacity: usize) -> Outcome<Self> {
        if !(1..=KEEL_MAX_FRAMES).contains(&count) {
            let why = format_args!("a ring has from 1 to {KEEL_MAX_FRAMES} frames, not {count}");
            return Err(fail(KEEL_ERROR_ARGUMENT, why));
        }
        let mut frames = Vec::new();
        frames.try_reserve_exact(count).map_err(|_| no_memory_for(Self::NOUN))?;
        for _ in 0..count {
            frames.push(FrameRing::with_backing(match capacity {
                0 => Virtual::try_share(1, Virtual::DEFAULT_BYTES / count)?,
                _ => Virtual::try_new(capacity)?,
            }));
        }
        Ok(Self { frames, current: 0 })
    }

    #[inline]
    fn frame(&mut self) -> &mut FrameRing<1> {
        &mut self.frames[self.current]
    }
}

impl Body for Ring {
    const KIND: Kind = Kind::Ring;
    const NOUN: &str = "frame allocator";
    const LENDS: bool = true;

    #[inline]
    fn room(&mut self, side: Side) -> Option<Range<*mut u8>> {
        (side == Side::Up).then(|| self.frame().room_ahead())
    }

    #[inline]
    fn advance(&mut self, _: Side, bytes: usize) {
        let bytes = layout(Self::NOUN, bytes, 1).expect("it is part of the room");
        self.frame().try_alloc_layout(bytes).expect("it is in the room");
    }
}

/// Makes a ring whose blocks last until the `frames`th flip. Each frame has exactly `capacity` bytes,
/// or with 0 they share 1 GiB equally. `name` is for messages, and may be null.
#[unsafe(no_mangle)]
pub extern "C" fn keel_ring_create(
    name: keel_name,
    frames: usize,
    capacity: usize,
    ring: Option<&mut MaybeUninit<keel_ring>>,
) -> keel_status {
    result(ring, || Ok(keel_ring { id: keel_id::create(name, || Ring::new(frames, capacity))?[0] }))
}

/// Frees the ring and all its blocks.
#[unsafe(no_mangle)]
pub extern "C" fn keel_ring_destroy(ring: keel_ring) -> keel_status {
    status(|| ring.id.destroy(|_: &mut Ring| Ok(())))
}

/// `keel_ring_alloc` as a function of the library, for languages that cannot use an inline one.
#[unsafe(no_mangle)]
pub extern "C" fn keel_ring_alloc_slow(ring: keel_ring, size: usize, align: usize) -> *mut c_void {
    pointer(|| {
        ring.id.change(|ring: &mut Ring| {
            Ok(ring.frame().try_alloc_layout(layout(Ring::NOUN, size, align)?)?)
        })
    })
}

/// Begins the next frame, in the memory of the oldest one. The pages of a spike go back to the OS
/// within seconds.
#[unsafe(no_mangle)]
pub extern "C" fn keel_ring_flip(ring: keel_ring) -> keel_status {
    status(|| {
        ring.id.change(|ring: &mut Ring| {
            ring.current = (ring.current + 1) % ring.frames.len();
            ring.frame().flip();
            Ok(())
        })
    })
}

/// The present frame's figures. `peak` is that of all frames so far.
#[unsafe(no_mangle)]
pub extern "C" fn keel_ring_stats(
    ring: keel_ring,
    stats: Option<&mut MaybeUninit<keel_stats>>,
) -> keel_status {
    result(stats, || {
        ring.id.change(|ring: &mut Ring| {
            let peak = ring.frames.iter().map(|frame| frame.stats().peak).fold(0, usize::max);
            Ok(keel_stats { peak, ..ring.frame().stats().into() })
        })
    })
}

/// Takes time that grows with `bytes`. It touches the first that many of every frame (`SIZE_MAX` for
/// all), so that using them takes no page fault.
#[unsafe(no_mangle)]
pub extern "C" fn keel_ring_prefault(ring: keel_ring, bytes: usize) -> keel_status {
    status(|| {
        ring.id.change(|ring: &mut Ring| {
            Ok(ring.frames.iter_mut().try_for_each(|frame| frame.prefault(bytes))?)
        })
    })
}

/// Takes time that grows with `max_bytes`. It gives up to that much of the frames' free pages back to
/// the OS. `given` may be null.
#[unsafe(no_mangle)]
pub extern "C" fn keel_ring_trim(
    ring: keel_ring,
    max_bytes: usize,
    given: Option<&mut MaybeUninit<usize>>,
) -> keel_status {
    optional_result(given, || {
        ring.id.change(|ring: &mut Ring| {
            Ok(ring.frames.iter_mut().fold(0, |given, frame| given + frame.trim(max_bytes - given)))
        })
    })
}
