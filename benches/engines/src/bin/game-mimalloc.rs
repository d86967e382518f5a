//! The game on std's containers and mimalloc.
#![forbid(unsafe_code)]

#[global_allocator]
static HEAP: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    engines::game::main(engines::game::on_std::install, |_| ())
}
