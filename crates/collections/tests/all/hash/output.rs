//! What the default hasher gives. Replays and lockstep peers rely on the pinned values, so a change
//! that alters one is wrong.

use std::hash::{BuildHasher, Hash, Hasher};

use collections::{DefaultHashBuilder, DefaultHasher, F32Key, StringId};

fn hash(key: impl Hash) -> u64 {
    DefaultHashBuilder::default().hash_one(key)
}

#[test]
fn hashes_are_pinned() {
    #[derive(Hash)]
    enum Order {
        Wait,
        Go { x: i16, run: bool },
    }

    let hashes = [
        hash(0u8),
        hash(-2i16),
        hash(7u32),
        hash(u64::MAX),
        hash(1u128 << 100 | 5),
        hash('é'),
        hash((1u32, 2u32, 3u32)),
        hash((1u64, 2u8, 3u64, 4u128)),
        hash(Order::Wait),
        hash(Order::Go { x: -3, run: true }),
        hash(""),
        hash("orc"),
        hash("textures/grass.png"),
        hash((9u8, "orc", 9u64)),
        hash(&b"bytes"[..]),
        hash(StringId::new("")),
        hash(F32Key::new(1.5)),
        DefaultHashBuilder::with_seed(1).hash_one(7u32),
    ];
    assert_eq!(
        hashes,
        [
            0x327e_f903_0bf2_14e4,
            0xe671_072e_9502_ead0,
            0x255f_ab9b_8ede_79fa,
            0xbb60_fc5a_0bf8_94e4,
            0x8ce0_2f0a_2cea_7eb1,
            0x6b63_d9fa_691b_02e3,
            0xdc51_318b_69f3_8b42,
            0x27a8_fdbc_59b3_16f8,
            0x327e_f903_0bf2_14e4,
            0x0445_5026_2d50_cf59,
            0x3265_5820_3359_fcae,
            0x6db5_9ae8_ce8a_0df2,
            0x5f16_716e_99b0_004d,
            0xa0a0_cf6c_f8b6_20c2,
            0xe89b_1805_8e90_8131,
            0xfd02_d7e0_4a25_57ab,
            0x41ba_5ecf_9be5_d519,
            0x558f_3142_980f_d502
        ]
    );
}

#[test]
fn hashes_of_bytes_are_pinned_at_every_length() {
    let bytes = Vec::from_iter((0..=130u8).map(|at| at.wrapping_mul(37)));
    let mut hasher = DefaultHasher::default();
    (0..=bytes.len()).for_each(|len| hasher.write(&bytes[..len]));
    assert_eq!(hasher.finish(), 0x8bff_de3c_bba0_9383);
}

#[test]
fn pointer_sized_integers_hash_as_64_bits() {
    assert_eq!(hash((7usize, 1u8)), hash((7u64, 1u8)));
    assert_eq!(hash((-7isize, 1u8)), hash((-7i64, 1u8)));
}

#[test]
fn every_bit_and_the_length_of_a_text_count() {
    let mut hashes = Vec::new();
    for len in (0..=100).step_by(if cfg!(miri) { 33 } else { 1 }) {
        let mut text = vec![0; len];
        let mut note = |text: &[u8]| {
            let mut hasher = DefaultHasher::default();
            hasher.write(text);
            hashes.push(hasher.finish());
        };
        note(&text);
        for bit in (0..8 * len).step_by(if cfg!(miri) { 61 } else { 1 }) {
            text[bit / 8] = 1 << (bit % 8);
            note(&text);
            text[bit / 8] = 0;
        }
    }
    hashes.sort_unstable();
    assert!(hashes.windows(2).all(|pair| pair[0] != pair[1]));
}

/// How many times more pairs of keys share a bucket than would by chance. The maps choose a bucket
/// by the low bits or by the high ones, so this gives the worse of the two.
fn crowding<K: Hash>(key: impl Fn(u64) -> K) -> f64 {
    const BITS: u32 = 12;
    const BUCKETS: usize = 1 << BITS;
    let (mut counts, mut pairs) = ([[0u32; BUCKETS]; 2], [0; 2]);
    for hash in (0..BUCKETS as u64).map(|number| hash(key(number))) {
        let buckets = [hash as usize % BUCKETS, (hash >> (u64::BITS - BITS)) as usize];
        for (end, bucket) in buckets.into_iter().enumerate() {
            pairs[end] += counts[end][bucket];
            counts[end][bucket] += 1;
        }
    }
    f64::from(pairs[0].max(pairs[1])) / (BUCKETS / 2) as f64
}

#[test]
#[cfg_attr(miri, ignore = "is slow, and the hasher is safe code")]
fn patterned_keys_spread_about_as_well_as_random_ones() {
    let shifted = (0..=52).map(|shift| crowding(|n| n << shift));
    let spaced = [3, 10, 24, 48, 100, 1000, 1_000_000].map(|step| crowding(|n| n * step));
    let shaped = [
        crowding(|n| (n as i32 % 64 - 32, n as i32 / 64 - 32)),
        crowding(|n| (n as i64 % 64 - 32, n as i64 / 64 - 32)),
        crowding(|n| (n as u16 % 16, n as u16 / 16 % 16, n as u16 / 256)),
        crowding(|n| (n as i32 % 16 - 8, n as i32 / 16 % 16 - 8, n as i32 / 256 - 8)),
        crowding(|n| (7u64, n)),
        crowding(Some),
        crowding(|n| [n as u32 % 64, n as u32 / 64]),
        crowding(|n| F32Key::new(n as f32 / 4.0)),
        crowding(|n| n.to_string()),
        crowding(|n| format!("enemy_{n}")),
        crowding(|n| format!("assets/levels/forest/{n:04}/textures/ground.png")),
    ];
    let all = Vec::from_iter(shifted.chain(spaced).chain(shaped));
    assert!(all.iter().all(|&crowding| crowding < 2.0), "{all:.1?}");
}
