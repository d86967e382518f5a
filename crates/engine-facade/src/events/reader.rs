//! How far each reader has come.

use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};

use mem_alloc::internal::unique_number;

use super::batches::Link;

/// The number of a reader's next event. It changes only while the `Events` is borrowed, and is
/// looked at only through `&mut`, so it needs no ordering of its own.
type Place = Arc<AtomicU64>;

/// One reader's place among the [`Events`](crate::Events) of a type, from
/// [`Events::reader`](crate::Events::reader). Once it is dropped, no event is kept for it.
pub struct EventReader<E: 'static> {
    place: Place,
    owner: u64,
    missed: u64,
    pub(super) bookmark: Option<Link<E>>,
}

impl<E> EventReader<E> {
    /// How many events this reader has lost, because it fell so far behind that the backlog
    /// overwrote them. Each [`read`](crate::Events::read) brings the count up to date.
    #[must_use]
    pub fn missed(&self) -> u64 {
        self.missed
    }

    #[inline]
    pub(super) fn next(&self) -> u64 {
        self.place.load(Relaxed)
    }

    #[inline]
    pub(super) fn step(&mut self) {
        self.place.store(self.next() + 1, Relaxed);
    }

    /// Counts the unread events before `number` as missed.
    pub(super) fn skip_to(&mut self, number: u64) {
        self.missed += number.saturating_sub(self.next());
        self.place.store(self.next().max(number), Relaxed);
    }
}

impl<E> fmt::Debug for EventReader<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut reader = f.debug_struct("EventReader");
        reader.field("next", &self.next()).field("missed", &self.missed).finish()
    }
}

pub(super) struct Readers {
    id: u64,
    /// The place of a dropped reader stays until another is added, since a frame frees nothing.
    places: Mutex<Vec<Place>>,
}

impl Default for Readers {
    fn default() -> Self {
        Self { id: unique_number(), places: Mutex::default() }
    }
}

impl Readers {
    pub(super) fn add<E>(&self, next: u64) -> EventReader<E> {
        let place = Place::new(next.into());
        let mut places = self.places.lock().unwrap_or_else(PoisonError::into_inner);
        places.retain(is_in_use);
        places.push(Arc::clone(&place));
        EventReader { place, owner: self.id, missed: 0, bookmark: None }
    }

    pub(super) fn has<E>(&self, reader: &EventReader<E>) -> bool {
        reader.owner == self.id
    }

    /// The lowest number that any reader wants.
    pub(super) fn slowest(&mut self) -> Option<u64> {
        let places = self.places.get_mut().unwrap_or_else(PoisonError::into_inner);
        places.iter().filter(|place| is_in_use(place)).map(|place| place.load(Relaxed)).min()
    }
}

fn is_in_use(place: &Place) -> bool {
    Arc::strong_count(place) > 1
}
