//! The work of the `global-programs` row. Each file in `bin/` runs it on one global allocator.
//!
//! `programs-NAME WORK` makes the inputs, passes over them twice, and prints the mean time of
//! a pass in nanoseconds and a checksum of the results. A pass includes dropping what it built.

mod json;
mod regexes;
mod rust;
mod sources;

use std::hash::{DefaultHasher, Hasher};
use std::hint::black_box;
use std::process::ExitCode;
use std::time::Instant;

use fastrand::Rng;

const PASSES: u32 = 2;

type Error = Box<dyn std::error::Error>;
/// Processes one input, and adds its result to the checksum.
type Process = fn(&str, &mut DefaultHasher) -> Result<(), Error>;

/// Runs the work that the command line names.
pub fn main() -> ExitCode {
    match run(&std::env::args().nth(1).unwrap_or_default()) {
        Ok((nanoseconds, checksum)) => {
            println!("{nanoseconds} {checksum}");
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run(work: &str) -> Result<(u128, u64), Error> {
    let mut rng = Rng::with_seed(u64::from_be_bytes(*b"programs"));
    let (inputs, process): (_, Process) = match work {
        "serde_json" => (json::documents(&mut rng), json::parse),
        "syn" => (rust::sources()?, rust::parse),
        "regex" => (regexes::patterns(&mut rng), regexes::compile),
        _ => return Err(format!("the work is serde_json, syn or regex, not {work:?}").into()),
    };
    let mut checksum = DefaultHasher::new();
    let start = Instant::now();
    for _ in 0..PASSES {
        inputs.iter().try_for_each(|input| process(black_box(input), &mut checksum))?;
    }
    Ok(((start.elapsed() / PASSES).as_nanos(), checksum.finish()))
}

/// Lower-case letters, from `least` to `most` of them.
fn word(rng: &mut Rng, least: usize, most: usize) -> String {
    (0..rng.usize(least..=most)).map(|_| rng.lowercase()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_checksum_follows_the_result_and_bad_input_is_an_error() {
        let works: [(Process, _); 3] = [
            (json::parse, [r#"{"a":[1]}"#, r#"{"a":[2]}"#, "{"]),
            (rust::parse, ["fn a() {}", "fn b() {}", "fn"]),
            (regexes::compile, ["[a-z]+", "[0-9]+", "("]),
        ];
        for (process, [one, other, bad]) in works {
            let checksum = |input| {
                let mut checksum = DefaultHasher::new();
                process(input, &mut checksum).ok().map(|()| checksum.finish())
            };
            assert_eq!(checksum(one).unwrap(), checksum(one).unwrap());
            assert_ne!(checksum(one).unwrap(), checksum(other).unwrap());
            assert_eq!(checksum(bad), None);
        }
    }
}
