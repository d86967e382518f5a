//! What a subsystem is given on each update and tick.

use std::fmt;
use std::hash::Hash;
use std::ops::Deref;
use std::time::Duration;

use collections::{Array, DefaultHashBuilder, HashMap, HashSet};
use core_lifecycle::Quit;
use mem_alloc::FrameRing;
use mem_defrag::SharedHeap;
use mem_track::internal::print_unlocked;

use super::meter::{FrameTimes, Meter};
use crate::time::{Pacer, RateError, Timeline};

/// A vector on frame memory. Its `freeze` keeps it for the next frame with no copy.
pub type FrameVec<'f, T> = Array<T, &'f FrameRing>;
/// A string on frame memory. Its `freeze` keeps it for the next frame with no copy.
pub type FrameString<'f> = collections::String<&'f FrameRing>;
/// A hash map on frame memory.
pub type FrameMap<'f, K, V> = HashMap<K, V, DefaultHashBuilder, &'f FrameRing>;
/// A hash set on frame memory.
pub type FrameSet<'f, T> = HashSet<T, DefaultHashBuilder, &'f FrameRing>;

/// What a subsystem is given in each update and tick: the time, memory that lasts through this
/// frame and the next, and the engine's heap.
///
/// | For | Call |
/// |---|---|
/// | Time | [`delta`](Self::delta), [`elapsed`](Self::elapsed), [`set_paused`](Self::set_paused) |
/// | Temporary containers, with no heap call | [`vec`](Self::vec), [`string`](Self::string), [`map`](Self::map), [`set`](Self::set), or any container on [`allocator`](Self::allocator) |
/// | A value for the next frame | [`keep`](FrameRing::keep) or a container's `freeze`, and then [`get`](FrameRing::get) |
/// | Frame memory on other threads | [`lanes`](FrameRing::lanes), since the frame itself stays on its thread |
/// | Assets | [`heap`](Self::heap) |
/// | Ending the game | [`quit`](Self::quit) |
///
/// It dereferences to its [`FrameRing`], which is where `alloc`, `keep`, `get` and `lanes` come
/// from.
///
/// ```
/// use engine_facade::mem_alloc::FrameRef;
/// use engine_facade::{Engine, Frame, Subsystem};
///
/// struct Radar {
///     last_seen: Option<FrameRef<[u64]>>,
/// }
/// impl Subsystem<Frame> for Radar {
///     type Needs<'a> = ();
///
///     fn update(&mut self, (): (), frame: &Frame) {
///         let before = self.last_seen.and_then(|kept| frame.get(kept)).unwrap_or_default();
///         let mut seen = frame.vec();
///         seen.extend(0..frame.number());
///         assert_eq!(seen.len(), before.len() + 1);
///         self.last_seen = Some(seen.freeze());
///     }
/// }
///
/// let mut engine = Engine::builder().add(|(), _| Ok(Radar { last_seen: None })).start()?;
/// (0..3).for_each(|_| engine.run_frame());
/// # Ok::<(), engine_facade::BoxedError>(())
/// ```
pub struct Frame {
    ring: FrameRing,
    heap: SharedHeap,
    number: u64,
    is_strict: bool,
    quit: Quit,
    pub(super) pacer: Pacer,
    pub(super) timeline: Timeline,
    pub(super) meter: Meter,
}

impl Frame {
    pub(super) fn new(
        ring: FrameRing,
        heap: SharedHeap,
        quit: Quit,
        pacer: Pacer,
        timeline: Timeline,
    ) -> Self {
        Self {
            ring,
            heap,
            number: 0,
            is_strict: false,
            quit,
            pacer,
            timeline,
            meter: Meter::default(),
        }
    }

    pub(super) fn begin_next(&mut self) {
        self.number += 1;
        self.ring.flip();
        if self.is_strict {
            self.make_strict();
        }
    }

    /// Makes the ring's errors name the frame and its budget.
    pub(super) fn make_strict(&mut self) {
        self.is_strict = true;
        self.ring.begin_strict_frame(self.number, |number, budget| {
            print_unlocked(format_args!(
                "error: frame {number} was refused memory by its strict frame budget of {budget} bytes\n"
            ));
        });
    }

    /// How many frames have begun: 1 during the first.
    #[inline]
    #[must_use]
    pub fn number(&self) -> u64 {
        self.number
    }

    /// The game time that this call covers.
    ///
    /// In a tick it is the fixed step, to the nearest nanosecond. In an update it is the
    /// [real delta](Self::real_delta), held to [the cap](crate::EngineBuilder::max_catch_up) and
    /// multiplied by the time scale, or zero if the game is paused.
    #[inline]
    #[must_use]
    pub fn delta(&self) -> Duration {
        self.timeline.delta()
    }

    /// The clock's time from the last frame to this one, whatever the pause, the time scale and the
    /// cap. Menus and other things that move during a pause use it.
    ///
    /// A paced frame that begins on time counts as beginning at its deadline, so the timer's jitter
    /// does not show. The first frame counts one period, or without a frame rate the time since the
    /// engine started.
    #[inline]
    #[must_use]
    pub fn real_delta(&self) -> Duration {
        self.timeline.real_delta()
    }

    /// The game time so far, this call's [`delta`](Self::delta) included. In a tick it follows from
    /// the tick's number alone.
    #[must_use]
    pub fn elapsed(&self) -> Duration {
        self.timeline.elapsed()
    }

    /// How many ticks have begun: 1 during the first.
    #[inline]
    #[must_use]
    pub fn tick_number(&self) -> u64 {
        self.timeline.ticks()
    }

    /// How far this update lies between the last tick and the next, from 0 up to but not including
    /// 1. It is 0 in a tick, and without a tick rate.
    ///
    /// Ticks and frames seldom line up, so drawing the last tick's state would stutter. Draw
    /// `before + (after - before) * fraction` instead, from the states before and after that tick.
    #[must_use]
    pub fn tick_fraction(&self) -> f32 {
        self.timeline.fraction()
    }

    /// Stops or resumes game time. While it is stopped no tick begins, and later frames' updates
    /// run with a [`delta`](Self::delta) of zero.
    pub fn set_paused(&self, paused: bool) {
        self.timeline.is_paused.set(paused);
    }

    /// Whether game time is stopped.
    #[must_use]
    pub fn is_paused(&self) -> bool {
        self.timeline.is_paused.get()
    }

    /// Sets how fast game time passes from the next frame on: 0.5 is slow motion. Ticks keep their
    /// step, and come less or more often.
    ///
    /// # Errors
    ///
    /// Unless `scale` is from 0 to 1,000,000. The scale then stays as it was.
    pub fn set_time_scale(&self, scale: f64) -> Result<(), RateError> {
        self.timeline.set_scale(scale)
    }

    /// How fast game time passes when it is not paused. It is 1 at first.
    #[must_use]
    pub fn time_scale(&self) -> f64 {
        self.timeline.scale()
    }

    /// Changes the [frame rate](crate::EngineBuilder::frame_rate), as from a menu of settings. With
    /// `None`, frames follow each other at once.
    ///
    /// # Errors
    ///
    /// If the builder would refuse the rate. The rate then stays as it was.
    pub fn set_frame_rate(&self, per_second: Option<f64>) -> Result<(), RateError> {
        self.pacer.set_rate(per_second)
    }

    /// Where the time of the last finished frame went, if that frame was
    /// [timed](crate::EngineBuilder::time_frames).
    ///
    /// In an update or a tick, that is the frame before this one. Between frames it is the one that
    /// has just run, with the spare time and the sleep that have followed it so far.
    #[must_use]
    pub fn times(&self) -> Option<FrameTimes> {
        self.meter.last()
    }

    /// Changes whether frames are [timed](crate::EngineBuilder::time_frames), from the next one on.
    pub fn set_time_frames(&self, on: bool) {
        self.meter.is_wanted.set(on);
    }

    /// Asks the engine to end after this frame. From a tick, it makes that tick the frame's last.
    pub fn quit(&self) {
        self.quit.request();
    }

    /// The engine's heap, for assets and other large blocks that come and go. It is defragmented a
    /// little after each frame, and a clone of it can go to a loader thread.
    ///
    /// ```
    /// # let engine = engine_facade::Engine::builder().start()?;
    /// # let frame = engine.frame();
    /// let mut texture = frame.heap().alloc_bytes(64 * 64 * 4, 16);
    /// texture.write()[..4].copy_from_slice(&[255, 0, 0, 255]);
    /// assert_eq!(texture.read()[0], 255);
    /// # Ok::<(), engine_facade::BoxedError>(())
    /// ```
    #[inline]
    #[must_use]
    pub fn heap(&self) -> &SharedHeap {
        &self.heap
    }

    /// The frame's memory as an allocator, for any container's `new_in`.
    ///
    /// ```
    /// # let engine = engine_facade::Engine::builder().start()?;
    /// # let frame = engine.frame();
    /// let mut open = engine_facade::collections::Deque::new_in(frame.allocator());
    /// open.push_back((3, 4));
    /// assert_eq!(open.pop_front(), Some((3, 4)));
    /// # Ok::<(), engine_facade::BoxedError>(())
    /// ```
    #[inline]
    #[must_use]
    pub fn allocator(&self) -> &FrameRing {
        &self.ring
    }

    /// An empty vector on frame memory. It grows with no heap call, and its `freeze` keeps it for
    /// the next frame.
    #[inline]
    #[must_use]
    pub fn vec<T>(&self) -> FrameVec<'_, T> {
        Array::new_in(&self.ring)
    }

    /// An empty string on frame memory, for `write!`. Its `freeze` keeps it for the next frame.
    #[inline]
    #[must_use]
    pub fn string(&self) -> FrameString<'_> {
        FrameString::new_in(&self.ring)
    }

    /// An empty map, which iterates in the same order in every run of one build. For an order
    /// that is the same on every platform, put a `ChainedMap` on [`allocator`](Self::allocator).
    #[inline]
    #[must_use]
    pub fn map<K: Eq + Hash, V>(&self) -> FrameMap<'_, K, V> {
        HashMap::new_in(&self.ring)
    }

    /// An empty set, whose order repeats as that of a [`map`](Self::map) does.
    #[inline]
    #[must_use]
    pub fn set<T: Eq + Hash>(&self) -> FrameSet<'_, T> {
        HashSet::new_in(&self.ring)
    }
}

impl fmt::Debug for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Frame")
            .field("ring", &self.ring)
            .field("heap", &self.heap)
            .field("number", &self.number)
            .field("quit", &self.quit)
            .finish_non_exhaustive()
    }
}

impl Deref for Frame {
    type Target = FrameRing;

    #[inline]
    fn deref(&self) -> &FrameRing {
        &self.ring
    }
}
