//! What one unit of the heap holds, so that a block can be known by its address alone.
//!
//! | Unit | `kind` | `depth` |
//! |---|---|---|
//! | In a slab | The class's index, plus 1 | How many of the slab's units come before it |
//! | The first of a large block from `malloc` | `LARGE` | 0 |
//! | The next four of that block | 0 | One byte each of its length in units |
//! | Any other | 0 | Anything |
#![forbid(unsafe_code)]
#![cfg_attr(not(has_malloc), allow(dead_code, reason = "only `malloc` asks for the kind"))]

use super::UNIT;
use super::class::Class;

const LARGE: u8 = u8::MAX;
static_assertions::const_assert!(Class::COUNT < LARGE as usize);

/// `2^32 / size`, rounded up, by kind.
static RECIPROCALS: [u32; 1 << u8::BITS] = {
    let (mut reciprocals, mut index) = ([0; _], 0);
    while let Some(class) = Class::nth(index)
        && class.has_slabs()
    {
        reciprocals[index + 1] = class.shape().reciprocal();
        index += 1;
    }
    reciprocals
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Label {
    kind: u8,
    depth: u8,
}

/// The labels of a large block's first units. No such block has fewer units.
pub(super) type LargeLabels = [Label; 1 + size_of::<u32>()];

impl Label {
    pub(super) const BLANK: Self = Self { kind: 0, depth: 0 };
    pub(super) const FIRST_OF_LARGE: Self = Self { kind: LARGE, depth: 0 };

    #[inline(always)]
    pub(super) fn in_slab(class: Class, depth: usize) -> Self {
        Self { kind: class.index() as u8 + 1, depth: depth as u8 }
    }

    /// The class's index, if a small block starts `offset` bytes into this unit. Such an index is always
    /// that of a class.
    ///
    /// The low half of an offset times a reciprocal is the fraction that a division leaves. Other kinds
    /// have a reciprocal of 0, so the same comparison turns them away.
    #[inline(always)]
    pub(super) fn class_starting_at(self, offset: usize) -> Option<usize> {
        let reciprocal = RECIPROCALS[usize::from(self.kind)];
        if ((self.depth() * UNIT + offset) as u32).wrapping_mul(reciprocal) >= reciprocal {
            core::hint::cold_path();
            return None;
        }
        Some(usize::from(self.kind) - 1)
    }

    #[inline(always)]
    pub(super) fn depth(self) -> usize {
        self.depth.into()
    }

    pub(super) fn of_large(units: u32) -> LargeLabels {
        let [a, b, c, d] = units.to_le_bytes().map(|depth| Self { kind: 0, depth });
        [Self::FIRST_OF_LARGE, a, b, c, d]
    }

    pub(super) fn units_of_large([_, length @ ..]: LargeLabels) -> usize {
        u32::from_le_bytes(length.map(|label| label.depth)) as usize
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_start_of_a_block_in_a_slab_has_a_class() {
        for (class, shape) in Class::all_with_slabs().map(|class| (class, class.shape())) {
            for at in (0..shape.most_units() * UNIT).step_by(if cfg!(miri) { 4096 } else { 4 }) {
                let found = Label::in_slab(class, at / UNIT).class_starting_at(at % UNIT);
                assert_eq!(found, at.is_multiple_of(shape.size()).then_some(class.index()));
            }
        }
    }

    #[test]
    fn a_large_block_keeps_its_length_and_has_no_class() {
        for units in [5, 255, 256, 1 << 24] {
            let labels = Label::of_large(units);
            assert_eq!(Label::units_of_large(labels), units as usize);
            assert!(
                labels
                    .iter()
                    .chain([&Label::BLANK])
                    .all(|label| label.class_starting_at(0).is_none())
            );
        }
    }
}
