//! A sink for tests, which holds the events to Tracy's rules.

use std::collections::BTreeMap;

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

pub(super) struct Sink(pub(super) Option<Capture>);

impl Sink {
    pub(super) fn start(_close: fn(bool)) -> Self {
        Self(None)
    }

    pub(super) fn is_connected(&self) -> bool {
        self.0.is_some()
    }

    pub(super) fn allocate(&mut self, pool: Pool, address: usize, size: usize) {
        let Some(capture) = &mut self.0 else { return };
        if capture.live.insert((pool.to_string(), address), size).is_some() {
            capture.faults.push(format!("{address:#x} is live twice in {pool}"));
        }
    }

    pub(super) fn free(&mut self, pool: Pool, address: usize) {
        let Some(capture) = &mut self.0 else { return };
        if capture.live.remove(&(pool.to_string(), address)).is_none() {
            capture.faults.push(format!("{address:#x} is not live in {pool}"));
        }
    }

    pub(super) fn plot_moved(&mut self, bytes: usize) {
        self.0.iter_mut().for_each(|capture| capture.moved += bytes);
    }

    pub(super) fn end_frame(&mut self) {
        self.0.iter_mut().for_each(|capture| capture.frames += 1);
    }
}
