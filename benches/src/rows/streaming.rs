//! `streaming-waste` and `streaming-copies`: the smallest heap in which a game's assets stream.
//!
//! The traces are the `streaming-*` files in the directory that `KEEL_TRACES` names.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use crate::board::{Case, Row, Sampled, Unit};
use crate::replay::{Entrant, Smallest, Workload};
use crate::trace::Reader;

const VARIABLE: &str = "KEEL_TRACES";
/// From the repository's root.
const DEFAULT_DIRECTORY: &str = "../shared/traces";

pub(super) fn rows() -> Vec<Row> {
    let mut waste = Row::new("streaming-waste", 5.0);
    let mut copies = Row::new("streaming-copies", 1.0);
    let files = match files() {
        Ok(files) => files,
        Err(why) => {
            let fail = move || Err(why.clone());
            return vec![waste.needs(fail.clone()), copies.needs(fail)];
        }
    };
    for file in files {
        let name = file.file_name().unwrap_or_default().display().to_string();
        let name = name.trim_end_matches(".gz").trim_end_matches(".trace");
        let mut case = Case::new(name).once();
        // The split heap has no part in the ratio, and its search is slow. The replay shows it.
        for entrant in Entrant::ALL.into_iter().filter(|&entrant| entrant != Entrant::KeelSplit) {
            let search = Search { file: file.clone(), entrant, result: Rc::default() };
            waste = waste.needs(search.check());
            case = case.with(entrant.role(), entrant.name(), search.figure(|found| found.waste));
            if entrant == Entrant::Keel {
                let case = Case::new(name)
                    .once()
                    .keel("moved", search.figure(|found| found.traffic.moved))
                    .peer("allocated", search.figure(|found| found.traffic.allocated));
                copies = copies.needs(search.check()).case(case);
            }
        }
        waste = waste.case(case);
    }
    vec![waste, copies]
}

fn files() -> Result<Vec<PathBuf>, String> {
    let advice = format!("set {VARIABLE} to a directory of streaming-* traces");
    let default = Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name(DEFAULT_DIRECTORY);
    let directory = match std::env::var_os(VARIABLE) {
        Some(directory) => directory.into(),
        None if default.is_dir() => default,
        None => return Err(format!("the repository has no streaming traces; {advice}")),
    };
    let unreadable = |error| format!("cannot read {}: {error}; {advice}", directory.display());
    let mut files = Vec::new();
    for entry in directory.read_dir().map_err(unreadable)? {
        let entry = entry.map_err(unreadable)?;
        if entry.file_name().as_encoded_bytes().starts_with(b"streaming-") {
            files.push(entry.path());
        }
    }
    if files.is_empty() {
        return Err(format!("{} has no streaming traces; {advice}", directory.display()));
    }
    files.sort();
    Ok(files)
}

/// One entrant's search on one trace. It is made when first needed, and serves both rows.
#[derive(Clone)]
struct Search {
    file: PathBuf,
    entrant: Entrant,
    result: Rc<OnceCell<Result<Smallest, String>>>,
}

impl Search {
    fn result(&self) -> Result<Smallest, String> {
        let search = || {
            let workload = Reader::open(&self.file).and_then(|reader| Workload::read(reader, 0));
            let found = self.entrant.smallest_heap(&workload.map_err(|why| why.to_string())?);
            found.map_err(|why| format!("{}: {why}", self.file.display()))
        };
        self.result.get_or_init(search).clone()
    }

    fn check(&self) -> impl Fn() -> Result<(), String> + use<> {
        let search = self.clone();
        move || search.result().map(drop)
    }

    /// No bytes count as one, so that there is a ratio.
    fn figure(&self, bytes: fn(Smallest) -> u64) -> impl Fn() -> Sampled + use<> {
        let search = self.clone();
        move || {
            let bytes = bytes(search.result().expect("the row needs it")).max(1);
            Sampled::new(Unit::Bytes, move || bytes as f64)
        }
    }
}
