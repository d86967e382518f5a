//! A wgpu buffer that is churned and defragmented, and read back in every frame.

mod churn;
mod meshes;

use std::error::Error;
use std::process::ExitCode;

use churn::{Churn, Fault, Stop};

/// The exit code that test harnesses take to mean "skipped".
const NOT_RUN: u8 = 77;

/// Runs the check, and then shows that it fails when it should.
pub fn main() -> ExitCode {
    let instance = wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle());
    let adapter = match pollster::block_on(instance.request_adapter(&Default::default())) {
        Ok(adapter) => adapter,
        Err(why) => {
            println!("not run: {why}");
            return NOT_RUN.into();
        }
    };
    let Err(error) = check(&adapter) else { return ExitCode::SUCCESS };
    eprintln!("error: {error}");
    ExitCode::FAILURE
}

fn check(adapter: &wgpu::Adapter) -> Result<(), Box<dyn Error>> {
    println!("adapter: {}", adapter.get_info().name);
    let (device, queue) = pollster::block_on(adapter.request_device(&Default::default()))?;
    let run = |fault| Churn::new(&device, &queue, fault).run();

    let tally = run(Fault::None).map_err(|stop| stop.to_string())?;
    println!("{tally}");
    let moves = &tally.first_moves;
    let cases = [moves.len(), tally.cancelled, tally.freed_in_flight, tally.written_in_flight];
    if cases.contains(&0) || tally.odd_sizes == 0 || tally.grown_in_flight == 0 {
        return Err("an odd size, growth, or some way for a move to end never came up".into());
    }
    let left_out = [0, moves.len() / 2, moves.len() - 1].map(|at| Fault::NoCopy(moves[at]));
    for fault in left_out.into_iter().chain([Fault::UnannouncedWrites]) {
        match run(fault) {
            Err(stop @ Stop::WrongBytes { .. }) => println!("caught {fault:?}: {stop}"),
            Err(stop) => return Err(stop.to_string().into()),
            Ok(_) => return Err(format!("{fault:?} went unnoticed").into()),
        }
    }
    Ok(())
}
