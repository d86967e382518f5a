//! How this copy of Keel was linked into its process.

use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicBool, AtomicU8};

use super::anchor::Anchor;
use crate::os::image;

/// Whether std's thread locals are known to be the compiler's own here.
///
/// Where they are not, as on Android, OpenBSD and illumos and with MinGW, each takes one of the
/// process's few keys for good, and is made anew if it is used while its thread ends. Where Keel
/// knows no keys, std's thread locals are all that there is.
pub const NATIVE_THREAD_LOCALS: bool = cfg!(any(
    all(target_os = "linux", not(target_env = "ohos")),
    target_os = "freebsd",
    target_os = "netbsd",
    target_vendor = "apple",
    all(windows, target_env = "msvc"),
    target_family = "wasm",
    target_os = "espidf",
    not(any(unix, windows)),
));

const KNOWN: u8 = 1;
const IN_EXECUTABLE: u8 = 2;
const STD_ELSEWHERE: u8 = 4;
static FACTS: AtomicU8 = AtomicU8::new(0);

// Finding out takes the loader's lock, which a later caller might wait for for ever.
image::on_load!(|| _ = find_out());

#[inline]
fn holds(fact: u8) -> bool {
    let facts = match FACTS.load(Relaxed) {
        0 => find_out(),
        facts => facts,
    };
    facts & fact != 0
}

#[cold]
fn find_out() -> u8 {
    let mut facts = KNOWN;
    if image::is_in_executable() {
        facts |= IN_EXECUTABLE;
    }
    // A library that holds both std and Keel gives them to the executable only if that is in Rust and
    // linked to it. Such a library exports Keel's functions, as no plugin with a C interface does.
    let exported = super::unique::next as fn() -> u64 as *const _;
    let is_linked_to = facts & IN_EXECUTABLE == 0 && image::is_exported_to_all(exported);
    if is_linked_to || image::is_std_elsewhere() {
        facts |= STD_ELSEWHERE;
        Anchor::get().saw_dynamic_std.store(true, Relaxed);
    }
    FACTS.store(facts, Relaxed);
    facts
}

/// Whether this copy lies in the executable, and so is never unloaded.
#[inline]
#[must_use]
pub fn is_in_executable() -> bool {
    holds(IN_EXECUTABLE)
}

static IS_NEVER_UNLOADED: AtomicBool = AtomicBool::new(false);

/// Says that this copy stays loaded even if it lies in a library, as one that serves `malloc` does.
#[cfg(has_malloc)]
pub(crate) fn note_never_unloaded() {
    IS_NEVER_UNLOADED.store(true, Relaxed);
}

/// Whether this copy's code lasts as long as the process.
pub(crate) fn is_never_unloaded() -> bool {
    IS_NEVER_UNLOADED.load(Relaxed) || is_in_executable()
}

/// In a library, has `handler` called when that is unloaded or the process exits.
#[inline(always)]
pub fn at_library_unload(handler: extern "C" fn()) {
    if !is_never_unloaded() {
        image::at_unload(handler);
    }
}

/// Whether any code that uses this copy can be unloaded. Only with a dynamic std can a library use
/// the copy of another image.
#[cfg(not(loom))]
#[inline]
pub(super) fn may_be_unloaded() -> bool {
    !holds(IN_EXECUTABLE) || holds(STD_ELSEWHERE)
}

/// Marks the image that some inlined code was compiled into.
#[derive(Clone, Copy)]
pub(crate) struct Caller(#[cfg_attr(loom, expect(dead_code))] *const u8);

impl Caller {
    /// A constant lies with the code that names it.
    #[inline(always)]
    pub(crate) fn here() -> Self {
        Self(c"caller".as_ptr().cast())
    }

    /// Whether the caller reaches std in another image. A dynamic library may hold both std and Keel.
    #[cfg(not(loom))]
    pub(crate) fn has_dynamic_std(self) -> bool {
        is_std_elsewhere() || (!is_in_executable() && image::is_elsewhere(self.0))
    }
}

/// Whether this copy's own std is linked dynamically.
fn is_std_elsewhere() -> bool {
    holds(STD_ELSEWHERE)
}

/// Whether this copy may have thread locals with destructors: they are native, and it lies in the
/// executable. In a library, such a destructor would keep the library loaded, or be called after it
/// was unloaded. Other copies use a [`PerThread`](super::PerThread).
#[inline]
#[must_use]
pub fn is_permanent() -> bool {
    NATIVE_THREAD_LOCALS && is_in_executable()
}

/// Whether std is linked dynamically, in this copy or in one that has been loaded so far.
///
/// Such a std was built with the system's allocator and keeps to it, as do the libraries linked to
/// it, whatever `#[global_allocator]` the executable names. Blocks pass freely between the two.
#[must_use]
pub fn has_dynamic_std() -> bool {
    is_std_elsewhere() || Anchor::get().saw_dynamic_std.load(Relaxed)
}
