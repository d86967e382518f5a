//! Typed events between subsystems.
//!
//! The events of one type are numbered from 0 as they are sent, and a reader is the number of the
//! next one that it wants. From old to new, they lie in three places:
//!
//! ```text
//! | lost | backlog                   | batches            | gathered          |
//!          unread when their frame's   in the memory of     too few yet to
//!          memory was reused           the last two frames  make a batch
//! ```
#![forbid(unsafe_code)]

mod backlog;
mod batches;
mod reader;

use std::fmt;
use std::iter::FusedIterator;

use backlog::Backlog;
use batches::Batches;
use collections::Array;
use core_lifecycle::{BoxedError, name_of};
use mem_alloc::internal::or_panic;
use mem_alloc::{AllocError, FrameRing};
use mem_track::Warning;
pub use reader::EventReader;
use reader::Readers;

use crate::mem::Mem;

/// A batch holds about this many bytes, so that its link adds a twentieth to them.
const BATCH_BYTES: usize = 1 << 10;

/// The default backlog. It outlasts an hour's pause with an event of 16 bytes in each frame at 60 Hz.
const BACKLOG_BYTES: usize = 4 << 20;

/// What can be sent through [`Events`]: any plain value. Frame memory runs no destructors.
pub trait Event: Copy + Send + Sync + 'static {}
impl<E: Copy + Send + Sync + 'static> Event for E {}

/// A queue of events of one type, by which subsystems talk without needing each other. It is itself
/// a subsystem: register it with [`add_events`](crate::EngineBuilder::add_events), and name it in
/// the `Needs` of each sender and reader.
///
/// Each [`EventReader`] sees each event once, in the order of sending, whatever the order of updates
/// and however many ticks a frame has. Sending and reading make no heap call.
///
/// Events lie in frame memory. Those that a reader has not read when that is reused move to a
/// backlog, as when it reads only in ticks and the game is paused. If the backlog fills, the oldest
/// are lost to that reader: the frame gives a [`Warning`], and [`EventReader::missed`] counts them.
///
/// ```
/// use engine_facade::{Engine, EventReader, Events, Frame, Subsystem};
///
/// struct Score(EventReader<u32>, u32);
/// impl Subsystem<Frame> for Score {
///     type Needs<'a> = &'a Events<u32>;
///
///     fn update(&mut self, points: &Events<u32>, frame: &Frame) {
///         self.1 += points.read(&mut self.0, frame).sum::<u32>();
///     }
/// }
///
/// let game = Engine::builder().add_events::<u32>();
/// let mut engine = game.add::<Score>(|points, _| Ok(Score(points.reader(), 0))).start()?;
/// engine.send(5u32);
/// engine.send(7u32);
/// engine.run_frame();
/// engine.run_frame();
/// assert_eq!(engine.get::<Score>().map(|score| score.1), Some(12));
/// # Ok::<(), engine_facade::BoxedError>(())
/// ```
pub struct Events<E: Event> {
    /// It ends where `batches` begins, which ends where `gathered` begins.
    backlog: Backlog<E>,
    batches: Batches<E>,
    /// Frame memory cannot be appended to once it is kept, so a batch is gathered here first.
    gathered: Array<E, Mem>,
    readers: Readers,
    /// How many the backlog has overwritten before every reader had them.
    lost: u64,
}

static_assertions::assert_impl_all!(Events<u8>: Send, Sync);

impl<E: Event> Events<E> {
    const BATCH: usize = Self::fitting_in(BATCH_BYTES);
    pub(crate) const DEFAULT_BACKLOG: usize = Self::fitting_in(BACKLOG_BYTES);

    const fn fitting_in(bytes: usize) -> usize {
        bytes.div_ceil(if size_of::<E>() == 0 { 1 } else { size_of::<E>() })
    }

    pub(crate) fn new(backlog: usize, mem: Mem) -> Result<Self, BoxedError> {
        Ok(Self {
            backlog: Backlog::new(backlog)?,
            batches: Batches::new(),
            gathered: Array::try_with_capacity_in(Self::BATCH, mem)?,
            readers: Readers::default(),
            lost: 0,
        })
    }

    /// A reader of the events that are sent from now on, in time that grows with the number of
    /// readers. It makes a heap call, so take it in a start closure.
    #[must_use]
    pub fn reader(&self) -> EventReader<E> {
        self.readers.add(self.sent())
    }

    /// How many events have been sent.
    #[must_use]
    pub fn sent(&self) -> u64 {
        self.batches.end() + self.gathered.len() as u64
    }

    /// Sends `event` to every reader. `frame` is the engine's [`Frame`](crate::Frame).
    ///
    /// # Panics
    ///
    /// If the frame's memory is full. It may also panic if the frame is another engine's.
    #[inline]
    #[track_caller]
    pub fn send(&mut self, event: E, frame: &FrameRing) {
        or_panic(self.try_send(event, frame));
    }

    /// As [`send`](Self::send), but no room is an error that gives the event back.
    #[inline]
    pub fn try_send(&mut self, event: E, frame: &FrameRing) -> Result<(), AllocError<E>> {
        if self.gathered.len() == Self::BATCH {
            self.batches.push(&self.gathered, frame).map_err(|error| error.with_value(event))?;
            self.gathered.clear();
        }
        self.gathered.push(event);
        Ok(())
    }

    /// The events that `reader` has not seen, oldest first. Those that are not taken from the
    /// iterator stay unread. `frame` is the engine's [`Frame`](crate::Frame).
    ///
    /// # Panics
    ///
    /// If `reader` is from another `Events`, or from this one before it was restarted. It may also
    /// panic if the frame is another engine's.
    #[track_caller]
    pub fn read<'a>(
        &'a self,
        reader: &'a mut EventReader<E>,
        frame: &'a FrameRing,
    ) -> impl ExactSizeIterator<Item = E> + FusedIterator {
        assert!(self.readers.has(reader), "this reader is from another `Events`");
        reader.skip_to(self.backlog.start());
        Unread { events: self, reader, frame, run: &[] }
    }

    /// Saves the unread events that the ring's next flip would free. Each is copied at most once.
    pub(crate) fn before_flip(&mut self, ring: &FrameRing) -> Option<Warning> {
        let wanted = self.readers.slowest().unwrap_or(u64::MAX);
        self.backlog.forget_if_before(wanted);
        let oldest_wanted = wanted.max(self.backlog.start());
        self.batches.expire(ring, |events| self.backlog.append(events, wanted));
        let lost = self.backlog.start().saturating_sub(oldest_wanted);
        self.lost += lost;
        (lost != 0).then(|| Warning::events_lost(name_of::<E>(), self.lost))
    }
}

impl<E: Event> fmt::Debug for Events<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Events").field("sent", &self.sent()).finish_non_exhaustive()
    }
}

struct Unread<'a, E: Event> {
    events: &'a Events<E>,
    reader: &'a mut EventReader<E>,
    frame: &'a FrameRing,
    /// The reader's next events, as far as they lie together.
    run: &'a [E],
}

impl<'a, E: Event> Unread<'a, E> {
    fn next_run(&mut self) -> &'a [E] {
        let (Events { backlog, batches, gathered, .. }, number) = (self.events, self.reader.next());
        if number >= batches.end() {
            &gathered[(number - batches.end()) as usize..]
        } else if number >= backlog.end() {
            batches.run_from(number, &mut self.reader.bookmark, self.frame)
        } else {
            backlog.run_from(number)
        }
    }
}

impl<E: Event> Iterator for Unread<'_, E> {
    type Item = E;

    #[inline]
    fn next(&mut self) -> Option<E> {
        if self.run.is_empty() {
            self.run = self.next_run();
        }
        let event = *self.run.split_off_first()?;
        self.reader.step();
        Some(event)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let left = usize::try_from(self.events.sent() - self.reader.next());
        (left.unwrap_or(usize::MAX), left.ok())
    }
}

impl<E: Event> ExactSizeIterator for Unread<'_, E> {}
impl<E: Event> FusedIterator for Unread<'_, E> {}
