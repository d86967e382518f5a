//! How many units spare time keeps in memory ahead of the heap's growth, and for runs of which sizes.
#![forbid(unsafe_code)]

use crate::pages::forecast::Forecast;
use crate::pages::step::Moment;

/// At most this many ninths of the units in use are kept ahead. Slabs are partly empty, so that is
/// about a quarter of the live bytes.
const MOST_NINTHS: usize = 2;
/// A load that was announced is waited for this many milliseconds.
const LOAD_PATIENCE: u32 = 5000;
/// Runs are told apart by the doublings of their length. The last stands for 128 MiB and up.
const SIZES: usize = 16;

fn size_of_run(units: usize) -> usize {
    (units.ilog2() as usize).min(SIZES - 1)
}

pub(super) struct Appetite {
    forecast: Forecast,
    /// The new units that runs of each size have taken. Old ones count for less and less.
    taken: [usize; SIZES],
    /// The units that an announced load has yet to take, and when it was announced.
    load: (usize, Moment),
}

/// The units that are still wanted by runs of each size.
pub(super) struct Wants([usize; SIZES]);

impl Appetite {
    pub(super) const fn new() -> Self {
        Self { forecast: Forecast::new(), taken: [0; SIZES], load: (0, Moment(0)) }
    }

    /// Notes that `new` units of a run of `len` had not been used since the OS last had them.
    pub(super) fn note(&mut self, len: usize, new: usize) {
        self.forecast.note(new);
        self.load.0 = self.load.0.saturating_sub(new);
        let taken = &mut self.taken[size_of_run(len)];
        *taken = taken.saturating_add(new);
    }

    pub(super) fn expect_load(&mut self, units: usize, now: Moment) {
        self.load = (units, now);
    }

    /// The units that an announced load has yet to take, unless it is overdue.
    pub(super) fn load(&mut self, now: Moment) -> usize {
        if now.since(self.load.1) >= LOAD_PATIENCE {
            self.load.0 = 0;
        }
        self.load.0
    }

    /// How many units to keep ahead of a heap that has `used` so many. Unless it `is_dense`, they
    /// would be pages that the program never writes.
    pub(super) fn wanted(&mut self, used: usize, is_dense: bool, now: Moment) -> usize {
        if self.total() > used as u64 {
            self.taken.iter_mut().for_each(|units| *units /= 2);
        }
        let most = if is_dense { used / 9 * MOST_NINTHS } else { 0 };
        self.forecast.wanted(now).min(most).max(self.load(now))
    }

    /// Shares `units` out among the sizes, as recent growth was.
    pub(super) fn share_out(&self, units: usize) -> Wants {
        let total = self.total().max(1);
        let mut wants = self.taken.map(|taken| (units as u64 * taken as u64 / total) as usize);
        wants[0] += units - wants.iter().sum::<usize>();
        Wants(wants)
    }

    fn total(&self) -> u64 {
        self.taken.iter().map(|&units| units as u64).sum()
    }
}

impl Wants {
    /// The least length of a hole that could serve any of them. `None` if nothing is wanted.
    pub(super) fn least_hole(&self) -> Option<usize> {
        self.0.iter().position(|&units| units != 0).map(|size| 1 << size)
    }

    /// Offers a hole of `len` units to the runs that may fit in it. `serve` is told how many units
    /// they want, and says how many it found.
    pub(super) fn offer(&mut self, len: usize, serve: impl FnOnce(usize) -> usize) {
        let fitting = &mut self.0[..=size_of_run(len)];
        let mut served = serve(fitting.iter().sum());
        for units in fitting {
            let share = served.min(*units);
            (*units, served) = (*units - share, served - share);
        }
    }

    pub(super) fn left(&self) -> usize {
        self.0.iter().sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_forecast_is_cut_to_a_share_of_a_dense_heap_and_a_load_is_not() {
        let mut appetite = Appetite::new();
        appetite.wanted(0, true, Moment(0));
        appetite.note(8, 500);
        let wanted = [(9000, true), (900, true), (9000, false)];
        assert_eq!(
            wanted.map(|(used, dense)| appetite.wanted(used, dense, Moment(9))),
            [1000, 200, 0]
        );

        appetite.expect_load(7000, Moment(10));
        appetite.note(8, 1000);
        assert_eq!(appetite.wanted(9, false, Moment(20)), 6000);
        assert_eq!(appetite.wanted(9, false, Moment(10 + LOAD_PATIENCE)), 0);
    }

    #[test]
    fn a_hole_serves_only_the_runs_that_fit_in_it() {
        let mut appetite = Appetite::new();
        appetite.note(4, 100);
        appetite.note(256, 300);
        let mut wants = appetite.share_out(40);
        assert_eq!(wants.least_hole(), Some(4));
        wants.offer(100, |wanted| wanted);
        assert_eq!((wants.left(), wants.least_hole()), (30, Some(256)));
        wants.offer(300, |wanted| wanted - 1);
        assert_eq!(wants.left(), 1);
    }
}
