//! `sparse-memory`: what stays resident after most of a heap is freed.

use std::cell::LazyCell;
use std::rc::Rc;

use keel_replay::replay::available_bytes;

use crate::allocators::{Jemalloc, Mimalloc};
use crate::board::{Case, Role, Row, Sampled, Stop, Unit};
use crate::replay::sparse::{Work, purgers};

const TOTAL: usize = 1 << 30;
/// Larger blocks leave whole pages free, which any allocator can give back. Smaller ones do not,
/// but cost Keel more in bookkeeping.
const LARGEST: [usize; 2] = [4 << 10, 64 << 10];

pub(super) fn rows() -> Vec<Row> {
    let mut row = Row::new("sparse-memory", 4.0).needs(|| match available_bytes() {
        None => Err(Stop::Lacks("resident size is read only on Linux".into())),
        Some(bytes) if bytes < 2 * TOTAL as u64 => {
            Err(Stop::Lacks("it needs 2 GiB of free memory".into()))
        }
        Some(_) => Ok(()),
    });
    for largest in LARGEST {
        let work = Work { total: TOTAL, largest };
        let name = format!("1 GiB in blocks of 16 B to {} KiB, 80% freed", largest >> 10);
        let mut case = Case::new(name).once().wants::<Mimalloc>().wants::<Jemalloc>();
        for purger in purgers() {
            let result = Rc::new(LazyCell::new(move || purger.measure(work)));
            let checked = Rc::clone(&result);
            row = row.needs(move || Ok((**checked).clone().map(drop)?));
            case = case.with(purger.role, purger.name, move || {
                let bytes = (**result).clone().expect("the row needs it");
                Sampled::new(Unit::Bytes, move || bytes as f64)
            });
        }
        let live = move || Sampled::new(Unit::Bytes, move || work.live_bytes() as f64);
        row = row.case(case.with(Role::Shown, "live bytes", live));
    }
    vec![row]
}
