//! Finds a key's index in one node: with no branches if comparing is cheap, or else with few.
//!
//! This is safe code, but the handles rely on it: whatever a comparison answers, it is asked only
//! about indices below `len`. An index that is found is below `len`, and a count is at most that.
#![forbid(unsafe_code)]

use core::cmp::Ordering;
use core::hint::select_unpredictable;

/// The number of the `len` keys for which `is_below` holds, if those come first.
/// `len <= capacity < 64`, and `capacity` should be a constant.
///
/// Each step keeps a quarter of the possible answers. Its three comparisons do not wait for each
/// other, so it takes little longer than the one of a binary search, and nothing is mispredicted.
#[inline(always)]
pub(super) fn rank(len: usize, capacity: usize, is_below: impl Fn(usize) -> bool) -> usize {
    let below = |index| usize::from(is_below(index));
    let quarter = |base: usize, stride: usize| {
        let probe = |nth: usize| below(base + nth * stride - 1);
        base + stride * (probe(1) + probe(2) + probe(3))
    };
    // The first of `window` answers that include the right one, of at most four times as many.
    let narrow = |window: usize| {
        let stride = len / 4 + 1;
        let third = if window > 8 { 3 * stride } else { len.min(3 * stride) };
        let passed = below(stride - 1) + below(2 * stride - 1) + below(third - 1);
        (stride * passed).min(len + 1 - window)
    };
    let half = |low, high, probe| select_unpredictable(is_below(probe), high, low);

    // Only a root is short enough to take another arm than its fellows.
    let base = if capacity >= 32 && len >= 16 {
        quarter(narrow(16), 4)
    } else if (16..32).contains(&capacity) && len >= 8 {
        let base = narrow(8);
        half(base, base + 4, base + 3)
    } else if len < 3 {
        return (0..len).map(below).sum();
    } else if capacity >= 8 {
        narrow(4)
    } else {
        half(0, len - 3, len / 2)
    };
    quarter(base, 1)
}

/// The index of the key that compares equal, or else the number that compare less. `capacity` should
/// be a constant.
///
/// It looks at every second key until one is not less, and then counts the key that it last skipped
/// without a branch. That mispredicts once, as a plain scan does, with half the comparisons. In a wide
/// node a longer stride comes first, which is worth its second misprediction.
#[inline(always)]
pub(super) fn scan(
    len: usize,
    capacity: usize,
    compare: impl Fn(usize) -> Ordering,
) -> Result<usize, usize> {
    let Some(last) = len.checked_sub(1) else { return Err(0) };
    let strides: &[usize] = if capacity > 16 { &[8, 2] } else { &[2] };
    let mut below = 0;
    for stride in strides {
        while below + stride <= len {
            let index = below + stride - 1;
            match compare(index) {
                Ordering::Less => below += stride,
                Ordering::Equal => return Ok(index),
                Ordering::Greater => break,
            }
        }
    }
    let skipped = below.min(last);
    match compare(skipped) {
        Ordering::Equal => Ok(skipped),
        order => Err(skipped + usize::from(order.is_lt())),
    }
}

#[cfg(test)]
mod tests {
    use core::cell::Cell;

    use super::*;

    fn shapes() -> impl Iterator<Item = (usize, usize)> {
        let all = (1..64).flat_map(|capacity| (0..=capacity).map(move |len| (len, capacity)));
        all.step_by(if cfg!(miri) { 1499 } else { 1 })
    }

    #[test]
    fn finds_every_answer_at_every_length() {
        for (len, capacity) in shapes() {
            for answer in 0..=len {
                assert_eq!(rank(len, capacity, |index| index < answer), answer, "{len}/{capacity}");
                let scan = |key| scan(len, capacity, |index| (2 * index + 1).cmp(&key));
                assert_eq!(scan(2 * answer), Err(answer));
                assert_eq!(scan(2 * answer + 1), if answer < len { Ok(answer) } else { Err(len) });
            }
        }
    }

    #[test]
    fn stays_within_the_keys_whatever_it_is_told() {
        for (len, capacity) in shapes() {
            for lies in 0..1_u32 << 9 {
                let asked = Cell::new(0);
                let lie = |index| {
                    assert!(index < len && asked.get() < 9);
                    lies >> asked.replace(asked.get() + 1) & 1 == 1
                };
                assert!(rank(len, capacity, lie) <= len);
                let lie = |index: usize| {
                    assert!(index < len);
                    (lies >> (index % 8) & 3).cmp(&2)
                };
                assert!(scan(len, capacity, lie).map_or_else(|gap| gap <= len, |slot| slot < len));
            }
        }
    }
}
