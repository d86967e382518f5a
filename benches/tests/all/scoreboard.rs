//! The `scoreboard` program's rows that need traces or processes, run as a user runs them.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use benches::board::report::{BEGIN_MARKER, END_MARKER};
use serde_json::Value;

fn printed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

fn scoreboard() -> Command {
    Command::new(env!("CARGO_BIN_EXE_scoreboard"))
}

/// A directory that holds just these traces.
fn directory_of(name: &str, traces: &[(&str, &str)]) -> PathBuf {
    let directory = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    fs::remove_dir_all(&directory).ok();
    for (file, trace) in traces {
        fs::create_dir_all(&directory).unwrap();
        fs::write(directory.join(format!("{file}.trace")), trace).unwrap();
    }
    directory
}

/// The text and the JSON of a run on these traces, which must end with `code`.
fn rows_on(args: &str, name: &str, traces: &[(&str, &str)], code: i32) -> (String, Vec<Value>) {
    let directory = directory_of(name, traces);
    let json = directory.with_extension("json");
    let mut command = scoreboard();
    command.args(args.split(' ')).arg("--json").arg(&json).env("KEEL_TRACES", directory);
    let output = command.output().unwrap();
    assert_eq!(output.status.code(), Some(code), "{output:?}");
    let rows = serde_json::from_slice(&fs::read(json).unwrap()).unwrap();
    (String::from_utf8(output.stdout).unwrap(), rows)
}

#[test]
fn a_row_without_traces_is_not_run_and_one_with_bad_traces_fails_the_command() {
    for (name, traces, why, code) in [
        ("other-traces", &[("game-test", "a 0 8")][..], "has no streaming traces", 0),
        ("no-traces", &[], "set KEEL_TRACES", 1),
        ("bad-traces", &[("streaming-test", "f 1\n")], "ID 1 is not live", 1),
    ] {
        let (text, rows) = rows_on("streaming-", name, traces, code);
        assert_eq!((text.matches(": not run: ").count(), rows.len()), (2, 2), "{text}");
        assert!(text.lines().last().unwrap().starts_with("streaming-copies"), "{text}");
        for row in rows {
            assert!(row["ratio"].is_null() && row["met"] == false, "{row}");
            assert!(row["not_run"].as_str().unwrap().contains(why), "{row}");
        }
    }
}

#[test]
fn the_output_ends_in_one_table_and_says_what_is_sampled_or_left_out() {
    let traces = [("game-a.sample", "a 0 8\nn\nf 0\nn\n")];
    let (text, rows) = rows_on("global-worst-frame", "sampled", &traces, 0);
    let [.., "", headings, row] = Vec::from_iter(text.lines())[..] else { panic!("{text}") };
    assert!(headings.starts_with("Row ") && text.lines().count() < 16, "{text}");
    assert!(row.contains("(raw ") && row.contains(", on samples"), "{text}");
    assert!(rows[0]["cases"][1]["case"].as_str().unwrap().contains("sample"), "{text}");
    let is_named = text.contains("snmalloc is left out: it needs") && row.contains("snmalloc");
    assert_eq!(is_named, !cfg!(feature = "snmalloc"), "{text}");
}

#[test]
fn no_output_overwrites_an_input_or_another_output() {
    let page = format!("{BEGIN_MARKER}{END_MARKER}");
    let directory = directory_of("overwritten", &[("game-a", "a 0 8"), ("page", &page)]);
    let refusal = |args: &[&str]| {
        let mut command = scoreboard();
        // With `--list`, a check that is missing does no damage.
        command.current_dir(&directory).env("KEEL_TRACES", ".").arg("--list").args(args);
        let output = command.output().unwrap();
        assert_eq!(output.status.code(), Some(1), "{args:?}");
        String::from_utf8(output.stderr).unwrap()
    };
    let shipped = concat!(env!("CARGO_MANIFEST_DIR"), "/traces/game-supertuxkart.trace.gz");
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/../crates/mem-alloc/src/lib.rs");
    let options = ["--json", "--markdown", "--chart"];
    for (index, option) in options.into_iter().enumerate() {
        for input in ["game-a.trace", shipped, source] {
            assert!(refusal(&[option, input]).contains("would overwrite the input"), "{input}");
        }
        let both = [option, "page.trace", options[(index + 1) % 3], "./page.trace"];
        assert!(refusal(&both).contains("would overwrite the output of"), "{both:?}");
    }
}

#[test]
fn the_streaming_rows_take_one_round_and_count_what_moved() {
    let trace = format!("a 0 65536\na 1 65536\nf 0\n{}a 0 131072\n", "n\n".repeat(100));
    let (text, rows) = rows_on("streaming-", "good-traces", &[("streaming-test", &trace)], 0);
    let [waste, copies] = &rows[..] else { panic!("{text}") };
    assert_eq!((&waste["met"], &waste["cases"][0]["rounds"]), (&true.into(), &1.into()), "{text}");
    assert_eq!(copies["ratio"], 4.0, "{text}");
}

#[test]
fn the_worst_frame_row_is_the_geometric_mean_of_its_traces_played_both_ways() {
    let traces = [("game-a", "a 0 8\nn\nf 0\nn\n"), ("game-b", "a 0 8\nn\nt 1\nr 0 900000\nn\n")];
    let (text, rows) = rows_on("global-worst-frame --details", "game-traces", &traces, 0);
    let cases = rows[0]["cases"].as_array().expect(&text);
    let ratios = Vec::from_iter(cases.iter().map(|case| case["ratio"].as_f64().unwrap()));
    let [as_one, a, b, on_threads, c, d] = ratios[..] else { panic!("{text}") };
    for (mean, terms) in [(as_one, a * b), (on_threads, c * d)] {
        assert!((mean / terms.sqrt() - 1.0).abs() < 1e-9, "{text}");
    }
    assert_eq!(rows[0]["ratio"], as_one.min(on_threads), "{text}");
    assert!(text.contains("raw maximum"), "{text}");
    assert!(!text.contains("on samples"), "{text}");
}

#[test]
fn a_game_trace_that_gives_no_figure_is_named_and_the_row_is_not_run() {
    for (name, trace, why, code) in [
        ("bad-game", "f 1\n", "ID 1 is not live", 1),
        ("short-game", "a 0 8\nn\n", "under 2 frames", 0),
    ] {
        let (text, rows) = rows_on("global-worst-frame", name, &[("game-odd", trace)], code);
        let cause = rows[0]["not_run"].as_str().expect(&text);
        assert!(cause.contains("game-odd") && cause.contains(why), "{text}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_sparse_worker_counts_the_live_blocks_and_not_what_was_given_back() {
    use benches::replay::sparse::{Work, purgers};

    let work = Work { total: 64 << 20, largest: 64 << 10 };
    let sizes = [work.total, work.largest].map(|bytes| bytes.to_string());
    for purger in purgers() {
        let text = printed(scoreboard().args(["--sparse-worker", purger.name]).args(&sizes));
        let resident: usize = text.trim().parse().unwrap();
        assert!(resident >= work.live_bytes(), "{}: {resident}", purger.name);
        assert!(purger.name != "Heap" || resident < work.total, "{resident}");
    }
}

#[test]
#[cfg(unix)]
fn progress_is_a_bar_on_a_terminal_and_a_line_for_each_row_in_a_pipe() {
    let directory = directory_of("progress", &[("streaming-test", "a 0 8\nn\n")]);
    let lines = "[1/2] streaming-waste\n[2/2] streaming-copies\n";
    let drawn = crate::terminal::progress_of(
        scoreboard().arg("streaming-").env("KEEL_TRACES", directory),
        lines,
    );
    assert!(drawn.contains(" 0% streaming-waste"), "{drawn:?}");
}

#[test]
fn a_paced_row_is_the_geometric_mean_of_its_traces_without_their_first_frames() {
    let traces = [("game-a", "a 0 8\nn\nf 0\nn\n"), ("game-b", "a 0 8\nn\nt 1\nr 0 900\nn\n")];
    let (text, rows) = rows_on("paced-worst", "paced-traces", &traces, 0);
    let cases = rows[0]["cases"].as_array().expect(&text);
    let ratios = Vec::from_iter(cases.iter().map(|case| case["ratio"].as_f64().unwrap()));
    let [mean, a, b] = ratios[..] else { panic!("{text}") };
    assert!((mean / (a * b).sqrt() - 1.0).abs() < 1e-9 && rows[0]["ratio"] == mean, "{text}");

    let (text, rows) = rows_on("paced-frames", "paced-short", &[("game-odd", "a 0 8\nn\n")], 0);
    assert!(rows[0]["not_run"].as_str().expect(&text).contains("under 2 frames"), "{text}");
}
