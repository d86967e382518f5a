//! The standings as a table and as JSON, with Keel's ratios to its best peers.

mod advice;
mod json;
mod smallest;
mod text;

pub use advice::{advice, short_advice};
pub use json::{advice_json, json};
pub use smallest::smallest_heaps;
pub use text::{heading, table, text};

use super::standings::{Figures, Standing, median};
use crate::replay::Role;

/// A figure on which contenders are compared. Less is better.
#[derive(Clone, Copy, PartialEq)]
enum Metric {
    Time,
    WorstOperation,
    WorstFrame,
    Memory,
}

/// The best peer's figure divided by Keel's.
struct Ratio {
    value: f64,
    peer: &'static str,
    /// The lowest and the highest round, for a figure that has rounds.
    spread: Option<[f64; 2]>,
}

impl Metric {
    const ALL: [Self; 4] = [Self::Time, Self::WorstOperation, Self::WorstFrame, Self::Memory];

    fn of(self, figures: &Figures) -> Option<f64> {
        match self {
            Self::Time => Some(figures.time_per_operation()),
            Self::WorstOperation => figures.worst_operation.map(|times| times.worst),
            Self::WorstFrame => figures.worst_frame.map(|times| times.worst),
            Self::Memory => figures.peak_bytes,
        }
    }

    /// `None` unless `keel` is Keel's and both sides have the figure. A peer that knows lifetimes
    /// ahead competes only with a contender that does too.
    fn ratio(self, keel: &Standing, all: &[Standing]) -> Option<Ratio> {
        let ours = keel.outcome.as_ref().ok().filter(|_| keel.contender.role == Role::Keel)?;
        let (best, theirs, peer) = all
            .iter()
            .filter(|other| other.contender.role == Role::Peer)
            .filter(|peer| keel.contender.knows_lifetimes || !peer.contender.knows_lifetimes)
            .filter_map(|peer| {
                let figures = peer.outcome.as_ref().ok()?;
                Some((self.of(figures)?, figures, peer.contender.name))
            })
            .min_by(|a, b| a.0.total_cmp(&b.0))?;
        if self != Self::Time {
            let value = best / self.of(ours)?;
            return value.is_finite().then_some(Ratio { value, peer, spread: None });
        }
        let mut rounds = Vec::from_iter(theirs.rounds.iter().zip(&ours.rounds).map(|(a, b)| a / b));
        rounds.sort_by(f64::total_cmp);
        let spread = Some([*rounds.first()?, *rounds.last()?]);
        Some(Ratio { value: median(rounds), peer, spread })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::replay::Contender;
    use crate::replay::WorstTimes;

    #[test]
    fn the_best_peer_is_one_that_finished_and_knows_no_more_than_keel() {
        const PEER: Contender = Contender::SYSTEM;
        let standing = |contender, time: f64| Standing {
            contender,
            outcome: Ok(Figures {
                rounds: vec![time],
                worst_operation: Some(WorstTimes { worst: time, raw_max: time }),
                worst_frame: None,
                slow_frame: None,
                frames: Vec::new(),
                in_frames: Vec::new(),
                peak_bytes: None,
            }),
        };
        let all = [
            standing(&Contender::TLSF, 10.0),
            standing(&Contender::FRAME_AND_TLSF, 4.0),
            standing(&Contender { name: "knowing", knows_lifetimes: true, ..PEER }, 2.0),
            standing(&Contender { name: "slow", ..PEER }, 30.0),
            standing(&PEER, 20.0),
            standing(&Contender::NOTHING, 1.0),
            Standing {
                outcome: Err("out of memory".into()),
                ..standing(&Contender { name: "full", ..PEER }, 1.0)
            },
        ];
        let ratio = |metric: Metric, index: usize| {
            metric.ratio(&all[index], &all).map(|ratio| (ratio.value, ratio.peer))
        };
        assert_eq!(ratio(Metric::Time, 0), Some((2.0, "system")));
        assert_eq!(ratio(Metric::WorstOperation, 1), Some((0.5, "knowing")));
        assert_eq!((ratio(Metric::Memory, 0), ratio(Metric::Time, 3)), (None, None));
    }
}
