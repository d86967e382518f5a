//! The word that says which of a slot's values a key names, and of which pool.
//!
//! A slot's *count* is how many inserts and removes it has seen, so it is odd while the slot is
//! live. It follows from the calls alone. A pool's *salt* tells its keys from another pool's, and
//! follows from what else the process has done. The two share 32 bits but never mix, so a key can
//! be hashed and ordered by its count without knowing its pool.
//!
//! Most slots are seldom reused, so the word starts as mostly salt, and the count takes the salt's
//! bits as it needs them. A prefix says which stage the word is in:
//!
//! ```text
//! | 00  | salt: 20 | count: 10 |   the slot's first 512 values
//! | 010 | salt: 11 | count: 18 |   up to 2^17 values
//! | 011 | salt:  4 | count: 25 |   up to 2^24
//! | 1   |            count: 31 |   up to 2^30, and then the slot is retired
//! ```
#![forbid(unsafe_code)]

/// The word of a slot that is never used again. No other slot has it once it has held a value.
pub(super) const RETIRED: u32 = 0;

struct Stage {
    /// The prefix, in its place at the top of the word.
    prefix: u32,
    salt_bits: u32,
    count_bits: u32,
}

const STAGES: [Stage; 4] = [
    Stage { prefix: 0b00 << 30, salt_bits: 20, count_bits: 10 },
    Stage { prefix: 0b010 << 29, salt_bits: 11, count_bits: 18 },
    Stage { prefix: 0b011 << 29, salt_bits: 4, count_bits: 25 },
    Stage { prefix: 0b1 << 31, salt_bits: 0, count_bits: 31 },
];

#[inline]
const fn mask(bits: u32) -> u32 {
    (1 << bits) - 1
}

/// The count in a word, which may be any number.
#[inline]
pub(super) const fn count(word: u32) -> u32 {
    /// The mask of the count, for each value of a word's top three bits.
    const MASKS: [u32; 8] = {
        let (mut masks, mut top, mut stage) = ([0; 8], 0, 0);
        while top < masks.len() {
            if stage + 1 < STAGES.len() && STAGES[stage + 1].prefix >> 29 == top as u32 {
                stage += 1;
            }
            masks[top] = mask(STAGES[stage].count_bits);
            top += 1;
        }
        masks
    };
    word & MASKS[(word >> 29) as usize]
}

/// The word for a count in a pool with this salt, or [`RETIRED`] if no word holds that count.
#[inline]
pub(super) fn word(count: u32, salt: u32) -> u32 {
    STAGES.iter().find(|stage| count <= mask(stage.count_bits)).map_or(RETIRED, |stage| {
        stage.prefix | (salt & mask(stage.salt_bits)) << stage.count_bits | count
    })
}

/// The word that follows a `live` one if that is simply one more, as it is 511 times in 512. Adding
/// one can carry out of the count only if it carries out of the narrowest.
#[inline(always)]
pub(super) fn plain_successor(live: u32) -> Option<u32> {
    Some(live.wrapping_add(1)).filter(|vacant| vacant & mask(STAGES[0].count_bits) != 0)
}

/// The word that follows a `live` one.
#[cold]
#[inline(never)]
pub(super) fn successor(live: u32, salt: u32) -> u32 {
    word(count(live) + 1, salt)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn count_rises_by_one_through_every_stage_whatever_the_salt() {
        for salt in [0, 1, 0xf_ffff, u32::MAX] {
            for live in (1..31).flat_map(|bits| [mask(bits), mask(bits) + 2]) {
                let before = word(live, salt);
                let after = successor(before, salt);
                assert_eq!(
                    [count(before), count(after), count(after | 1)],
                    [0, 1, 2].map(|more| live + more)
                );
                assert!(plain_successor(before).is_none_or(|plain| plain == after));
                assert_ne!(after, RETIRED);
            }
            let last = word(mask(31), salt);
            assert_eq!((plain_successor(last), successor(last, salt)), (None, RETIRED));
        }
    }

    #[test]
    fn neighbouring_pools_have_different_words_until_the_last_stage() {
        for count in [1, mask(10), mask(18), mask(25)] {
            assert!((1..16).all(|salt| word(count, salt) != word(count, 0)));
        }
    }
}
