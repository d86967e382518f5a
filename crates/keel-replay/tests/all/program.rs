//! The advice and the progress bar, from the command line.

use std::path::Path;
use std::process::{Command, Output};

use serde_json::{Value, json};

/// Each frame has a block that dies in it, one that dies in the next, and one that lives on.
fn game() -> String {
    let frame = |frame: usize| {
        let (lasting, carried) = (10 + frame % 3, 1 + frame % 2);
        let free = |id, from| if frame >= from { format!("f {id}\n") } else { String::new() };
        let frees = free(lasting, 3) + &free(3 - carried, 1);
        format!("{frees}a 0 100\nf 0\na {carried} 208\na {lasting} 48\nn\n")
    };
    String::from_iter((0..200).map(frame))
}

pub(crate) fn replay_of(name: &str, trace: &str, args: &str) -> Command {
    let file = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("keel-replay-{name}"));
    std::fs::write(&file, trace).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_keel-replay"));
    command.arg(file).args(args.split_whitespace());
    command
}

/// Standard output and standard error of a run that succeeds.
fn printed(name: &str, trace: &str, args: &str) -> [String; 2] {
    let Output { status, stdout, stderr } = replay_of(name, trace, args).output().unwrap();
    let printed = [stdout, stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(status.success(), "{printed:?}");
    printed
}

#[test]
fn the_advice_comes_before_the_standings_and_names_what_to_write() {
    let [text, _] = printed("text", &game(), "--rounds 1 --only system --no-worst-op");
    let places = [
        "FrameRing::<1>::with_capacity(100)",
        "FrameRing::<2>::with_capacity(208)",
        ".frame_budget(208)",
        "BlockPool   48",
        "nothing overflowed",
        "STANDINGS",
    ]
    .map(|part| text.find(part).unwrap_or_else(|| panic!("no {part} in {text}")));
    assert!(places.is_sorted(), "{text}");
    assert!(
        !printed("text", &game(), "--rounds 1 --only system --no-advice")[0].contains("ADVICE")
    );
}

#[test]
fn the_json_has_the_advice_and_its_check() {
    let [text, _] = printed("json", &game(), "--advice --rounds 1 --json -");
    let report: Value = serde_json::from_str(&text).unwrap();
    let (advice, pool) = (&report["advice"], &report["advice"]["pools"][0]);
    assert_eq!(report["contenders"], json!([]));
    assert_eq!(advice["frame_rings"][0]["share_of_allocations"], 1.0 / 3.0);
    assert_eq!([&pool["size"], &pool["capacity"], &pool["allocations"]], [48, 3, 200]);
    let trials = advice["check"].as_array().unwrap();
    let calls = |trial: &Value| {
        assert!(trial["error"].is_null() && trial["time_per_operation"].is_f64(), "{trial}");
        (trial["share_of_heap_calls"].as_f64().unwrap() * 1196.0).round()
    };
    assert_eq!(Vec::from_iter(trials.iter().map(calls)), [1196.0, 401.0, 5.0].repeat(2));
}

#[test]
fn a_cut_recording_without_frames_gets_a_note_and_no_ring() {
    let [text, said] = printed("cut", "# keel recording, version 1\na 1 8\na 7 12", "--advice");
    assert!(text.contains("operations: 1 ") && text.contains("marks no frame"), "{text}");
    assert!(
        said.starts_with("note: ") && said.contains(":3: the recording is cut short"),
        "{said}"
    );
}

#[test]
fn every_mode_exits_with_1_when_a_run_fails_and_still_gives_its_results() {
    let page = Path::new(env!("CARGO_TARGET_TMPDIR")).join("keel-replay-failing.html");
    let full = "out of memory at operation 1";
    for (args, shown, said) in [
        ("--only keel-tlsf,system", full, "1 of 2 contenders failed: keel-tlsf"),
        ("--only keel-tlsf --json -", full, "1 of 1 contenders failed"),
        ("--only no-allocator --threads", full, "1 of 1 contenders failed"),
        ("--only keel-tlsf,system --check", full, "1 of 2 contenders failed"),
        ("--report", "Report: ", "the heap refused 1 requests"),
    ] {
        let mut command = replay_of("failing", "a 0 2000000\n", "--rounds 1 --capacity 1");
        let command = command.args(args.split(' ')).args((args == "--report").then_some(&page));
        let Output { status, stdout, stderr } = command.output().unwrap();
        let [stdout, stderr] = [stdout, stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(status.code(), Some(1), "{args}");
        assert!(stdout.contains(shown) && stderr.contains(said), "{args}: {stdout}{stderr}");
    }
}

#[test]
#[cfg(unix)]
fn each_stage_shows_progress_on_a_terminal_and_none_in_a_pipe() {
    for (args, stages) in [
        (
            "--advice --rounds 1",
            &["reading the trace", "working out the advice", "replaying on"][..],
        ),
        ("--no-advice --rounds 1 --only system", &["replaying on system"]),
        ("--check --only system", &["checking system"]),
        ("--smallest-heap", &["sizing keel-heap"]),
    ] {
        let drawn = crate::terminal::progress_of(&mut replay_of("progress", &game(), args), "");
        assert!(stages.iter().all(|stage| drawn.contains(stage)), "{args}: {drawn:?}");
    }
}
