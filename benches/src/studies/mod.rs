//! Measurements that have no target. The scoreboard prints one when its filter is the whole name.

mod compactness;
mod pacing;
mod planning;
mod shapes;
mod workloads;

/// A measurement that words its own results.
#[derive(Debug)]
pub struct Study {
    /// The filter that runs it.
    pub name: &'static str,
    /// Measures, and returns the text to print.
    pub run: fn() -> anyhow::Result<String>,
}

/// Every study.
pub static STUDIES: &[Study] = &[
    Study { name: "fitting-loads", run: crate::replay::fitting_loads },
    Study { name: "compactness", run: || Ok(compactness::run()) },
    Study { name: "load-shapes", run: || Ok(shapes::run()) },
    Study { name: "planning-time", run: || Ok(planning::run()) },
    Study { name: "frame-pacing", run: pacing::run },
];
