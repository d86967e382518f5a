//! The report without `Tracked`. The tests with it are in `tests/tracking`.

mod browser;

use std::ops::RangeInclusive;
use std::time::Duration;

use mem_defrag::{Budget, RangeAllocator};

use super::findings::find;
use super::history::MOST_MOMENTS;
use super::map::{Map, hole_buffer};
use super::page::Page;
use super::roster::{MOST_SERIES, Roster};
use super::stacks::{Change, Line, Moment, Stacks, Track};
use super::timeline::{Held, MOST_COLUMNS, Sample, Timeline};
use super::{LONGEST_NAME, TimeSpent, TraceReport};

fn draw(heap: &RangeAllocator) -> Map {
    Map::draw(heap.defrag_stats(), heap.largest_holes(&mut hole_buffer()))
}

#[test]
#[cfg_attr(miri, ignore = "too slow")]
fn a_spike_of_one_frame_survives_every_merge() {
    const FRAMES: u64 = 7001;
    for spike in [1, 2, 800, 801, 1601, 4444, FRAMES] {
        let mut timeline = Timeline::new();
        timeline.add_series("quiet");
        timeline.add_series("loud");
        for frame in 1..=FRAMES {
            let sample = |n| {
                let held = Held { peak: n, budget: Some(50), broke_budget: n > 50 };
                Sample { live: 1, calls: n, held }
            };
            timeline.add_frame(&[sample(2), sample(if frame == spike { 99 } else { 1 })], || None);
        }
        let (columns, loud) = (&timeline.columns, &timeline.series[1]);
        assert_eq!((timeline.frames_per_column, columns.len()), (16, 438));
        let at = (spike as usize - 1) / 16;
        let busiest = columns[at].busiest;
        assert_eq!((busiest.frame, busiest.count, busiest.culprit), (spike, 101, 1));
        for (index, held) in loud.columns.iter().enumerate() {
            assert_eq!(
                (held.peak, held.broke_budget),
                if index == at { (99, true) } else { (1, false) }
            );
        }
        assert_eq!((loud.broken_frames, loud.first_broken_frame), (1, Some(spike)));
        assert_eq!(columns.iter().map(|column| column.all_calls).sum::<u64>(), 3 * FRAMES + 98);
    }
}

#[test]
#[cfg_attr(miri, ignore = "too slow")]
fn spikes_of_work_upkeep_and_faults_in_three_frames_all_survive_every_merge() {
    let (mut timeline, micros) = (Timeline::new(), Duration::from_micros);
    timeline.add_time(TimeSpent { ticks: Duration::MAX, ..TimeSpent::default() });
    let usual = TimeSpent { ticks: micros(5), page_faults: Some(1), ..TimeSpent::default() };
    let slow = TimeSpent { updates: micros(70), sleep: micros(3), ..usual };
    for frame in 1..=7001 {
        timeline.add_frame(&[], || None);
        match frame {
            ..=17 => {}
            802 => timeline.add_time(TimeSpent { upkeep: micros(900), ..usual }),
            805 => timeline.add_time(slow),
            816 => timeline.add_time(TimeSpent { page_faults: Some(40), ..usual }),
            _ => timeline.add_time(usual),
        }
    }
    let times = Vec::from_iter(timeline.columns.iter().map(|column| column.times));
    assert!(times.len() == 438 && times[0].is_none());
    for (column, times) in times.iter().enumerate().skip(1) {
        let (times, first) = (times.unwrap(), (16 * column as u64 + 1).max(18));
        let expected = match column {
            50 => ((805, slow), micros(900), Some(40)),
            _ => ((first, usual), Duration::ZERO, Some(1)),
        };
        assert_eq!((times.slowest, times.most_upkeep, times.most_faults), expected);
    }
    assert_eq!(times.iter().flatten().map(|times| times.all_faults).sum::<u64>(), 7001 - 17 + 39);
}

#[test]
fn the_map_shows_holes_until_they_are_compacted() {
    let mut heap = RangeAllocator::with_capacity(1000, 10);
    let [_, first, _, second, _] = [32, 40, 24, 16, 16].map(|size| heap.alloc(size, 1));
    heap.free(first).unwrap();
    heap.free(second).unwrap();
    assert_eq!(draw(&heap).cells, "99005909");
    while !heap.defragment_with(Budget::UNLIMITED, |_| ()).settled {}
    assert_eq!(draw(&heap).cells, "99995");
}

#[test]
#[cfg_attr(miri, ignore = "too slow")]
fn holes_beyond_the_limit_still_count_on_the_map() {
    let mut heap = RangeAllocator::with_capacity(1 << 20, 1 << 16);
    let blocks: Vec<_> = (0..1 << 16).map(|_| heap.alloc(16, 1)).collect();
    blocks.into_iter().step_by(2).for_each(|block| heap.free(block).unwrap());
    let cells = draw(&heap).cells;
    let eighths: f64 = cells.bytes().map(|digit| f64::from(digit - b'0') - 0.5).sum();
    assert!((eighths / 8.0 / cells.len() as f64 - 0.5).abs() < 0.07, "{cells}");
}

#[test]
#[cfg_attr(miri, ignore = "too slow")]
fn the_largest_possible_page_is_under_5_mib() {
    let mut heap = RangeAllocator::with_capacity(1 << 62, 1);
    heap.alloc(1 << 62, 1);
    let (mut timeline, name) = (Timeline::new(), "\u{1f600}".repeat(10 * LONGEST_NAME));
    let held = Held { peak: u64::MAX, budget: Some(u64::MAX), broke_budget: true };
    let samples = [Sample { live: u64::MAX, calls: u64::MAX, held }; MOST_SERIES];
    samples.iter().for_each(|_| timeline.add_series(&name));
    let [ticks, updates, upkeep, sleep] = [Duration::MAX; 4];
    for _ in 0..MOST_COLUMNS {
        timeline.add_frame(&samples, || Some(draw(&heap)));
        timeline.add_time(TimeSpent { ticks, updates, upkeep, sleep, page_faults: Some(u64::MAX) });
    }

    let (mut html, notes) = (Vec::new(), vec![name; 16]);
    let lifetimes = Some(&Default::default());
    let most = Change { live: i64::MIN, allocations: u64::MAX, bytes: u64::MAX };
    let long = |number: usize| format!("{number:03}{}", "\u{1f600}".repeat(LONGEST_NAME));
    let line = |number| Line { function: long(number), place: long(number) };
    let tracks = (0..8).map(|site| Track {
        tag: Some(long(site)),
        stack: (48 * site..48 * (site + 1)).map(line).collect(),
        is_direct: true,
        changes: (0..=MOST_MOMENTS).map(|at| (at, most)).collect(),
    });
    let moments = (0..=MOST_MOMENTS as u64).map(Moment::After).collect();
    let stacks = Some(&Stacks { moments, tracks: tracks.collect() });
    Page { notes: &notes, lifetimes, stacks, ..Page::new(&notes[0], &timeline) }
        .write(&mut html)
        .unwrap();
    assert!((3 << 20..5 << 20).contains(&html.len()), "{} bytes", html.len());
}

#[test]
#[cfg_attr(miri, ignore = "too slow")]
fn ten_million_operations_give_a_page_under_5_mib() {
    const FRAMES: u64 = 5_000;
    const BLOCKS_PER_FRAME: u64 = 1_000;
    let (mut report, mut heap) =
        (TraceReport::new("long"), RangeAllocator::with_capacity(1 << 40, 1 << 13));
    for frame in 0..FRAMES {
        report.set_tag(&format!("tag {}", frame % 1000));
        let mut size = frame;
        while size < frame + BLOCKS_PER_FRAME {
            let block = report.allocate(size << 20);
            report.free(block);
            size += 1;
        }
        heap.alloc(4096, 1);
        report.end_frame(Some(&heap));
    }
    let mut html = Vec::new();
    report.write_html(&mut html).unwrap();
    assert!(html.len() < 5 << 20, "{} bytes", html.len());
    // The largest tags are listed, however late they came, and no call of the others is lost.
    let html = String::from_utf8(html).unwrap();
    assert!(html.contains(r#""name":"tag 999""#) && !html.contains(r#""name":"tag 0""#));
    let calls = html.split(r#""live":0,"calls":"#).skip(1).map(|rest| rest.split(',').next());
    let calls: u64 = calls.map(|digits| digits.unwrap().parse::<u64>().unwrap()).sum();
    assert_eq!(calls, FRAMES * BLOCKS_PER_FRAME);
}

#[test]
#[cfg_attr(miri, ignore = "too slow")]
fn a_late_tag_that_breaks_its_budget_displaces_the_smallest_and_sums_stay_right() {
    let mut roster = Roster::new();
    let holding = |live, broke_budget| Sample {
        live,
        calls: 1,
        held: Held { peak: live, budget: None, broke_budget },
    };
    for frame in 0..3 {
        (0..1000).for_each(|n| roster.add(n, holding(10 + n, false), || format!("zone {n}")));
        // It is forgotten and made again in each frame, and so has a new key.
        roster.add(5000 + frame, holding(1, true), || "late".into());
        roster.end_frame(|| None);
    }
    let series = &roster.timeline.series;
    let named = |name: &str| Vec::from_iter(series.iter().filter(|series| series.name == name));
    assert_eq!((series.len(), named("late").len()), (MOST_SERIES, 1));
    assert_eq!([745, 746].map(|n| named(&format!("zone {n}")).len()), [0, 1]);
    assert_eq!((named("late")[0].broken_frames, named("zone 999")[0].total.calls), (3, 3));
    let all = 1 + (10..1010).sum::<u64>();
    for column in 0..3 {
        assert_eq!(series.iter().map(|series| series.columns[column].peak).sum::<u64>(), all);
    }
    assert_eq!(roster.timeline.most_live, all);
}

/// A game of 100 frames, whose `leak` line keeps 1 KiB in each, and whose `churn` line allocates 3 times.
fn played(leak: &str, churn: &str) -> (Timeline, Stacks) {
    let mut timeline = Timeline::new();
    timeline.add_series("audio");
    let held = Held { peak: 900, budget: Some(1000), broke_budget: false };
    (0..100).for_each(|_| timeline.add_frame(&[Sample { live: 900, calls: 0, held }], || None));
    let track =
        |name: &str, is_direct, moments: RangeInclusive<usize>, (live, allocations, bytes)| {
            let line =
                |name: &str| Line { function: name.into(), place: format!("src/{name}.rs:7") };
            let changes = moments.map(|at| (at, Change { live, allocations, bytes })).collect();
            Track { tag: None, stack: vec![line(name), line("main")], is_direct, changes }
        };
    let tracks = vec![
        track("load", true, 0..=5, (1 << 20, 5000, 1 << 20)),
        track("library", false, 1..=100, (0, 200, 9000)),
        track(churn, true, 1..=100, (0, 3, 300)),
        track(leak, true, 1..=100, (1024, 16, 1024)),
    ];
    let moments = (0..=100).map(Moment::After).chain([Moment::Written]).collect();
    (timeline, Stacks { moments, tracks })
}

#[test]
#[cfg_attr(miri, ignore = "too slow")]
fn a_leak_and_the_games_own_churn_come_before_a_near_budget_and_a_librarys_churn() {
    let (timeline, stacks) = played("log", "ai");
    let sentences =
        Vec::from_iter(find(&timeline, Some(&stacks)).into_iter().map(|it| it.sentence));
    assert_eq!(
        sentences,
        [
            "src/log.rs:7 (log) keeps growing: from 11 KiB in frame 11 to 100 KiB in frame 100, or about 1 KiB a frame.",
            "src/ai.rs:7 (ai) allocates in each frame: about 3 times, for 300 B.",
            "Tag “audio” is near its budget of 1000 B: it held 900 B, or 90%.",
            "src/library.rs:7 (library) allocates in each frame, in a library: about 200 times, for 8.79 KiB.",
        ]
    );
}

#[test]
#[cfg_attr(miri, ignore = "too slow")]
fn without_frames_the_findings_are_what_is_held_and_what_was_allocated_most() {
    let findings = find(&Timeline::new(), Some(&played("log", "ai").1));
    assert_eq!(findings[0].sentence, "src/load.rs:7 (load) still holds about 6 MiB.");
    assert!(findings[1].sentence.starts_with("src/ai.rs:7 (ai) allocated about 300 times"));
}

#[test]
#[cfg_attr(miri, ignore = "too slow")]
fn a_trace_has_findings_by_tag() {
    let mut report = TraceReport::new("trace");
    for _ in 0..50 {
        report.set_tag("log");
        let _kept = report.allocate(100);
        report.set_tag("ai");
        [(); 4].map(|()| report.allocate(8)).into_iter().for_each(|block| report.free(block));
        report.end_frame(None);
    }
    let mut html = Vec::new();
    report.write_html(&mut html).unwrap();
    let html = String::from_utf8(html).unwrap();
    assert!(
        html.contains(r"log\u201d keeps growing: from 600 B in frame 6 to 4.88 KiB in frame 50")
    );
    assert!(html.contains(r"ai\u201d allocates in each frame: about 4 times."));
}
