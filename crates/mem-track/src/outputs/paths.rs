//! Which files the environment asks for.
//!
//! A child process inherits the variables. So a process lists the paths that it has taken in one
//! more variable, and a child that is given one of those puts its own ID into the name. A process that
//! replaces itself with another program, as a script that starts a game does, keeps its paths.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::process::BeforeMain;

pub(super) const VARIABLES: [&str; 3] = ["KEEL_REPORT", "KEEL_PROFILE", "KEEL_RECORD"];
const TAKEN: &str = "KEEL_FILES_TAKEN";

pub(crate) fn any_is_asked_for() -> bool {
    VARIABLES.iter().any(|name| env::var_os(name).is_some())
}

/// The path for each of [`VARIABLES`].
pub(super) fn take(process: &BeforeMain) -> [Option<PathBuf>; 3] {
    let mut taken = env::var_os(TAKEN).unwrap_or_default().to_string_lossy().into_owned();
    let (id, program) = (std::process::id(), env::current_exe().unwrap_or_default());
    let paths = VARIABLES.map(|name| {
        let path = PathBuf::from(env::var_os(name).filter(|path| !path.is_empty())?);
        // A device or a pipe has no contents to lose, and no place for a file beside it.
        let is_file = path.metadata().map_or(true, |found| found.is_file());
        Some(if is_file { claim(&mut taken, (id, &program), name, path) } else { path })
    });
    process.set_variable(TAKEN, taken.as_ref());
    paths
}

/// Adds a line to `taken` for `path`, or for the first free one that has the process's ID put into it.
///
/// A path is free if this process took it as another program. If it did so as the same, that may have
/// been another build of Keel in it, such as the preloaded `malloc`.
fn claim(
    taken: &mut String,
    (id, program): (u32, &Path),
    name: &str,
    mut path: PathBuf,
) -> PathBuf {
    let (process, program) = (format!("{id} "), format!("{program:?}"));
    loop {
        let what = format!(" {name}={path:?}");
        let taker = taken.lines().rev().find_map(|line| line.strip_suffix(&what));
        if taker.is_none_or(|taker| taker.strip_prefix(&process).is_some_and(|it| it != program)) {
            *taken += &format!("{process}{program}{what}\n");
            return path;
        }
        path = with_id(&path, id);
    }
}

fn with_id(path: &Path, id: u32) -> PathBuf {
    let mut extension = OsString::from(id.to_string());
    path.extension().inspect(|last| extension.extend([".".as_ref(), *last]));
    path.with_extension(extension)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_process_that_has_become_another_program_gets_a_path_again() {
        let mut taken = String::new();
        for (id, program, expected) in [
            (1, "sh", "a.html"),
            (1, "game", "a.html"),
            (1, "game", "a.1.html"),
            (12, "game", "a.12.html"),
            (12, "game", "a.12.12.html"),
        ] {
            let path = claim(&mut taken, (id, program.as_ref()), "REPORT", "a.html".into());
            assert_eq!(path, Path::new(expected));
        }
    }

    #[test]
    fn a_childs_id_goes_before_the_last_extension() {
        for (path, expected) in [("a/b.html", "a/b.7.html"), ("a.d/b", "a.d/b.7")] {
            assert_eq!(with_id(Path::new(path), 7), Path::new(expected));
        }
    }
}
