//! A Bevy app with a leak and a needless allocation on its worker threads. All that it has of Keel is
//! the allocator. `cargo xtask engines faults` checks that the report's first findings are those two.
#![forbid(unsafe_code)]

use std::hint::black_box;
use std::time::Duration;

use bevy_app::{App, TaskPoolPlugin, Update};
use bevy_ecs::prelude::*;
use engine_facade::{GlobalHeap, Tracked};

#[global_allocator]
static HEAP: Tracked<GlobalHeap> = Tracked::new(GlobalHeap::new());

#[derive(Component)]
struct Position([f32; 2]);

#[derive(Component, Default)]
struct Trail(Vec<Box<[[f32; 2]; 8]>>);

fn spawn(mut commands: Commands) {
    commands.spawn_batch((0..200).map(|number| Position([number as f32, 0.0])));
    commands.spawn_batch((0..8).map(|_| (Position([0.0; 2]), Trail(Vec::with_capacity(1000)))));
}

fn fall(mut bodies: Query<&mut Position>) {
    bodies.par_iter_mut().for_each(|mut position| position.0[1] -= 0.1);
}

fn leave_trails(mut bodies: Query<(&Position, &mut Trail)>) {
    bodies.par_iter_mut().for_each(|(position, mut trail)| {
        trail.0.push(Box::new([position.0; 8])); // The leak.
    });
}

fn find_neighbours(bodies: Query<&Position>) {
    bodies.par_iter().for_each(|position| {
        black_box(vec![position.0; 12]); // The churn.
    });
}

fn main() {
    let mut app = App::new();
    app.add_plugins(TaskPoolPlugin::default()).add_systems(bevy_app::Startup, spawn);
    app.add_systems(Update, (fall, leave_trails, find_neighbours));
    for _ in 0..300 {
        app.update();
        std::thread::sleep(Duration::from_millis(8));
    }
    // A real game's window ends it so, with the world still there.
    std::process::exit(0);
}
