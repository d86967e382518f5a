//! One thread's state. It has no destructor, so the allocator can always reach it.
#![forbid(unsafe_code)]

use std::cell::Cell;

use mem_alloc::internal::{is_thread_ending, note_thread_ending};

use super::Tag;
use super::tallies::{self, Tallies};

/// How many tags are entered, above a byte for the last of them. So entering is one store, and
/// the count is too wide to wrap.
#[derive(Clone, Copy, Debug)]
pub(super) struct Entered(u64);

impl Entered {
    const NONE: Self = Self(Tag::UNTAGGED.0 as u64);
    const TAG_BITS: u64 = u8::MAX as u64;

    #[inline(always)]
    pub(super) fn tag(self) -> Tag {
        Tag(self.0 as u8)
    }

    #[inline(always)]
    pub(super) fn and(self, tag: Tag) -> Self {
        Self((self.0 | Self::TAG_BITS).wrapping_add(1) | u64::from(tag.0))
    }

    #[inline(always)]
    pub(super) fn is_deeper_than(self, other: Self) -> bool {
        self.0 > other.0 | Self::TAG_BITS
    }
}

pub(super) struct Thread {
    pub(super) entered: Cell<Entered>,
    /// The tallies, while a call needs nothing but to be counted.
    unwatched: Cell<Option<&'static Tallies>>,
    tallies: Cell<Option<&'static Tallies>>,
    has_asked: Cell<bool>,
    /// Whether a no-allocation guard is in force.
    guarded: Cell<bool>,
    /// Whether the tracking tools are at work, whose own calls nothing watches.
    in_tools: Cell<bool>,
    /// Set by every watched call.
    pub(super) was_called: Cell<bool>,
}

thread_local! {
    static THREAD: Thread = const {
        Thread {
            entered: Cell::new(Entered::NONE),
            unwatched: Cell::new(None),
            tallies: Cell::new(None),
            has_asked: Cell::new(false),
            guarded: Cell::new(false),
            in_tools: Cell::new(false),
            was_called: Cell::new(false),
        }
    };
    static LEAVER: Leaver = const { Leaver };
}

struct Leaver;

impl Drop for Leaver {
    fn drop(&mut self) {
        note_thread_ending();
        with(|thread| {
            let tallies = thread.tallies.take();
            thread.unwatched.set(None);
            if let Some(tallies) = tallies {
                super::ledger::settle_all(tallies);
                tallies.leave();
            }
        });
    }
}

#[inline(always)]
pub(super) fn with<R>(work: impl FnOnce(&Thread) -> R) -> R {
    THREAD.with(work)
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
    with(|thread| thread.in_tools.replace(in_tools))
}

impl Thread {
    #[inline(always)]
    pub(super) fn tag(&self) -> Tag {
        self.entered.get().tag()
    }

    #[inline(always)]
    pub(super) fn unwatched(&self) -> Option<&'static Tallies> {
        self.unwatched.get()
    }

    /// `None` while the thread ends, and if there is no memory for them.
    #[inline]
    pub(super) fn tallies(&self) -> Option<&'static Tallies> {
        // Registering the destructor may allocate.
        if !self.has_asked.replace(true)
            && !is_thread_ending()
            && as_tools(|| LEAVER.try_with(|_| ()).is_ok())
        {
            self.tallies.set(tallies::claim());
            self.set_guarded(self.guarded.get());
        }
        self.tallies.get()
    }

    pub(super) fn set_guarded(&self, guarded: bool) {
        self.guarded.set(guarded);
        self.unwatched.set(self.tallies.get().filter(|_| !guarded));
    }

    pub(super) fn is_guarded(&self) -> bool {
        self.guarded.get()
    }

    pub(super) fn is_in_tools(&self) -> bool {
        self.in_tools.get()
    }
}
