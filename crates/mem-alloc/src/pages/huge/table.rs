//! Which chunks of a growing table become huge pages.
//!
//! A *table* is an allocator that grows from its start and is read at random, such as a pool. On
//! small pages, a lookup in a few megabytes of it spends as long on the TLB as on the value. A *chunk*
//! is an aligned range of the size of a huge page.
//!
//! The choice is made each time the table grows past a *mark*, which is the start or the middle of a
//! chunk. Making a huge page is one long pause, so it is done only in a *burst*: the table has come
//! from the last mark within a frame's time, and has written those bytes. Such a frame is already
//! paying for hundreds of faults, and the huge page spares it as many again.

use core::ops::Range;
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::Rest;
use crate::os::HUGE_PAGE;
use crate::pages::step::Moment;

const BETWEEN_MARKS: usize = HUGE_PAGE / 2;
/// A frame at 60 a second.
const BURST_MILLIS: u32 = 16;
/// A huge page does not show how much of it was written, so one chunk in this many starts small.
const PROBE_EVERY: usize = 16;
/// How many of the newest bytes show whether the table is written throughout.
const SAMPLE: usize = BETWEEN_MARKS / 2;

/// How a table has grown of late. This is only a hint, so threads may race for it.
#[derive(Debug, Default)]
pub(crate) struct TablePace {
    /// The moment at which it last grew past a mark.
    passed_mark: AtomicU32,
    pub(crate) rest: Rest,
}

impl TablePace {
    /// The chunk that `grown` ends in, if that should become a huge page.
    ///
    /// `table` has the addresses of the whole table, and `grown` those that it is about to commit.
    /// `resident` says how many bytes of some addresses are in memory, if the system tells.
    pub(crate) fn chunk_to_make_huge(
        &self,
        table: Range<usize>,
        grown: Range<usize>,
        now: impl FnOnce() -> Moment,
        resident: impl Fn(Range<usize>) -> Option<usize>,
    ) -> Option<Range<usize>> {
        let mark = grown.end.checked_sub(1)? / BETWEEN_MARKS * BETWEEN_MARKS;
        let start = mark / HUGE_PAGE * HUGE_PAGE;
        let chunk = start..start.checked_add(HUGE_PAGE)?;
        if !grown.contains(&mark) || chunk.start < table.start || chunk.end > table.end {
            return None;
        }
        let now = now();
        let is_burst = now.since(Moment(self.passed_mark.swap(now.0, Relaxed))) <= BURST_MILLIS;
        let is_probe =
            mark == start && ((start - table.start) / HUGE_PAGE).is_multiple_of(PROBE_EVERY);
        // A table that leaps is taking a large block, which may never be written.
        let is_gradual = grown.len() <= BETWEEN_MARKS && grown.start - table.start >= SAMPLE;
        let is_dense = || resident(grown.start - SAMPLE..grown.start) >= Some(SAMPLE / 8 * 7);
        // Pages that spare time has supplied, or that are still warm, cost no faults.
        let is_cold = || resident(grown.start.max(start)..chunk.end) == Some(0);
        (is_burst && self.rest.is_over(now) && !is_probe && is_gradual && is_dense() && is_cold())
            .then_some(chunk)
    }
}

#[cfg(test)]
mod tests {
    use std::vec::Vec;

    use super::super::rest::{REST_MILLIS, SLOW_MILLIS};
    use super::*;

    const MIB: usize = 1 << 20;
    const BASE: usize = 64 * MIB;

    #[derive(Clone, Copy)]
    struct Load {
        capacity: usize,
        step: usize,
        millis_per_step: u32,
        written_eighths: usize,
        supplied_ahead: usize,
        huge_page_millis: u32,
    }

    const BURST: Load = Load {
        capacity: 7 * MIB,
        step: MIB / 8,
        millis_per_step: 1,
        written_eighths: 8,
        supplied_ahead: 0,
        huge_page_millis: SLOW_MILLIS,
    };

    /// How many MiB the table had each time that it got a huge page, as it filled.
    fn sizes_at_huge_pages(load: Load) -> Vec<usize> {
        let (table, pace) = (BASE..BASE + load.capacity, TablePace::default());
        let (mut end, mut now, mut sizes) = (BASE, Moment(1000), Vec::new());
        while end + load.step <= table.end {
            let resident = |pages: Range<usize>| {
                assert!(table.start <= pages.start && pages.end <= table.end);
                let touched = pages.end.min(end + load.supplied_ahead).saturating_sub(pages.start);
                Some(touched / 8 * load.written_eighths)
            };
            let chunk =
                pace.chunk_to_make_huge(table.clone(), end..end + load.step, || now, resident);
            chunk.as_ref().inspect(|_| pace.rest.note(Moment(now.0 - load.huge_page_millis), now));
            sizes.extend(chunk.as_ref().map(|_| (end - BASE) / MIB));
            end = chunk.map_or(end + load.step, |chunk| chunk.end);
            now.0 += load.millis_per_step;
        }
        sizes
    }

    #[test]
    fn a_burst_gets_huge_pages_from_its_second_mib_on_but_for_probes_and_the_tail() {
        assert_eq!(sizes_at_huge_pages(BURST), [1, 2, 4]);
        assert_eq!(sizes_at_huge_pages(Load { capacity: 36 * MIB, ..BURST })[15..], [30, 33, 34]);
    }

    #[test]
    fn after_a_slow_huge_page_a_table_takes_none_for_a_while() {
        // It grows by a MiB in 8 ms.
        let rest = REST_MILLIS as usize / 8;
        let load =
            Load { capacity: (rest + 100) * MIB, huge_page_millis: 2 * SLOW_MILLIS, ..BURST };
        assert_eq!(sizes_at_huge_pages(load), [1, rest + 2]);
    }

    #[test]
    fn a_table_that_is_small_or_slow_or_sparse_or_leaps_or_is_supplied_gets_none() {
        for load in [
            Load { capacity: HUGE_PAGE - 1, ..BURST },
            Load { millis_per_step: 3, ..BURST },
            Load { written_eighths: 6, ..BURST },
            Load { step: 2 * MIB, ..BURST },
            Load { supplied_ahead: MIB / 4, ..BURST },
        ] {
            assert_eq!(sizes_at_huge_pages(load), [0; 0]);
        }
    }
}
