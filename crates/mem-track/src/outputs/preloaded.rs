//! How other copies of Keel reach the files, when the preloaded `malloc` has them. Only its own code
//! may touch them, since their memory is from its allocator.

use std::sync::OnceLock;

use mem_alloc::internal::ProcessWide;

#[derive(Clone, Copy)]
#[repr(u8)]
pub(super) enum Request {
    /// The program is about to end a frame.
    StopOtherFrames,
    /// It has ended one.
    AddFrame,
    Write,
}

struct Server(OnceLock<extern "C" fn(Request)>);

// SAFETY: the name is only used here, and a library that serves `malloc` is never unloaded.
static SERVER: ProcessWide<Server> = unsafe {
    ProcessWide::new(concat!("files ", env!("CARGO_PKG_VERSION")), || Server(OnceLock::new()))
};

/// Only the preloaded library may call this.
pub(super) fn offer(serve: extern "C" fn(Request)) {
    SERVER.get().0.get_or_init(|| serve);
}

pub(super) fn has_the_files() -> bool {
    SERVER.get().0.get().is_some()
}

/// Does nothing in the preloaded library itself, or if there is none.
pub(super) fn ask(request: Request) {
    SERVER.get().0.get().filter(|_| super::OUTPUTS.get().is_none()).inspect(|serve| serve(request));
}
