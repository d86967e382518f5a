//! `sparse-memory`: what stays resident beyond the live bytes after most of a heap is freed.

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
    let mut row = Row::new("sparse-memory", 10.0).needs(|| match available_bytes() {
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
        let mut wholes = Vec::new();
        for purger in purgers() {
            let result = Rc::new(LazyCell::new(move || purger.measure(work)));
            let checked = Rc::clone(&result);
            row = row.needs(move || Ok((**checked).clone().map(drop)?));
            let whole = move || (**result).clone().expect("the row needs it");
            wholes.push((purger.whole_name, whole.clone()));
            case = case.with(purger.role, purger.name, move || {
                // No bytes count as one, so that there is a ratio.
                let beyond = whole().saturating_sub(work.live_bytes() as u64).max(1);
                Sampled::new(Unit::Bytes, move || beyond as f64)
            });
        }
        for (name, whole) in wholes {
            case = case.with(Role::Shown, name, move || {
                let bytes = whole();
                Sampled::new(Unit::Bytes, move || bytes as f64)
            });
        }
        let live = move || Sampled::new(Unit::Bytes, move || work.live_bytes() as f64);
        row = row.case(case.with(Role::Shown, "live bytes", live));
    }
    vec![row]
}
