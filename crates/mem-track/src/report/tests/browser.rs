//! The page in headless Chromium, which `$CHROMIUM` names. `cargo xtask ci browser` runs these.

use std::process::{self, Command};
use std::time::Duration;
use std::{env, fs};

use collections::Array;
use mem_alloc::Tlsf;
use mem_defrag::{Budget, RangeAllocator};

use crate::internal::TraceReport;
use crate::report::page::Page;
use crate::report::timeline::Timeline;
use crate::{Limit, Report, Tag, Tagged, TimeSpent, end_frame};

const FLAGS: [&str; 10] = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--virtual-time-budget=5000",
    "--dump-dom",
];

/// What `probe.js` saw.
struct Findings(String);

impl Findings {
    /// Loads `html`, with the probe and then `planted` before its own script.
    fn of(test: &str, html: Vec<u8>, planted: &str) -> Self {
        let dir = env::temp_dir().join(format!("keel-report-{}-{test}", process::id()));
        let (page, probe) = (dir.join("page.html"), include_str!("probe.js"));
        let scripts = format!("<script>{probe}</script>{planted}</head>");
        fs::create_dir_all(&dir).unwrap();
        fs::write(&page, String::from_utf8(html).unwrap().replacen("</head>", &scripts, 1))
            .unwrap();

        let mut browser = Command::new(env::var_os("CHROMIUM").unwrap_or("chromium".into()));
        browser.args(FLAGS).arg(format!("--user-data-dir={}", dir.join("profile").display()));
        // Chromium's sandbox refuses to run as root.
        #[cfg(unix)]
        if std::os::unix::fs::MetadataExt::uid(&page.metadata().unwrap()) == 0 {
            browser.arg("--no-sandbox");
        }
        let output = browser.arg(page).output().expect("Chromium starts");
        let _ = fs::remove_dir_all(dir);
        let findings = Self(String::from_utf8(output.stdout).unwrap());
        assert_eq!(
            findings.all("finished"),
            ["yes"],
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
        findings
    }

    fn without_faults(test: &str, html: Vec<u8>) -> Self {
        let findings = Self::of(test, html, "");
        assert_eq!(findings.all("fault"), [""; 0]);
        findings
    }

    fn all(&self, what: &str) -> Vec<String> {
        let lines = self.0.lines().filter_map(|line| line.strip_prefix(what)?.strip_prefix(' '));
        lines.map(percent_decode).collect()
    }
}

fn percent_decode(text: &str) -> String {
    let mut pieces = text.split('%');
    let mut bytes = Vec::from(pieces.next().unwrap());
    for piece in pieces {
        bytes.push(u8::from_str_radix(&piece[..2], 16).unwrap());
        bytes.extend(piece[2..].bytes());
    }
    String::from_utf8(bytes).unwrap()
}

fn html(report: &TraceReport) -> Vec<u8> {
    let mut html = Vec::new();
    report.write_html(&mut html).unwrap();
    html
}

#[test]
#[ignore = "needs Chromium"]
fn names_stay_text_whatever_they_contain() {
    let (long, clipped) = ("é".repeat(100_000), "é".repeat(200) + "…");
    let as_is = [
        "</script><script>throw 1</script>",
        "<!--<script>",
        "<img src=x.png onerror='throw 2'>",
        r#""'`${1}\u0041\ &amp; {data} ]]> 😀"#,
        "__proto__",
    ];
    let changed = [
        ("a\u{2028}b\u{202e}c", r"a\u{2028}b\u{202e}c"),
        ("\0\n\u{1b}\u{85}", r"\u{0}\u{a}\u{1b}\u{85}"),
        (&long, &clipped),
        ("", "(empty name)"),
    ];
    let names = as_is.map(|name| (name, name)).into_iter().chain(changed);

    let mut report = TraceReport::new(as_is[0]);
    report.add_note(as_is[2]);
    for (name, _) in names.clone() {
        report.set_tag(name);
        let _live = report.allocate(100);
        report.end_frame(None);
    }
    let expected = [as_is[0], as_is[2]].into_iter().chain(names.map(|(_, shown)| shown));
    let findings = Findings::without_faults("names", html(&report));
    assert_eq!(findings.all("name"), Vec::from_iter(expected));
}

#[test]
#[ignore = "needs Chromium"]
fn findings_the_flame_graph_and_two_chosen_frames_show_hostile_names_as_text() {
    let (leak, churn) = ("</script><img src=x onerror='throw 1'>", "__proto__");
    let ((timeline, stacks), mut html) = (super::played(leak, churn), Vec::new());
    Page { stacks: Some(&stacks), ..Page::new("sites", &timeline) }.write(&mut html).unwrap();

    let findings = Findings::without_faults("sites", html);
    let sentences = findings.all("finding");
    assert!(sentences[0].starts_with(&format!("Growthsrc/{leak}.rs:7 ({leak}) keeps growing")));
    assert!(sentences[1].starts_with("Churnsrc/__proto__.rs:7 (__proto__) allocates"));
    // Held in frame 100; gained from frame 11 on; from 20 to 30; and that with the leak's bar widened.
    let leak_bar = |size| format!("{leak}  src/{leak}.rs:7: {size}");
    let [held, gained, chosen, widened] = &findings.all("flame")[..] else {
        panic!("{}", findings.0)
    };
    assert!(
        held.starts_with("All: 6.1 MiB, 100%|load  src/load.rs:7: 6 MiB, 98%|main  "),
        "{held}"
    );
    assert!(gained.contains(&leak_bar("89 KiB, 100%")) && !gained.contains("load"), "{gained}");
    assert!(chosen.contains(&leak_bar("10 KiB, 100%")), "{chosen}");
    assert_eq!(*widened, leak_bar("10 KiB, 100%"));
    let row = format!("src/{leak}.rs:7  {leak}|20 KiB|30 KiB|+10 KiB|16|1 KiB");
    assert_eq!(findings.all("line")[0], row);
}

#[test]
#[ignore = "needs Chromium"]
fn scrubbing_shows_the_heap_compact_and_a_merged_spike_is_named() {
    let (mut report, mut heap) =
        (TraceReport::new("map"), RangeAllocator::with_capacity(1 << 20, 64));
    let blocks = [(); 64].map(|()| heap.alloc(1024, 16));
    blocks.into_iter().step_by(2).for_each(|block| heap.free(block).unwrap());
    for frame in 1..=3000 {
        let (tag, calls) = if frame == 1234 { ("<b>loader", 500) } else { ("ui", 5) };
        report.set_tag(tag);
        for _ in 0..calls {
            let block = report.allocate(24);
            report.free(block);
        }
        report.end_frame(Some(&heap));
        heap.defragment_with(Budget::bytes(1024), |_| ());
    }

    let findings = Findings::without_faults("map", html(&report));
    let [last, first] = &findings.all("map")[..] else { panic!("the probe scrubs twice") };
    assert!(first.starts_with("Frame 1: 32 KiB in 32 blocks, and 32 KiB of holes"), "{first}");
    assert!(last.starts_with("Frame 2,997: 32 KiB in 32 blocks, and 0 B of holes"), "{last}");
    assert_ne!(findings.all("pixels")[0], findings.all("pixels")[1]);
    assert_ne!(findings.all("played"), ["0"]);
    let spike = "Frame 1,234: 500 calls, 100% from “<b>loader” > Frames 1,233–1,236";
    assert_eq!(findings.all("jump"), [spike]);
    assert!(findings.all("lifetimes")[0].starts_with("Of 15,495 blocks, 100% were freed in the"));
}

#[test]
#[ignore = "needs Chromium"]
fn without_tracked_a_broken_budget_shows_and_missing_panels_say_why() {
    let (mut report, tag, tlsf) =
        (Report::begin("live"), Tag::new("meshes"), Tlsf::with_capacity(1 << 16));
    tag.set_budget(Some(Limit::Warn(100)));
    for bytes in [50, 50, 200, 50] {
        drop(Array::<u8, _>::with_capacity_in(bytes, Tagged::new(tag, &tlsf)));
        end_frame(|_| ());
        report.add_frame(None);
    }
    let mut html = Vec::new();
    report.write_html(&mut html).unwrap();

    let findings = Findings::without_faults("untracked", html);
    assert_eq!(findings.all("jump"), ["broken in 1 frame > Frame 3"]);
    let [sites, times, map, calls, sizes] = &findings.all("missing")[..] else {
        panic!("{}", findings.0)
    };
    assert!(sites.contains("no call sites: Tracked is not"), "{sites}");
    let sentences = findings.all("finding");
    assert!(
        sentences.iter().any(|it| it.starts_with("BudgetTag “meshes” broke its budget of 100 B")),
        "{sentences:?}"
    );
    let sums = findings.all("sum");
    assert!(
        sums[0].starts_with("Resident") && sums.iter().any(|row| row.starts_with("held under"))
    );
    assert!(times.starts_with("No frame was timed"), "{times}");
    assert!(map.contains("no relocating heap"), "{map}");
    assert!(calls.contains("Tracked is not") && sizes.contains("Tracked is not"), "{calls}");
}

#[test]
#[ignore = "needs Chromium"]
fn a_frames_parts_are_drawn_and_the_slowest_is_named_with_its_page_faults() {
    let (mut timeline, micros) = (Timeline::new(), Duration::from_micros);
    let [ticks, updates, upkeep, sleep] = [2_000, 1_500, 300, 12_900].map(micros);
    let usual = TimeSpent { ticks, updates, upkeep, sleep, page_faults: Some(0) };
    for frame in 1..=3000 {
        timeline.add_frame(&[], || None);
        timeline.add_time(match frame {
            ..=4 => continue,
            1233 => TimeSpent { upkeep: micros(4_000), page_faults: Some(2_000), ..usual },
            1234 => TimeSpent { updates: micros(21_000), page_faults: Some(1), ..usual },
            _ => usual,
        });
    }
    let mut html = Vec::new();
    Page::new("times", &timeline).write(&mut html).unwrap();

    let findings = Findings::without_faults("times", html);
    let jump = "Frame 1,234: 23 ms of ticks and updates > Frames 1,233–1,236";
    assert_eq!(findings.all("jump")[0], jump);
    let slowest = "Frame 1,234, the slowest of 4: ticks 2 ms, updates 21 ms, upkeep 300 µs, sleep \
                   12.9 ms, 1 page fault. The others had up to 4 ms of upkeep and 2,000 page faults.";
    let last = "Frame 2,997, the slowest of 4: ticks 2 ms, updates 1.5 ms, upkeep 300 µs, sleep \
                12.9 ms, 0 page faults.";
    assert_eq!(findings.all("times"), [slowest, last, "Frame 1 was not timed."]);
    assert_eq!(findings.all("headline")[1..3], ["Work, worst frame23 ms", "Page faults2,001"]);
    assert_eq!(
        findings.all("colours"),
        ["ticks updates upkeep sleep", "faults", "ticks updates upkeep", "faults"]
    );
}

#[test]
#[ignore = "needs Chromium"]
fn an_empty_report_loads_and_only_planted_faults_are_found() {
    let planted = "<script>new Image().src = 'planted.png'; throw 'planted'</script>";
    let findings = Findings::of("planted", html(&TraceReport::new("empty")), planted);
    let mut faults = findings.all("fault");
    // A request that the policy blocks may be listed by its address too.
    faults.retain(|fault| !fault.ends_with("planted.png"));
    assert_eq!(faults, ["error: Uncaught planted", "request: img-src"]);
    assert_eq!(findings.all("missing").len(), 6);
}
