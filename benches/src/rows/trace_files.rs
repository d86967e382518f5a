//! Finds the recordings of real games that some rows play.
//!
//! They are those in the directory that `KEEL_TRACES` names. Without it, they are the whole
//! recordings if those lie beside the repository, and otherwise the ones that it ships.

use std::io;
use std::path::{Path, PathBuf};

use crate::board::{Row, Stop};

const VARIABLE: &str = "KEEL_TRACES";
/// From the repository's root.
const BESIDE: &str = "../shared/traces";
const SHIPPED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/traces");
/// Ends the name of a trace that is only a part of a recording.
const SAMPLE: &str = ".sample";

/// The files whose names start with `kind` and a hyphen, in order. There is at least one.
pub(super) fn find(kind: &str) -> Result<Vec<PathBuf>, Stop> {
    let advice = format!("set {VARIABLE} to a directory of {kind}-* traces");
    let beside = Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name(BESIDE);
    let directory = match std::env::var_os(VARIABLE).filter(|directory| !directory.is_empty()) {
        Some(directory) => directory.into(),
        None if list(&beside, kind).is_ok_and(|files| !files.is_empty()) => beside,
        None => SHIPPED.into(),
    };
    let name = directory.display();
    match list(&directory, kind) {
        Err(error) => Err(Stop::Failed(format!("cannot read {name}: {error}; {advice}"))),
        Ok(files) if files.is_empty() => {
            Err(Stop::Lacks(format!("{name} has no {kind} traces; {advice}")))
        }
        Ok(files) => Ok(files),
    }
}

/// Every trace that a row may read, and the shipped ones even while others stand in for them.
pub(super) fn all() -> Vec<PathBuf> {
    let of_kind = |kind| [find(kind).ok(), list(Path::new(SHIPPED), kind).ok()];
    ["game", "streaming"].into_iter().flat_map(of_kind).flatten().flatten().collect()
}

fn list(directory: &Path, kind: &str) -> io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in directory.read_dir()? {
        let entry = entry?;
        if entry.file_name().as_encoded_bytes().starts_with(format!("{kind}-").as_bytes()) {
            files.push(entry.path());
        }
    }
    files.sort();
    Ok(files)
}

/// The file's name without the extensions of a trace. A sample's name still says that it is one.
pub(super) fn name(file: &Path) -> String {
    let name = file.file_name().unwrap_or_default().display().to_string();
    name.trim_end_matches(".gz").trim_end_matches(".trace").to_owned()
}

/// `row`, marked as coming from samples if any of `files` is one.
pub(super) fn mark_samples(mut row: Row, files: &[PathBuf]) -> Row {
    row.is_sampled = files.iter().any(|file| name(file).ends_with(SAMPLE));
    row
}

#[cfg(test)]
#[cfg(not(miri))]
mod tests {
    use keel_replay::trace::Reader;

    use super::*;

    #[test]
    fn the_shipped_traces_are_readable_small_and_as_their_page_says() {
        let page = include_str!("../../traces/README.md");
        let files = ["game", "streaming"].map(|kind| list(Path::new(SHIPPED), kind).unwrap());
        assert_eq!(files.each_ref().map(Vec::len), [3, 2]);
        let mut bytes = 0;
        for file in files.iter().flatten() {
            // Reading them to the end would take seconds.
            assert!(Reader::open(file).unwrap().take(100).all(|event| event.is_ok()));
            let name = name(file);
            let part = if name.ends_with(SAMPLE) { "The first" } else { "All" };
            assert!(page.contains(&format!("| `{name}` | {part} ")), "{name}");
            bytes += file.metadata().unwrap().len();
        }
        assert!(bytes < 3 << 20, "{bytes}");
    }
}
