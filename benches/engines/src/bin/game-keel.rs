//! The game on frame allocators and `GlobalHeap`, without tracking.
#![forbid(unsafe_code)]

use engine_facade::GlobalHeap;

#[global_allocator]
static HEAP: GlobalHeap = GlobalHeap::new();

fn main() -> std::process::ExitCode {
    engines::game::main(engines::game::on_keel::install, engines::game::on_keel::idle)
}
