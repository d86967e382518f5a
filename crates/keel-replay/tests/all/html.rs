//! `--report`, as a user runs it.

use std::fs;
use std::path::Path;
use std::process::Command;

/// The page, or what the program said.
fn report(name: &str, trace: &str, page: &str) -> Result<String, String> {
    let dir = Path::new(env!("CARGO_TARGET_TMPDIR")).join("html").join(name);
    fs::create_dir_all(&dir).unwrap();
    fs::write(dir.join("trace"), trace).unwrap();
    let mut program = Command::new(env!("CARGO_BIN_EXE_keel-replay"));
    let output = program.current_dir(&dir).args(["trace", "--report", page]).output().unwrap();
    assert_eq!(fs::read_to_string(dir.join("trace")).unwrap(), trace);
    if !output.status.success() {
        return Err(String::from_utf8(output.stderr).unwrap());
    }
    assert_eq!((output.stdout, output.stderr), (format!("Report: {page}\n").into(), vec![]));
    Ok(fs::read_to_string(dir.join(page)).unwrap())
}

#[test]
fn memory_is_split_by_tag_or_else_by_thread_or_else_by_size() {
    for (name, trace, expected) in [
        ("tag", "# tag ui\na 1 10\nt 7\n# tag net\nr 1 30\nn\n", r#""ui","peak":30,"live":30,"#),
        ("thread", "a 1 5\nt 7\na 2 20\nt 0\nf 2\nn\n", r#""thread 7","peak":20,"live":0,"#),
        ("size", "a 1 64\na 2 65\nn\n", r#""up to 64 B","peak":64,"#),
    ] {
        let page = report(name, trace, "page.html").unwrap();
        assert!(page.contains(expected) && page.contains(r#""maps":[{"#), "{name}");
    }
}

#[test]
fn no_operation_is_lost_for_want_of_a_frame_mark() {
    let unmarked = report("unmarked", "a 1 8\na 2 8\nf 1\n", "page.html").unwrap();
    assert!(unmarked.contains("It marks no frames") && unmarked.contains(r#""frames":3,"#));
    assert!(report("tail", "a 1 8\nn\nf 1\n", "page.html").unwrap().contains(r#""frames":2,"#));
}

#[test]
fn a_broken_trace_or_a_bad_destination_is_named() {
    assert!(report("broken", "a 1 8\nf 2\n", "page.html").unwrap_err().contains("trace:2"));
    assert!(report("nowhere", "a 1 8\n", "no/page").unwrap_err().contains("cannot write no/page"));
    assert!(report("itself", "a 1 8\n", "./trace").unwrap_err().contains("overwrite the trace"));
}
