//! `GlobalHeap` against the other global allocators.

mod churn;
mod malloc;
mod paced;
mod programs;
mod real_engine;
mod threads;
mod traces;
mod tracking;
mod world;

use std::path::PathBuf;

pub(crate) use paced::frame_times;

use crate::allocators::{Jemalloc, Keel, Mimalloc, MimallocPlainFree, Named, Snmalloc, System};
use crate::board::{Case, Role, Row, Stop, Timed};

pub(super) fn rows() -> Vec<Row> {
    let mut rows = vec![churn::row()];
    rows.extend(paced::rows());
    rows.extend(traces::rows());
    rows.extend([threads::row(), programs::row(), tracking::row()]);
    rows.extend(real_engine::rows());
    rows.extend(malloc::rows());
    rows
}

/// Work that is compiled for each allocator, and timed in this process.
trait Work: Copy + 'static {
    fn on<A: Named>(self) -> Timed;
}

fn case(name: &str, work: impl Work) -> Case {
    fn peer<A: Named>(case: Case, work: impl Work) -> Case {
        case.with_built::<A, _>(Role::Peer, A::NAME, move || work.on::<A>())
    }
    let case = Case::new(name).keel(Keel::NAME, move || work.on::<Keel>());
    let case = peer::<Mimalloc>(case, work);
    let case = peer::<MimallocPlainFree>(case, work);
    let case = peer::<Snmalloc>(case, work);
    let case = peer::<Jemalloc>(case, work);
    peer::<System>(case, work)
}

/// A program that was built beside this one.
fn sibling(name: &str) -> Result<PathBuf, Stop> {
    let this = std::env::current_exe().map_err(|why| format!("cannot find this program: {why}"))?;
    let program = this.with_file_name(format!("{name}{}", std::env::consts::EXE_SUFFIX));
    if !program.is_file() {
        let why = format!("{} is missing; `cargo xtask bench` builds it", program.display());
        return Err(Stop::Lacks(why));
    }
    Ok(program)
}
