//! The frame loop: pacing, ticks, game time, spare time and failures.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use engine_facade::mem_defrag::{Budget, SharedHeap};
use engine_facade::{
    BoxedError, Clock, Engine, EngineBuilder, EngineError, Frame, ManualClock, Subsystem,
};

use crate::script::{Call, Scripted};

const MS: Duration = Duration::from_millis(1);

type Log<T> = Rc<RefCell<Vec<T>>>;

/// Plays a real clock whose every wait ends late.
struct Oversleeper(ManualClock, Duration);

impl Clock for Oversleeper {
    fn now(&self) -> Duration {
        self.0.now()
    }

    fn wait_until(&mut self, deadline: Duration) {
        if deadline > self.now() {
            self.0.wait_until(deadline + self.1);
        }
    }

    fn is_real_time(&self) -> bool {
        true
    }
}

fn simulated() -> EngineBuilder {
    Engine::builder().clock(ManualClock::new())
}

/// Runs paced frames, and gives the number of ticks in each.
fn play(engine: &mut Engine, frames: usize) -> Vec<u64> {
    let one_frame = |_| {
        let before = engine.frame().tick_number();
        engine.run_frame();
        engine.wait_for_next_frame();
        engine.frame().tick_number() - before
    };
    (0..frames).map(one_frame).collect()
}

#[test]
fn ticks_come_before_the_update_and_each_call_sees_its_own_time() {
    let log = Log::default();
    let seen = log.clone();
    let game = simulated().frame_rate(40.0).tick_rate(100.0).script(move |call, frame| {
        let (delta, elapsed) = (frame.delta().as_millis(), frame.elapsed().as_millis());
        log.borrow_mut().push((call, delta, elapsed, frame.tick_fraction()));
        if frame.number() == 2 && call == Call::Update {
            frame.quit();
        }
    });
    game.start().unwrap().run().unwrap();
    let tick = |elapsed| (Call::Tick, 10, elapsed, 0.0);
    let (first, second) = ((Call::Update, 25, 25, 0.5), (Call::Update, 25, 50, 0.0));
    assert_eq!(*seen.borrow(), [tick(10), tick(20), first, tick(30), tick(40), tick(50), second]);
}

#[test]
fn equal_rates_give_one_tick_in_every_frame() {
    for rate in [60.0, 59.94, 144.0, 7.0, 0.3, 60_000.0 / 1001.0] {
        let mut engine = simulated().frame_rate(rate).tick_rate(rate).start().unwrap();
        const FRAMES: usize = if cfg!(miri) { 3 } else { 40 };
        assert_eq!(play(&mut engine, FRAMES), [1; FRAMES], "{rate}");
    }
}

#[test]
fn without_a_rate_nothing_ticks_and_nothing_waits() {
    let clock = ManualClock::new();
    let mut engine = Engine::builder().clock(clock.clone()).start().unwrap();
    clock.advance(7 * MS);
    assert_eq!(play(&mut engine, 1), [0]);
    assert_eq!((engine.frame().delta(), clock.now()), (7 * MS, 7 * MS));
    assert_eq!((engine.time_to_next_frame(), engine.frame().times()), (None, None));
}

#[test]
fn a_tick_rate_alone_moves_a_simulated_clock() {
    let mut engine = simulated().tick_rate(60.0).start().unwrap();
    assert_eq!(play(&mut engine, 61)[1..], [1; 60]);
    assert_eq!(engine.frame().elapsed(), 1000 * MS);
    assert_eq!(play(&mut simulated().tick_rate(0.3).start().unwrap(), 4), [0, 1, 1, 1]);
}

#[test]
fn bad_rates_are_refused_before_anything_starts() {
    struct Never;
    impl Subsystem<Frame> for Never {
        type Needs<'a> = ();
    }
    let game = || Engine::builder().add::<Never>(|(), _| panic!("started"));
    let engine = simulated().frame_rate(50.0).start().unwrap();
    for rate in [0.0, -0.0, -60.0, f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 1e-300, 1e300] {
        for (game, name) in [(game().frame_rate(rate), "frame"), (game().tick_rate(rate), "tick")] {
            let error = game.start().unwrap_err();
            let range = "from 0.000000001 to 1000000000";
            assert_eq!(
                error.to_string(),
                format!("the {name} rate must be {range}, but is {rate:?}")
            );
            assert!(matches!(error, EngineError::Rate(_)));
        }
        assert!(engine.frame().set_frame_rate(Some(rate)).is_err());
    }
    for scale in [-1.0, f64::NAN, f64::INFINITY, 1e7] {
        assert!(engine.frame().set_time_scale(scale).is_err());
    }
    assert_eq!(engine.frame().time_scale(), 1.0);
}

#[test]
fn extreme_times_saturate() {
    let clock = ManualClock::new();
    let game = Engine::builder().clock(clock.clone()).frame_rate(1e-9);
    let mut engine = game.max_catch_up(Duration::MAX).start().unwrap();
    engine.frame().set_time_scale(1e6).unwrap();
    engine.run_frame_with(Duration::MAX);
    clock.advance(Duration::MAX);
    play(&mut engine, 3);
    assert_eq!(engine.frame().elapsed(), Duration::MAX);
}

#[test]
fn a_stall_is_made_up_for_only_as_far_as_the_cap() {
    let clock = ManualClock::new();
    let game = Engine::builder().clock(clock.clone()).frame_rate(100.0).tick_rate(100.0);
    let mut engine = game.max_catch_up(40 * MS).start().unwrap();
    play(&mut engine, 2);
    clock.advance(5000 * MS);
    assert_eq!(play(&mut engine, 1), [5]);
    assert_eq!((engine.frame().delta(), engine.frame().real_delta()), (50 * MS, 5010 * MS));
    assert_eq!(play(&mut engine, 3), [1; 3]);
}

/// When each frame begins at 100 Hz and what it covers, in ms, if they take `work`.
fn starts(oversleep: u32, work: &'static [u32]) -> Vec<(u128, u128)> {
    let (clock, log) = (ManualClock::new(), Log::default());
    let seen = log.clone();
    let game =
        Engine::builder().clock(Oversleeper(clock.clone(), oversleep * MS)).frame_rate(100.0);
    let game = game.script(move |_, frame| {
        log.borrow_mut().push((clock.now().as_millis(), frame.delta().as_millis()));
        clock.advance(work[frame.number() as usize - 1] * MS);
    });
    play(&mut game.start().unwrap(), work.len());
    seen.take()
}

#[test]
fn a_late_timer_neither_adds_up_nor_shows_in_the_delta() {
    assert_eq!(starts(2, &[1; 4]), [(0, 10), (12, 10), (22, 10), (32, 10)]);
}

#[test]
fn no_short_frames_follow_a_late_one() {
    assert_eq!(starts(0, &[1, 45, 1, 1, 1]), [(0, 10), (10, 10), (55, 45), (65, 10), (75, 10)]);
    assert_eq!(starts(0, &[11, 11, 1, 1]), [(0, 10), (11, 11), (22, 11), (32, 10)]);
    assert_eq!(starts(6, &[1; 3]), [(0, 10), (16, 16), (32, 16)]);
}

#[test]
fn a_pause_stops_ticks_and_a_scale_changes_how_often_they_come() {
    let mut engine = simulated().frame_rate(50.0).tick_rate(50.0).start().unwrap();
    engine.frame().set_paused(true);
    assert_eq!(play(&mut engine, 3), [0; 3]);
    assert_eq!((engine.frame().delta(), engine.frame().real_delta()), (Duration::ZERO, 20 * MS));
    engine.frame().set_paused(false);
    engine.frame().set_time_scale(0.5).unwrap();
    assert_eq!(play(&mut engine, 4), [0, 1, 0, 1]);
    engine.frame().set_time_scale(3.0).unwrap();
    assert_eq!(play(&mut engine, 2), [3, 3]);
    assert_eq!(engine.frame().elapsed(), 160 * MS);
}

#[test]
fn a_tick_that_pauses_or_quits_is_the_last_of_its_frame() {
    let game = simulated().frame_rate(10.0).tick_rate(100.0).script(|call, frame| {
        match (call, frame.tick_number()) {
            (Call::Tick, 3) => frame.set_paused(true),
            (Call::Tick, 24) => frame.quit(),
            _ => assert!(frame.tick_fraction() < 1.0),
        }
    });
    let mut engine = game.start().unwrap();
    assert_eq!(play(&mut engine, 2), [3, 0]);
    engine.frame().set_paused(false);
    assert_eq!(play(&mut engine, 2), [17, 4]);
}

#[test]
fn a_host_gives_the_delta_and_asks_when_the_next_frame_is_due() {
    let clock = ManualClock::new();
    let game = Engine::builder().clock(clock.clone()).frame_rate(100.0).tick_rate(1000.0);
    let mut engine = game.start().unwrap();
    assert_eq!(engine.time_to_next_frame(), Some(Duration::ZERO));
    engine.run_frame_with(3 * MS);
    assert_eq!((engine.frame().tick_number(), clock.now()), (3, Duration::ZERO));
    clock.advance(4 * MS);
    assert_eq!(engine.time_to_next_frame(), Some(6 * MS));
    engine.frame().set_frame_rate(Some(50.0)).unwrap();
    assert_eq!(engine.time_to_next_frame(), Some(16 * MS));
    engine.frame().set_frame_rate(None).unwrap();
    assert_eq!(engine.time_to_next_frame(), None);
}

#[test]
fn upkeep_moves_into_spare_time_and_back_when_none_is_given() {
    let heap = SharedHeap::with_capacity(1 << 16);
    let pairs = [(); 20].map(|()| [(); 2].map(|()| heap.alloc_bytes(256, 16)));
    let _every_other = pairs.map(|[_, kept]| kept);
    let mut engine = simulated().heap(heap).defrag_budget(Budget::moves(0)).start().unwrap();
    let moves = |engine: &Engine| engine.last_defrag_step().moves;
    engine.run_frame();
    engine.idle(Duration::ZERO);
    engine.set_defrag_budget(Budget::moves(1));
    engine.run_frame();
    assert_eq!(moves(&engine), 0);
    engine.idle(Duration::ZERO);
    assert_eq!(moves(&engine), 1);
    engine.set_defrag_budget(Budget::moves(0));
    engine.run_frame();
    assert_eq!(moves(&engine), 1);
    engine.run_frame();
    assert_eq!(moves(&engine), 0);
}

#[test]
#[cfg_attr(miri, ignore = "spins")]
fn the_real_clock_never_begins_a_frame_early_and_the_times_cover_the_frame() {
    let began = std::time::Instant::now();
    let game = Engine::builder().frame_rate(250.0).tick_rate(250.0).time_frames(true);
    let game = game.script(|call, frame| {
        assert_eq!(frame.times().map_or(0, |times| times.number), frame.number() - 1);
        std::thread::sleep(if call == Call::Tick { MS / 4 } else { MS / 2 });
    });
    let mut engine = game.start().unwrap();
    play(&mut engine, 5);
    assert!(began.elapsed() >= 20 * MS);
    let times = engine.frame().times().unwrap();
    assert!(times.tick_count >= 1 && times.ticks >= MS / 4 && times.updates >= MS / 2);
    assert!(times.ticks + times.updates + times.upkeep + times.sleep <= began.elapsed());
}

#[test]
#[cfg(all(target_os = "linux", not(miri)))]
fn page_faults_are_counted_only_while_frames_are_timed() {
    let game =
        simulated().script(|_, frame| _ = frame.alloc_iter(std::iter::repeat_n(1u64, 1 << 15)));
    let mut engine = game.time_frames(true).start().unwrap();
    engine.run_frame();
    assert!(engine.frame().times().unwrap().page_faults.is_some());
    engine.frame().set_time_frames(false);
    engine.run_frame();
    assert_eq!(engine.frame().times(), None);
}

#[test]
#[cfg_attr(target_family = "wasm", ignore = "needs threads")]
fn a_quit_ends_a_wait_of_years() {
    let mut engine = Engine::builder().frame_rate(1e-8).start().unwrap();
    engine.run_frame();
    let quit = engine.quit_handle();
    let other = std::thread::spawn(move || {
        std::thread::sleep(5 * MS);
        quit.request();
    });
    engine.wait_for_next_frame();
    other.join().unwrap();
    assert!(engine.time_to_next_frame() > Some(1000 * MS));
}

#[test]
fn a_failed_tick_or_update_names_its_subsystem_and_everything_stops_in_reverse() {
    struct Part<const N: usize>(Log<String>);
    impl<const N: usize> Subsystem<Frame> for Part<N> {
        type Needs<'a> = ();

        fn tick(&mut self, (): (), _: &Frame) {
            self.0.borrow_mut().push(format!("t{N}"));
        }

        fn update(&mut self, (): (), _: &Frame) {
            self.0.borrow_mut().push(format!("u{N}"));
        }

        fn stop(self, (): ()) -> Result<(), BoxedError> {
            self.0.borrow_mut().push(format!("s{N}"));
            Ok(())
        }
    }
    for (failing, name, calls) in
        [(Call::Tick, "tick", "t1 s2 s1"), (Call::Update, "update", "t1 t2 t1 t2 u1 s2 s1")]
    {
        let log = Log::default();
        let (first, last) = (log.clone(), log.clone());
        let game = (simulated().frame_rate(10.0).tick_rate(20.0))
            .add(move |(), _| Ok(Part::<1>(first.clone())))
            .try_script::<7>(
                move |call, _| if call == failing { Err("lost".into()) } else { Ok(()) },
            )
            .add(move |(), _| Ok(Part::<2>(last.clone())));
        let error = game.start().unwrap().run().unwrap_err();
        assert_eq!(error.to_string(), format!("Script<7> failed to {name}: lost"));
        assert_eq!(log.borrow().join(" "), calls);
    }
}

#[test]
fn a_clock_that_steps_back_delays_the_next_frame_by_no_more_than_a_period() {
    struct Settable(Rc<RefCell<Duration>>, bool);

    impl Clock for Settable {
        fn now(&self) -> Duration {
            *self.0.borrow()
        }

        fn wait_until(&mut self, deadline: Duration) {
            self.0.replace_with(|now| deadline.max(*now));
        }

        fn is_real_time(&self) -> bool {
            self.1
        }
    }

    for is_real_time in [true, false] {
        let time = Rc::new(RefCell::new(5000 * MS));
        let clock = Settable(time.clone(), is_real_time);
        let mut engine = Engine::builder().clock(clock).frame_rate(100.0).start().unwrap();
        engine.run_frame();
        time.replace(2000 * MS);
        assert_eq!(engine.time_to_next_frame(), Some(10 * MS));
        engine.wait_for_next_frame();
        assert_eq!(*time.borrow(), 2010 * MS);
    }
}
