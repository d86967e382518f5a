//! No output overwrites an input or another output, whatever names they go by.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use keel_replay::outputs::check;

const TRACE: &str = "a 0 8\n";

/// A new directory that holds the file `trace` and the directory `sub`.
fn directory(name: &str) -> PathBuf {
    let dir = Path::new(env!("CARGO_TARGET_TMPDIR")).join("outputs").join(name);
    fs::remove_dir_all(&dir).ok();
    fs::create_dir_all(dir.join("sub")).unwrap();
    fs::write(dir.join("trace"), TRACE).unwrap();
    dir
}

/// Other names for `file` in `dir`. The file need not exist.
fn aliases(dir: &Path, file: &str) -> Vec<PathBuf> {
    let mut names = vec![dir.join(file), dir.join(".").join(file), dir.join("sub/..").join(file)];
    names.extend(fs::hard_link(dir.join(file), dir.join("hard")).map(|()| dir.join("hard")));
    #[cfg(unix)]
    for (target, link, name) in [(file, "soft", "soft".into()), (".", "up", format!("up/{file}"))] {
        std::os::unix::fs::symlink(target, dir.join(link)).unwrap();
        names.push(dir.join::<String>(name));
    }
    names
}

fn refusal(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert_eq!((output.status.code(), output.stdout.len()), (Some(1), 0), "{command:?}");
    String::from_utf8(output.stderr).unwrap()
}

fn replay(dir: &Path, trace: impl AsRef<Path>) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_keel-replay"));
    command.current_dir(dir).arg(trace.as_ref());
    command
}

#[test]
fn no_option_overwrites_the_trace_under_any_name() {
    let dir = directory("trace");
    for alias in aliases(&dir, "trace") {
        for option in ["--json", "--report"] {
            for [input, output] in [[Path::new("trace"), &alias], [&alias, Path::new("trace")]] {
                let said = refusal(replay(&dir, input).arg(option).arg(output));
                assert!(said.contains("would overwrite the trace"), "{said}");
            }
        }
    }
    let appended = File::options().append(true).open(dir.join("trace")).unwrap();
    let said = refusal(replay(&dir, "trace").args(["--json", "-"]).stdout(appended));
    assert!(said.contains("standard output would overwrite the trace"), "{said}");
    assert_eq!(fs::read_to_string(dir.join("trace")).unwrap(), TRACE);
}

#[test]
fn two_outputs_are_never_one_file_and_the_check_changes_nothing() {
    for (file, contents) in [("trace", Some(TRACE)), ("new", None)] {
        let dir = directory(&format!("twice-{file}"));
        for alias in aliases(&dir, file) {
            let error = check(&[], &[("--a", &alias), ("--b", &dir.join(file))]).unwrap_err();
            assert!(error.to_string().contains("would overwrite the output of --a"), "{error}");
            check(&[], &[("--a", &alias), ("--b", &dir.join("other"))]).unwrap();
            assert_eq!(fs::read_to_string(dir.join(file)).ok().as_deref(), contents);
            assert!(!dir.join("other").exists());
        }
    }
    let dir = directory("printed");
    let printed = File::create(dir.join("out")).unwrap();
    let said = refusal(replay(&dir, "trace").args(["--json", "out"]).stdout(printed));
    assert!(said.contains("would overwrite what is printed"), "{said}");
}

#[test]
fn an_output_that_cannot_be_written_is_refused_before_anything_is_played() {
    let dir = directory("unwritable");
    for file in ["no/out", "sub"] {
        let said = refusal(replay(&dir, "trace").args(["--json", file]));
        assert!(said.contains(&format!("cannot write {file}")), "{said}");
    }
}

#[test]
#[cfg(unix)]
fn a_device_may_be_named_any_number_of_times() {
    let null = Path::new("/dev/null");
    check(&[("the trace", null)], &[("--a", null), ("--b", null)]).unwrap();
}
