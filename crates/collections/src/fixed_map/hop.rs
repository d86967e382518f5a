//! Makes room in a full window, by moving entries within their own windows.
//!
//! This is safe code, but `raw` relies on it: each hop is from an occupied slot to a vacant one and
//! is reported once, and a lane that is returned is vacant.

use super::group::{HOPS, REACH, Tag, VACANT, Window, hopped};

/// How far after a window's start a vacancy is looked for. It bounds the entries that move.
const FARTHEST: usize = 4 * REACH;

/// Vacates a lane of the full window at `start`, if it can. `moved` is told of each hop.
pub(super) fn vacate_lane(
    tags: &mut [Tag],
    start: usize,
    mut moved: impl FnMut(usize, usize),
) -> Option<usize> {
    let mut hop = |tags: &mut [Tag], from: usize, to: usize| {
        (tags[to], tags[from]) = (hopped(tags[from], from, to)?, VACANT);
        moved(from, to);
        Some(from)
    };

    // Backward first, which brings an entry nearer to its home. No target is in the index's last
    // window, so an entry that overflowed to there never returns to a window that it has passed.
    for to in start.saturating_sub(HOPS[0])..start {
        if tags[to] == VACANT {
            let mut sources = HOPS.iter().map(|hop| to + hop).filter(|&from| from >= start);
            if let Some(from) = sources.find_map(|from| hop(tags, from, to)) {
                return Some(from - start);
            }
        }
    }

    let mut windows = tags[start..].as_chunks().0.iter().take(FARTHEST / REACH).zip(0..);
    let mut vacant = windows
        .find_map(|(&tags, nth)| Some(start + nth * REACH + Window(tags).first_vacant()?))?;
    while vacant >= start + REACH {
        vacant = HOPS.iter().find_map(|distance| hop(tags, vacant - distance, vacant))?;
    }
    Some(vacant - start)
}

#[cfg(test)]
mod tests {
    use alloc::vec::Vec;
    use core::cell::RefCell;

    use super::super::group::Pattern;
    use super::*;

    fn tag(lane: usize) -> Tag {
        Pattern(0).tag(lane)
    }

    fn vacate(tags: &mut [Tag], start: usize) -> (Option<usize>, Vec<(usize, usize)>) {
        let hops = RefCell::new(Vec::new());
        (vacate_lane(tags, start, |from, to| hops.borrow_mut().push((from, to))), hops.take())
    }

    #[test]
    fn a_later_vacancy_is_fetched_by_hops_that_keep_each_entry_in_its_window() {
        let mut tags = [tag(0); 24];
        (tags[11], tags[17]) = (tag(2), VACANT);
        assert_eq!(vacate(&mut tags, 0), (Some(7), [(13, 17), (7, 13)].into()));
        assert_eq!([tags[7], tags[13], tags[17]], [VACANT, tag(6), tag(4)]);
    }

    #[test]
    fn an_entry_that_can_hop_back_is_preferred() {
        let mut tags = [tag(0); 24];
        (tags[5], tags[7], tags[9], tags[16]) = (VACANT, tag(2), tag(5), VACANT);
        assert_eq!(vacate(&mut tags, 8), (Some(1), [(9, 5)].into()));
        assert_eq!([tags[5], tags[9]], [tag(1), VACANT]);
    }

    #[test]
    fn nothing_moves_if_every_entry_is_at_the_end_of_its_window() {
        let mut tags = [tag(REACH - 1); 24];
        tags[10] = VACANT;
        assert_eq!(vacate(&mut tags, 0), (None, Vec::new()));
    }
}
