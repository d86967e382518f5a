//! The global allocators that are compared, each set up once for the rows and the replay.
//!
//! Without its feature, a peer has the system's allocator as a stand-in, so that its code is still
//! compiled and linted. A stand-in is never measured: see [`Named::BUILT`].

mod jemalloc;
mod mimalloc;
mod plain_free;

pub(crate) use keel_replay::allocators::{Keel, Named, System};

pub(crate) use self::jemalloc::Jemalloc;
pub(crate) use self::mimalloc::{MiMalloc, Mimalloc};
pub(crate) use self::plain_free::MimallocPlainFree;

/// The name of a peer that uses std's containers, and so the scoreboard's global allocator.
pub(crate) const STD: &str = if Mimalloc::BUILT { "std on mimalloc" } else { "std on system" };

cfg_select! {
    feature = "snmalloc" => { use snmalloc_rs::SnMalloc; }
    _ => { use std::alloc::System as SnMalloc; }
}

#[derive(Default)]
pub(crate) struct Snmalloc;

impl Named for Snmalloc {
    const NAME: &str = "snmalloc";
    const ALLOCATOR: &SnMalloc = &SnMalloc;
    const BUILT: bool = cfg!(feature = "snmalloc");

    type Allocator = SnMalloc;
}
