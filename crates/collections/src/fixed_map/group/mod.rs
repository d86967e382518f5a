//! Tags, and comparing several at once.
//!
//! A tag's high byte is one more than its entry's lane in the window that holds it, and its low
//! byte is from the hash. So only an entry with the same home can match by chance.

#[cfg(all(target_arch = "aarch64", target_feature = "neon", target_endian = "little", not(miri)))]
mod neon;
#[allow(dead_code, reason = "unused where there is SIMD, but for the test")]
mod portable;
#[cfg(all(any(target_arch = "x86", target_arch = "x86_64"), target_feature = "sse2", not(miri)))]
mod sse2;

cfg_select! {
    miri => { use portable as native; }
    all(any(target_arch = "x86", target_arch = "x86_64"), target_feature = "sse2") => {
        use sse2 as native;
    }
    all(target_arch = "aarch64", target_feature = "neon", target_endian = "little") => {
        use neon as native;
    }
    _ => { use portable as native; }
}

/// The slots in a group.
pub(super) const WIDTH: usize = 16;

/// The slots in a window.
pub(super) const REACH: usize = 8;

pub(super) type Tag = u16;

/// The tag of a slot with no entry.
pub(super) const VACANT: Tag = 0;

/// The high bytes of a window's tags.
const LANES: [u8; REACH] = [1, 2, 3, 4, 5, 6, 7, 8];

/// The tag that a hash has in each lane, which is never `VACANT`. It takes the top two bytes in
/// turn, since a vector is filled with a pair of bytes in fewer steps than with one.
#[derive(Clone, Copy)]
pub(super) struct Pattern(pub(super) u64);

impl Pattern {
    #[inline(always)]
    pub(super) fn tag(self, lane: usize) -> Tag {
        Tag::from_le_bytes([(self.0 >> (48 + lane % 2 * 8)) as u8, LANES[0] + lane as u8])
    }
}

/// The distances by which an entry can move and keep its byte of the [`Pattern`], longest first.
pub(super) const HOPS: [usize; 3] = [6, 4, 2];

/// An entry's tag after one of the [`HOPS`] either way, if that leaves it in its window.
#[inline]
pub(super) fn hopped(tag: Tag, from: usize, to: usize) -> Option<Tag> {
    let [byte, lane] = tag.to_le_bytes();
    let lane = (usize::from(lane.checked_sub(LANES[0])?) + to).checked_sub(from)?;
    Some(Tag::from_le_bytes([byte, *LANES.get(lane)?]))
}

/// The tags that a lookup compares at once. It starts at any slot.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(super) struct Window(pub(super) [Tag; REACH]);

impl Window {
    #[inline(always)]
    pub(super) fn first_match(&self, pattern: Pattern) -> Option<usize> {
        native::first_match(self, pattern)
    }

    #[inline(always)]
    pub(super) fn first_vacant(&self) -> Option<usize> {
        native::first_vacant(self)
    }

    #[inline]
    pub(super) fn matches(&self, pattern: Pattern) -> impl Iterator<Item = usize> {
        let first = self.first_match(pattern).unwrap_or(REACH);
        (first..REACH).filter(move |&lane| self.0[lane] == pattern.tag(lane))
    }
}

/// The tags that a walk over the entries reads at once.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(super) struct Group(pub(super) [Tag; WIDTH]);

impl Group {
    #[inline(always)]
    pub(super) fn occupied(&self) -> Lanes {
        Lanes(native::vacant(self) ^ native::ALL)
    }
}

/// A set of positions in a group, each below [`WIDTH`]. Iterates upward.
#[derive(Clone, Copy, Default)]
pub(super) struct Lanes(native::Mask);

impl Iterator for Lanes {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        let lane = core::num::NonZero::new(self.0)?.trailing_zeros() as usize / native::STRIDE;
        self.0 &= self.0 - 1;
        Some(lane)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sets(lanes: usize) -> impl Iterator<Item = usize> {
        (0..1 << lanes).step_by(if cfg!(miri) { (1 << lanes) / 7 } else { 1 })
    }

    /// Zero in the lanes of `set`, and one bit in each of the others.
    fn errors<const N: usize>(set: usize) -> [Tag; N] {
        core::array::from_fn(|lane| Tag::from(set >> lane & 1 == 0) << ((lane + set) % 16))
    }

    #[test]
    fn simd_and_the_portable_fallback_find_the_same_lanes_of_a_window() {
        for set in sets(REACH) {
            let lanes = (0..REACH).filter(|lane| set >> lane & 1 == 1);
            let (first, errors) = (lanes.clone().next(), Window(errors(set)));
            assert_eq!([errors.first_vacant(), portable::first_vacant(&errors)], [first; 2]);
            for pattern in [0, u64::MAX, 0x0123_4567_89ab_cdef, 0x80ff << 48].map(Pattern) {
                let tags = Window(core::array::from_fn(|lane| pattern.tag(lane) ^ errors.0[lane]));
                assert_eq!(tags.first_match(pattern), first);
                assert_eq!(portable::first_match(&tags, pattern), first);
                assert!(tags.matches(pattern).eq(lanes.clone()));
                assert_eq!(Window([VACANT; REACH]).first_match(pattern), None);
            }
        }
    }

    #[test]
    fn simd_and_the_portable_fallback_find_the_same_lanes_of_a_group() {
        for set in sets(WIDTH) {
            let group = Group(errors(set));
            assert_eq!(portable::vacant(&group) as usize, set);
            assert!(group.occupied().eq((0..WIDTH).filter(|lane| set >> lane & 1 == 0)));
        }
    }

    #[test]
    fn a_hop_gives_the_tag_of_the_new_lane_and_never_leaves_the_window() {
        let pattern = Pattern(0xfe12 << 48);
        for (lane, hop) in (0..REACH).flat_map(|lane| HOPS.map(|hop| (lane, hop))) {
            let (tag, inside) =
                (pattern.tag(lane), |lane| (lane < REACH).then(|| pattern.tag(lane)));
            assert_eq!(hopped(tag, 20, 20 + hop), inside(lane + hop));
            assert_eq!(hopped(tag, 20, 20 - hop), inside(lane.wrapping_sub(hop)));
            assert_eq!(hopped(VACANT, 20, 20 + hop), None);
        }
    }
}
