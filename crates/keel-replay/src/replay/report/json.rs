//! The standings and the advice for other programs.

use serde_json::{Value, json};

use super::Metric;
use crate::replay::advice::{Advice, RingAdvice, Trial};
use crate::replay::{Standing, Workload};

/// Times are in nanoseconds. A figure that was not measured is `null`.
pub fn json(name: &str, workload: &Workload, standings: &[Standing]) -> Value {
    let Workload { plan, summary, frame_share, note } = workload;
    json!({
        "trace": name,
        "note": note,
        "operations": summary.operations,
        "frames": summary.frames,
        "threads": summary.threads,
        "on_threads": plan.on_threads,
        "peak_live_bytes": summary.peak_bytes,
        "capacity": plan.capacity,
        "frame_budget": plan.frame_budget,
        "frame_share": frame_share,
        "contenders": Value::from_iter(standings.iter().map(|standing| row(standing, standings))),
    })
}

fn row(standing: &Standing, all: &[Standing]) -> Value {
    let contender = standing.contender;
    let figures = standing.outcome.as_ref().ok();
    let mut row = json!({
        "name": contender.name,
        "role": format!("{:?}", contender.role).to_lowercase(),
        "knows_lifetimes": contender.knows_lifetimes,
        "error": standing.outcome.as_ref().err(),
        "rounds": figures.map(|figures| &figures.rounds),
        "worst_operation_raw": figures.and_then(|figures| Some(figures.worst_operation?.raw_max)),
        "worst_frame_raw": figures.and_then(|figures| Some(figures.worst_frame?.raw_max)),
    });
    let keys = ["time_per_operation", "worst_operation", "worst_frame", "peak_bytes"];
    for (key, metric) in keys.into_iter().zip(Metric::ALL) {
        row[key] = figures.and_then(|figures| metric.of(figures)).into();
        if let Some(ratio) = metric.ratio(standing, all) {
            row["ratios"][key] =
                json!({ "ratio": ratio.value, "best_peer": ratio.peer, "spread": ratio.spread });
        }
    }
    row
}

/// Sizes are in bytes, and shares from 0 to 1.
pub fn advice_json(advice: &Advice, trials: &[Trial], operations: u64) -> Value {
    let ring = |ring: &RingAdvice| {
        json!({
            "frames": ring.frames,
            "share_of_allocations": ring.brief.blocks as f64 / advice.all.blocks as f64,
            "share_of_bytes": ring.brief.bytes as f64 / advice.all.bytes as f64,
            "capacity": ring.capacity,
            "capacity_without_frees": ring.capacity_without_frees,
            "median": ring.median,
            "typical": ring.typical,
            "spikes": ring.spikes.map_or(0, |spikes| spikes.count),
            "worst_spike_frame": ring.spikes.map(|spikes| spikes.worst_frame),
            "load_frame": ring.load,
        })
    };
    let pools = advice.pools.iter().map(|pool| {
        json!({
            "size": pool.size.size,
            "align": pool.size.align,
            "capacity": pool.size.capacity,
            "bytes": pool.bytes(),
            "allocations": pool.blocks,
            "shared_by_threads": pool.is_shared,
        })
    });
    let check = trials.iter().map(|trial| {
        let figures = trial.outcome.as_ref().ok();
        json!({
            "heap": trial.heap,
            "ring_frames": trial.ring,
            "error": trial.outcome.as_ref().err(),
            "share_of_heap_calls": trial.heap_calls as f64 / operations as f64,
            "time_per_operation": figures.map(|figures| figures.time_per_operation()),
            "peak_bytes": figures.and_then(|figures| figures.peak_bytes),
            "time_over_plain": trial.time_ratio.map(|[_, median, _]| median),
            "time_over_plain_spread": trial.time_ratio.map(|[low, _, high]| [low, high]),
        })
    });
    json!({
        "allocations": advice.all.blocks,
        "bytes": advice.all.bytes,
        "frame_rings": advice.rings.each_ref().map(ring),
        "left_on_heap": advice.bulky.map(|bulky| json!({
            "allocations": bulky.blocks,
            "least_ring_bytes_each": bulky.least_cost,
            "ring_capacity_with_them": bulky.ring_with_them,
        })),
        "pools": Value::from_iter(pools),
        "check": Value::from_iter(check),
    })
}
