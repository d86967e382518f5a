//! Model tests take their seeds from here. They run the same cases every time, unless `KEEL_SEED`
//! is set to a number, as `cargo xtask soak` does.

use std::mem::MaybeUninit;
use std::{env, thread};

use proptest::test_runner::{Config, RngSeed};

/// The test's `own` seed, or one that differs for each `KEEL_SEED`.
#[must_use]
pub fn seed(own: u64) -> u64 {
    let Ok(round) = env::var("KEEL_SEED") else { return own };
    let round: u64 = round.parse().expect("KEEL_SEED is a number");
    // This is how the soak finds the model tests. Only a test's own thread has its name.
    thread::current().name().inspect(|test| eprintln!("\nseeded: {test}"));
    own ^ round.wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

/// How many of a model's `cases` to run: one under Miri, and fewer if `KEEL_CASES_DIVISOR` is set, as
/// it is for the sanitizers in `cargo xtask ci`.
#[must_use]
pub fn cases(cases: u32) -> u32 {
    let divisor = env::var("KEEL_CASES_DIVISOR").map_or(Ok(1), |divisor| divisor.parse());
    if cfg!(miri) { 1 } else { cases.div_ceil(divisor.expect("KEEL_CASES_DIVISOR is a number")) }
}

/// Runs that many [`cases`], and writes no failure file.
#[must_use]
pub fn config(cases: u32) -> Config {
    Config {
        cases: self::cases(cases),
        rng_seed: RngSeed::Fixed(seed(1)),
        failure_persistence: None,
        ..Config::default()
    }
}

/// Bytes for a `Buffer`, each set to `fill`. `vec!` would clone them one by one, which takes Miri
/// minutes.
#[must_use]
pub fn filled(len: usize, fill: u8) -> Box<[MaybeUninit<u8>]> {
    let mut bytes = Box::new_uninit_slice(len);
    bytes.write_copy_of_slice(&vec![fill; len]);
    bytes
}
