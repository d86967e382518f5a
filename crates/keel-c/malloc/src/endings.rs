//! Writes the files of a program that ends without `exit`. A thread of this library's does the writing,
//! since a signal's handler may take no lock.
//!
//! ```text
//! a signal that would end the program --.
//! `_exit`, `_Exit`, `quick_exit` -------+--> `WAKE` --> the watcher: writes the files, and then dies
//! `pthread_exit` in `main` -------------'               of the signal, or lets the caller go on
//! ```
//!
//! SDL and Python handle `SIGINT` only if they find its action to be the default. So `sigaction` and
//! `signal` show this module's handler as the default, and put it in the place of that.
//!
//! Invariants:
//! 1. `WATCHED_PROCESS` is 0 until `WAKE` is set up. A child of `fork` or `vfork` has another ID.
//! 2. Each name is the C library's for the signature beside it, and callers keep C's rules for that.

use std::cell::UnsafeCell;
use std::ffi::{c_int, c_void};
use std::mem::{self, MaybeUninit, transmute};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering::SeqCst};
use std::time::{Duration, Instant};
use std::{fs, ptr};

use libc::{SIG_DFL, sighandler_t};
use mem_alloc::internal::malloc::keeping_errno;
use mem_track::internal::malloc::{finish_files, has_files, is_within_malloc, uncounted};

use crate::lookup::{self, Address, Hidden};
use crate::thread::current;

/// Those by which a user stops a game.
const SIGNALS: [c_int; 3] = [libc::SIGHUP, libc::SIGINT, libc::SIGTERM];
/// How long a thread that may hold one of Keel's locks waits for the files.
const SHORT_WAIT: Duration = Duration::from_secs(2);
/// How long `_exit` waits for them. Reading a large game's debug info takes seconds.
const LONG_WAIT: Duration = Duration::from_secs(30);
/// A signal that comes this long after the first ends the program at once. One that comes sooner does
/// not, since `timeout` sends each of its signals twice.
const IMPATIENCE: Duration = Duration::from_secs(1);
const POLL: Duration = Duration::from_millis(10);

struct Semaphore(UnsafeCell<MaybeUninit<libc::sem_t>>);

// SAFETY: only the C library's calls for semaphores use it, which are for any thread.
unsafe impl Sync for Semaphore {}

static WAKE: Semaphore = Semaphore(UnsafeCell::new(MaybeUninit::uninit()));
static WATCHED_PROCESS: AtomicI32 = AtomicI32::new(0);
/// The first signal that came, or 0.
static SIGNAL: AtomicI32 = AtomicI32::new(0);
/// Only the handler that has set `SIGNAL` sets this, so none ever waits for it.
static SIGNALLED_AT: OnceLock<Instant> = OnceLock::new();
static IS_EXITING: AtomicBool = AtomicBool::new(false);
static IS_WRITTEN: AtomicBool = AtomicBool::new(false);

static REAL_EXIT: Hidden = Hidden::new(c"_exit");
static REAL_SIGACTION: Hidden = Hidden::new(c"sigaction");
static REAL_SIGNAL: Hidden = Hidden::new(c"signal");
static REAL_SYSV_SIGNAL: Hidden = Hidden::new(c"__sysv_signal");

type Sigaction = unsafe extern "C" fn(c_int, *const libc::sigaction, *mut libc::sigaction) -> c_int;
type Signal = unsafe extern "C" fn(c_int, sighandler_t) -> sighandler_t;

unsafe extern "C" {
    safe fn at_quick_exit(handler: extern "C" fn()) -> c_int;
}

fn real(function: &Hidden) -> Address {
    let find = |name: &_| lookup::next(name).or_else(|| lookup::anywhere(name));
    function.get_or_find(find).expect("glibc has the function")
}

/// Finds the hidden functions as the library is loaded, since no signal's handler may look for one.
pub(crate) fn prepare() {
    for function in [&REAL_EXIT, &REAL_SIGACTION, &REAL_SIGNAL, &REAL_SYSV_SIGNAL] {
        function.get_or_find(lookup::next);
    }
}

/// Starts the watcher, if there are files to write. The main thread calls this once, with every signal
/// blocked.
pub(crate) fn watch() {
    unsafe extern "C" fn on_end_of_main(_: *mut c_void) {
        wake_watcher();
    }

    if !has_files() {
        return;
    }
    // SAFETY: each call only reads and fills what it is given, and zeroes are valid for all of that. The
    // semaphore is set up before it is used (1).
    uncounted(current(), || unsafe {
        let (mut thread, mut key) = (0, 0);
        libc::sem_init(WAKE.0.get().cast(), 0, 0);
        if libc::pthread_create(&raw mut thread, ptr::null(), watcher, ptr::null_mut()) != 0 {
            return;
        }
        libc::pthread_setname_np(thread, c"keel-endings".as_ptr());
        WATCHED_PROCESS.store(libc::getpid(), SeqCst);
        at_quick_exit(write_before_exit);
        if libc::pthread_key_create(&raw mut key, Some(on_end_of_main)) == 0 {
            libc::pthread_setspecific(key, ptr::dangling());
        }
        for number in SIGNALS {
            let mut action: libc::sigaction = mem::zeroed();
            if sigaction(number, ptr::null(), &raw mut action) == 0
                && action.sa_sigaction == SIG_DFL
            {
                sigaction(number, &raw const action, ptr::null_mut());
            }
        }
    });
}

fn is_watched() -> bool {
    let watched = WATCHED_PROCESS.load(SeqCst);
    watched != 0 && watched as u32 == std::process::id()
}

/// False in a process that has no watcher.
fn wake_watcher() -> bool {
    // SAFETY: invariant 1.
    is_watched() && unsafe { libc::sem_post(WAKE.0.get().cast()) } == 0
}

extern "C" fn watcher(_: *mut c_void) -> *mut c_void {
    // SAFETY: the semaphore was set up before this thread was started.
    while unsafe { libc::sem_wait(WAKE.0.get().cast()) } != 0 {}
    // If only `main` has ended, glibc would exit with the last thread. Keel's own keep it from that.
    while SIGNAL.load(SeqCst) == 0 && !IS_EXITING.load(SeqCst) {
        if uncounted(current(), has_program_ended) {
            std::process::exit(0);
        }
        std::thread::sleep(10 * POLL);
    }
    finish_files();
    match SIGNAL.load(SeqCst) {
        0 => {}
        number => die_of(number),
    }
    IS_WRITTEN.store(true, SeqCst);
    ptr::null_mut()
}

/// Whether every thread that still runs is Keel's.
fn has_program_ended() -> bool {
    const OURS: [&str; 4] = ["keel-endings", "keel-record", "keel-report", "keel-watch"];
    // The line is `ID (NAME) STATE ...`, and a main thread that has ended stays as a zombie.
    let is_programs = |line: &str| match line.strip_prefix(&format!("{} ", std::process::id())) {
        Some(main) => main.rsplit_once(") ").is_none_or(|(_, state)| !state.starts_with('Z')),
        None => !OURS.iter().any(|name| line.contains(&format!(" ({name}) "))),
    };
    // A thread that has gone meanwhile may have started another, which the next look finds.
    let may_be_programs = |thread: fs::DirEntry| {
        let line = fs::read(thread.path().join("stat"));
        line.map_or(true, |line| is_programs(&String::from_utf8_lossy(&line)))
    };
    fs::read_dir("/proc/self/task").is_ok_and(|threads| !threads.flatten().any(may_be_programs))
}

fn die_of(number: c_int) {
    // SAFETY: invariant 2, and zeroes are the empty set of signals.
    unsafe {
        transmute::<Address, Signal>(real(&REAL_SIGNAL))(number, SIG_DFL);
        let mut only = mem::zeroed();
        libc::sigaddset(&raw mut only, number);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &raw const only, ptr::null_mut());
        libc::raise(number);
    }
}

fn wait_for_files(most: Duration) {
    let (began, time) = (Instant::now(), [0, POLL.subsec_nanos() as libc::c_long]);
    while !IS_WRITTEN.load(SeqCst) && began.elapsed() < most {
        // SAFETY: the call reads the seconds and nanoseconds. Unlike `nanosleep`, it is no point at
        // which `pthread_cancel` could end the thread.
        unsafe { libc::syscall(libc::SYS_nanosleep, &raw const time, ptr::null::<u8>()) };
    }
}

/// The thread waits, so that it does not act on a signal that should have ended it. But it must go on in
/// the end, since it may have a lock that the watcher needs.
extern "C" fn on_signal(number: c_int) {
    keeping_errno(|| {
        let is_impatient = SIGNALLED_AT.get().is_some_and(|first| first.elapsed() > IMPATIENCE);
        if !is_watched() || is_impatient {
            return die_of(number);
        }
        if SIGNAL.compare_exchange(0, number, SeqCst, SeqCst).is_ok() {
            let _ = SIGNALLED_AT.set(Instant::now());
            wake_watcher();
            if !is_within_malloc(current()) {
                wait_for_files(SHORT_WAIT);
            }
        }
        if IS_WRITTEN.load(SeqCst) {
            die_of(number);
        }
    });
}

extern "C" fn write_before_exit() {
    if is_watched() {
        IS_EXITING.store(true, SeqCst);
        wake_watcher();
        wait_for_files(if is_within_malloc(current()) { SHORT_WAIT } else { LONG_WAIT });
    }
}

#[unsafe(no_mangle)]
extern "C" fn _exit(status: c_int) -> ! {
    write_before_exit();
    // SAFETY: invariant 2.
    unsafe { transmute::<Address, extern "C" fn(c_int) -> !>(real(&REAL_EXIT))(status) }
}

#[unsafe(no_mangle)]
extern "C" fn _Exit(status: c_int) -> ! {
    _exit(status)
}

fn our_handler() -> sighandler_t {
    on_signal as extern "C" fn(c_int) as sighandler_t
}

fn is_ours_to_handle(number: c_int, asked: sighandler_t) -> bool {
    asked == SIG_DFL && SIGNALS.contains(&number) && is_watched()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sigaction(
    number: c_int,
    new: *const libc::sigaction,
    old: *mut libc::sigaction,
) -> c_int {
    // SAFETY: invariant 2, and zeroes are an action with no flags and an empty mask.
    unsafe {
        // A signal that waited for the handler would seem to have come late.
        let sa_flags = libc::SA_RESTART | libc::SA_NODEFER;
        let ours = libc::sigaction { sa_sigaction: our_handler(), sa_flags, ..mem::zeroed() };
        let is_ours = !new.is_null() && is_ours_to_handle(number, (*new).sa_sigaction);
        let new = if is_ours { &raw const ours } else { new };
        let result = transmute::<Address, Sigaction>(real(&REAL_SIGACTION))(number, new, old);
        if result == 0 && !old.is_null() && (*old).sa_sigaction == our_handler() {
            ((*old).sa_sigaction, (*old).sa_flags) = (SIG_DFL, 0);
        }
        result
    }
}

/// # Safety
///
/// `function` is a form of `signal`, which may be called with the rest.
unsafe fn set_handler(function: &Hidden, number: c_int, handler: sighandler_t) -> sighandler_t {
    // SAFETY: the caller's promise, and zeroes are the default action.
    unsafe {
        if is_ours_to_handle(number, handler) {
            let (default, mut old) = (mem::zeroed(), mem::zeroed());
            sigaction(number, &raw const default, &raw mut old);
            return old.sa_sigaction;
        }
        let old = transmute::<Address, Signal>(real(function))(number, handler);
        if old == our_handler() { SIG_DFL } else { old }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn signal(number: c_int, handler: sighandler_t) -> sighandler_t {
    // SAFETY: invariant 2.
    unsafe { set_handler(&REAL_SIGNAL, number, handler) }
}

/// What `signal` stands for in a program that is compiled as strict C.
#[unsafe(no_mangle)]
unsafe extern "C" fn __sysv_signal(number: c_int, handler: sighandler_t) -> sighandler_t {
    // SAFETY: invariant 2.
    unsafe { set_handler(&REAL_SYSV_SIGNAL, number, handler) }
}
