//! `keel-replay`, with Keel's peers added and a trace to play when it is given none.

use std::process::ExitCode;

use benches::replay::{CONTENDERS, ENTRANTS};
use keel_replay::cli::Program;
use keel_replay::out_of_memory::SystemOrExit;

const OWN_TRACE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/traces/game-supertuxkart.trace.gz");

#[global_allocator]
static ALLOCATOR: SystemOrExit = SystemOrExit;

fn main() -> ExitCode {
    let program = Program {
        name: "replay",
        contenders: CONTENDERS,
        entrants: ENTRANTS,
        default_trace: Some(OWN_TRACE),
        shortens_advice: true,
    };
    program.main()
}
