//! The game on std's containers and the system's allocator.
#![forbid(unsafe_code)]

#[global_allocator]
static HEAP: std::alloc::System = std::alloc::System;

fn main() -> std::process::ExitCode {
    engines::game::main(engines::game::on_std::install, |_| ())
}
