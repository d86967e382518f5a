//! Plays an allocation trace on Keel's allocators and on the system's.

use std::process::ExitCode;

use keel_replay::cli::Program;
use keel_replay::out_of_memory::SystemOrExit;
use keel_replay::replay::{Contender, Entrant};

#[global_allocator]
static ALLOCATOR: SystemOrExit = SystemOrExit;

fn main() -> ExitCode {
    let program = Program {
        name: "keel-replay",
        contenders: Contender::OWN,
        entrants: &[Entrant::KEEL, Entrant::KEEL_SPLIT],
        default_trace: None,
        shortens_advice: false,
    };
    program.main()
}
