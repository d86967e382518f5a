//! The smallest heap in which a trace completes.
//!
//! Success is not monotonic in the size. So bisection only finds where to start, and the answer
//! is the size from which every larger one, in steps of 0.5%, completes.
//!
//! Zeroing and copying would make that take minutes. Keel's sizes are therefore tried on the
//! heap's own placement and planner without the bytes, and the answer is played on the real heap,
//! which must complete and move exactly as many bytes.

use mem_defrag::Heap;
use mem_defrag::internal::DryHeap;

use super::keel::{CHUNK, Chunked, DryChunked};
use super::{Arena, Traffic, complete};
use crate::replay::Role;
use crate::replay::plan::{Plan, Workload};
use crate::trace::MORE_MEMORY;

/// Sizes are multiples of this.
const PRECISION: u64 = 4096;
/// One step up is this part of the size: 0.5%.
const RUNG: u64 = 200;

/// An allocator whose smallest heap can be found.
#[derive(Clone, Copy, Debug)]
pub struct Entrant {
    /// Its name in a table.
    pub name: &'static str,
    /// Its part in a ratio.
    pub role: Role,
    attempt: Attempt,
    /// Plays the plan on the real heap, if the attempts are made on a model.
    confirm: Option<fn(Heap, &Plan) -> Option<Traffic>>,
}

/// Plays the plan in a heap of this size, whose bytes may be the arena's.
type Attempt = fn(&Plan, usize, &mut Arena) -> Option<Traffic>;

/// What a search found.
#[derive(Clone, Copy, Debug)]
pub struct Smallest {
    /// The size from which every larger one that was tried completes.
    pub size: u64,
    /// That size less the peak of the live bytes.
    pub waste: u64,
    /// Where bisection ended. This size completes, but some larger ones may not.
    pub bisected: u64,
    /// The largest size tried: at least twice the peak, and a quarter above `size`.
    pub checked_to: u64,
    /// The bytes of the run at `size`.
    pub traffic: Traffic,
}

impl Entrant {
    /// Keel's relocating heap, with contiguous blocks and no `make_room`.
    pub const KEEL: Self = Self {
        name: "keel-heap",
        role: Role::Keel,
        attempt: |plan, size, _| complete(dry_heap(plan, size)?, plan),
        confirm: Some(complete),
    };
    /// Keel's with large blocks in chunks, which asks more of the user than the peers do.
    pub const KEEL_SPLIT: Self = Self {
        name: "keel-heap, split",
        role: Role::Shown,
        attempt: |plan, size, _| complete(DryChunked::new(dry_heap(plan, size)?), plan),
        confirm: Some(|heap, plan| complete(Chunked(heap), plan)),
    };
    /// The size of [`KEEL_SPLIT`](Self::KEEL_SPLIT)'s chunks.
    pub const CHUNK: usize = CHUNK;

    /// An allocator that Keel is compared with.
    pub const fn peer(name: &'static str, attempt: Attempt) -> Self {
        Self { name, role: Role::Peer, attempt, confirm: None }
    }

    /// Searches, or says why there is no answer.
    pub fn smallest_heap(self, workload: &Workload) -> Result<Smallest, String> {
        let (plan, name) = (&workload.plan, self.name);
        let limit = plan.capacity.saturating_mul(4);
        // One arena serves every size, so that its pages fault only once.
        let mut arena = Arena::default();
        let found = search(workload.summary.peak_bytes, limit, |size| {
            (self.attempt)(plan, size.try_into().ok()?, &mut arena)
        });
        // An attempt also fails when the system refuses it memory, which says nothing of the heap.
        let found = found.ok_or_else(|| {
            let has_memory = usize::try_from(limit).is_ok_and(|size| match self.confirm {
                Some(_) => dry_heap(plan, size).is_some(),
                None => arena.first(size).is_some(),
            });
            if has_memory {
                format!("{name} needs more than {limit} bytes")
            } else {
                format!("out of memory for the search on {name}; {MORE_MEMORY}")
            }
        })?;
        let Some(confirm) = self.confirm else { return Ok(found) };
        let heap = Heap::try_with_capacity(found.size as usize).map_err(|why| why.to_string())?;
        let real = confirm(heap, plan);
        let Smallest { size, traffic, .. } = found;
        match real {
            Some(real) if real == traffic => Ok(found),
            Some(Traffic { moved, .. }) => Err(format!(
                "{name}: in {size} bytes the real heap moves {moved}, and its model {}",
                traffic.moved
            )),
            None => Err(format!("{name}: in {size} bytes the real heap fails, unlike its model")),
        }
    }
}

fn dry_heap(plan: &Plan, size: usize) -> Option<DryHeap> {
    // A split block has a list and a last chunk, and a resize holds two blocks.
    DryHeap::new(size, 2 * (plan.slots as usize + 1) + size / CHUNK)
}

/// `None` if sizes still fail beyond `limit`.
fn search(
    peak: u64,
    limit: u64,
    mut attempt: impl FnMut(u64) -> Option<Traffic>,
) -> Option<Smallest> {
    let mut fails = peak.saturating_sub(1) / PRECISION * PRECISION;
    let mut size = 2 * (fails + PRECISION);
    let mut traffic = loop {
        match attempt(size) {
            Some(traffic) => break traffic,
            None if size > limit => return None,
            None => (fails, size) = (size, 2 * size),
        }
    };
    while size - fails > PRECISION {
        let middle = fails.midpoint(size) / PRECISION * PRECISION;
        match attempt(middle) {
            Some(found) => (size, traffic) = (middle, found),
            None => fails = middle,
        }
    }

    let (bisected, mut rung, mut failing) = (size, size, false);
    while failing || rung < (2 * peak).max(size + size / 4) {
        rung += (rung / RUNG / PRECISION).max(1) * PRECISION;
        match attempt(rung) {
            Some(found) if failing => (size, traffic, failing) = (rung, found, false),
            Some(_) => {}
            None if rung > limit => return None,
            None => failing = true,
        }
    }
    Some(Smallest { size, waste: size - peak, bisected, checked_to: rung, traffic })
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: u64 = 1 << 20;

    fn search_where(completes: impl Fn(u64) -> bool) -> Option<Smallest> {
        let traffic = |size| completes(size).then_some(Traffic { allocated: 0, moved: size });
        search(100 * MIB, 1000 * MIB, traffic)
    }

    #[test]
    fn a_single_threshold_is_found_exactly() {
        for least in [100 * MIB, 110 * MIB + PRECISION, 700 * MIB] {
            let found = search_where(|size| size >= least).unwrap();
            assert_eq!((found.size, found.waste), (least, least - 100 * MIB));
            assert!(found.checked_to >= (200 * MIB).max(least + least / 4));
        }
    }

    #[test]
    fn a_failure_above_where_bisection_ended_raises_the_answer() {
        let gap = 180 * MIB..181 * MIB;
        let found = search_where(|size| size >= 110 * MIB && !gap.contains(&size)).unwrap();
        assert_eq!((found.bisected, found.traffic.moved), (110 * MIB, found.size));
        assert!((181 * MIB..182 * MIB).contains(&found.size), "{found:?}");
    }

    #[test]
    fn a_trace_that_never_completes_has_no_answer() {
        assert!(search_where(|_| false).is_none());
    }
}
