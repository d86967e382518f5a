//! A game on a `Rollback` pool, under ggrs's test of determinism.
//!
//! In every frame the session goes back a few frames, plays them again, and compares checksums.
//! Run it with `cargo run -p test-saves --example rollback`.

mod game;

use game::{Game, PLAYERS, Score};
use ggrs::{GgrsError, GgrsRequest, SessionBuilder};

const FRAMES: usize = 10_000;
const FRAMES_BACK: usize = 4;

struct Config;

impl ggrs::Config for Config {
    type Input = u8;
    type InputPredictor = ggrs::PredictRepeatLast;
    type State = Score;
    type Address = ();
}

fn inputs() -> impl Iterator<Item = [u8; PLAYERS]> {
    let mut random = fastrand::Rng::with_seed(1);
    (0..FRAMES).map(move |_| {
        [(); PLAYERS].map(|()| if random.u8(..5) == 0 { random.u8(1..20) } else { 0 })
    })
}

fn play() -> Result<Game, GgrsError> {
    let builder = SessionBuilder::<Config>::new().with_num_players(PLAYERS)?;
    let mut session = builder.with_check_distance(FRAMES_BACK).start_synctest_session()?;
    let mut game = Game::new(FRAMES_BACK);
    for inputs in inputs() {
        for (player, input) in inputs.into_iter().enumerate() {
            session.add_local_input(player, input)?;
        }
        for request in session.advance_frame()? {
            match request {
                GgrsRequest::SaveGameState { cell, frame } => {
                    cell.save(frame, Some(game.save(frame as u64)), Some(game.checksum().into()));
                }
                GgrsRequest::LoadGameState { cell, frame } => {
                    game.load(frame as u64, cell.load().expect("the frame was saved"));
                }
                GgrsRequest::AdvanceFrame { inputs } => {
                    game.advance(inputs.iter().map(|input| input.0));
                }
            }
        }
    }
    Ok(game)
}

fn main() -> Result<(), GgrsError> {
    let Score { spawns, deaths } = play()?.score;
    println!("{FRAMES} frames, {spawns} spawns and {deaths} deaths, with no desync");
    Ok(())
}

#[test]
fn the_game_never_desyncs_and_ends_as_one_that_never_went_back() {
    let (game, mut straight) = (play().unwrap(), Game::new(0));
    inputs().for_each(|inputs| straight.advance(inputs.into_iter()));
    assert_eq!(game.checksum(), straight.checksum());
    assert!(game.score.deaths > 1000, "{:?}", game.score);
}
