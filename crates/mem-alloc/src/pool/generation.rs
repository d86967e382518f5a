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
//! | 011 | salt:  4 | count: 25 |   up to 2^24, if the slot's index is below 2^25
//! | 1   |            count: 31 |   up to 2^30, if the slot's index is below 2^21
//! ```
//!
//! So that 11 bits of salt are checked in every stage, a key also carries them in its index: its
//! *salted index* is `index ^ (salt << 21)`. The pool undoes that with its own salt, so a key with
//! other bits there leads to another slot. The word of that slot cannot match. It differs in the
//! salt that it holds, and if the difference is only in bits that it does not hold, then the slot's
//! index is too high for the key's stage. A slot is retired when no stage is left for it.
//!
//! A key finds its index without its pool in the same way: the word has the salt for the bits that
//! the index may use, and the bits above them are zero.
#![forbid(unsafe_code)]

/// The word of a slot that is never used again. No other slot has it once it has held a value.
pub(super) const RETIRED: u32 = 0;

/// How many slots have an index that no salt touches.
pub(super) const PLAIN_SLOTS: usize = 1 << PLAIN_INDEX_BITS;

/// How many salts a key tells apart in every stage.
pub(super) const SURE_SALTS: u32 = 1 << (u32::BITS - PLAIN_INDEX_BITS);

/// The bits of a salted index and of a word that hold no salt in any stage.
pub(super) const UNSALTED: [u32; 2] = [mask(PLAIN_INDEX_BITS), mask(STAGES[0].count_bits)];

/// The bits that hold the count in every stage.
pub(super) const NARROWEST_COUNT: u32 = mask(STAGES[0].count_bits);

/// The low bits of an index, which are not salted. Two million slots have all four stages.
const PLAIN_INDEX_BITS: u32 = 21;

#[derive(Clone, Copy)]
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

impl Stage {
    /// The stage of a word, which may be any number.
    #[inline]
    const fn of(word: u32) -> Self {
        const BY_TOP_THREE_BITS: [Stage; 8] = {
            let [first, second, third, last] = STAGES;
            [first, first, second, third, last, last, last, last]
        };
        BY_TOP_THREE_BITS[(word >> 29) as usize]
    }

    /// The highest index of a slot that may be in this stage. All its low bits are set.
    #[inline]
    const fn last_index(self) -> u32 {
        u32::MAX >> (u32::BITS - PLAIN_INDEX_BITS).saturating_sub(self.salt_bits)
    }
}

#[inline]
const fn mask(bits: u32) -> u32 {
    (1 << bits) - 1
}

/// The count in a word, which may be any number.
#[inline]
pub(super) const fn count(word: u32) -> u32 {
    word & mask(Stage::of(word).count_bits)
}

/// What a pool with this salt XORs with an index to salt it, and with a salted index to undo that.
#[inline]
pub(super) const fn index_salt(salt: u32) -> u32 {
    salt << PLAIN_INDEX_BITS
}

/// The index of the key that has this salted index and this word.
#[inline]
pub(super) const fn index(salted_index: u32, word: u32) -> u32 {
    let stage = Stage::of(word);
    (salted_index ^ index_salt(word >> stage.count_bits)) & stage.last_index()
}

/// The bits of its pool's salt that the key with this salted index and this word carries.
pub(super) const fn salt(salted_index: u32, word: u32) -> u32 {
    let stage = Stage::of(word);
    let in_word = (word >> stage.count_bits) & mask(stage.salt_bits);
    in_word | (salted_index ^ index(salted_index, word)) >> PLAIN_INDEX_BITS
}

/// The word for a count of slot `index` in a pool with this salt, or [`RETIRED`] if there is none.
#[inline]
pub(super) fn word(count: u32, index: usize, salt: u32) -> u32 {
    let holds = |it: &&Stage| count <= mask(it.count_bits) && index <= it.last_index() as usize;
    STAGES.iter().find(holds).map_or(RETIRED, |stage| {
        stage.prefix | (salt & mask(stage.salt_bits)) << stage.count_bits | count
    })
}

/// The word that follows a `live` one if that is simply one more, as it is 511 times in 512. Adding
/// one can carry out of the count only if it carries out of the narrowest.
#[inline(always)]
fn plain_successor(live: u32) -> Option<u32> {
    Some(live.wrapping_add(1)).filter(|vacant| vacant & NARROWEST_COUNT != 0)
}

/// The word that a vacant slot goes on from. One that was vacated by a reset still has a live word.
#[inline]
pub(super) fn vacated(word: u32, index: usize, salt: u32) -> u32 {
    if word.is_multiple_of(2) {
        return word;
    }
    plain_successor(word).unwrap_or_else(|| successor(word, index, salt))
}

/// The word that follows a `live` one.
#[cold]
#[inline(never)]
pub(super) fn successor(live: u32, index: usize, salt: u32) -> u32 {
    word(count(live) + 1, index, salt)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn count_rises_by_one_through_every_stage_whatever_the_salt() {
        for salt in [0, 1, 0xf_ffff, u32::MAX] {
            for live in (1..31).flat_map(|bits| [mask(bits), mask(bits) + 2]) {
                let before = word(live, 0, salt);
                let after = successor(before, 0, salt);
                assert_eq!(
                    [count(before), count(after), count(after | 1)],
                    [0, 1, 2].map(|more| live + more)
                );
                assert!(plain_successor(before).is_none_or(|plain| plain == after));
                assert_ne!(after, RETIRED);
            }
            let last = word(mask(31), 0, salt);
            assert_eq!((plain_successor(last), successor(last, 0, salt)), (None, RETIRED));
        }
    }

    /// The first and last slots of each kind, with the bits of the highest count that they reach.
    const SLOTS: [(u32, u32); 6] =
        [(0, 31), (mask(21), 31), (1 << 21, 25), (mask(25), 25), (1 << 25, 18), (u32::MAX, 18)];

    #[test]
    fn a_slot_is_retired_once_its_index_leaves_no_room_for_the_salt() {
        for (slot, bits) in SLOTS.map(|(slot, bits)| (slot as usize, bits)) {
            let last = word(mask(bits), slot, 7);
            assert_eq!((count(last), successor(last, slot, 7)), (mask(bits), RETIRED));
        }
    }

    #[test]
    fn a_key_knows_its_index_and_matches_no_slot_of_the_next_2047_pools() {
        for (slot, bits) in SLOTS {
            for count in [1, 10, 18, 25, 31].into_iter().filter(|&it| it <= bits).map(mask) {
                for salt in [0, 0x5_4321, u32::MAX] {
                    let (salted, own) = (slot ^ index_salt(salt), word(count, slot as usize, salt));
                    assert_eq!(index(salted, own), slot);
                    let bits = if count == 1 || count == mask(10) { 20 } else { 11 };
                    assert_eq!(super::salt(salted, own), salt & mask(bits));
                    let others = (1..2048).step_by(if cfg!(miri) { 512 } else { 1 });
                    for other in others.map(|later| salt.wrapping_add(later)) {
                        // Words with different counts differ, so the other pool is in lockstep.
                        assert_ne!(word(count, (salted ^ index_salt(other)) as usize, other), own);
                    }
                }
            }
        }
    }
}
