//! String IDs, their interner, and floats as keys.

use collections::string_id::InternError;
use collections::{F32Key, F64Key, HashSet, Interner, StringId};
use mem_alloc::api::Allocator;
use mem_alloc::{FrameRing, Stack, Tlsf};
use proptest::prelude::*;

use crate::support::TestAllocator;

/// The values are from `XXH3_64bits` in libxxhash 0.8.1. IDs are stored data: never change these.
#[test]
fn ids_match_the_reference_implementation_at_every_size_class() {
    let names = [
        ("", 0x2d06_8005_38d3_94c2),
        ("a", 0xe6c6_32b6_1e96_4e1f),
        ("jump", 0xea2e_373a_6ea1_f063),
        ("Jump", 0x7018_b7ac_7878_e067),
        ("épée🦀", 0x3ccc_66f8_4dc8_5fcd),
        ("textures/grass.png", 0x8362_3c2b_37c9_6c9c),
    ];
    for (name, bits) in names {
        assert_eq!(StringId::new(name).to_bits(), bits, "{name}");
    }
    let alphabets = "abcdefghijklmnopqrstuvwxyz".repeat(100);
    let prefixes = [
        (3, 0x78af_5f94_892f_3950),
        (8, 0x6f45_a768_42a9_6483),
        (9, 0xe0dd_e4fc_1745_90a0),
        (16, 0x3d3c_cac9_af14_d8a8),
        (17, 0xca7f_3571_df47_cacf),
        (64, 0x101f_c40c_e7f1_f785),
        (128, 0x3e99_edc6_c76f_21c6),
        (129, 0x852c_b206_08c9_d2c7),
        (240, 0xea0e_0f78_1882_32ed),
        (241, 0xbb0a_906a_f5b5_c211),
        (1024, 0x5e6a_406e_1271_65a8),
        (1025, 0xc180_5347_71fa_c3f5),
        (2500, 0x1783_fbd8_1ac1_c91a),
    ];
    for (len, bits) in prefixes {
        assert_eq!(StringId::new(&alphabets[..len]), StringId::from_bits(bits), "{len}");
    }
}

#[test]
fn literal_is_a_pattern_that_matches_the_id_made_at_run_time() {
    const JUMP: StringId = StringId::new("jump");
    let is_jump = |name| matches!(StringId::new(std::hint::black_box(name)), JUMP);
    assert!(is_jump("jump") && !is_jump("jump\0"));
}

#[test]
fn interner_gives_each_name_back_on_any_allocator() {
    const NAMES: usize = if cfg!(miri) { 10 } else { 100 };
    fn check(allocator: impl Allocator + Clone) {
        let mut names = Interner::new_in(allocator);
        let ids: Vec<_> = (0..2 * NAMES).map(|n| names.intern(&(n % NAMES).to_string())).collect();
        assert!(
            ids.iter().zip(0..).all(|(&id, n)| names.name(id) == Some(&(n % NAMES).to_string()))
        );
        assert!(names.iter().all(|(id, name)| id == StringId::new(name)));
        assert_eq!((names.len(), names.name(StringId::new("100"))), (NAMES, None));
    }
    check(&TestAllocator::default());
    check(&Stack::with_capacity(1 << 16));
    check(&FrameRing::<2>::with_capacity(1 << 17));
    check(&Tlsf::with_capacity(1 << 16));
}

#[test]
fn refused_name_is_not_interned() {
    for nth in 0..3 {
        let allocator = TestAllocator::default();
        let mut names = Interner::new_in(&allocator);
        allocator.fail_at(nth);
        let errors = ["orc", "elf"].map(|name| names.try_intern(name).err());
        let errors: Vec<_> = errors.into_iter().flatten().collect();
        assert!(matches!(errors[..], [InternError::NoRoom(_)]));
        assert_eq!(names.len(), 1);
    }
}

macro_rules! float_key_tests {
    ($module:ident, $key:ident, $float:ident) => {
        mod $module {
            use super::*;

            #[test]
            fn there_is_one_zero_and_one_nan_which_sorts_last() {
                let signalling = $float::from_bits($float::INFINITY.to_bits() + 1);
                let values = [0.0, -0.0, $float::NAN, -$float::NAN, signalling];
                assert_eq!(HashSet::from(values.map($key::new)).len(), 2);
                assert_eq!($key::new(-0.0).get().to_bits(), 0);
                assert!($key::new(-signalling).get().is_nan());
                assert!($key::new(-signalling) > $key::new($float::INFINITY));
            }

            proptest! {
                #![proptest_config(test_support::config(256))]

                #[test]
                fn numbers_keep_their_value_and_order(a: $float, b: $float) {
                    assert_eq!($key::new(a).get(), a);
                    assert_eq!($key::new(a).partial_cmp(&$key::new(b)), a.partial_cmp(&b));
                    assert_eq!($key::new(a) == $key::new(b), a == b);
                }
            }
        }
    };
}

float_key_tests!(f32_key, F32Key, f32);
float_key_tests!(f64_key, F64Key, f64);
