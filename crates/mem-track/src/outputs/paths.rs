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
    let paths = VARIABLES.map(|name| {
        let path = PathBuf::from(env::var_os(name).filter(|path| !path.is_empty())?);
        let (claim, own_id) = (format!(" {name}={path:?}"), std::process::id().to_string());
        let taker = taken.lines().find_map(|line| line.strip_suffix(&claim));
        let is_inherited = taker.is_some_and(|id| id != own_id);
        if taker.is_none() {
            taken += &format!("{own_id}{claim}\n");
        }
        // A device or a pipe has no contents to lose, and no place for a file beside it.
        let is_file = path.metadata().map_or(true, |found| found.is_file());
        Some(if is_inherited && is_file { with_id(&path, std::process::id()) } else { path })
    });
    process.set_variable(TAKEN, taken.as_ref());
    paths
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
    fn a_childs_id_goes_before_the_last_extension() {
        for (path, expected) in [("a/b.html", "a/b.7.html"), ("a.d/b", "a.d/b.7")] {
            assert_eq!(with_id(Path::new(path), 7), Path::new(expected));
        }
    }
}
