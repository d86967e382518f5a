//! One thread's state, which is the same in every copy of Keel. So a tag that the host has entered,
//! or a guard that it has begun, covers what a library allocates too.
#![forbid(unsafe_code)]

use std::cell::{Cell, RefCell};
use std::ptr;
use std::sync::atomic::{Ordering::SeqCst, fence};

use super::guard::Guards;
use super::ledger::Tallies;
use super::owners::Regions;
pub(super) use super::threads::{with, with_quickly, with_shortcut};
use super::{Tag, state};

/// How many tags are entered, and the last of them.
#[derive(Clone, Copy, Debug)]
pub(super) struct Entered {
    tag: Tag,
    depth: u32,
}

impl Entered {
    pub(super) const NONE: Self = Self { tag: Tag::UNTAGGED, depth: 0 };

    #[inline(always)]
    pub(super) fn and(self, tag: Tag) -> Self {
        Self { tag, depth: self.depth.wrapping_add(1) }
    }

    #[inline(always)]
    pub(super) fn is_deeper_than(self, other: Self) -> bool {
        self.depth > other.depth
    }
}

/// The tallies come first, so that the fast path finds one with no offset.
#[repr(C)]
pub(super) struct Thread {
    pub(super) tallies: Tallies,
    pub(super) entered: Cell<Entered>,
    /// No other thread has had this number.
    pub(super) number: Cell<u64>,
    pub(super) guards: RefCell<Guards>,
    /// Whether a no-allocation guard is in force.
    guarded: Cell<bool>,
    /// Whether the tracking tools are at work, whose own calls nothing watches.
    pub(super) in_tools: Cell<bool>,
    /// Set by every heap call that takes the slow path.
    pub(super) was_called: Cell<bool>,
    /// Whether this thread holds the shared locks for a `fork`.
    pub(super) is_forking: Cell<bool>,
    /// See [`with_scoped`].
    scoped: Cell<*const ()>,
}

impl Thread {
    pub(super) fn new() -> Self {
        Self {
            tallies: Tallies::new(),
            entered: Cell::new(Entered::NONE),
            number: Cell::new(0),
            guards: RefCell::default(),
            guarded: Cell::new(false),
            in_tools: Cell::new(false),
            was_called: Cell::new(false),
            is_forking: Cell::new(false),
            scoped: Cell::new(ptr::null()),
        }
    }

    /// Clears what an ended thread may have left: scopes and guards that it forgot to drop.
    pub(super) fn begin(&self, number: u64) {
        self.entered.set(Entered::NONE);
        self.number.set(number);
        self.guards.take();
        self.set_guarded(false);
        self.in_tools.set(false);
        self.scoped.set(ptr::null());
    }

    #[inline(always)]
    pub(super) fn tag(&self) -> Tag {
        self.entered.get().tag
    }

    /// The owners' tables, if a heap call needs nothing but to be counted.
    #[inline(always)]
    pub(super) fn gate(&self) -> Option<Regions> {
        self.tallies.gate.get()
    }

    /// Lets this thread's next heap calls take the fast path, unless something must see them.
    pub(super) fn open_gate(&self) {
        let state = state::get();
        if self.gate().is_none() && !self.is_guarded() && !state.observers.is_on() {
            self.tallies.gate.set(state.owners.regions());
            // Either this sees a new observer, or that one's `close_gates` comes later.
            fence(SeqCst);
            if state.observers.is_on() {
                self.close_gate();
            }
        }
    }

    pub(super) fn close_gate(&self) {
        self.tallies.gate.set(None);
    }

    pub(super) fn set_guarded(&self, guarded: bool) {
        self.guarded.set(guarded);
        if guarded {
            self.close_gate();
        }
    }

    pub(super) fn is_guarded(&self) -> bool {
        self.guarded.get()
    }
}

#[inline(always)]
pub(super) fn with_tallies<R>(work: impl FnOnce(Option<&Tallies>) -> R) -> R {
    with(|thread| work(thread.map(|thread| &thread.tallies)))
}

/// Sends every thread's next heap call down the slow path. Call it once an observer is on.
pub(super) fn close_gates() {
    fence(SeqCst);
    state::get().threads.tallies().for_each(|tallies| tallies.gate.set(None));
}

/// Runs the tools' own code: what it allocates is theirs, and is neither guarded nor observed.
pub(crate) fn as_tools<R>(work: impl FnOnce() -> R) -> R {
    struct Leave(bool);

    impl Drop for Leave {
        fn drop(&mut self) {
            set_in_tools(self.0);
        }
    }

    let _leave = Leave(set_in_tools(true));
    Tag::TOOLS.scope(work)
}

/// Says what it was.
pub(super) fn set_in_tools(in_tools: bool) -> bool {
    with(|thread| thread.is_some_and(|thread| thread.in_tools.replace(in_tools)))
}

/// Lends a pointer that is this thread's in every copy of Keel, and at first null. It serves
/// `Mem::scope` alone.
pub fn with_scoped<R>(work: impl FnOnce(&Cell<*const ()>) -> R) -> R {
    with(|thread| work(thread.map_or(&Cell::new(ptr::null()), |thread| &thread.scoped)))
}
