//! The positions of the set bits in a few words, found without a branch.

#![forbid(unsafe_code)]

/// As many words as have positions that fit a byte.
pub(super) const WORDS: usize = 4;
const LANES: usize = size_of::<u64>();

/// For each byte, the positions of its set bits as little-endian lanes, and how many there are.
static OF_BYTE: ([u64; 256], [u8; 256]) = {
    let (mut positions, mut counts) = ([0; 256], [0; 256]);
    let mut byte = 1usize;
    while byte < 256 {
        let rest = byte & (byte - 1);
        positions[byte] = positions[rest] << u8::BITS | byte.trailing_zeros() as u64;
        counts[byte] = counts[rest] + 1;
        byte += 1;
    }
    (positions, counts)
};

/// Room for every position, and for a write of all lanes that starts at the last.
pub(super) struct SetBits([u8; 256 + LANES]);

impl SetBits {
    #[inline]
    pub(super) fn new() -> Self {
        Self([0; _])
    }

    /// The positions, rising, in words that are given as little-endian bytes.
    #[inline(never)]
    pub(super) fn of(&mut self, words: &[[u8; LANES]; WORDS]) -> &[u8] {
        const NEXT_BYTE: u64 = u64::from_le_bytes([u8::BITS as u8; LANES]);
        let (mut len, mut first) = (0, 0u64);
        for &byte in words.as_flattened() {
            let positions = OF_BYTE.0[usize::from(byte)] + first;
            // At most 248 positions come before a byte's. The remainder spares a bounds check.
            self.0[len % 256..][..LANES].copy_from_slice(&positions.to_le_bytes());
            len += usize::from(OF_BYTE.1[usize::from(byte)]);
            first = first.wrapping_add(NEXT_BYTE);
        }
        &self.0[..len]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_byte_is_listed_at_every_place_among_clear_or_set_bits() {
        let mut listed = SetBits::new();
        for byte in (0..=255).step_by(if cfg!(miri) { 255 } else { 1 }) {
            let places = (0..WORDS * LANES).step_by(if cfg!(miri) { 31 } else { 1 });
            for (place, others) in places.flat_map(|at| [(at, 0), (at, u8::MAX)]) {
                let mut bytes = [[others; LANES]; WORDS];
                bytes.as_flattened_mut()[place] = byte;
                let words = bytes.map(u64::from_le_bytes);
                let set =
                    (0..=255u8).filter(|&at| words[usize::from(at / 64)] >> (at % 64) & 1 == 1);
                assert!(set.eq(listed.of(&bytes).iter().copied()));
            }
        }
    }
}
