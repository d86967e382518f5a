//! Two teams of drones ram each other in a pit, and the wrecks burst into debris.
//!
//! The rules and the physics are written once. [`on_keel`] and [`on_std`] each add the systems
//! that make and use a frame's data.

pub mod on_keel;
pub mod on_std;
mod physics;
mod rules;
mod watch;

use std::process::ExitCode;
use std::time::{Duration, Instant};

use bevy_ecs::prelude::*;
use bevy_tasks::{ComputeTaskPool, TaskPool};

use physics::Physics;
use rules::{Director, Outcome};
use watch::Overlap;

/// The parts of a frame, in order. The systems of `Look` run in parallel.
#[derive(SystemSet, Clone, Debug, PartialEq, Eq, Hash)]
enum Phase {
    Spawn,
    Simulate,
    Look,
    Act,
    End,
}

/// The time between two frames. It is off the clock, unless a version overruns it.
const GAP: Duration = Duration::from_millis(2);

/// Says what a version of the game knows about its memory.
type Remark = fn(&World) -> String;

/// Plays `FRAMES` frames with `DRONES` drones, as the arguments say. It prints four lines: the
/// outcome, a remark on memory, the peak resident bytes with the number of times that systems
/// overlapped, and each frame's nanoseconds. `idle` may use the time between two frames.
pub fn main(install: fn(&mut World, &mut Schedule) -> Remark, idle: fn(Duration)) -> ExitCode {
    let numbers: Result<Vec<usize>, _> = std::env::args().skip(1).map(|arg| arg.parse()).collect();
    let Ok(&[frames, drones]) = numbers.as_deref() else {
        eprintln!("error: expected two numbers: FRAMES DRONES");
        return ExitCode::FAILURE;
    };
    ComputeTaskPool::get_or_init(TaskPool::default);
    let (mut world, mut schedule) = (World::new(), Schedule::default());
    world.insert_resource(Physics::pit(drones));
    world.insert_resource(Director::new(drones));
    world.init_resource::<Outcome>();
    world.init_resource::<Overlap>();
    schedule
        .configure_sets(
            (Phase::Spawn, Phase::Simulate, Phase::Look, Phase::Act, Phase::End).chain(),
        )
        .add_systems((rules::clear_wrecks, rules::reinforce).chain().in_set(Phase::Spawn));
    let remark = install(&mut world, &mut schedule);

    let play_frame = |_| {
        let start = Instant::now();
        schedule.run(&mut world);
        world.clear_trackers();
        let (time, gap) = (start.elapsed(), Instant::now());
        idle(GAP);
        let overrun = gap.elapsed().saturating_sub(GAP);
        std::thread::sleep(GAP.saturating_sub(gap.elapsed()));
        (time + overrun).as_nanos()
    };
    let times = Vec::from_iter((0..frames).map(play_frame));
    let resident = watch::peak_resident_bytes().unwrap_or(0);

    println!("{}\n{}", world.resource::<Outcome>(), remark(&world));
    println!("{resident} {}", world.resource::<Overlap>().count());
    println!("{}", Vec::from_iter(times.iter().map(u128::to_string)).join(" "));
    ExitCode::SUCCESS
}
