//! Where a copy of Keel finds the process's one heap, and the calling thread's cache.
//!
//! The executable finds each thread's cache through a thread local, which is the fastest way. All
//! libraries share a second cache for each thread, which they find through the heap, so a library can be
//! unloaded at any time and takes nothing of the heap with it. Their thread locals stay shut, which
//! sends every call to the slow path, and that looks in the second cache first.
//!
//! The invariants are the parent module's.

use core::cell::Cell;
use core::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use core::sync::atomic::{AtomicBool, AtomicU8, AtomicUsize};
use std::io::Write;

use super::cache::Cache;
use super::caches::{Heap, Local};
use crate::os::process_exit::is_process_exiting;
use crate::os::{self, fence};
use crate::pages::Driver;
use crate::pages::chunk::MOST_BYTES;
use crate::process::linkage::Caller;
use crate::process::{
    self, ForkGuard, NATIVE_THREAD_LOCALS, PerThread, ProcessWide, Tenant, linkage,
};

struct Home {
    heap: Heap,
    libraries_caches: PerThread<Local>,
    fork_guard: ForkGuard,
    /// How many loaded copies have used the heap.
    users: AtomicUsize,
    /// `TO_SYSTEM` or `TO_HEAP`. The first call decides for all copies, since blocks pass between them.
    route: AtomicU8,
    /// Whether C's `malloc` uses the heap. It does so whatever the route of Rust's calls is.
    serves_malloc: AtomicBool,
}

// SAFETY: the name is only used here, and the heap holds numbers and pointers to its own pages.
static HOME: ProcessWide<Home> = unsafe {
    ProcessWide::new("global heap", || Home {
        heap: Heap::new(MOST_BYTES),
        libraries_caches: PerThread::new(),
        fork_guard: ForkGuard::default(),
        users: AtomicUsize::new(0),
        route: AtomicU8::new(if cfg!(miri) && is_installed() { TO_SYSTEM } else { UNKNOWN }),
        serves_malloc: AtomicBool::new(false),
    })
};

/// Whether the heap is the global allocator. It asks by allocating, so if it is, a heap is made
/// within this call, gets the answer, and is the one that is kept.
///
/// Miri ends a `Box`'s claim on its block only if its own allocator frees it. It would blame any
/// other global allocator for using the block again while the function that had the `Box` runs.
fn is_installed() -> bool {
    std::thread_local!(static IS_ASKING: Cell<bool> = const { Cell::new(false) });
    let is_within_the_question = IS_ASKING.replace(true);
    if !is_within_the_question {
        drop(core::hint::black_box(std::boxed::Box::new(0u8)));
    }
    is_within_the_question
}

impl Tenant for Local {
    fn new() -> Self {
        Self::new()
    }
}

/// Where this copy's calls go. It is found out at the first, and never changes.
static ROUTE: AtomicU8 = AtomicU8::new(UNKNOWN);
const UNKNOWN: u8 = 0;
const TO_THREAD_LOCAL: u8 = 1;
const TO_LIBRARIES_CACHE: u8 = 2;
const TO_SYSTEM: u8 = 3;
/// Only for the whole heap: each copy then picks one of the first two.
const TO_HEAP: u8 = 4;

/// A copy has joined before it asks.
#[inline(always)]
fn route() -> u8 {
    ROUTE.load(Acquire)
}

const MIXED_LINKAGE: &str = "error: a library with GlobalHeap links std dynamically, but the \
    process already uses GlobalHeap with a static std: link the library as its host is linked\n";

impl process::ForkHandler for Home {
    fn before() {
        HOME.get().fork_guard.freeze(&HOME.get().heap);
    }

    fn after() {
        HOME.get().fork_guard.thaw(&HOME.get().heap);
    }
}

/// Threads that race here each do all of it. One that went on without would take a lock that no
/// `fork` handler guards, and one that waited could be forked in a state where it waits for ever.
#[cold]
#[inline(never)]
fn join(caller: Caller) -> u8 {
    let (home, is_dynamic) = (HOME.get(), caller.has_dynamic_std());
    let wanted = if is_dynamic || process::has_dynamic_std() { TO_SYSTEM } else { TO_HEAP };
    let earlier = home.route.compare_exchange(UNKNOWN, wanted, AcqRel, Acquire).err();
    if earlier.unwrap_or(wanted) == TO_SYSTEM {
        ROUTE.store(TO_SYSTEM, Release);
        return TO_SYSTEM;
    } else if is_dynamic {
        // Either choice would send some blocks to the wrong allocator. This writes unbuffered.
        let _ = std::io::stderr().write_all(MIXED_LINKAGE.as_bytes());
        std::process::abort();
    }
    home.fork_guard.handlers.register::<Home>();
    fence::prepare();
    let driver = Driver::start();
    let route = if process::is_permanent() { TO_THREAD_LOCAL } else { TO_LIBRARIES_CACHE };
    if ROUTE.swap(route, AcqRel) == UNKNOWN {
        home.users.fetch_add(1, AcqRel);
        driver.keep();
        linkage::at_library_unload(leave);
    }
    route
}

/// As [`join`], for a copy that serves C's `malloc` and so is never unloaded. The first `malloc` may
/// come from inside the loader or `atexit`, so this calls neither.
#[cfg(has_malloc)]
#[inline(always)]
pub(super) fn join_for_malloc() {
    static HAS_JOINED: AtomicBool = AtomicBool::new(false);
    #[cold]
    fn join() {
        linkage::note_never_unloaded();
        HOME.get().fork_guard.handlers.register::<Home>();
        fence::prepare();
        Driver::start().keep();
        os::within_malloc::lock_streams_first_at_fork();
        HOME.get().users.fetch_add(1, AcqRel);
        HOME.get().serves_malloc.store(true, Release);
        HAS_JOINED.store(true, Release);
    }

    if !HAS_JOINED.load(Acquire) {
        join();
    }
}

pub(super) fn serves_malloc() -> bool {
    os::PAGED && HOME.get().serves_malloc.load(Acquire)
}

/// When the last user is unloaded, no call may ever come that would give the free pages back.
extern "C" fn leave() {
    if HOME.get().users.fetch_sub(1, AcqRel) == 1 {
        super::GlobalHeap.trim(usize::MAX);
    }
    Driver::end_kept();
}

/// Whether this copy hands every call to the system's allocator. Each call asks this first.
#[inline(always)]
pub(super) fn yields_to_system(caller: Caller) -> bool {
    !os::PAGED
        || match route() {
            UNKNOWN => join(caller) == TO_SYSTEM,
            route => route == TO_SYSTEM,
        }
}

/// Whether no copy has allocated or freed yet. Only such a call can tell how the program is linked,
/// since only that comes from the code which installed the heap.
#[inline(always)]
pub(super) fn is_unused() -> bool {
    !os::PAGED || HOME.get().route.load(Acquire) == UNKNOWN
}

/// Runs `work`, which may take the heap's locks.
#[inline(always)]
pub(super) fn with_heap<R>(work: impl FnOnce(&'static Heap) -> R) -> R {
    let home = HOME.get();
    home.fork_guard.enter(&home.heap, work)
}

std::thread_local! {
    /// It has no destructor, so it is there before `main` and while other locals are destroyed.
    static LOCAL: Local = const { Local::new() };
    static CLOSER: Closer = const { Closer };
}

/// The fast path: runs `work` on the thread local, where reaching one is cheap and leaves nothing.
#[inline(always)]
pub(super) fn with_thread_local<R: Default>(work: impl FnOnce(&Local) -> R) -> R {
    if NATIVE_THREAD_LOCALS { LOCAL.with(work) } else { R::default() }
}

/// Runs `work` on this thread's way to its cache in this copy. That may be closed.
#[inline(always)]
pub(super) fn with_local<R>(work: impl FnOnce(&Local) -> R) -> R {
    #[cold]
    #[inline(never)]
    fn with_no_cache<R>(work: impl FnOnce(&Local) -> R) -> R {
        let local = Local::new();
        local.abandon();
        work(&local)
    }

    if NATIVE_THREAD_LOCALS && route() == TO_THREAD_LOCAL {
        return LOCAL.with(work);
    }
    HOME.get().libraries_caches.with(|local| match local {
        Some(local) => work(local),
        None => with_no_cache(work),
    })
}

/// Calls `visit` on the libraries' caches that no other thread is using: this thread's, and those
/// of threads that have ended.
pub(super) fn visit_spare_caches(mut visit: impl FnMut(&Cache)) {
    let caches = &HOME.get().libraries_caches;
    caches.with_existing(|own| own?.cache().map(&mut visit));
    caches.visit_vacant(|local| _ = local.cache().map(&mut visit));
}

/// Looks at one of the libraries' caches, and calls `visit` on it if its thread has ended.
pub(super) fn visit_next_spare_cache(visit: impl FnOnce(&Cache)) {
    HOME.get().libraries_caches.visit_next_vacant(|local| _ = local.cache().map(visit));
}

struct Closer;

impl Drop for Closer {
    fn drop(&mut self) {
        if !is_process_exiting() {
            // SAFETY: invariant 1.
            with_heap(|heap| LOCAL.with(|local| unsafe { local.close(heap) }));
        }
    }
}

/// Sees to it that this thread's cache is not lost when the thread ends. False if it is too late.
pub(super) fn close_at_exit() -> bool {
    // One of the libraries' caches is emptied or inherited by another thread.
    if !NATIVE_THREAD_LOCALS || route() != TO_THREAD_LOCAL {
        return true;
    }
    // glibc never drops a thread local that is first used in the destructor of a C key.
    #[cfg(all(target_os = "linux", not(miri)))]
    {
        extern "C" fn close_late(_: *mut core::ffi::c_void) {
            drop(Closer);
        }
        static LATE: os::AtThreadExit = os::AtThreadExit::new(close_late);
        // SAFETY: `close_late` is a safe function.
        unsafe { LATE.ask(core::ptr::NonNull::dangling()) };
    }
    CLOSER.try_with(|_| ()).is_ok()
}
