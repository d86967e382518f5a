//! Handles, and the table that leads from each to its value's place in the heap.
//!
//! A queue numbers its pushes from 1, and never gives that *serial* twice. So a handle stays dead
//! however often its slot is used again.

use core::fmt;
use core::hash::{Hash, Hasher};

use mem_alloc::api::Allocator;
use mem_alloc::internal::unique_number;

use crate::growth::Growth;
use crate::{Array, ReserveError, ReserveErrorKind};

/// The identity of a queue that has given no handle yet.
const UNNAMED: u64 = 0;

/// The identity of a queue or a handle that was loaded. It matches any, since identities differ
/// from run to run and so are not saved.
const LOADED: u64 = u64::MAX;

/// Ends the list of vacant slots.
const END: u32 = u32::MAX;

/// Names a value in a [`HandleQueue`](super::HandleQueue), until that value leaves it.
///
/// Handles compare, hash and print by the calls that made them, so they repeat from run to run.
/// That means that two handles of different queues can be equal.
#[derive(Clone, Copy)]
pub struct Handle {
    queue: u64,
    pub(crate) serial: u64,
    pub(crate) slot: u32,
}

impl Handle {
    #[cfg(feature = "serde")]
    pub(crate) fn loaded(slot: u32, serial: u64) -> Self {
        Self { queue: LOADED, serial, slot }
    }
}

impl PartialEq for Handle {
    fn eq(&self, other: &Self) -> bool {
        (self.slot, self.serial) == (other.slot, other.serial)
    }
}

impl Eq for Handle {}

impl Hash for Handle {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.serial.hash(state);
    }
}

impl fmt::Debug for Handle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Handle").field(&self.serial).finish()
    }
}

#[derive(Clone, Copy)]
pub(super) struct Slot {
    /// 0 if the slot is vacant.
    serial: u64,
    /// The value's index in the heap, or else the next vacant slot.
    link: u32,
}

pub(super) struct Slots<A: Allocator, G: Growth> {
    pub(super) table: Array<Slot, A, G>,
    state: State,
}

#[derive(Clone, Copy)]
struct State {
    identity: u64,
    last_serial: u64,
    first_vacant: u32,
}

impl<A: Allocator, G: Growth> Slots<A, G> {
    /// `table` is empty.
    pub(super) const fn new(table: Array<Slot, A, G>) -> Self {
        Self { table, state: State { identity: UNNAMED, last_serial: 0, first_vacant: END } }
    }

    /// Takes a slot for the value at `index` of the heap.
    #[inline]
    pub(super) fn try_occupy(&mut self, index: usize) -> Result<Handle, ReserveError> {
        let link = u32::try_from(index).ok().filter(|&link| link != END);
        let (link, serial) =
            link.zip(self.state.last_serial.checked_add(1)).ok_or(ReserveErrorKind::Overflow)?;
        let mut slot = self.state.first_vacant;
        if slot == END {
            // No slot is vacant, so there are as many as the heap has values.
            self.table.try_push(Slot { serial, link }).map_err(|error| error.without_value())?;
            slot = link;
        } else {
            self.state.first_vacant = self.table[slot as usize].link;
            self.table[slot as usize] = Slot { serial, link };
        }
        if self.state.identity == UNNAMED {
            self.state.identity = unique_number();
        }
        self.state.last_serial = serial;
        Ok(Handle { queue: self.state.identity, serial, slot })
    }

    #[inline]
    pub(super) fn vacate(&mut self, slot: u32) {
        self.table[slot as usize] = Slot { serial: 0, link: self.state.first_vacant };
        self.state.first_vacant = slot;
    }

    pub(super) fn clear(&mut self) {
        self.table.clear();
        self.state.first_vacant = END;
    }

    /// Notes that a slot's value is now at `index` of the heap.
    #[inline]
    pub(super) fn point(&mut self, slot: u32, index: usize) {
        self.table[slot as usize].link = index as u32;
    }

    /// The index in the heap of the handle's value.
    #[inline]
    pub(super) fn find(&self, handle: Handle) -> Option<usize> {
        let identity = self.state.identity;
        let is_ours = handle.queue == identity || handle.queue.max(identity) == LOADED;
        let slot = self.table.get(handle.slot as usize)?;
        (is_ours && slot.serial == handle.serial && slot.serial != 0).then_some(slot.link as usize)
    }

    /// The handle of a slot that is taken.
    #[inline]
    pub(super) fn handle(&self, slot: u32) -> Handle {
        Handle { queue: self.state.identity, serial: self.table[slot as usize].serial, slot }
    }

    /// Becomes a copy of `source`, for which the table has room.
    pub(super) fn copy_from(&mut self, source: &Slots<impl Allocator, impl Growth>) {
        self.table.clear();
        self.table.extend_from_slice(&source.table);
        self.state = source.state;
    }
}

#[cfg(feature = "serde")]
impl<A: Allocator, G: Growth> Slots<A, G> {
    pub(super) fn last_serial(&self) -> u64 {
        self.state.last_serial
    }

    /// The vacant slots, in the order in which they will be taken.
    pub(super) fn vacant(&self) -> impl ExactSizeIterator<Item = u32> {
        let slot = |link: u32| (link != END).then_some(link);
        let next = move |&at: &u32| slot(self.table[at as usize].link);
        let mut slots = core::iter::successors(slot(self.state.first_vacant), next);
        (0..slots.clone().count()).map(move |_| slots.next().unwrap_or(END))
    }
}

/// The table of a save, which has been found whole.
#[cfg(feature = "serde")]
pub(crate) struct LoadedSlots(pub(super) Slots<mem_alloc::api::Global, crate::growth::Double>);

#[cfg(feature = "serde")]
impl LoadedSlots {
    /// From the handles of the heap's values, in order, and the vacant slots. An error says what is
    /// wrong with them.
    pub(crate) fn check(
        last_serial: u64,
        taken: impl ExactSizeIterator<Item = Handle>,
        vacant: &[u32],
    ) -> Result<Self, &'static str> {
        const UNSEEN: Slot = Slot { serial: 0, link: END - 1 };
        let count = taken.len() + vacant.len();
        if count >= UNSEEN.link as usize {
            return Err("it has more slots than a queue can");
        }
        let mut table = Array::new();
        table.try_reserve(count).map_err(|_| "there is no memory to check its slots")?;
        table.resize(count, UNSEEN);
        let mut set = |slot: u32, new: Slot| match table.get_mut(slot as usize) {
            Some(old) if old.link == UNSEEN.link => {
                *old = new;
                Ok(())
            }
            Some(_) => Err("a slot is listed twice"),
            None => Err("a slot is beyond the number of slots"),
        };
        for (Handle { slot, serial, .. }, link) in taken.zip(0..) {
            if !(1..=last_serial).contains(&serial) {
                return Err("a value has a serial number that was never given");
            }
            set(slot, Slot { serial, link })?;
        }
        let mut first_vacant = END;
        for &slot in vacant.iter().rev() {
            set(slot, Slot { serial: 0, link: core::mem::replace(&mut first_vacant, slot) })?;
        }
        Ok(Self(Slots { table, state: State { identity: LOADED, last_serial, first_vacant } }))
    }
}
