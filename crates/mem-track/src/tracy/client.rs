//! The calls into Tracy's client library.
//!
//! Invariants:
//! 1. A `Sink` exists only once the client has started, and is not used after the client's static
//!    destructor has begun: `exit` closes the feed first.
//! 2. A name is never freed or changed, and a pool has one name. Tracy tells pools apart by the
//!    name's address, and reads it at any later time.
//! 3. A block's address is only a number to Tracy.

use std::cell::Cell;
use std::ffi::{CStr, CString, c_int};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::{process, ptr};

use collections::HashMap;
use mem_alloc::internal::{ForkHandler, ForkHandlers};
use tracy_client::{Client, PlotName, plot_name, sys};

use super::pool::Pool;

const MOVED: PlotName = plot_name!("engine: heap bytes moved");

unsafe extern "C" {
    safe fn atexit(handler: extern "C" fn()) -> c_int;
}

/// What Tracy knows a pool by (2).
#[derive(Clone, Copy)]
pub(super) struct Name(&'static CStr);

pub(super) struct Sink {
    client: Client,
    names: Mutex<HashMap<Pool, Name>>,
}

impl Sink {
    /// After `close`, the sink is not called again. With `true`, it also waits for a call under way.
    pub(super) fn start(close: fn(bool)) -> Self {
        /// The process that the client runs in, and `close`.
        static STARTED: OnceLock<(u32, fn(bool))> = OnceLock::new();

        extern "C" fn at_exit() {
            STARTED.get().inspect(|(_, close)| close(true));
        }

        struct InChild;

        impl ForkHandler for InChild {
            fn before() {}

            /// The child has neither the client's threads nor its connection.
            fn after() {
                if let Some((_, close)) = STARTED.get().filter(|started| started.0 != process::id())
                {
                    close(false);
                }
            }
        }

        let client = Client::start();
        STARTED.get_or_init(|| (process::id(), close));
        // Handlers run in reverse, so this one runs before the client's destructor (1).
        atexit(at_exit);
        ForkHandlers::default().register::<InChild>();
        Self { client, names: Mutex::default() }
    }

    pub(super) fn name(&self, pool: Pool) -> Name {
        let mut names = self.names.lock().unwrap_or_else(PoisonError::into_inner);
        *names.entry(pool).or_insert_with(|| {
            let name = CString::new(pool.to_string().replace('\0', "\\0"));
            Name(Box::leak(name.expect("it has no NUL").into_boxed_c_str()))
        })
    }

    pub(super) fn is_connected(&self) -> bool {
        Client::is_connected()
    }

    pub(super) fn allocate(&self, pool: Name, address: usize, size: usize) {
        let (block, name) = (ptr::without_provenance(address), pool.0.as_ptr());
        // SAFETY: invariants 1 to 3.
        unsafe { sys::___tracy_emit_memory_alloc_named(block, size, name) };
    }

    pub(super) fn free(&self, pool: Name, address: usize) {
        let (block, name) = (ptr::without_provenance(address), pool.0.as_ptr());
        // SAFETY: invariants 1 to 3.
        unsafe { sys::___tracy_emit_memory_free_named(block, name) };
    }

    pub(super) fn plot_moved(&self, bytes: usize) {
        // A plot uses a thread local of the client's. Ours is made after it, so is destroyed first.
        thread_local! {
            static HAS_PLOTTED: Cell<bool> = const { Cell::new(false) };
            static IS_ALIVE: Vec<()> = const { Vec::new() };
        }
        let is_alive = || IS_ALIVE.try_with(|_| ()).is_ok();
        if !HAS_PLOTTED.replace(true) || is_alive() {
            self.client.plot(MOVED, bytes as f64);
            is_alive();
        }
    }

    pub(super) fn end_frame(&self) {
        self.client.frame_mark();
    }
}
