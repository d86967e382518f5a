//! Waiting for another thread that will soon be done.

/// Waits a little longer at each call: it spins, then yields, and in the end sleeps.
#[derive(Debug, Default)]
pub struct Backoff {
    turns: u32,
}

impl Backoff {
    /// For a wait that has just begun.
    #[must_use]
    pub const fn new() -> Self {
        Self { turns: 0 }
    }

    /// Call this each time that the other thread is found not to be done.
    pub fn wait(&mut self) {
        self.turns = self.turns.saturating_add(1);
        match self.turns {
            #[cfg(loom)]
            1.. => loom::thread::yield_now(),
            // The other thread is in a system call or has lost its core.
            #[cfg(all(feature = "std", not(loom)))]
            200..1000 => std::thread::yield_now(),
            // Yielding does not let a thread of lower priority run. On wasm a sleep may trap.
            #[cfg(all(feature = "std", not(loom), not(target_family = "wasm")))]
            1000.. => nap(),
            _ => core::hint::spin_loop(),
        }
    }
}

#[cfg(all(feature = "std", not(loom), not(target_family = "wasm")))]
fn nap() {
    const NAP: core::time::Duration = core::time::Duration::from_micros(20);
    cfg_select! {
        has_malloc => { crate::os::within_malloc::sleep(NAP); }
        _ => { std::thread::sleep(NAP); }
    }
}
