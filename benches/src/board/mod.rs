//! The scoreboard's harness: how a row is defined, measured and reported.
//!
//! A [`Row`] has a name, a target and one or more [`Case`]s. In a case, Keel and its peers take
//! turns for at least seven rounds, in an order that rotates. The case's ratio is the median of
//! the best peer's figure divided by Keel's, so above 1 Keel wins. The row's ratio is its worst
//! case's.
//!
//! | Measure | Figure |
//! |---|---|
//! | [`Timed`] | Time per operation. These also run under criterion. |
//! | [`WorstOf`] | The worst operation or frame of a sequence. |
//! | [`Sampled`] | Whatever the contender reports: a percentile, bytes. |
//! | [`Recorded`] | Figures taken beforehand, where several rows share one measurement. |
//!
//! # Adding a row
//!
//! Put a file with a `rows` function in `src/rows/`, and name it in `src/rows/mod.rs`. A contender
//! is built only when its row runs, and makes its inputs then, from [`rng`].
//!
//! ```
//! use benches::board::{Case, Row, Timed, WorstOf, rng}; // `crate::board` in a row's file
//! use std::{collections::VecDeque, hint::black_box};
//!
//! const VALUES: usize = 1_000;
//!
//! fn rows() -> Vec<Row> {
//!     vec![
//!         Row::new("extend", 1.0).case(
//!             Case::new("1,000 values")
//!                 .keel("Vec", extend::<Vec<u64>>)
//!                 .peer("VecDeque", extend::<VecDeque<u64>>),
//!         ),
//!         Row::new("push-worst", 10.0).case(
//!             Case::new("1,000 pushes")
//!                 .keel("reserved", || worst_push(VALUES))
//!                 .peer("growing", || worst_push(0))
//!                 .shown("half reserved", || worst_push(VALUES / 2)),
//!         ),
//!     ]
//! }
//!
//! fn extend<C: Default + Extend<u64>>() -> Timed {
//!     let mut rng = rng();
//!     let values: Vec<u64> = (0..VALUES).map(|_| rng.u64(..)).collect();
//!     Timed::new(VALUES, move || {
//!         let mut container = C::default();
//!         container.extend(values.iter().copied());
//!         black_box(&container);
//!     })
//! }
//!
//! fn worst_push(capacity: usize) -> WorstOf {
//!     WorstOf::new(move |worst| {
//!         let mut values = Vec::with_capacity(capacity);
//!         for value in 0..VALUES {
//!             worst.time(|| black_box(&mut values).push(value));
//!         }
//!     })
//! }
//!
//! let scores = benches::board::run(&rows(), "worst")?;
//! assert_eq!(scores[0].row, "push-worst");
//! print!("{}", benches::board::terminal::table(&scores, &[]));
//! # Ok::<(), benches::board::Error>(())
//! ```
//!
//! This module needs only `fastrand` and `keel-replay`, so a small crate can include it with `#[path]` to tune one row.

pub mod chart;
mod clock;
mod error;
pub mod frame_chart;
mod machine;
mod measure;
pub mod report;
mod row;
mod score;
mod stats;
pub mod terminal;
mod worst;

pub use error::{Error, Stop};
pub use fastrand::Rng;
pub use keel_replay::replay::{Role, WorstTimes};
pub use machine::describe_machine;
pub use measure::{Figure, Measure, Recorded, Sampled, Timed, Unit, WorstOf};
pub use row::{Case, Contender, Row, select};
pub use score::{CaseScore, RowScore, Standing};
pub use stats::Quartiles;
pub use worst::Worst;

/// A generator with a fixed seed: every call starts the same sequence.
pub fn rng() -> Rng {
    Rng::with_seed(u64::from_be_bytes(*b"Keel rng"))
}

/// A size from `least` to `most`, as likely to fall in one doubling as in any other.
pub fn log_uniform(rng: &mut Rng, least: usize, most: usize) -> usize {
    (least as f64 * (most as f64 / least as f64).powf(rng.f64())) as usize
}

/// Measures the rows whose name contains `filter`.
pub fn run(rows: &[Row], filter: &str) -> Result<Vec<RowScore>, Error> {
    select(rows, filter)?.into_iter().map(RowScore::measure).collect()
}
