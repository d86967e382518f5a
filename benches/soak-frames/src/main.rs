//! Plays many levels on one `Engine`, and checks that the process ends as small as it was after the
//! first.

mod game;

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use clap::Parser;
use engine_facade::{Engine, GlobalHeap};
use game::Game;
use keel_replay::outputs::print;
use keel_replay::replay::resident_bytes;

#[global_allocator]
static HEAP: GlobalHeap = GlobalHeap::new();

const FRAMES_PER_LEVEL: u32 = 10_000;
/// The pause after each frame of the menu. Levels run as fast as they can.
const MENU_PAUSE: Duration = Duration::from_millis(4);
/// What the process may gain without a leak: code that is first run in a later level, and the thread
/// stacks that the C library keeps. Over a million frames, it is about a byte for each.
const ALLOWED_MIB: f64 = 1.0;

/// Plays a long game, and fails if it ends with more resident memory than after its first level.
#[derive(Parser)]
struct Args {
    /// How many levels of 10,000 frames to play
    #[arg(long, default_value_t = 100, value_parser = clap::value_parser!(u32).range(2..))]
    levels: u32,
    /// How many seconds of quiet frames come before each reading
    #[arg(long, default_value_t = 5, value_name = "SECONDS")]
    quiet: u32,
}

fn main() -> Result<()> {
    let Args { levels, quiet } = Args::parse();
    let quiet = Duration::from_secs(quiet.into());
    let builder = Engine::builder().add::<Game>(|(), _| Ok(Game::new()));
    let mut engine = builder.start().map_err(|error| anyhow!("{error}"))?;
    let began = Instant::now();

    let mut most = play_level(&mut engine, 0)?;
    let first = wait_in_menu(&mut engine, quiet)?;
    print(&format!("after the first level: {first:.1} MiB resident, from {most:.1} MiB in it\n"))?;
    for level in 1..levels {
        most = most.max(play_level(&mut engine, level)?);
    }
    let last = wait_in_menu(&mut engine, quiet)?;
    print(&format!(
        "after {levels} levels: {last:.1} MiB resident, from {most:.1} MiB in the largest\n\
         {} frames in {:.0?}\n",
        engine.frame().number(),
        began.elapsed(),
    ))?;
    ensure!(last <= first + ALLOWED_MIB, "the resident size grew by {:.1} MiB", last - first);
    Ok(())
}

/// Gives the resident size at the level's end, before it is unloaded.
fn play_level(engine: &mut Engine, number: u32) -> Result<f64> {
    game(engine).load(number);
    (0..FRAMES_PER_LEVEL).for_each(|_| engine.run_frame());
    let resident = resident_mib()?;
    game(engine).unload()?;
    Ok(resident)
}

/// Gives the resident size afterwards.
fn wait_in_menu(engine: &mut Engine, time: Duration) -> Result<f64> {
    let began = Instant::now();
    while began.elapsed() < time {
        engine.run_frame();
        sleep(MENU_PAUSE);
    }
    resident_mib()
}

fn game(engine: &mut Engine) -> &mut Game {
    engine.get_mut().expect("the game has started")
}

fn resident_mib() -> Result<f64> {
    let bytes = resident_bytes().context("this system does not tell resident size")?;
    Ok(bytes as f64 / f64::from(1 << 20))
}
