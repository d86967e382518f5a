//! An engine inside a Bevy app, which owns the loop. `docs/engines.md` quotes it.
#![forbid(unsafe_code)]

use bevy_app::{App, AppExit, Update};
use bevy_ecs::prelude::*;
use engine_facade::{BoxedError, Engine, Frame, Subsystem};

/// Ends the game on its tenth tick.
struct Fuse;

impl Subsystem<Frame> for Fuse {
    type Needs<'a> = ();

    fn tick(&mut self, (): (), frame: &Frame) {
        if frame.tick_number() == 10 {
            frame.quit();
        }
    }
}

fn run_keel(mut engine: NonSendMut<Engine>, mut exit: MessageWriter<AppExit>) {
    engine.run_frame();
    if engine.quit_requested() {
        exit.write(if engine.fatal_failure().is_some() {
            AppExit::error()
        } else {
            AppExit::Success
        });
    }
}

fn main() -> Result<(), BoxedError> {
    let engine = Engine::builder().tick_rate(50.0).add(|(), _| Ok(Fuse)).start()?;
    let mut app = App::new();
    app.insert_non_send(engine).add_systems(Update, run_keel);

    // A game would call `app.run()`. This loop keeps the app, to look at the engine afterwards.
    while app.should_exit().is_none() {
        app.update();
    }
    let engine = app.world_mut().remove_non_send::<Engine>().ok_or("the engine is gone")?;
    assert_eq!((app.should_exit(), engine.frame().tick_number()), (Some(AppExit::Success), 10));
    println!("10 ticks in {} of Bevy's updates", engine.frame().number());
    Ok(engine.stop()?)
}
