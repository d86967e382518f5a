//! How a handle that C can copy finds its allocator, or finds that it is gone.
//!
//! ```text
//! keel_id { slot, serial } --> Slot { two rooms, each with a serial | kind | body } --> the allocator
//! ```
//!
//! A slot is never freed, so a stale handle can still read it, and sees another serial there. An
//! arena also lends its free bytes through the slot's rooms, for `keel.h` to bump without a call.
//!
//! Invariants:
//! 1. A `keel_id`'s `slot` is null or a `Slot`, which lasts for good.
//! 2. A slot's serials are 0 while it is vacant. Otherwise they are numbers that no other allocator
//!    of the process ever has, and `body` is a boxed `Named<T>` whose `T::KIND` is `kind`.
//! 3. While a call changes an allocator, no other thread uses a live handle to it.

mod vacant;

use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use mem_alloc::api::{self, Global, try_box};
use mem_alloc::internal::unique_number;

use crate::error::keel_status::*;
use crate::error::{Failure, Outcome, fail, no_memory_for, null};
use crate::text::{Text, keel_name};

/// Private to Keel: free bytes that the inline functions may hand out, in multiples of 8.
#[derive(Debug)]
#[repr(C)]
pub struct keel_room {
    serial: u64,
    low: *mut u8,
    high: *mut u8,
}

/// Private to Keel: the part of an allocator that the inline functions use.
#[derive(Debug)]
#[repr(C)]
pub struct keel_slot {
    up: keel_room,
    down: keel_room,
}

/// Private to Keel: what every handle of an allocator holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct keel_id {
    slot: *mut keel_slot,
    serial: u64,
}

/// A [`keel_room`] as this side sees it.
#[derive(Default)]
#[repr(C)]
struct Room {
    /// Atomic, since a stale handle may read it while another thread takes the slot.
    serial: AtomicU64,
    low: Cell<*mut u8>,
    high: Cell<*mut u8>,
}

/// A cache line of its own, since threads bump their stacks side by side.
#[derive(Default)]
#[repr(C, align(64))]
struct Slot {
    /// A [`keel_slot`], in the order of [`Side`].
    rooms: [Room; 2],
    kind: Cell<Option<Kind>>,
    /// While the slot is vacant, the next vacant one.
    body: Cell<*mut ()>,
}

const _: () = assert!(size_of::<[Room; 2]>() == size_of::<keel_slot>());

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Stack,
    Ring,
    Pool,
    Heap,
    Ranges,
}

/// Which way an arena's blocks grow. Only the top of a double stack is `Down`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Side {
    Up,
    Down,
}

/// An allocator that a handle can name.
pub(crate) trait Body {
    /// No other type has the same.
    const KIND: Kind;
    /// What messages call it.
    const NOUN: &str;
    /// Whether it is an arena, and so has the two methods below.
    const LENDS: bool = false;

    /// The bytes that the side's next blocks will take, in multiples of 8.
    fn room(&mut self, _side: Side) -> Option<Range<*mut u8>> {
        None
    }

    /// Makes the next `bytes` of the side's room a block.
    fn advance(&mut self, _side: Side, _bytes: usize) {}
}

struct Named<T> {
    name: Text<64>,
    /// Borrowed during a callback, which is how a call from within one is refused.
    body: RefCell<T>,
}

impl keel_id {
    /// Gives `body` a slot. The second handle is that of its side `Down`.
    pub(crate) fn create<T: Body>(
        name: keel_name,
        make: impl FnOnce() -> Outcome<T>,
    ) -> Outcome<[Self; 2]> {
        let name = Text::of_name(name);
        let body = RefCell::new(make().map_err(|failure| failure.in_allocator(name.as_str()))?);
        let named = try_box(Named { name, body }, Global).map_err(|_| no_memory_for(T::NOUN))?;
        let serials = [unique_number(), unique_number()];
        let slot = vacant::take().ok_or_else(|| no_memory_for(T::NOUN))?;
        slot.kind.set(Some(T::KIND));
        slot.body.set(api::Box::into_raw_with_allocator(named).0.cast());
        slot.rooms.iter().zip(serials).for_each(|(room, to)| room.serial.store(to, Relaxed));
        Ok(serials.map(|serial| Self { slot: ptr::from_ref(slot).cast_mut().cast(), serial }))
    }

    pub(crate) fn shares_slot_with(self, other: Self) -> bool {
        self.slot == other.slot
    }

    #[inline(always)]
    fn find<T: Body>(self) -> Outcome<(&'static Slot, NonNull<Named<T>>, Side)> {
        // SAFETY: invariant 1.
        let slot = unsafe { self.slot.cast::<Slot>().as_ref() };
        let slot = slot.filter(|_| self.serial != 0).ok_or_else(|| null(T::NOUN))?;
        let is_of = |side: &Side| slot.rooms[*side as usize].serial.load(Relaxed) == self.serial;
        let side = [Side::Up, Side::Down].into_iter().find(is_of).ok_or_else(destroyed::<T>)?;
        let named = NonNull::new(slot.body.get()).filter(|_| slot.kind.get() == Some(T::KIND));
        Ok((slot, named.ok_or_else(of_another_kind::<T>)?.cast(), side))
    }

    /// Runs `work` on the allocator. It writes nothing itself, so threads may do this at once.
    #[inline(always)]
    pub(crate) fn read<T: Body, R>(self, work: impl FnOnce(&T) -> Outcome<R>) -> Outcome<R> {
        const { assert!(!T::LENDS, "an arena's figures lag until it hears what was bumped") };
        // SAFETY: the handle is live (2), and no other thread destroys the allocator (3).
        let named = unsafe { self.find::<T>()?.1.as_ref() };
        // SAFETY: no other thread borrows it mutably (3), and `work` calls nothing of C's.
        let body = unsafe { named.body.try_borrow_unguarded() }.map_err(|_| busy::<T>());
        body.and_then(work).map_err(|failure| failure.in_allocator(named.name.as_str()))
    }

    /// Runs `work`, which may change the allocator and call back into C.
    #[inline(always)]
    pub(crate) fn change<T: Body, R>(self, work: impl FnOnce(&mut T) -> Outcome<R>) -> Outcome<R> {
        self.change_side(|body, _| work(body))
    }

    /// As [`change`](Self::change), and tells `work` which side the handle names.
    #[inline(always)]
    pub(crate) fn change_side<T: Body, R>(
        self,
        work: impl FnOnce(&mut T, Side) -> Outcome<R>,
    ) -> Outcome<R> {
        let (slot, named, side) = self.find::<T>()?;
        // SAFETY: the handle is live (2), and the borrow keeps a callback from destroying it.
        let named = unsafe { named.as_ref() };
        let outcome = named.body.try_borrow_mut().map_err(|_| busy::<T>()).and_then(|mut body| {
            if T::LENDS {
                slot.take_rooms_back(&mut *body);
            }
            let outcome = work(&mut body, side);
            if T::LENDS {
                slot.lend_rooms(&mut *body);
            }
            outcome
        });
        outcome.map_err(|failure| failure.in_allocator(named.name.as_str()))
    }

    /// Drops the allocator, if `check` agrees. Every copy of its handles is stale afterwards.
    pub(crate) fn destroy<T: Body>(self, check: impl FnOnce(&mut T) -> Outcome) -> Outcome {
        self.change(check)?;
        let (slot, named, _) = self.find::<T>()?;
        for room in &slot.rooms {
            room.serial.store(0, Relaxed);
            room.take();
        }
        slot.kind.set(None);
        vacant::give_back(slot);
        // SAFETY: this is the slot's box (2), which nothing borrows, as `change` has just shown.
        drop(unsafe { api::Box::from_raw_in(named.as_ptr(), Global) });
        Ok(())
    }
}

impl Room {
    /// Leaves it empty, and gives what was left of it. That is null if nothing was lent.
    #[inline]
    fn take(&self) -> Range<*mut u8> {
        self.low.take()..self.high.take()
    }
}

impl Slot {
    /// Tells the arena what C has bumped since its rooms were lent.
    #[inline]
    fn take_rooms_back(&self, body: &mut impl Body) {
        for side in [Side::Up, Side::Down] {
            let left = self.rooms[side as usize].take();
            let Some(lent) = body.room(side).filter(|_| !left.start.is_null()) else { continue };
            let bumped = match side {
                Side::Up => left.start.addr() - lent.start.addr(),
                Side::Down => lent.end.addr() - left.end.addr(),
            };
            if bumped != 0 {
                body.advance(side, bumped);
            }
        }
    }

    #[inline]
    fn lend_rooms(&self, body: &mut impl Body) {
        for side in [Side::Up, Side::Down] {
            if let Some(Range { start, end }) = body.room(side) {
                self.rooms[side as usize].low.set(start);
                self.rooms[side as usize].high.set(end);
            }
        }
    }
}

#[cold]
fn destroyed<T: Body>() -> Failure {
    fail(KEEL_ERROR_STALE, format_args!("the {} was destroyed", T::NOUN))
}

#[cold]
fn of_another_kind<T: Body>() -> Failure {
    fail(KEEL_ERROR_FOREIGN, format_args!("the handle names an allocator that is no {}", T::NOUN))
}

#[cold]
fn busy<T: Body>() -> Failure {
    fail(KEEL_ERROR_BUSY, format_args!("a callback called the {} that is calling it", T::NOUN))
}
