//! Each thread's temporary stacks. A live [`Scratch`] owns a whole stack, so no order of making
//! and dropping them can free another's blocks.
//!
//! The executable keeps a thread's idle stacks in a thread local, and frees them with the thread.
//! Libraries keep theirs with the process, where an ended thread's go to the next new thread, or
//! are freed by a trim or an unload.
//!
//! Invariant:
//! 1. A stack in `LIBRARIES_STACKS` points at no library's code or constants.

use core::cell::Cell;
use core::marker::PhantomData;
use core::ops::{Deref, DerefMut};
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::Stack;
use crate::error::or_panic;
use crate::os::system::System;
use crate::pages::{Owner, Return};
use crate::process::{PerThread, ProcessWide, Tenant, at_library_unload, is_permanent};
use crate::{AllocError, Virtual};

/// How many large stacks a thread keeps. More would use up the address space.
const KEPT: usize = if usize::BITS >= 64 { 32 } else { 4 };
const KEPT_BYTES: usize = Virtual::DEFAULT_BYTES / 4;
/// The size of a stack that is nested deeper than that.
const DEEP_BYTES: usize = if KEPT_BYTES > 16 << 20 { 1 << 20 } else { 64 << 10 };

/// Not from the global allocator, where a kept stack would show as a heap call and as a leak.
type Box<T> = crate::api::Box<T, System>;

#[derive(Debug)]
struct Node {
    stack: Stack,
    home: Home,
    next_idle: Option<Box<Node>>,
}

/// Where a stack goes when its scratch is dropped, which may be in another copy of Keel.
#[derive(Clone, Copy, Debug)]
enum Home {
    /// To the executable's thread local, by the executable's own code.
    Executable(fn(Box<Node>)),
    Libraries,
    /// It is freed.
    Nowhere,
}

struct Stacks {
    idle: Cell<Option<Box<Node>>>,
    made: Cell<usize>,
}

impl Stacks {
    const fn new() -> Self {
        Self { idle: Cell::new(None), made: Cell::new(0) }
    }

    #[inline]
    fn pop(&self) -> Option<Box<Node>> {
        let mut node = self.idle.take()?;
        self.idle.set(node.next_idle.take());
        Some(node)
    }

    #[inline]
    fn push(&self, mut node: Box<Node>) {
        node.next_idle = self.idle.take();
        self.idle.set(Some(node));
    }

    fn trim(&self, max_bytes: usize) -> usize {
        let Some(mut node) = self.pop() else { return 0 };
        let deeper = self.trim(max_bytes);
        let given_back = deeper + node.stack.trim(max_bytes - deeper);
        self.push(node);
        given_back
    }
}

impl Tenant for Stacks {
    fn new() -> Self {
        Self::new()
    }

    /// The last thread may have forgotten some of its scratches.
    fn move_in(&self) {
        let (others, mut count) = (Self::new(), 0);
        while let Some(node) = self.pop() {
            others.push(node);
            count += 1;
        }
        self.idle.swap(&others.idle);
        self.made.set(count);
    }
}

std::thread_local! {
    static STACKS: Stacks = const { Stacks::new() };
}

// SAFETY: the name is only used here, and invariant 1.
static LIBRARIES_STACKS: ProcessWide<PerThread<Stacks>> =
    unsafe { ProcessWide::new("scratches", PerThread::new) };

/// While the thread's locals are being destroyed there is no list, and stacks are made and dropped.
#[inline]
fn with_stacks<R>(work: impl FnOnce(&Stacks) -> R) -> Option<R> {
    if is_permanent() {
        STACKS.try_with(work).ok()
    } else {
        free_spare_stacks_at_unload();
        LIBRARIES_STACKS.get().with(|stacks| stacks.map(work))
    }
}

/// An empty [`Stack`] for temporaries, with no set-up. Dropping it frees all that is in it.
///
/// Scratches nest to any depth and may be dropped in any order, and a callee with a scratch of
/// its own can return data in its caller's. After a thread's first use at a depth, this makes no
/// heap call and no system call. A scratch keeps up to 256 KiB between uses, and the pages beyond
/// that go back to the OS a second or two after they were last needed.
///
/// A thread's first 32 live scratches (4 with 32-bit pointers) each hold a quarter of
/// [`Virtual::DEFAULT_BYTES`]. Deeper ones hold 1 MiB (64 KiB with 32-bit pointers or without
/// virtual memory), and are made anew each time.
///
/// ```
/// use mem_alloc::{Stack, scratch};
///
/// fn shout<'out>(out: &'out Stack, words: &str) -> &'out str {
///     let temporary = scratch();
///     let loud = temporary.alloc_str(words);
///     loud.make_ascii_uppercase();
///     out.alloc_fmt(format_args!("{loud}!"))
/// }
///
/// assert_eq!(shout(&scratch(), "run"), "RUN!");
/// ```
///
/// # Panics
///
/// If the OS refuses the address space.
#[inline]
#[must_use]
#[track_caller]
pub fn scratch() -> Scratch {
    or_panic(try_scratch())
}

/// As [`scratch`], but a refusal is an error.
#[inline]
pub fn try_scratch() -> Result<Scratch, AllocError> {
    let node = match with_stacks(Stacks::pop).flatten() {
        Some(node) => node,
        None => new_node()?,
    };
    Ok(Scratch { node: Some(node), this_thread: PhantomData })
}

/// Gives up to `max_bytes` of this thread's idle scratch pages back to the OS now, in time that
/// grows with them, and returns how many bytes that was.
///
/// It also trims the scratches that loaded libraries have kept for threads that have ended, in time
/// that grows with the number of those threads.
pub fn trim_scratch(max_bytes: usize) -> usize {
    let mut given = 0;
    let mut trim = |stacks: &Stacks| given += stacks.trim(max_bytes - given);
    if is_permanent() {
        let _ = STACKS.try_with(&mut trim);
    }
    visit_spare_stacks(trim);
    given
}

/// The libraries' stacks of this thread, and of threads that have ended.
fn visit_spare_stacks(mut visit: impl FnMut(&Stacks)) {
    LIBRARIES_STACKS.get().with_existing(|stacks| stacks.map(&mut visit));
    LIBRARIES_STACKS.get().visit_vacant(visit);
}

/// Once a library is unloaded, no call may ever come that would free its stacks.
fn free_spare_stacks_at_unload() {
    extern "C" fn free() {
        visit_spare_stacks(|stacks| {
            while stacks.pop().is_some() {
                stacks.made.set(stacks.made.get().saturating_sub(1));
            }
        });
    }

    static IS_ARRANGED: AtomicBool = AtomicBool::new(false);
    if !IS_ARRANGED.load(Relaxed) {
        IS_ARRANGED.store(true, Relaxed);
        at_library_unload(free);
    }
}

#[cold]
fn new_node() -> Result<Box<Node>, AllocError> {
    let kept = with_stacks(|stacks| stacks.made.get() < KEPT).unwrap_or(true);
    let backing = Virtual::try_share(1, if kept { KEPT_BYTES } else { DEEP_BYTES })?;
    let stack = Stack::with_backing(backing.owned_by(Owner::SCRATCHES)).named("scratch");
    if kept {
        with_stacks(|stacks| stacks.made.set(stacks.made.get() + 1));
    }
    let home = match (kept, is_permanent()) {
        (false, _) => Home::Nowhere,
        (true, true) => Home::Executable(|node| _ = STACKS.try_with(|stacks| stacks.push(node))),
        (true, false) => Home::Libraries,
    };
    Ok(Box::new_in(Node { stack, home, next_idle: None }, System))
}

/// An empty [`Stack`] on loan from this thread, from [`scratch`]. It dereferences to the stack, so
/// a container takes `&*scratch` as its allocator. Dropping it frees all that is in it.
#[derive(Debug)]
pub struct Scratch {
    /// `None` only while dropping.
    node: Option<Box<Node>>,
    this_thread: PhantomData<*const ()>,
}

impl Deref for Scratch {
    type Target = Stack;

    #[inline]
    fn deref(&self) -> &Stack {
        &self.node.as_ref().expect("a scratch has its stack until it is dropped").stack
    }
}

impl DerefMut for Scratch {
    #[inline]
    fn deref_mut(&mut self) -> &mut Stack {
        &mut self.node.as_mut().expect("a scratch has its stack until it is dropped").stack
    }
}

impl Drop for Scratch {
    #[inline]
    fn drop(&mut self) {
        let Some(mut node) = self.node.take() else { return };
        node.stack.reset_until(Return::Unknown);
        match node.home {
            Home::Executable(keep) => keep(node),
            Home::Libraries => {
                _ = LIBRARIES_STACKS.get().with(|stacks| stacks.map(|own| own.push(node)));
            }
            Home::Nowhere => {}
        }
    }
}
