//! The game on frame allocators and `GlobalHeap`, with tracking.
#![forbid(unsafe_code)]

use engine_facade::{GlobalHeap, Tracked};

#[global_allocator]
static HEAP: Tracked<GlobalHeap> = Tracked::new(GlobalHeap::new());

fn main() -> std::process::ExitCode {
    engines::game::main(engines::game::on_keel::install, engines::game::on_keel::idle)
}
