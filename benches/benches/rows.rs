//! The scoreboard's timed contenders under criterion, which compares each with its last run.
//!
//! An iteration is one call of the contender's closure, not one operation. Worst operations and
//! sampled figures are not averages, so only the scoreboard measures them.

use std::cell::LazyCell;
use std::time::Duration;

use criterion::{BenchmarkId, Criterion, SamplingMode};

#[cfg(feature = "mimalloc")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() {
    // Short, because there are hundreds. Criterion's own flags override these.
    let mut criterion = Criterion::default()
        .warm_up_time(Duration::from_millis(100))
        .measurement_time(Duration::from_millis(300))
        .sample_size(10)
        .nresamples(2_000)
        .configure_from_args();
    for row in benches::rows::all() {
        let mut group = criterion.benchmark_group(row.name);
        group.sampling_mode(SamplingMode::Flat);
        for case in &row.cases {
            for contender in &case.contenders {
                let Some(build) = contender.timed() else { continue };
                let mut timed = LazyCell::new(build);
                group.bench_function(BenchmarkId::new(contender.name, &case.name), |bencher| {
                    bencher.iter_custom(|calls| timed.repeat(calls));
                });
            }
        }
        group.finish();
    }
    criterion.final_summary();
}
