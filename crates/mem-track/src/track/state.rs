//! All that tracking knows.
//!
//! A library that is loaded at run time has its own copy of Keel, and tags and blocks pass between
//! the copies. So there is one [`State`] for the process, and it outlives any library.
//!
//! Invariant:
//! 1. The state points at no copy's code, constants or statics, and owns no memory of a copy's
//!    global allocator. The observers are the exception, and a copy detaches its own as it is
//!    unloaded.

use std::alloc::System;
use std::sync::Mutex;

use collections::TreeMap;
use mem_alloc::internal::{ForkHandlers, ProcessWide};

use super::observe::Observers;
use super::owners::Owners;
use super::tags::{Registry, Table, Tag};
use super::threads::Threads;
use super::usage::Baseline;

pub(crate) type Baselines = TreeMap<Tag, Baseline, System>;

pub(super) struct State {
    pub(super) table: Table,
    pub(super) registry: Mutex<Registry>,
    pub(super) threads: Threads,
    pub(super) owners: Owners,
    pub(super) observers: Observers,
    pub(super) fork_handlers: ForkHandlers,
    baselines: Mutex<Baselines>,
}

impl State {
    fn new() -> Self {
        let table = Table::new();
        Self {
            registry: Mutex::new(Registry::with_fixed_tags(&table)),
            table,
            threads: Threads::new(),
            owners: Owners::new(),
            observers: Observers::new(),
            fork_handlers: ForkHandlers::default(),
            baselines: Mutex::default(),
        }
    }
}

#[inline]
pub(super) fn get() -> &'static State {
    const NAME: &str = concat!("tracking ", env!("CARGO_PKG_VERSION"));
    // SAFETY: the name is this type's alone, and invariant 1.
    static STATE: ProcessWide<State> = unsafe { ProcessWide::new(NAME, State::new) };
    STATE.get()
}

/// One for each tag that a running engine checks for leaks.
pub(crate) fn baselines() -> &'static Mutex<Baselines> {
    &get().baselines
}
