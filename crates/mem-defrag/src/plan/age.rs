//! Keeping blocks of one age together.
//!
//! What is loaded together tends to be freed together. If such blocks are neighbours, that leaves
//! one large hole at once, where scattered ones would take many steps to merge.

use crate::blocks::record::Record;
use crate::blocks::{Blocks, Place};

/// The clock advances this much while the heap's capacity is allocated once.
const TICKS_PER_CAPACITY: u64 = 256;
/// Ages that are within about this many ticks count as the same.
const SAME_AGE: f64 = 4.0;

pub(super) fn clock(allocated: u64, capacity: u64) -> u16 {
    (allocated / (capacity / TICKS_PER_CAPACITY).max(1)) as u16
}

fn ticks_between(one: &Record, other: &Record) -> u16 {
    one.born.wrapping_sub(other.born).cast_signed().unsigned_abs()
}

/// A place in a tight hole that `accept` agrees to, against a neighbour of about the block's age.
/// A hole twice as large is chosen if its neighbour is four times as near in age.
pub(super) fn place_among_peers(
    blocks: &Blocks,
    block: &Record,
    accept: impl Fn(&Record) -> bool,
) -> Option<Place> {
    let candidates = blocks.tight_holes(block.size).filter_map(|owner| {
        let above = &blocks[owner];
        let lowest = above.fit(block.size, block.align()).filter(|_| accept(above))?;
        let highest = (above.offset - block.size) & !(block.align() - 1);
        let (to_below, to_above) =
            (ticks_between(block, &blocks[above.below]), ticks_between(block, above));
        let offset = if to_above < to_below { highest } else { lowest };
        let hole = above.hole as f64;
        let cost = hole * hole * (f64::from(to_above.min(to_below)) + SAME_AGE);
        Some((cost, Place { owner, offset }))
    });
    candidates.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, place)| place)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::blocks::Numbering;
    use crate::blocks::record::{END, State};

    /// Blocks of 8 bytes from offset 0, each with its birth and the hole below it.
    fn place_of(born: u16, row: &[(u16, u64)]) -> Option<u64> {
        let (mut blocks, mut end) =
            (Blocks::try_new(0..4096, 16, Numbering::named(16).unwrap()).unwrap(), 0);
        for &(born, hole) in row {
            blocks.clock = born;
            let index = blocks.new_record(8, 8, State::Placed).unwrap();
            blocks.insert(index, Place { owner: END, offset: end + hole });
            end += hole + 8;
        }
        blocks.clock = born;
        let index = blocks.new_record(16, 8, State::Placed).unwrap();
        place_among_peers(&blocks, &blocks[index], |_| true).map(|place| place.offset)
    }

    #[test]
    fn a_block_goes_against_the_neighbour_nearer_in_age_even_across_the_wrap() {
        assert_eq!(place_of(10, &[(12, 0), (500, 64)]), Some(8));
        assert_eq!(place_of(10, &[(500, 0), (u16::MAX, 64)]), Some(56));
        assert_eq!(place_of(10, &[(10, 0), (10, 8)]), None);
    }

    #[test]
    fn a_peer_is_worth_a_somewhat_looser_hole_and_not_a_far_looser_one() {
        assert_eq!(place_of(0, &[(100, 0), (100, 16), (0, 48)]), Some(64));
        assert_eq!(place_of(0, &[(100, 0), (100, 16), (0, 480)]), Some(8));
        // Twice as large, and under four times as near.
        assert_eq!(place_of(0, &[(150, 0), (150, 16), (50, 32)]), Some(8));
    }
}
