//! Samples, guards over all threads, and the files that the environment asks for. These belong to a
//! whole process, so each test plays a role in a child.
#![cfg(not(any(miri, target_family = "wasm")))]

use std::hint::black_box;
use std::io::Read;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::{self, Command, Output};
use std::time::Instant;
use std::{env, fs, panic, thread};

use engine_facade::{
    Engine, FrameLimit, Limit, Mark, NoAlloc, Report, Sites, Tag, allow_alloc, end_frame,
    live_samples, set_sample_interval, write_files,
};

use crate::block;

const ROLE: &str = "KEEL_SITES_ROLE";
const FILES: [(&str, &str); 3] =
    [("KEEL_REPORT", "out.html"), ("KEEL_PROFILE", "out.pb"), ("KEEL_RECORD", "out.trace")];

fn child(role: &str) -> Command {
    let mut child = Command::new(env::current_exe().unwrap());
    child.args(["--exact", "sites::play_a_role", "--ignored", "--nocapture"]).env(ROLE, role);
    child.env("RUST_BACKTRACE", "0");
    child
}

#[track_caller]
fn passes(command: &mut Command) -> Output {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    output
}

/// A child that is asked for all three files, and the empty folder for them.
fn asked(role: &str) -> (Command, PathBuf) {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("files-{role}"));
    let _ = fs::remove_dir_all(&folder);
    fs::create_dir_all(&folder).unwrap();
    let mut child = child(role);
    child.envs(FILES.map(|(variable, name)| (variable, folder.join(name))));
    (child, folder)
}

#[test]
#[ignore = "the other tests run it as their child"]
fn play_a_role() {
    let Ok(role) = env::var(ROLE) else { return };
    match &*role {
        "estimates" => estimate(),
        "guards" => guard(),
        "paces" => compare_paces(),
        "quiet" => {}
        _ => hold_and_end(&role),
    }
}

fn estimate() {
    /// Each kind's size, its blocks in a round, and how many of those are kept.
    const KINDS: [(usize, usize, usize); 3] = [(200, 10, 0), (1000, 3, 2), (2500, 1, 1)];
    const ROUNDS: usize = 1500;
    let tags = ["small", "middling", "large"].map(Tag::new);
    set_sample_interval(NonZeroUsize::new(3000));
    let (before, mark) = (Sites::now(), Mark::now());
    let work = move || {
        let mut kept = Vec::with_capacity(3 * ROUNDS);
        for ((size, count, keeps), tag) in KINDS.into_iter().zip(tags).cycle().take(3 * ROUNDS) {
            for number in 0..count {
                let new = tag.scope(|| block(size));
                kept.extend((number < keeps).then_some(new));
            }
        }
        kept
    };
    let kept = [(); 2].map(|()| thread::spawn(work).join().unwrap());
    let grown = Sites::now().since(&before);
    for ((size, count, keeps), tag) in KINDS.into_iter().zip(tags) {
        let site = grown.iter().find(|site| site.tag == tag).unwrap();
        let is_near = |found: u64, each: usize| {
            found.abs_diff((2 * ROUNDS * each) as u64) <= (2 * ROUNDS * each / 10) as u64
        };
        assert!(is_near(site.allocations, count) && is_near(site.bytes, count * size), "{site:?}");
        assert!(is_near(site.live_bytes as u64, keeps * size), "{site:?}");
        // The tags' own counts stay exact.
        assert_eq!(tag.usage().live, 2 * ROUNDS * keeps * size);
    }
    drop(kept);
    assert!(Sites::now().iter().all(|site| !tags.contains(&site.tag) || site.live_bytes == 0));

    // A resize that is refused keeps its sample, and one that succeeds moves it.
    let sizes =
        || Vec::from_iter(live_samples(mark).iter().filter(|s| s.tag == tags[0]).map(|s| s.size));
    let mut resized = tags[0].scope(|| block(5000));
    tags[0].set_budget(Some(Limit::Fail(9000)));
    assert!(resized.try_reserve_exact(10_000).is_err());
    assert_eq!(sizes(), [5000]);
    resized.reserve_exact(8000);
    assert_eq!((sizes(), tags[0].usage().live), (vec![8000], 8000));
}

#[test]
fn estimates_from_other_threads_lie_within_a_tenth_and_follow_frees_and_resizes() {
    passes(&mut child("estimates"));
}

fn compare_paces() {
    let samples_and_seconds = |name: &str| {
        let (tag, began) = (Tag::new(name), Instant::now());
        let work = move || tag.scope(|| (0..20_000).for_each(|_| drop(block(512))));
        thread::spawn(work).join().unwrap();
        let samples = Sites::now().iter().filter(|it| it.tag == tag).map(|it| it.samples).sum();
        (samples, began.elapsed().as_secs())
    };
    let report = Report::begin("paces");
    let (reported, _): (u64, _) = samples_and_seconds("reported");
    drop(report);
    let (plain, seconds) = samples_and_seconds("plain");
    // A burst gives `burst * ln(bytes / burst / 1024)` samples, which is 323 and 184 here.
    assert!(reported > 280 && plain < 230 + 16 * seconds, "{reported} and {plain}");
}

#[test]
fn a_busy_thread_takes_few_samples_and_more_only_while_there_is_a_report() {
    passes(&mut child("paces"));
}

fn guard() {
    const LINE: u32 = line!() + 2;
    let on_worker =
        || thread::spawn(|| (0..7).for_each(|_| drop(black_box(Box::new([0u8; 1000])))));
    let guard = NoAlloc::on_all_threads();
    for _ in 0..3 {
        allow_alloc(|| (block(1 << 20), on_worker().join().unwrap()));
        end_frame(|_| ());
    }
    let calls = guard.end().unwrap();
    assert!(calls.bytes < 1 << 20, "{calls}");
    let site = calls.sites.iter().find(|site| site.line == Some(LINE)).unwrap();
    assert_eq!((site.calls, site.bytes), (2 * 21, 21_000), "{calls}");

    let mut frames = 0;
    let third_is_heavy = move || {
        frames += 1;
        allow_alloc(|| (frames == 3).then(|| on_worker().join().unwrap()));
    };
    FrameLimit::new().on_this_thread().assert_frames(5, third_is_heavy);
    FrameLimit::new().allocations(2).bytes(9).on_this_thread().assert_frames(5, || drop(block(9)));
    let failure = |limit: FrameLimit| {
        let failed = panic::catch_unwind(|| limit.assert_frames(5, third_is_heavy));
        *failed.unwrap_err().downcast::<String>().unwrap()
    };
    // The test harness has a thread too, which may still be starting this one.
    let message = failure(FrameLimit::new().bytes(6999));
    assert!(
        message.starts_with("expected at most 6999 bytes a frame, but frame 3 had"),
        "{message}"
    );
    let is_named =
        |line: &str| line.trim().starts_with("7        7000") && line.contains("sites.rs");
    assert!(message.lines().any(is_named), "{message}");
    let over = || {
        FrameLimit::new()
            .allocations(1)
            .on_this_thread()
            .assert_frames(1, || drop([block(1), block(1)]));
    };
    assert!(panic::catch_unwind(over).is_err());
}

#[test]
fn a_guard_and_a_frame_limit_name_the_lines_of_other_threads() {
    passes(&mut child("guards"));
}

#[inline(never)]
fn hoard() -> Vec<u8> {
    Tag::new("hoard").scope(|| black_box(Vec::with_capacity(3 << 20)))
}

fn hold_and_end(role: &str) {
    let _held = thread::spawn(hoard).join().unwrap();
    match role {
        "engine" => {
            let mut engine = Engine::builder().start().unwrap();
            (0..5).for_each(|_| engine.run_frame());
        }
        "parent" => {
            (0..3).for_each(|_| end_frame(|_| ()));
            write_files().unwrap();
            passes(child("quiet").env_remove("KEEL_PROFILE"));
            process::abort();
        }
        "panic" => {
            let _ = panic::catch_unwind(|| panic!("planted"));
            process::abort();
        }
        _ => {}
    }
    process::exit(0);
}

/// Checks that all three files have the hoard, and gives how many frames the trace has.
fn check_files(folder: &Path) -> usize {
    let [report, profile, trace] = FILES.map(|(_, name)| fs::read(folder.join(name)).unwrap());
    let (report, trace) = (String::from_utf8(report).unwrap(), String::from_utf8(trace).unwrap());
    assert!(report.contains("\"hoard\"") && report.trim_end().ends_with("</html>"));
    assert!(trace.contains("# tag hoard\n"));
    let mut unpacked = Vec::new();
    flate2::read::GzDecoder::new(&profile[..]).read_to_end(&mut unpacked).unwrap();
    assert!(String::from_utf8_lossy(&unpacked).contains("sites::hoard"));
    trace.lines().filter(|&line| line == "n").count()
}

#[test]
#[cfg_attr(windows, ignore = "there `process::exit` runs no handler")]
fn the_files_are_written_at_exit_with_an_engine_and_with_no_frames() {
    for (role, frames) in [("engine", 5), ("frameless", 0)] {
        let (mut child, folder) = asked(role);
        assert_eq!(passes(&mut child).stderr, b"");
        assert_eq!(check_files(&folder), frames);
    }
}

#[test]
fn the_files_are_written_after_a_panic() {
    let (mut child, folder) = asked("panic");
    assert!(!child.output().unwrap().status.success());
    check_files(&folder);
}

#[test]
fn the_files_are_written_on_request_and_a_child_has_its_own() {
    let (mut child, folder) = asked("parent");
    assert!(!child.output().unwrap().status.success());
    assert_eq!(check_files(&folder), 3);
    assert_eq!(fs::read_dir(folder).unwrap().count(), 5);
}

#[test]
fn a_path_that_cannot_be_written_gets_one_line_and_the_program_runs_on() {
    let paths = FILES.map(|(variable, name)| (variable, Path::new("no/such/folder").join(name)));
    let said = String::from_utf8(passes(child("quiet").envs(paths)).stderr).unwrap();
    assert_eq!(said.lines().count(), FILES.len(), "{said}");
    for (line, (variable, name)) in said.lines().zip(FILES) {
        assert!(
            line.starts_with(&format!("warning: {variable}: ")) && line.contains(name),
            "{line}"
        );
    }
}

#[test]
#[ignore = "needs Go, whose `go tool pprof` is Google's pprof"]
fn googles_pprof_reads_the_profile() {
    let (mut child, folder) = asked("pprof");
    passes(&mut child);
    let read = |options: &[&str]| {
        let mut pprof = Command::new("go");
        pprof.args(["tool", "pprof"]).args(options).arg(folder.join("out.pb"));
        String::from_utf8(passes(&mut pprof).stdout).unwrap()
    };
    let top = read(&["-top", "-lines", "-unit=B", "-tagfocus=tag=hoard"]);
    let first = top.lines().skip_while(|line| !line.contains("flat%")).nth(1).unwrap();
    assert!(top.contains("Type: inuse_space") && first.trim().starts_with("3145728B"), "{top}");
    assert!(first.contains("sites::hoard") && first.contains("sites.rs:"), "{top}");
}
