//! The report without `Tracked`. The tests with it are in `tests/tracking`.

mod browser;

use std::time::Duration;

use mem_defrag::{Budget, RangeAllocator};

use super::map::{Map, hole_buffer};
use super::page::Page;
use super::roster::{MOST_SERIES, Roster};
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
    Page { title: &notes[0], notes: &notes, timeline: &timeline, lifetimes }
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
