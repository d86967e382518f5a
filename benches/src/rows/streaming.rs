//! `streaming-waste` and `streaming-copies`: the smallest heap in which a game's assets stream.
//!
//! They play the `streaming-*` traces that [`trace_files`] finds.

use std::cell::OnceCell;
use std::path::PathBuf;
use std::rc::Rc;

use keel_replay::replay::{Entrant, Smallest, Workload};
use keel_replay::trace::Reader;

use super::trace_files;
use crate::board::{Case, Role, Row, Sampled, Stop, Unit};
use crate::replay::ENTRANTS;

pub(super) fn rows() -> Vec<Row> {
    let mut waste = Row::new("streaming-waste", 5.0);
    let mut copies = Row::guard("streaming-copies", 1.0);
    let files = match trace_files::find("streaming") {
        Ok(files) => files,
        Err(why) => {
            let fail = move || Err(why.clone());
            return vec![waste.needs(fail.clone()), copies.needs(fail)];
        }
    };
    for file in &files {
        let name = &trace_files::name(file);
        let mut case = Case::new(name).once();
        // The split heap has no part in the ratio, and its search is slow. The replay shows it.
        for &entrant in ENTRANTS.iter().filter(|entrant| entrant.role != Role::Shown) {
            let search = Search { file: file.clone(), entrant, result: Rc::default() };
            waste = waste.needs(search.check());
            case = case.with(entrant.role, entrant.name, search.figure(|found| found.waste));
            if entrant.role == Role::Keel {
                let case = Case::new(name)
                    .once()
                    .keel("moved", search.figure(|found| found.traffic.moved))
                    .peer("allocated", search.figure(|found| found.traffic.allocated));
                copies = copies.needs(search.check()).case(case);
            }
        }
        waste = waste.case(if cfg!(feature = "vma") { case } else { case.without("vma") });
    }
    [waste, copies].map(|row| trace_files::mark_samples(row, &files)).into()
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

    fn check(&self) -> impl Fn() -> Result<(), Stop> + use<> {
        let search = self.clone();
        move || Ok(search.result().map(drop)?)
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
