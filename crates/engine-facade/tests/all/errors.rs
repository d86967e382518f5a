//! Errors reach the user as sentences.

use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;

use engine_facade::{BoxedError, Engine, EngineBuilder, Frame, Subsystem};

use crate::script::{Script, Scripted};

/// What a `main` that returns the result prints after "Error: ".
fn printed(game: EngineBuilder) -> String {
    let main = || -> Result<(), BoxedError> { Ok(game.start()?.run()?) };
    format!("{:?}", main().unwrap_err())
}

#[test]
fn a_main_that_returns_an_engines_error_prints_a_sentence() {
    struct Needy;
    impl Subsystem<Frame> for Needy {
        type Needs<'a> = &'a Script<1>;
    }
    let game = Engine::builder;
    for (game, sentence) in [
        (game().add::<Needy>(|_, _| Ok(Needy)), "Needy needs Script<1>, which is not registered"),
        (
            game().add::<Script<1>>(|(), _| Err("no disk".into())),
            "Script<1> failed to start: no disk",
        ),
        (
            game().try_script::<1>(|_, _| Err("no disk".into())),
            "Script<1> failed to update: no disk",
        ),
        (game().tick_rate(0.0), "the tick rate must be from 0.000000001 to 1000000000, but is 0.0"),
    ] {
        assert_eq!(printed(game), sentence);
    }
    let error = game().start().unwrap().restart::<Needy>().unwrap_err();
    assert_eq!(format!("{error:?}"), "Needy cannot restart: it is not registered");
}

/// The warnings of three frames. The first handles a refusal, and the second calls `overflow`.
fn strict_warnings(overflow: fn(&Frame) -> Result<(), BoxedError>) -> Vec<String> {
    let warnings = Rc::new(RefCell::new(Vec::new()));
    let list = Rc::clone(&warnings);
    let game = (Engine::builder().frame_budget(100).strict_frame_budget(true))
        .on_warning(move |warning| list.borrow_mut().push(warning.to_string()))
        .on_stop_error(drop)
        .try_script::<0>(move |_, frame| {
            assert!(frame.number() != 1 || frame.vec::<u8>().try_reserve(200).is_err());
            if frame.number() == 2 { overflow(frame) } else { Ok(()) }
        });
    let mut engine = game.start().unwrap();
    (0..3).for_each(|_| _ = catch_unwind(AssertUnwindSafe(|| engine.run_frame())));
    warnings.take()
}

#[test]
#[cfg_attr(panic = "abort", ignore = "needs unwinding")]
fn a_container_that_a_strict_budget_stops_is_followed_by_the_frame_and_the_budget() {
    let warning = ["frame 2 was refused memory by its strict frame budget of 100 bytes"];
    assert_eq!(strict_warnings(|frame| Ok(frame.vec::<u8>().try_reserve(200)?)), warning);
    let panics = |frame: &Frame| {
        frame.vec().extend(0..200u8);
        Ok(())
    };
    assert_eq!(strict_warnings(panics), warning);
    assert_eq!(strict_warnings(|_| Err("another cause".into())), [""; 0]);
}
