use std::fmt::Write;

use super::*;
use crate::replay::Workload;
use crate::replay::worker::Mode;
use crate::trace::Reader;

/// A semicolon ends a line.
fn advise(trace: &str) -> (Advice, Plan) {
    let trace = trace.replace(';', "\n");
    let Workload { mut plan, summary, .. } =
        Workload::read(Reader::new("x", trace.as_bytes()).unwrap(), 0).unwrap();
    (Advice::for_plan(&mut plan, summary.peak_bytes, &ProgressBar::hidden()), plan)
}

fn capacities(trace: &str) -> [u64; 2] {
    advise(trace).0.rings.map(|ring| ring.capacity)
}

/// Allocates `count` blocks, `live` at a time, each of which outlives two frames.
fn churn(layout: &str, count: usize, live: usize) -> String {
    let allocate = String::from_iter((0..live).map(|id| format!("a {id} {layout};")));
    let free = String::from_iter((0..live).map(|id| format!("f {id};")));
    format!("{allocate}n;n;{free}").repeat(count / live)
}

#[test]
fn shares_count_each_block_once_at_its_largest() {
    let (advice, plan) = advise(
        "n; a 0 10; r 0 100; r 0 1; f 0; a 0 20; a 1 300; a 2 4000; n; f 0; n; f 1; a 1 5; f 1",
    );
    assert_eq!(advice.all, Share { blocks: 5, bytes: 4425 });
    let [one, two] = advice.rings.map(|ring| ring.brief);
    assert_eq!((one, two), (Share { blocks: 1, bytes: 100 }, Share { blocks: 2, bytes: 120 }));
    assert_eq!([1, 2].map(|frames| trial::heap_calls(&plan, frames)), [7, 5]);
}

#[test]
fn a_rings_size_counts_alignment_and_resizes() {
    for (frames, expected) in [
        ("a 0 1; a 1 10 64; f 0; f 1; n", [74, 74]),
        ("a 0 16; r 0 100; f 0; n", [100, 100]),
        ("a 0 16; a 1 16; r 0 100; f 0; f 1; n", [132, 132]),
        ("a 0 96; f 0; a 0 96; f 0; n", [96, 96]),
        ("a 0 96; a 1 16; f 1; n; r 0 500; f 0; n", [16, 500]),
        ("a 0 16; n; r 0 500; f 0", [0, 500]),
        ("a 0 8 8192; f 0; n", [0, 0]),
    ] {
        assert_eq!(capacities(&format!("n; {frames}")), expected, "{frames}");
    }
    assert_eq!(advise("n; a 0 96; f 0; a 0 96; f 0; n").0.rings[0].capacity_without_frees, 192);
}

#[test]
fn loading_and_spikes_are_apart_from_the_typical_need() {
    let frame = |size: u64| format!("a 0 {size}; f 0; n;");
    let quiet = frame(100).repeat(40);
    let trace = [frame(90_000), quiet.clone(), frame(5000), frame(150), frame(900), quiet].concat();
    let [ring, _] = advise(&trace).0.rings;
    assert_eq!((ring.load, ring.median, ring.typical, ring.capacity), (90_000, 100, 150, 5000));
    assert_eq!(ring.spikes, Some(Spikes { count: 2, worst_frame: 42 }));
}

#[test]
fn without_a_frame_after_loading_nothing_is_advised() {
    for trace in ["a 0 8; f 0", "a 0 8; f 0; n", "a 0 8; n; r 0 99; f 0; n"] {
        assert!(!advise(trace).0.changes_anything(), "{trace}");
    }
}

#[test]
fn only_a_size_that_is_common_reused_and_never_resized_gets_a_pool() {
    let (rare, hoarded) = (churn("32", 99, 1), churn("64", 500, 500));
    let (resized, brief) =
        ("a 0 80; r 0 80; n; n; f 0;".repeat(200), "a 0 96; n; f 0;".repeat(200));
    let shared = "a 0 40 8; t 1; n; n; f 0; t 0;".repeat(100);
    let pools =
        advise(&[churn("24", 300, 10), rare, hoarded, resized, brief, shared].concat()).0.pools;
    let pool = |size, align, capacity, blocks, is_shared| PoolAdvice {
        size: PoolSize { size, align, capacity },
        blocks,
        is_shared,
    };
    assert_eq!(pools, [pool(24, 16, 10, 300, false), pool(40, 8, 1, 100, true)]);
    assert_eq!(pools[0].bytes(), 320);
    assert_eq!(advise(&(churn("24", 10_000, 10) + &churn("48", 100, 1))).0.pools.len(), 1);
}

#[test]
fn blocks_that_would_bloat_a_ring_stay_on_the_heap_and_the_rest_still_move() {
    let grow = |round| format!("r 0 {0}; r 1 {0}; r 2 {0};", round * 3000);
    let grown = String::from_iter((1..=2000).map(grow));
    let (three, freed) = ("a 0 8; a 1 8; a 2 8;", "f 0; f 1; f 2;");
    let queue = |layout: &str, turns| {
        let turn = format!("a 1 {layout}; f 0; a 0 {layout}; f 1;");
        format!("a 0 {layout}; {} f 0;", turn.repeat(turns))
    };
    for (frame, blocks) in [
        (format!("{three} {grown} {freed}"), 3),
        (format!("{three} n; {grown} {freed}"), 3),
        (queue("1000000", 50), 101),
        (queue("8 4096", 2500), 5001),
    ] {
        // The second spelling ends without a mark, so a block's last frame is never closed.
        for end in ["n", ""].into_iter().filter(|end| *end == "n" || frame.contains('n')) {
            let (advice, _) = advise(&format!("n; a 9 100; f 9; {frame} {end}"));
            assert_eq!(advice.rings.map(|ring| ring.capacity), [100, 100], "{frame:.40}");
            assert_eq!(advice.bulky.map(|bulky| bulky.blocks), Some(blocks), "{frame:.40}");
        }
    }
    let reused = advise(&format!("n; {} n", "a 0 1000000; f 0;".repeat(100))).0;
    assert_eq!((reused.rings[0].capacity, reused.bulky), (1_000_000, None));
}

#[test]
fn a_size_with_just_one_percent_of_the_blocks_is_found_among_thousands() {
    let once_each =
        |from| String::from_iter((from..from + 99).map(|size| format!("a {size} {size};")));
    let trace =
        String::from_iter((1..=100).map(|round| churn("24", 1, 1) + &once_each(round * 100)));
    assert_eq!(Vec::from_iter(advise(&trace).0.pools.iter().map(|pool| pool.blocks)), [100]);
}

#[test]
fn pools_together_stay_near_the_live_data() {
    let in_turn = String::from_iter((1..=8).map(|size| churn(&format!("100000{size}"), 100, 50)));
    assert_eq!(advise(&in_turn).0.pools.len(), 1);
    let pools = advise(&(churn("8 536870912", 200, 1) + &churn("24", 100, 1))).0.pools;
    assert_eq!(Vec::from_iter(pools.iter().map(PoolAdvice::bytes)), [32]);
}

#[test]
fn whatever_the_trace_a_ring_that_is_cut_down_is_within_its_limit_and_suffices() {
    for seed in 0..4 {
        let trace = random_trace(&mut fastrand::Rng::with_seed(seed));
        let (advice, mut plan) = advise(&trace);
        let limit = advice.rings[1].capacity / 4;
        let mut lives = Lives::of(&plan);
        assert!(Bulky::remove(&plan, &mut lives, limit, 0).blocks > 0);
        let rings = [1, 2].map(|frames| RingAdvice::new(&plan, &lives, frames));
        assert!(rings.iter().all(|ring| ring.capacity_without_frees <= limit), "seed {seed}");
        settle(&mut plan, &lives, &rings, &[]);
        for contender in &TRIED[0][1..] {
            assert_eq!((contender.run)(&plan, Mode::Check).map(drop), Ok(()), "seed {seed}");
        }
    }
}

fn random_trace(rng: &mut fastrand::Rng) -> String {
    let (mut trace, mut live, mut ids) = (String::new(), Vec::new(), 0..);
    let (frame_length, most_live) = (rng.u32(2..40), rng.usize(2..60));
    let size = |rng: &mut fastrand::Rng| rng.u32(..1 << 17) >> rng.u32(..17);
    for _ in 0..3000 {
        // Half of the time the newest block, which a ring may resize or free in place.
        let chosen =
            rng.usize(..live.len().max(1)).max(if rng.bool() { live.len().max(1) - 1 } else { 0 });
        let line = match rng.u8(..10) {
            _ if rng.u32(..frame_length) == 0 => "n".into(),
            0 if !live.is_empty() => format!("r {} {}", live[chosen], size(rng)),
            roll if !live.is_empty() && (roll < 4 || live.len() >= most_live) => {
                format!("f {}", live.remove(chosen))
            }
            roll => {
                let id = *live.push_mut(ids.next().unwrap());
                match roll {
                    ..7 => format!("a {id} 24"),
                    7 => format!("z {id} 3"),
                    _ => format!("a {id} {} {}", size(rng), 1 << rng.u32(..14)),
                }
            }
        };
        writeln!(trace, "{line}").unwrap();
    }
    trace
}

#[test]
fn advised_sizes_suffice_on_the_real_allocators_and_one_less_does_not() {
    let (mut rings, mut pools) = (0, 0);
    for seed in 0..20 {
        let (advice, mut plan) = advise(&random_trace(&mut fastrand::Rng::with_seed(seed)));
        let advised = plan.setup;
        for (ring, contender) in TRIED[seed as usize % 2][1..].iter().enumerate() {
            let mut play = |mode, change: &dyn Fn(&mut Setup)| {
                plan.setup = advised;
                change(&mut plan.setup);
                (contender.run)(&plan, mode).map(drop)
            };
            assert_eq!(play(Mode::Check, &|_| {}), Ok(()), "seed {seed}");
            let mut overflows = |change: &dyn Fn(&mut Setup)| {
                play(Mode::Frames, change)
                    .is_err_and(|why| why.starts_with("out of memory at operation"))
            };
            if advice.rings[ring].capacity > 0 {
                assert!(overflows(&|setup| setup.ring_bytes[ring] -= 1), "seed {seed}");
                rings += 1;
            }
            for pool in (0..advice.pools.len()).filter(|&pool| advised.pools[pool].capacity > 1) {
                assert!(overflows(&|setup| setup.pools[pool].capacity -= 1), "seed {seed}");
                pools += 1;
            }
        }
    }
    assert!(rings > 30 && pools > 10, "{rings} rings and {pools} pools were tried");
}
