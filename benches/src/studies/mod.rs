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
    /// Measures, and returns the text to print, or the picture as SVG.
    pub run: fn() -> anyhow::Result<String>,
    /// Whether the result is a picture.
    pub draws: bool,
}

impl Study {
    const fn printing(name: &'static str, run: fn() -> anyhow::Result<String>) -> Self {
        Self { name, run, draws: false }
    }
}

/// Every study.
pub static STUDIES: &[Study] = &[
    Study::printing("fitting-loads", crate::replay::fitting_loads),
    Study::printing("compactness", || Ok(compactness::run())),
    Study::printing("load-shapes", || Ok(shapes::run())),
    Study::printing("planning-time", || Ok(planning::run())),
    Study::printing("frame-pacing", pacing::run),
    Study { name: "frame-times", run: crate::rows::frame_times, draws: true },
];
