//! Sixteen tags, compared at once.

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

/// Part of a key's hash. It is wide, as each false match is a mispredicted branch.
pub(super) type Tag = u16;

/// The tag of a slot with no entry.
pub(super) const VACANT: Tag = 0;

#[derive(Clone, Copy)]
#[repr(C, align(32))]
pub(super) struct Group(pub(super) [Tag; WIDTH]);

impl Group {
    #[inline(always)]
    pub(super) fn matching(&self, tag: Tag) -> Lanes {
        Lanes(native::matching(self, tag))
    }

    #[inline(always)]
    pub(super) fn occupied(&self) -> Lanes {
        Lanes(self.matching(VACANT).0 ^ native::ALL)
    }
}

/// A set of positions in a group, each below [`WIDTH`]. Iterates upward.
#[derive(Clone, Copy, Default)]
pub(super) struct Lanes(native::Mask);

impl Lanes {
    /// The first position from `start` on, or else the first of all.
    #[inline(always)]
    pub(super) fn first_from(self, start: usize) -> Option<usize> {
        let later = self.0 & (native::ALL << (start * native::STRIDE));
        Self(core::hint::select_unpredictable(later == 0, self.0, later)).next()
    }
}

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

    #[test]
    fn simd_agrees_with_the_portable_fallback_on_every_pattern() {
        let tags = [VACANT, 1, 0x00ff, 0x7fff, 0x8000, 0xff00, 0xffff];
        for pattern in (0..=u16::MAX).step_by(if cfg!(miri) { 4999 } else { 1 }) {
            let tag = tags[usize::from(pattern) % tags.len()];
            let is_set = |lane: &usize| pattern >> lane & 1 == 1;
            let near_miss = |lane: usize| tag ^ (1_u16 << ((lane + usize::from(pattern)) % 16));
            let group =
                Group(core::array::from_fn(|n| if is_set(&n) { tag } else { near_miss(n) }));
            assert_eq!(portable::matching(&group, tag), pattern.into());
            assert!(group.matching(tag).eq((0..WIDTH).filter(is_set)));
            assert!(group.occupied().eq((0..WIDTH).filter(|&lane| group.0[lane] != VACANT)));
            assert_eq!(group.matching(tag).first_from(8), (8..WIDTH).chain(0..8).find(is_set));
        }
    }
}
