//! Errors reach the user as sentences.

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

#[test]
fn the_errors_of_the_other_crates_print_as_sentences_too() {
    use engine_facade::collections::Array;
    use engine_facade::mem_alloc::{Pool, Rollback, Stack};
    use engine_facade::mem_defrag::Heap;

    let (mut stack, mut pool, mut heap) =
        (Stack::with_capacity(8), Pool::with_capacity(1), Heap::with_capacity(64));
    let (marker, key, handle) = (stack.marker(), pool.insert(1), heap.alloc_slice(&[1u8]));
    let mut level = engine_facade::Level::with_capacity(64);
    let _holder = level.mem("Doors");
    stack.reset();
    heap.free(handle).unwrap();
    let errors: [BoxedError; _] = [
        stack.try_alloc([0u8; 9]).unwrap_err().into(),
        stack.rewind(marker).unwrap_err().into(),
        pool.get_disjoint_mut([key, key]).unwrap_err().into(),
        Rollback::new(pool, 1).restore(7).unwrap_err().into(),
        heap.free(handle).unwrap_err().into(),
        heap.try_resize(handle, 2, 0).unwrap_err().into(),
        Array::fixed(0).try_push(1).unwrap_err().into(),
        level.unload().unwrap_err().into(),
    ];
    for error in errors {
        assert_eq!(format!("{error:?}"), error.to_string());
    }
}

/// The test runs itself again, to read its own standard error.
#[test]
#[cfg_attr(any(miri, not(target_arch = "x86_64")), ignore = "an emulator cannot start itself")]
fn a_strict_budgets_first_refusal_of_a_container_prints_the_frame_and_the_budget() {
    const IS_CHILD: &str = "KEEL_TEST_STRICT_CHILD";
    if std::env::var_os(IS_CHILD).is_some() {
        let game =
            Engine::builder().frame_budget(100).strict_frame_budget(true).script(|_, frame| {
                assert!(frame.number() < 2 || frame.map::<u64, u64>().try_reserve(200).is_err());
            });
        let mut engine = game.start().unwrap();
        return (0..5).for_each(|_| engine.run_frame());
    }
    let mut child = std::process::Command::new(std::env::current_exe().unwrap());
    let output = child.arg("a_strict_budgets_first_refusal").env(IS_CHILD, "1").output().unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{stderr}");
    assert_eq!(
        Vec::from_iter(stderr.lines().filter(|line| line.contains("budget"))),
        ["error: frame 2 was refused memory by its strict frame budget of 100 bytes"]
    );
}
