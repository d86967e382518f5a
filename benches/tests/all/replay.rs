//! The `replay` program, run as a user runs it.

use std::fmt::Write;
use std::path::Path;
use std::process::{Command, Output};

use benches::replay::CONTENDERS;
use keel_replay::replay::Contender;
use serde_json::Value;

fn not_run(contender: &Contender) -> String {
    format!("not run: {}", keel_replay::allocators::why_left_out(contender.name))
}

fn replay() -> Command {
    Command::new(env!("CARGO_BIN_EXE_replay"))
}

fn replay_of(name: &str, trace: &str, args: &str) -> Command {
    let file = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    std::fs::write(&file, trace).unwrap();
    let mut command = replay();
    // The advice has no peers, and is tested with `keel-replay`.
    command.arg(file).arg("--no-advice").args(args.split_whitespace());
    command
}

/// What a run printed. It must succeed, and show no progress in a pipe.
fn printed(command: &mut Command) -> String {
    let Output { status, stdout, stderr } = command.output().unwrap();
    let (stdout, stderr) = (String::from_utf8(stdout).unwrap(), String::from_utf8(stderr).unwrap());
    assert!(status.success() && stderr.is_empty(), "{status}\n{stdout}{stderr}");
    stdout
}

/// What a run printed. It must end with status 1.
fn printed_by_failure(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert_eq!(output.status.code(), Some(1), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

fn json_of(name: &str, trace: &str, args: &str) -> Value {
    serde_json::from_str(&printed(replay_of(name, trace, args).args(["--json", "-"]))).unwrap()
}

fn assert_all_ok(command: &mut Command) {
    let on_threads = command.get_args().any(|arg| arg == "--threads");
    let checked = |one: &&Contender| one.keeps_contents && (one.serves_threads || !on_threads);
    let expected = CONTENDERS.iter().filter(checked).map(|contender| {
        let verdict = if contender.is_built { "ok".into() } else { not_run(contender) };
        format!("{}: {verdict}\n", contender.name)
    });
    assert_eq!(printed(command), String::from_iter(expected));
}

#[test]
fn the_repositorys_trace_is_the_default_and_passes_the_check() {
    assert_all_ok(replay().arg("--check"));
}

#[test]
fn a_random_trace_keeps_contents_zeroing_and_alignment_on_every_contender() {
    let (mut rng, mut live, mut trace) = (benches::board::rng(), [false; 64], String::new());
    for _ in 0..20_000 {
        let (id, bits) = (rng.usize(..live.len()), rng.u32(..15));
        let (size, align) = (rng.u32(..1 << bits), 1 << rng.u32(..14));
        let line = match (live[id], rng.u8(..)) {
            (_, 0) => "n".into(),
            (_, 1..8) => format!("t {}", rng.u64(..10) << 40),
            (false, ..128) => format!("a {id} {size}"),
            (false, _) => format!("{} {id} {size} {align}", if rng.bool() { 'a' } else { 'z' }),
            (true, ..128) => format!("r {id} {size}"),
            (true, _) => format!("f {id}"),
        };
        live[id] ^= line.starts_with(['a', 'z', 'f']);
        writeln!(trace, "{line}").unwrap();
    }
    assert_all_ok(&mut replay_of("random", &trace, "--check"));
    assert_all_ok(&mut replay_of("random", &trace, "--check --threads"));
}

#[test]
fn a_fault_on_another_thread_names_its_operation_and_ends_the_run() {
    let trace = "t 5\na 0 8\nt 6\na 1 8\nn\nt 7\nr 0 2000000\nt 5\nf 1\n";
    let args = "--threads --rounds 1 --capacity 1 --only no-allocator --json -";
    let report = printed_by_failure(&mut replay_of("fault", trace, args));
    let report: Value = serde_json::from_str(&report).unwrap();
    let full = "out of memory at operation 3 (frame 2): resize to 2000000 bytes aligned to 8";
    assert_eq!(report["contenders"][0]["error"], full);
}

#[test]
fn an_allocator_for_one_thread_is_refused_on_threads() {
    let output = replay_of("refused", "a 0 8", "--threads --only system,talc").output().unwrap();
    assert_eq!((output.status.code(), output.stdout.len()), (Some(1), 0));
    assert!(String::from_utf8_lossy(&output.stderr).contains("talc serves one thread only"));
}

#[test]
fn frames_that_end_on_any_thread_are_timed_and_the_worst_operation_can_be_skipped() {
    let trace = "a 0 8\nn\nt 1\nf 0\nt 2\nn\nt 0\na 0 8\nt 3\n";
    let args = "--threads --rounds 2 --no-worst-op --only keel-global,system";
    let report = json_of("relayed", trace, args);
    let keel = &report["contenders"][0];
    assert_eq!((&report["on_threads"], &keel["worst_operation"]), (&true.into(), &Value::Null));
    assert!(keel["ratios"]["worst_frame"]["ratio"].is_f64(), "{keel}");
}

/// glibc gives each thread an arena, and a block that is freed stays in its own.
#[test]
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn the_allocator_sees_the_recorded_threads() {
    let mut trace = String::new();
    for thread in 0..4 {
        writeln!(trace, "t {thread}").unwrap();
        (0..=2000).for_each(|id| writeln!(trace, "a {} 4000", id + thread * 10_000).unwrap());
        (0..2000).for_each(|id| writeln!(trace, "f {}", id + thread * 10_000).unwrap());
    }
    let [as_one, on_threads] = ["", "--threads"].map(|way| {
        let report = json_of("arenas", &trace, &format!("{way} --rounds 1 --only system"));
        report["contenders"][0]["peak_bytes"].as_f64().unwrap()
    });
    assert!(on_threads > 2.0 * as_one, "{as_one} and {on_threads} bytes");
}

#[test]
fn every_contender_gets_every_figure_and_only_keel_gets_ratios() {
    let report = json_of("figures", "a 0 8\nn\nz 1 99\nf 1\nn\n", "--rounds 2");
    let rows = report["contenders"].as_array().unwrap();
    assert_eq!(rows.len(), CONTENDERS.len());
    for (row, contender) in rows.iter().zip(CONTENDERS) {
        if !contender.is_built {
            assert_eq!((&row["error"], &row["rounds"]), (&not_run(contender).into(), &Value::Null));
            continue;
        }
        assert_eq!(row["rounds"].as_array().unwrap().len(), 2);
        for figure in ["worst_operation", "worst_frame"] {
            let raw = row[format!("{figure}_raw")].as_f64().unwrap();
            assert!(row[figure].as_f64().unwrap() <= raw, "{row}");
        }
        assert_eq!(row["ratios"]["time_per_operation"]["ratio"].is_f64(), row["role"] == "keel");
    }
}

#[test]
fn only_blocks_freed_within_a_frame_that_has_room_are_frame_memory() {
    let trace = "a 0 8\na 1 700000\nf 1\na 1 700000\nf 1\nn\nf 0\na 1 700000\nf 1\nn\na 2 8\nf 2";
    let report = json_of("lifetimes", trace, "--rounds 1 --frame-budget 1 --only keel-frame+tlsf");
    assert_eq!(report["frame_share"], 2.0 / 5.0);
    assert_eq!(report["contenders"][0]["error"], Value::Null);
}

#[test]
#[cfg(any(target_os = "linux", target_os = "macos", windows))]
fn peak_memory_counts_the_blocks_and_not_the_trace() {
    let peak = |name, trace: &str| {
        let report = json_of(name, trace, "--rounds 1 --only keel-tlsf");
        report["contenders"][0]["peak_bytes"].as_f64().unwrap() / f64::from(1 << 20)
    };
    let (large, long) =
        (peak("large", "a 0 33554432\nf 0"), peak("long", &"a 0 8\nf 0\n".repeat(300_000)));
    // The sanitizers' shadow memory is resident too, so the large block has no upper bound.
    assert!(large > 30.0 && long < 6.0, "{large} and {long} MiB");
}

#[test]
fn a_contender_that_runs_out_gets_a_row_with_the_operation() {
    let args = "--rounds 1 --capacity 1 --only keel-tlsf,talc,rlsf,system";
    let table = printed_by_failure(&mut replay_of("full", "a 0 8\nn\nr 0 2000000\n", args));
    let full = "out of memory at operation 2 (frame 2): resize to 2000000 bytes aligned to 8";
    assert_eq!(table.matches(full).count(), 3, "{table}");
    assert!(table.lines().any(|row| row.starts_with("system") && row.contains("under 2 frames")));
    let check = replay_of("full", "a 0 2000000\n", args).arg("--check").output().unwrap();
    assert_eq!(check.status.code(), Some(1));
}

/// Fills 4 MiB, frees every other block, waits, and asks for the free bytes in one piece.
fn comb() -> String {
    let fill = (0..64).map(|id| format!("a {id} 65536\n"));
    let free = (0..64).step_by(2).map(|id| format!("f {id}\n"));
    String::from_iter(fill.chain(free)) + &"n\n".repeat(100) + "a 0 2097152\nr 1 16\nn\n"
}

#[test]
fn the_relocating_heap_fits_only_if_it_has_a_budget_and_keeps_contents() {
    let args = "--check --capacity 4 --only keel-heap";
    assert_eq!(printed(&mut replay_of("comb", &comb(), args)), "keel-heap: ok\n");
    let still = replay_of("comb", &comb(), args).args(["--step-budget", "0"]).output().unwrap();
    assert!(String::from_utf8_lossy(&still.stdout).contains("out of memory"), "{still:?}");
}

#[test]
fn the_smallest_heap_is_the_peak_only_where_blocks_move() {
    let size = |table: &str, name: &str| -> f64 {
        let row = table.lines().find_map(|row| row.strip_prefix(name)?.strip_prefix("  "));
        row.unwrap().split_whitespace().next().unwrap().parse().unwrap()
    };
    let table = printed(&mut replay_of("smallest", &comb(), "--smallest-heap"));
    assert_eq!(size(&table, "keel-heap"), 4.0, "{table}");
    for peer in ["offset-allocator", "rlsf", "talc"] {
        assert!((6.0..6.5).contains(&size(&table, peer)), "{table}");
    }
    let still = printed(&mut replay_of("smallest", &comb(), "--smallest-heap --step-budget 0"));
    assert!(size(&still, "keel-heap") > 5.9, "{still}");
}

#[test]
fn a_broken_trace_fails_with_its_file_line_and_cause() {
    let output = replay_of("broken", "a 0 8\nf 1\n", "").output().unwrap();
    assert_eq!((output.status.code(), output.stdout.len()), (Some(1), 0));
    assert!(String::from_utf8_lossy(&output.stderr).contains("broken:2: ID 1 is not live"));
}

#[test]
fn a_closed_pipe_is_no_error() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    printed(replay_of("piped", "a 0 8", "--rounds 1 --only system").stdout(writer));
}

#[test]
fn the_output_is_short_and_ends_in_one_table_that_names_each_missing_peer() {
    let trace = Path::new(env!("CARGO_TARGET_TMPDIR")).join("short");
    std::fs::write(&trace, "a 0 8\nf 0\nn\n".repeat(3)).unwrap();
    let mut command = replay();
    command.arg(trace).args(["--rounds", "1", "--no-worst-op"]);
    let text = printed(command.env("KEEL_WITHOUT_SNMALLOC", "install CMake"));
    let (above, table) = text.rsplit_once("\n\n").unwrap();
    assert!(above.contains("FrameRing::<1>::with_capacity(8)") && above.lines().count() < 30);
    let rows = Vec::from_iter(table.lines().skip(1).filter(|row| !row.starts_with("  ratio")));
    assert_eq!((rows.len(), text.matches("time/op").count()), (CONTENDERS.len(), 1), "{text}");
    assert_eq!(table.contains("not run: install CMake"), !cfg!(feature = "snmalloc"), "{text}");
}

#[test]
#[cfg(not(feature = "snmalloc"))]
fn asking_only_for_a_peer_that_is_missing_fails() {
    let text = printed_by_failure(&mut replay_of("missing", "a 0 8", "--only snmalloc"));
    assert!(text.contains("not run: it needs the `snmalloc` feature"), "{text}");
}
