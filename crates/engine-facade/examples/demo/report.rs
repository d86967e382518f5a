//! The outcome as text.

use std::fmt::{self, Display, Formatter};

use crate::game::{THREADS, percentile};
use crate::race::{Outcome, Side};

impl Display for Outcome {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "Started: {}", self.started.join(", "))?;
        writeln!(f, "Stopped: {}", self.stopped.join(", "))?;
        writeln!(f, "Threads: {THREADS}")?;
        writeln!(f, "HUD:     {}", self.last_hud)?;
        self.write_times(f)?;
        self.write_memory(f)?;

        let Self { keel, twin, .. } = self;
        writeln!(f)?;
        row(f, "Heap allocations and resizes", &[&"Keel", &"std twin"])?;
        row(f, "  steady-state frames", &[&keel.steady_heap_calls, &twin.steady_heap_calls])?;
        row(f, "  level loads", &[&keel.loading_heap_calls, &twin.loading_heap_calls])?;

        writeln!(f, "\nChecksum")?;
        writeln!(f, "  Keel      {:016x}", keel.checksum)?;
        writeln!(f, "  std twin  {:016x}", twin.checksum)
    }
}

impl Outcome {
    fn write_times(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f)?;
        let title = format!("Frame time, µs ({} frames)", self.keel.frame_times.len());
        row(f, &title, &[&"Keel", &"std twin", &"twin / Keel"])?;
        for (name, percent) in [("  median", 50), ("  90th", 90), ("  99th", 99), ("  worst", 100)]
        {
            let micros = |side: &Side| percentile(&side.frame_times, percent).as_secs_f64() * 1e6;
            let (keel, twin) = (micros(&self.keel), micros(&self.twin));
            row(f, name, &[&keel.round(), &twin.round(), &format!("{:.2}", twin / keel)])?;
        }
        Ok(())
    }

    fn write_memory(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f)?;
        row(f, "Keel's memory, bytes", &[&"in use", &"peak", &"committed"])?;
        for (name, stats) in &self.memory.allocators {
            row(f, &format!("  {name}"), &[&stats.used, &stats.peak, &stats.committed])?;
        }
        for (name, usage) in self.memory.mems.iter().filter(|(_, usage)| usage.peak > 0) {
            // Generic arguments would not fit the column.
            let name = name.split_once('<').map_or(*name, |(name, _)| name);
            row(f, &format!("  {name}'s Mem"), &[&usage.live, &usage.peak])?;
        }
        Ok(())
    }
}

fn row(f: &mut Formatter<'_>, name: &str, cells: &[&dyn Display]) -> fmt::Result {
    write!(f, "{name:<32}")?;
    cells.iter().try_for_each(|cell| write!(f, "{cell:>13}"))?;
    writeln!(f)
}
