//! What goes down the pipes to a worker and back. Both ends are built together, so nothing is versioned.
//!
//! A worker reads its plan without growing or freeing anything: that would leave the system
//! allocator warm, and the peak resident size already raised.

use std::io::{self, ErrorKind, Read, Write};
use std::time::Duration;

use super::plan::{Action, Plan, Request, Step};
use super::relay::Turn;
use super::setup::{PoolSize, Setup};

/// Indexed by the discriminant's bit.
const ACTIONS: [Action; 5] =
    [Action::Allocate, Action::AllocateZeroed, Action::Resize, Action::Free, Action::EndFrame];
const NOT_MEASURED: u64 = u64::MAX;

/// What a finished run measured.
#[derive(Debug)]
pub(super) struct Run {
    /// In nanoseconds: of frames or of calls, as the mode says.
    pub(super) times: Vec<f32>,
    pub(super) peak_bytes: Option<u64>,
}

fn take<const N: usize>(input: &mut impl Read) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    input.read_exact(&mut bytes).map(|()| bytes)
}

#[inline]
fn word(input: &mut impl Read) -> io::Result<u64> {
    take(input).map(u64::from_le_bytes)
}

impl Plan {
    pub(super) fn send(&self, output: &mut impl Write) -> io::Result<()> {
        let header = [
            self.steps.len() as u64,
            self.slots.into(),
            self.capacity,
            self.frame_budget,
            self.step_bytes,
            self.gap.as_nanos() as u64,
            self.turns.len() as u64,
            self.on_threads.into(),
            self.setup.ring_bytes[0],
            self.setup.ring_bytes[1],
        ];
        output.write_all(header.map(u64::to_le_bytes).as_flattened())?;
        for PoolSize { size, align, capacity } in self.setup.pools {
            output.write_all([size, align, capacity].map(u64::to_le_bytes).as_flattened())?;
        }
        for step in &self.steps {
            let words = [u64::from(step.slot) << 8 | step.action as u64, step.request.0];
            output.write_all(words.map(u64::to_le_bytes).as_flattened())?;
        }
        for turn in &self.turns {
            let words = [turn.thread.into(), turn.end as u64];
            output.write_all(words.map(u64::to_le_bytes).as_flattened())?;
        }
        output.flush()
    }

    pub(super) fn receive(input: &mut impl Read) -> io::Result<Self> {
        let (length, slots) = (word(input)? as usize, word(input)? as u32);
        let (capacity, frame_budget, step_bytes) = (word(input)?, word(input)?, word(input)?);
        let gap = Duration::from_nanos(word(input)?);
        let (turn_count, on_threads) = (word(input)? as usize, word(input)? != 0);
        let mut setup = Setup { ring_bytes: [word(input)?, word(input)?], ..Setup::default() };
        for pool in &mut setup.pools {
            *pool = PoolSize { size: word(input)?, align: word(input)?, capacity: word(input)? };
        }
        let (mut steps, mut turns) = (Vec::with_capacity(length), Vec::with_capacity(turn_count));
        for _ in 0..length {
            let (head, request) = (word(input)?, Request(word(input)?));
            let action = *ACTIONS
                .get((head as u8).trailing_zeros() as usize)
                .ok_or(ErrorKind::InvalidData)?;
            steps.push(Step { action, slot: (head >> 8) as u32, request });
        }
        for _ in 0..turn_count {
            turns.push(Turn { thread: word(input)? as u32, end: word(input)? as usize });
        }
        Ok(Self { steps, slots, turns, on_threads, capacity, frame_budget, step_bytes, gap, setup })
    }
}

impl Run {
    pub(super) fn send(&self, output: &mut impl Write) -> io::Result<()> {
        output.write_all(&self.peak_bytes.unwrap_or(NOT_MEASURED).to_le_bytes())?;
        self.times.iter().try_for_each(|time| output.write_all(&time.to_le_bytes()))?;
        output.flush()
    }

    pub(super) fn receive(mut input: &[u8]) -> io::Result<Self> {
        let peak_bytes = Some(word(&mut input)?).filter(|&bytes| bytes != NOT_MEASURED);
        let times = input.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect();
        Ok(Self { times, peak_bytes })
    }
}
