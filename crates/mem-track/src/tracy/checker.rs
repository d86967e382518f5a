//! A sink for tests, which holds the events to Tracy's rules.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard};

use super::pool::Pool;

/// What a viewer knows. Each connection starts with a new one.
#[derive(Clone, Debug, Default)]
pub(super) struct Capture {
    /// Sizes, by pool and address.
    pub(super) live: BTreeMap<(String, usize), usize>,
    pub(super) faults: Vec<String>,
    pub(super) frames: usize,
    pub(super) moved: usize,
}

pub(super) type Name = Pool;

pub(super) struct Sink(Mutex<Option<Capture>>);

impl Sink {
    pub(super) fn start(_close: fn(bool)) -> Self {
        Self(Mutex::new(None))
    }

    /// `None` while there is no viewer.
    pub(super) fn capture(&self) -> MutexGuard<'_, Option<Capture>> {
        self.0.lock().unwrap()
    }

    pub(super) fn name(&self, pool: Pool) -> Name {
        pool
    }

    pub(super) fn is_connected(&self) -> bool {
        self.capture().is_some()
    }

    pub(super) fn allocate(&self, pool: Name, address: usize, size: usize) {
        let Some(capture) = &mut *self.capture() else { return };
        if capture.live.insert((pool.to_string(), address), size).is_some() {
            capture.faults.push(format!("{address:#x} is live twice in {pool}"));
        }
    }

    pub(super) fn free(&self, pool: Name, address: usize) {
        let Some(capture) = &mut *self.capture() else { return };
        if capture.live.remove(&(pool.to_string(), address)).is_none() {
            capture.faults.push(format!("{address:#x} is not live in {pool}"));
        }
    }

    pub(super) fn plot_moved(&self, bytes: usize) {
        self.capture().iter_mut().for_each(|capture| capture.moved += bytes);
    }

    pub(super) fn end_frame(&self) {
        self.capture().iter_mut().for_each(|capture| capture.frames += 1);
    }
}
