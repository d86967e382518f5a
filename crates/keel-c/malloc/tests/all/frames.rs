//! The frames of a game that knows nothing of Keel, and the files about it.

use std::fs;
use std::io::Read;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::sync::LazyLock;

use flate2::read::GzDecoder;

use crate::support::{compile, folder, on_keel, output_of, passes};

static BUILT: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = folder("frames");
    compile(&folder, "graphics.c", "libgraphics.so", &[]);
    compile(&folder, "game.cpp", "game", &["-lgraphics"]);
    folder
});

fn count(trace: &str, is_wanted: impl Fn(&str) -> bool) -> usize {
    trace.lines().filter(|line| is_wanted(line)).count()
}

/// Its frames, and the blocks that `game.cpp` leaks.
fn frames_and_leaks(trace: PathBuf) -> [usize; 2] {
    let trace = fs::read_to_string(trace).unwrap();
    let is_leak = |line: &str| line.starts_with("a ") && line.split(' ').nth(2) == Some("70001");
    [count(&trace, |line| line == "n"), count(&trace, is_leak)]
}

#[test]
fn each_swap_is_one_frame_and_the_files_name_the_line_that_allocates() {
    let folder = folder("game files");
    let mut game = on_keel(BUILT.join("game"));
    passes(game.current_dir(&folder));
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);

    passes(game.envs([
        ("KEEL_REPORT", "a.html"),
        ("KEEL_PROFILE", "a.gz"),
        ("KEEL_RECORD", "a.trace"),
    ]));
    assert_eq!(frames_and_leaks(folder.join("a.trace")), [70, 10]);
    let mut profile = Vec::new();
    GzDecoder::new(&fs::read(folder.join("a.gz")).unwrap()[..]).read_to_end(&mut profile).unwrap();
    assert!(String::from_utf8_lossy(&profile).contains("game::spawn_particles()"));
    let report = fs::read_to_string(folder.join("a.html")).unwrap();
    for wanted in ["\"frames\":70,", "game::spawn_particles()", "programs/game.cpp:13"] {
        assert!(report.contains(wanted), "the report lacks {wanted}");
    }
    for keels in ["operators.rs", "within_malloc.rs"] {
        assert!(!report.contains(keels), "the report blames {keels}");
    }
}

#[test]
fn a_plugin_with_a_graphics_library_of_its_own_has_frames_too() {
    let plugin = compile(&BUILT, "game.cpp", "game.so", &["-lgraphics"]);
    let mut host = on_keel(compile(&BUILT, "host.c", "host", &[]));
    passes(host.arg(plugin).env("KEEL_RECORD", BUILT.join("plugin.trace")));
    assert_eq!(frames_and_leaks(BUILT.join("plugin.trace")), [70, 10]);
}

#[test]
fn a_child_writes_files_of_its_own_and_a_script_that_becomes_the_game_keeps_the_name() {
    for shell in ["sh", "bash"] {
        let folder = folder(&format!("script in {shell}"));
        let mut script = on_keel(shell);
        script
            .args(["-c", "exec 3>notes; \"$0\"; (\"$0\"; :); exec \"$0\""])
            .arg(BUILT.join("game"));
        assert_eq!(
            output_of(script.env("KEEL_RECORD", "a.trace").current_dir(&folder)),
            b"ok\nok\nok\n"
        );
        assert_eq!(fs::read(folder.join("notes")).unwrap(), b"");
        let files = fs::read_dir(&folder).unwrap().map(|file| file.unwrap().path());
        let traces = Vec::from_iter(files.filter(|path| !path.ends_with("notes")));
        assert!(traces.contains(&folder.join("a.trace")), "{traces:?}");
        assert_eq!(Vec::from_iter(traces.into_iter().map(frames_and_leaks)), [[70, 10]; 3]);
    }
}

#[test]
fn a_program_that_ends_without_exit_has_its_files_and_its_own_status() {
    let folder = folder("endings");
    let program = compile(&folder, "endings.c", "endings", &[]);
    for (way, code, signal) in [
        ("_exit", Some(3), None),
        ("_Exit", Some(3), None),
        ("quick_exit", Some(3), None),
        ("pthread_exit", Some(0), None),
        ("default", None, Some(libc::SIGTERM)),
        ("handled", None, Some(libc::SIGINT)),
    ] {
        let mut command = on_keel(&program);
        // A report takes a second to write.
        let has_report = ["pthread_exit", "default"].contains(&way);
        command.env("KEEL_RECORD", "a.trace").envs(has_report.then_some(("KEEL_REPORT", "a.html")));
        let output = command.arg(way).current_dir(&folder).output().unwrap();
        assert_eq!((output.status.code(), output.status.signal()), (code, signal), "{output:?}");
        let read = |name| fs::read_to_string(folder.join(name)).unwrap();
        if has_report {
            let report = read("a.html");
            let caller = if way == "pthread_exit" { "endings+0x" } else { "load_level" };
            assert!(report.contains(&format!("\"lines\":[[\"{caller}")), "{way}");
            assert!(!report.contains("out_of_the_way"), "the report counts Keel's own blocks");
        }
        assert!(read("a.trace").contains(" 9000001\n"), "{way}");
    }
}

#[test]
fn a_game_that_has_glibc_ahead_of_the_library_still_runs() {
    passes(on_keel(BUILT.join("game")).env("LD_PRELOAD", "libc.so.6 libkeel_malloc.so"));
}

#[test]
fn a_program_with_no_graphics_library_finds_no_swap_function() {
    passes(&mut on_keel(compile(&folder("probe"), "probe.c", "probe", &[])));
}
