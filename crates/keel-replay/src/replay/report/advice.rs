//! The advice for people.

use indicatif::{HumanBytes, HumanCount};

use super::text::{table, time};
use crate::replay::advice::{Advice, Bulky, RingAdvice, Trial};
use crate::trace::Summary;

/// What to change, and what came of replaying with it.
pub fn advice(advice: &Advice, trials: &[Trial], summary: &Summary) -> String {
    let parts =
        [frames(advice, summary), pools(advice), check(trials, !advice.pools.is_empty(), summary)];
    format!("\nADVICE\n\n{}{}", warning(trials), parts.join("\n"))
}

/// The advice in a few lines, to stand above the standings.
pub fn short_advice(advice: &Advice, trials: &[Trial]) -> String {
    let mut text = format!("\nADVICE (--advice gives all of it)\n{}", warning(trials));
    for ring in advice.rings.iter().filter(|ring| ring.capacity > 0) {
        text += &format!(
            "{} of blocks die within {}: FrameRing::<{}>::with_capacity({}).\n",
            percent(ring.brief.blocks, advice.all.blocks),
            if ring.frames == 1 { "their frame" } else { "two frames" },
            ring.frames,
            ring.capacity,
        );
    }
    text.extend(advice.bulky.map(left_on_heap));
    if !advice.pools.is_empty() {
        let sizes = Vec::from_iter(advice.pools.iter().map(|pool| pool.size.size.to_string()));
        text += &format!("Blocks of these sizes deserve a pool: {}.\n", sizes.join(", "));
    }
    let mut failures = trials.iter().filter_map(|trial| trial.outcome.as_ref().err());
    text + &match failures.next() {
        Some(why) => format!("THE CHECK FAILED: {why}\n"),
        None if trials.is_empty() => "No block would do better in a FrameRing or a pool.\n".into(),
        None => "Replayed on real allocators of exactly these sizes: nothing overflowed.\n".into(),
    }
}

/// A change that lost every round on every heap must not be made before the check is read.
fn warning(trials: &[Trial]) -> &'static str {
    let mut ratios = trials.iter().filter_map(|trial| trial.time_ratio).peekable();
    if ratios.peek().is_none() || ratios.any(|[lowest, ..]| lowest <= 1.0) {
        return "";
    }
    "DO NOT MOVE ALL OF THESE: the replay was slower with them moved, on every heap. A ring\n\
     reuses little before its flip, where a heap reuses each freed block. Blocks that die within one\n\
     call do better on `scratch()` or in a `Stack` scope, which give their room back at once.\n\n"
}

/// Only none and all round to 0 and 100.
fn percent(part: u64, whole: u64) -> String {
    let percent = 100.0 * part as f64 / whole as f64;
    match percent {
        _ if part == 0 || part == whole => format!("{percent:.0}%"),
        ..0.1 => "<0.1%".into(),
        99.9.. => ">99.9%".into(),
        _ => format!("{percent:.1}%"),
    }
}

fn bytes(bytes: u64) -> String {
    HumanBytes(bytes).to_string()
}

fn frames(advice: &Advice, summary: &Summary) -> String {
    if summary.frames == 0 {
        return "The trace marks no frame, so it cannot say what would fit a FrameRing. Record it with\n\
                `Engine` or a call of `end_frame`, or end each frame with an `n` line.\n".into();
    }
    let row = |label: &str, cell: &dyn Fn(&RingAdvice) -> String| {
        [vec![label.to_owned()], advice.rings.iter().map(cell).collect()].concat()
    };
    let spikes = |ring: &RingAdvice| {
        ring.spikes.map_or("none".into(), |spikes| {
            format!(
                "{}, up to {} (frame {})",
                spikes.count,
                bytes(ring.capacity),
                spikes.worst_frame
            )
        })
    };
    let rows = [
        row("share of allocations", &|ring| percent(ring.brief.blocks, advice.all.blocks)),
        row("share of bytes", &|ring| percent(ring.brief.bytes, advice.all.bytes)),
        row("the median frame needs", &|ring| bytes(ring.median)),
        row("ordinary frames, at most", &|ring| bytes(ring.typical)),
        row("spikes", &spikes),
        row("the first frame (loading)", &|ring| bytes(ring.load)),
    ];
    let mut text =
        table(["Blocks that die", "within their frame", "within two frames"], rows.into_iter());

    text.extend(advice.bulky.map(|bulky| format!("\n{}", left_on_heap(bulky))));
    let [one, two] = &advice.rings;
    if two.capacity == 0 {
        return text + "\nAfter the first frame, nothing is left for a FrameRing to hold.\n";
    }
    text += "\nLeave loading on the heap. After it, move these blocks to one ring, flipped each frame:\n";
    for (ring, holds) in
        [(one, "those that die within their frame"), (two, "those that die within two")]
    {
        if ring.capacity > 0 {
            text += &format!(
                "  FrameRing::<{}>::with_capacity({}) holds {holds}: {} a frame,\n    \
                 or {} if none is dropped before the flip, as with `ring.alloc(value)`.\n",
                ring.frames,
                ring.capacity,
                bytes(ring.capacity),
                bytes(ring.capacity_without_frees),
            );
        }
    }
    text +=
        "Use `Array` or `Box` on `&ring`, and `ring.keep(value)` for what the next frame reads.\n";
    if two.typical > 0 {
        text += &format!(
            "An `Engine` has a FrameRing<2> (`FrameVec`, `frame.keep`): give it `.frame_budget({})`.\n\
             It carries on through a frame that needs more, with a warning.\n",
            two.typical,
        );
    }
    if summary.threads > 1 {
        text += "These sizes are for all threads as one. Other threads allocate through `ring.lanes()`, which\n\
                 takes more room, and only work that ends with the frame can use a ring.\n";
    }
    text
}

fn left_on_heap(bulky: Bulky) -> String {
    format!(
        "Leave {} short-lived blocks on the heap: with them, a ring would need {} for one frame.\n\
         A ring keeps every copy that a resize leaves, and most freed blocks, until it flips. These are\n\
         the blocks that take the most in their frames: {} or more each, copies included.\n",
        HumanCount(bulky.blocks),
        bytes(bulky.ring_with_them),
        bytes(bulky.least_cost),
    )
}

fn pools(advice: &Advice) -> String {
    if advice.pools.is_empty() {
        return "No size deserves a pool: among longer-lived blocks, none is both common and reused.\n".into();
    }
    let rows = advice.pools.iter().map(|pool| {
        vec![
            format!("  {}", if pool.is_shared { "SyncPool" } else { "BlockPool" }),
            pool.size.size.to_string(),
            pool.size.align.to_string(),
            pool.size.capacity.to_string(),
            bytes(pool.bytes()),
            format!("{} ({})", HumanCount(pool.blocks), percent(pool.blocks, advice.all.blocks)),
        ]
    });
    format!(
        "These sizes live longer, are never resized, and come and go often enough to deserve a pool:\n{}\
         Make each `with_capacity(layout, capacity)`. Where one type has the size and one thread uses it,\n\
         `Pool::<T>::with_capacity(capacity)` also gives keys and iteration.\n",
        table(["", "size", "align", "capacity", "memory", "allocations"], rows),
    )
}

fn check(trials: &[Trial], has_pools: bool, summary: &Summary) -> String {
    if trials.is_empty() {
        return "Nothing is advised, so there is nothing to check.\n".into();
    }
    let pools = if has_pools { ", pools" } else { "" };
    let rows = trials.iter().map(|trial| {
        let label = match trial.ring {
            Some(frames) => format!("    + FrameRing<{frames}>{pools}"),
            None => format!("  {} alone", trial.heap),
        };
        match &trial.outcome {
            Err(why) => vec![label, why.clone()],
            Ok(figures) => vec![
                label,
                percent(trial.heap_calls, summary.operations),
                time(figures.time_per_operation()),
                figures.peak_bytes.map_or("not measured".into(), |peak| bytes(peak as u64)),
                verdict(trial),
            ],
        }
    });
    let outcome = if trials.iter().all(|trial| trial.outcome.is_ok()) {
        "nothing overflowed"
    } else {
        "THE CHECK FAILED"
    };
    format!(
        "Replayed as one thread, on real allocators of exactly these sizes: {outcome}.\n{}\
         The sizes have no margin, and the replay knows each block's life ahead. Record your heaviest\n\
         scene, and add room.\n",
        table(["", "heap calls", "time/op", "peak memory", "against the heap alone"], rows),
    )
}

fn verdict(trial: &Trial) -> String {
    let time = trial.time_ratio.map(|[low, median, high]| {
        let verdict = match () {
            () if high < 1.0 => "faster",
            () if low > 1.0 => "SLOWER",
            () => "no clear change",
        };
        format!("{verdict}: time x{median:.2} ({low:.2}-{high:.2})")
    });
    let memory = trial.extra_bytes.map(|extra| {
        format!("{} {}", bytes(extra.abs() as u64), if extra > 0.0 { "MORE" } else { "less" })
    });
    Vec::from_iter(time.into_iter().chain(memory)).join(", ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_loss_and_a_failure_are_called_so() {
        let trial = |time_ratio, extra_bytes| Trial {
            heap: "system",
            ring: Some(1),
            heap_calls: 0,
            outcome: Err("out of memory".into()),
            time_ratio: Some(time_ratio),
            extra_bytes: Some(extra_bytes),
        };
        for (trial, expected) in [
            (trial([1.1, 1.2, 1.3], 64.0), "SLOWER: time x1.20 (1.10-1.30), 64 B MORE"),
            (trial([0.8, 0.9, 1.1], -64.0), "no clear change: time x0.90 (0.80-1.10), 64 B less"),
            (trial([0.4, 0.5, 0.6], 0.0), "faster: time x0.50 (0.40-0.60), 0 B less"),
        ] {
            assert_eq!(verdict(&trial), expected);
            let trials = [trial];
            assert_eq!(warning(&trials).contains("DO NOT"), expected.contains("SLOWER"));
            assert!(check(&trials, false, &Summary::default()).contains("THE CHECK FAILED"));
        }
    }
}
