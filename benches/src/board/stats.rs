//! Summaries that an outlier cannot move.

/// The median of some samples, and the range that holds their middle half.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Quartiles {
    /// A quarter of the samples are below this.
    pub low: f64,
    /// Half of the samples are below this.
    pub median: f64,
    /// A quarter of the samples are above this.
    pub high: f64,
}

impl Quartiles {
    /// Interpolates between neighbours. There must be at least one sample.
    pub(super) fn of(samples: impl IntoIterator<Item = f64>) -> Self {
        let mut sorted = Vec::from_iter(samples);
        sorted.sort_by(f64::total_cmp);
        let at = |share: f64| {
            let rank = share * (sorted.len() - 1) as f64;
            let (below, above) = (sorted[rank.floor() as usize], sorted[rank.ceil() as usize]);
            below + (above - below) * rank.fract()
        };
        Self { low: at(0.25), median: at(0.5), high: at(0.75) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_outlier_does_not_move_the_quartiles() {
        let quartiles = Quartiles::of([4.0, 1e9, 2.0, 1.0, 3.0]);
        assert_eq!(quartiles, Quartiles { low: 2.0, median: 3.0, high: 4.0 });
    }

    #[test]
    fn quartiles_between_two_samples_are_interpolated() {
        assert_eq!(Quartiles::of([8.0, 4.0]), Quartiles { low: 5.0, median: 6.0, high: 7.0 });
    }
}
