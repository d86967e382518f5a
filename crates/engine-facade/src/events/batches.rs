//! The events that lie in frame memory: a chain of batches, from old to new.

use std::mem::ManuallyDrop;
use std::sync::OnceLock;

use mem_alloc::{AllocError, FrameRef, FrameRing};

const OWN_FRAME: &str = "events must be sent and read with the frame of their own engine";

pub(super) type Link<E> = FrameRef<Batch<E>>;

pub(super) struct Batch<E: 'static> {
    /// The number of its first event.
    start: u64,
    events: FrameRef<[E]>,
    /// A link needs no drop, but the compiler cannot see that through the lock.
    next: ManuallyDrop<OnceLock<Link<E>>>,
}

pub(super) struct Batches<E: 'static> {
    oldest: Option<Link<E>>,
    newest: Option<Link<E>>,
    /// The number of the first event that was put in the present frame's memory, or will be.
    frame_start: u64,
    end: u64,
}

impl<E: Copy + Send + Sync> Batches<E> {
    pub(super) fn new() -> Self {
        Self { oldest: None, newest: None, frame_start: 0, end: 0 }
    }

    /// The number after that of the last event.
    #[inline]
    pub(super) fn end(&self) -> u64 {
        self.end
    }

    #[cold]
    pub(super) fn push(&mut self, events: &[E], ring: &FrameRing) -> Result<(), AllocError> {
        let next = ManuallyDrop::new(OnceLock::new());
        let batch = Batch { start: self.end, events: ring.try_keep_slice(events)?, next };
        let link = ring.try_keep(batch).map_err(|error| error.without_value())?;
        match self.newest {
            Some(newest) => _ = ring.get(newest).expect(OWN_FRAME).next.set(link),
            None => self.oldest = Some(link),
        }
        (self.newest, self.end) = (Some(link), self.end + events.len() as u64);
        Ok(())
    }

    /// The events from `number`, which is in the chain, to the end of its batch. `bookmark` is the
    /// batch of the caller's last number, so a reader passes each link once.
    pub(super) fn run_from<'a>(
        &self,
        number: u64,
        bookmark: &mut Option<Link<E>>,
        ring: &'a FrameRing,
    ) -> &'a [E] {
        let mut link = bookmark.filter(|&link| ring.get(link).is_some()).or(self.oldest);
        loop {
            let (batch, events) = open(link.expect("the chain holds the event"), ring);
            if number - batch.start < events.len() as u64 {
                *bookmark = link;
                return &events[(number - batch.start) as usize..];
            }
            link = batch.next.get().copied();
        }
    }

    /// Unlinks the batches of the frame before the present one, and shows each to `save`. It is
    /// called once before each flip.
    pub(super) fn expire(&mut self, ring: &FrameRing, mut save: impl FnMut(&[E])) {
        while let Some((batch, events)) = self.oldest.map(|link| open(link, ring))
            && batch.start < self.frame_start
        {
            save(events);
            self.oldest = batch.next.get().copied();
        }
        (self.newest, self.frame_start) = (self.oldest.and(self.newest), self.end);
    }
}

fn open<E>(link: Link<E>, ring: &FrameRing) -> (&Batch<E>, &[E]) {
    let batch = ring.get(link).expect(OWN_FRAME);
    (batch, ring.get(batch.events).expect(OWN_FRAME))
}
