//! `global-programs`: the `programs` package, which is built once for each allocator.

use std::cell::OnceCell;
use std::process::Command;
use std::rc::Rc;

use super::sibling;
use crate::allocators::{Jemalloc, Keel, Mimalloc, Named, Snmalloc, System};
use crate::board::{Case, Role, Row, Sampled, Stop, Unit};

const WORKS: [&str; 3] = ["serde_json", "syn", "regex"];

pub(super) fn row() -> Row {
    let peers = [
        (Mimalloc::NAME, Mimalloc::BUILT),
        (Snmalloc::NAME, Snmalloc::BUILT),
        (Jemalloc::NAME, Jemalloc::BUILT),
        (System::NAME, System::BUILT),
    ];
    let mut row = Row::new("global-programs", 1.05);
    for work in WORKS {
        let mut case = Case::new(work);
        let checksum = Rc::default();
        let program = |allocator| Program { allocator, work, checksum: Rc::clone(&checksum) };
        let mut entries = vec![(Role::Keel, Keel::NAME, program("keel"))];
        for (name, built) in peers {
            if built {
                entries.push((Role::Peer, name, program(name)));
            } else {
                case = case.without(name);
            }
        }
        for (role, name, program) in entries {
            let trial = program.clone();
            row = row.needs(move || trial.run().map(drop));
            case = case.with(role, name, move || {
                let program = program.clone();
                Sampled::new(Unit::Nanoseconds, move || program.run().expect("its trial passed"))
            });
        }
        row = row.case(case);
    }
    row
}

#[derive(Clone)]
struct Program {
    allocator: &'static str,
    work: &'static str,
    /// The first run's, which every run of this work must repeat on every allocator.
    checksum: Rc<OnceCell<String>>,
}

impl Program {
    /// The time that a fresh process reports, in nanoseconds.
    fn run(&self) -> Result<f64, Stop> {
        let name = format!("programs-{}", self.allocator);
        let output = Command::new(sibling(&name)?).arg(self.work).output();
        let output = output.map_err(|why| format!("cannot run {name}: {why}"))?;
        let [stdout, stderr] = [&output.stdout, &output.stderr].map(|t| String::from_utf8_lossy(t));
        let report = stdout.trim().split_once(' ').filter(|_| output.status.success());
        let (time, checksum) =
            report.and_then(|(time, checksum)| Some((time.parse().ok()?, checksum))).ok_or_else(
                || format!("{name} {} ({}): {}", self.work, output.status, stderr.trim()),
            )?;
        let expected = self.checksum.get_or_init(|| checksum.to_owned());
        if checksum != expected {
            let why = format!("{name} {} gave the checksum {checksum}, not {expected}", self.work);
            return Err(Stop::Failed(why));
        }
        Ok(time)
    }
}
