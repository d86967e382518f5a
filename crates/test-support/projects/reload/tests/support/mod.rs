//! Loads this package's library, and measures what a process holds.

use std::env;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;

use libloading::{Library, library_filename};

/// A library is unloaded only when no test has it open, and the counts are the whole process's.
pub(crate) fn alone() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Dropping it unloads the library.
pub(crate) struct Plugin(Library);

impl Plugin {
    pub(crate) fn load() -> Self {
        let path = env::current_exe().unwrap().with_file_name(library_filename("test_reload"));
        // SAFETY: the library is ours, and loading it runs only Keel's own handlers.
        Self(unsafe { Library::new(&path) }.unwrap())
    }

    /// `F` is the type that the library gives the function, which is not called after the unload.
    pub(crate) fn function<F: Copy>(&self, name: &str) -> F {
        // SAFETY: every caller keeps to the above.
        *unsafe { self.0.get(name) }.unwrap()
    }

    /// How often this load has been called, counting this call.
    pub(crate) fn work(&self) -> usize {
        self.function::<extern "C" fn() -> usize>("work")()
    }

    pub(crate) fn count(&self, name: &str) -> usize {
        self.function::<extern "C" fn() -> usize>(name)()
    }
}

/// Loads the library on one thread, and uses it there, on a thread that goes on after the unload and
/// on one that ends during it. Says how often it had been called by the end.
fn reload(veteran: &Veteran) -> usize {
    let plugin = thread::spawn(Plugin::load).join().unwrap();
    let work = plugin.function::<extern "C" fn() -> usize>("work");
    veteran.call(work);
    // A scope does not wait for its threads' destructors.
    thread::scope(|threads| _ = threads.spawn(|| work()));
    plugin.work()
}

/// A thread that outlives every load.
struct Veteran(std::sync::mpsc::SyncSender<Option<extern "C" fn() -> usize>>);

impl Veteran {
    fn start() -> Self {
        let (sender, calls) = std::sync::mpsc::sync_channel::<Option<extern "C" fn() -> usize>>(0);
        thread::spawn(move || calls.into_iter().flatten().for_each(|work| _ = work()));
        Self(sender)
    }

    /// The second message is taken only once the call has returned.
    fn call(&self, work: extern "C" fn() -> usize) {
        [Some(work), None].into_iter().for_each(|message| self.0.send(message).unwrap());
    }
}

/// Checks that each of many loads runs afresh, and that they leave nothing to pile up.
pub(crate) fn assert_reloads_leave_nothing() {
    const RELOADS: usize = 200;
    let veteran = Veteran::start();
    let reload_many = |count| (0..count).for_each(|_| assert_eq!(reload(&veteran), 3));
    let held = || (Plugin::load().count("used_bytes"), Held::now());
    reload_many(10);
    let (used_before, before) = held();
    reload_many(RELOADS);
    let (used_after, after) = held();

    // A thread that is slow to end makes the next take a seat of its own, so a few more are fair.
    // One for each load would be a cache of 1 MiB, and a scratch of 16 MiB or more.
    let few = RELOADS / 20;
    let scratch = if usize::BITS >= 64 { 256 << 20 } else { 16 << 20 };
    assert!(used_after <= used_before + few * (2 << 20), "{used_before}, then {used_after}");
    assert!(after.addresses <= before.addresses + few * scratch, "{before:?}, then {after:?}");
    assert!(after.resident <= before.resident + few * (4 << 20), "{before:?}, then {after:?}");
    assert_eq!(after.first_free_key, before.first_free_key);
}

/// All zeroes, and so unchecked, where the tests do not know how to ask.
#[derive(Debug, Default)]
struct Held {
    addresses: usize,
    resident: usize,
    first_free_key: u32,
}

impl Held {
    #[cfg(target_os = "linux")]
    fn now() -> Self {
        let status = std::fs::read_to_string("/proc/self/status").unwrap();
        let [addresses, resident] = ["VmSize:", "VmRSS:"].map(|field| {
            let value = status.split_whitespace().skip_while(|word| *word != field).nth(1);
            value.unwrap().parse::<usize>().unwrap() << 10
        });
        let mut first_free_key = 0;
        // SAFETY: the key is ours, and is never used.
        unsafe {
            assert_eq!(libc::pthread_key_create(&raw mut first_free_key, None), 0);
            libc::pthread_key_delete(first_free_key);
        }
        Self { addresses, resident, first_free_key }
    }

    #[cfg(not(target_os = "linux"))]
    fn now() -> Self {
        Self::default()
    }
}
