//! *Taps*: rings that get a message for each heap call of every thread, with no lock.
//!
//! A block is reported after it is allocated and before it is freed, and a resize both before and
//! after. So no address is ever shown live twice. A tap is plain data, which any copy of Keel fills.
#![forbid(unsafe_code)]

pub(crate) mod message;
mod ring;

use std::collections::TryReserveError;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{self, AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, PoisonError, RwLock};

use mem_alloc::internal::ProcessWide;
use message::Message;
use ring::Ring;

use crate::base::arrays::Atomics;
use crate::base::{Shelf, process_wide};
use crate::current;
use crate::table::Hold;
use crate::tag::Tag;
use crate::threads::records;

const NAMED: usize = 256;

pub(crate) struct Tap {
    pub(crate) ring: Ring,
    /// Tags whose names are in the ring already, by their slots' low bits.
    named: Atomics<AtomicU64, NAMED>,
}

impl Tap {
    pub(crate) fn new(words: usize) -> Result<Self, TryReserveError> {
        Ok(Self { ring: Ring::new(words)?, named: Atomics::default() })
    }

    #[inline]
    fn name(&self, tag: Tag) {
        let named = &self.named[tag.index() % NAMED];
        if tag != Tag::UNTAGGED && named.load(Acquire) != tag.0 {
            Hold::new(tag).inspect(|hold| message::send_name(&self.ring, tag.slot(), hold.name()));
            named.store(tag.0, Release);
        }
    }
}

#[derive(Default)]
struct Socket {
    is_taken: AtomicBool,
    /// A heap call only tries to read this, which counts it as a user of the tap. That never waits,
    /// and fails only while the tap is put in or taken out.
    tap: RwLock<Option<Arc<Tap>>>,
}

struct Taps {
    count: AtomicUsize,
    sockets: Shelf<Socket, 0>,
}

#[inline]
fn taps() -> &'static Taps {
    static TAPS: ProcessWide<Taps> =
        process_wide(|| Taps { count: AtomicUsize::new(0), sockets: Shelf::new() });
    TAPS.get()
}

#[inline]
pub(crate) fn is_on() -> bool {
    taps().count.load(Relaxed) != 0
}

fn for_each(mut visit: impl FnMut(&Tap)) {
    let sockets = taps().sockets.iter_from(0).filter(|(_, socket)| socket.is_taken.load(Relaxed));
    for (_, socket) in sockets {
        socket.tap.try_read().iter().flat_map(|tap| tap.as_deref()).for_each(&mut visit);
    }
}

/// `tag` is the block's, if the message has a shape.
pub(crate) fn send(address: usize, tag: Tag, message: Message) {
    if !is_on() {
        return;
    }
    let thread = current::with(|thread| thread.map_or(u64::MAX, |thread| thread.number.get()));
    let mut is_behind = false;
    for_each(|tap| {
        tap.name(tag);
        is_behind |= message::send(&tap.ring, thread, address, message);
    });
    // Threads that do nothing but allocate would outrun the reader, or keep it from its core.
    if is_behind && message != Message::FrameEnd {
        std::thread::yield_now();
    }
}

/// For a forked child, since the readers are the parent's.
pub(crate) fn retire_all() {
    for_each(|tap| _ = tap.ring.close());
    taps().count.store(0, Relaxed);
}

/// Keeps a tap filling. Dropping it waits for the heap calls that are writing to the tap.
pub(crate) struct Plug(&'static Socket);

impl Plug {
    /// `None` if there is no memory.
    pub(crate) fn new(tap: &Arc<Tap>) -> Option<Self> {
        let mut sockets = (0..).map_while(|at| taps().sockets.get_or_make(at, Socket::default));
        let plug = sockets.find_map(|socket| {
            (!socket.is_taken.swap(true, Acquire)).then_some(())?;
            // A socket that is being read stays unused: after a fork its reader may never leave.
            *socket.tap.try_write().ok()? = Some(Arc::clone(tap));
            Some(Self(socket))
        })?;
        taps().count.fetch_add(1, Relaxed);
        records().close_gates();
        Some(plug)
    }
}

impl Drop for Plug {
    fn drop(&mut self) {
        taps().count.fetch_sub(1, Relaxed);
        let _tap = self.0.tap.write().unwrap_or_else(PoisonError::into_inner).take();
        self.0.is_taken.store(false, Release);
    }
}
