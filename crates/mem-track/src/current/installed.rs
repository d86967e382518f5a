//! Whether the program's heap calls can be seen.

use std::fmt;
use std::hint::black_box;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::{as_tools, with};

/// The program's global allocator is not a [`Tracked`](crate::Tracked), so its heap calls cannot be seen.
#[derive(Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct NotTracked;

impl NotTracked {
    /// Makes a heap call, and looks whether a `Tracked` saw it.
    #[doc(hidden)]
    pub fn check() -> Result<(), Self> {
        static IS_INSTALLED: AtomicBool = AtomicBool::new(false);
        if IS_INSTALLED.load(Relaxed) {
            return Ok(());
        }
        let seen = as_tools(|| {
            with(|thread| {
                let Some(thread) = thread else { return false };
                thread.close_gate();
                thread.was_called.set(false);
                // The optimiser assumes that allocating has no effect, unless it cannot see the call.
                black_box((|| drop(black_box(Box::new(0u8)))) as fn())();
                thread.was_called.get()
            })
        });
        seen.then(|| IS_INSTALLED.store(true, Relaxed)).ok_or(Self)
    }
}

impl fmt::Display for NotTracked {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(
            "heap calls are not tracked: make a `Tracked` the program's #[global_allocator]",
        )
    }
}

mem_alloc::internal::debug_as_display!(NotTracked);

impl std::error::Error for NotTracked {}
