//! Typed events, against a model: each reader's next number.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use engine_facade::{Engine, EngineBuilder, EventReader, Events, Frame, ManualClock, Subsystem};
use test_support::{Random, heap_calls, seed};

/// Eight make a batch. The first word is the event's number.
type Wide = [u64; 16];

const STEP: Duration = Duration::from_millis(10);

fn game() -> EngineBuilder {
    Engine::builder().clock(ManualClock::new()).tick_rate(100.0)
}

/// Sends in its ticks and updates, and reads in some of them.
struct Actor<const N: usize> {
    reader: EventReader<Wide>,
    next: u64,
    /// The last frame in which it read all that there was.
    caught_up: u64,
    backlog: u64,
    random: Rc<RefCell<Random>>,
}

impl<const N: usize> Actor<N> {
    fn act(&mut self, events: &mut Events<Wide>, frame: &Frame, reads: bool) {
        let random = Rc::clone(&self.random);
        let mut random = random.borrow_mut();
        if reads {
            let most = if N == 2 && random.one_in(2) { random.below(12) } else { usize::MAX };
            self.read(events, frame, most);
        }
        for _ in 0..if random.one_in(8) { random.below(40) } else { random.below(3) } {
            events.send([events.sent(); 16], frame);
        }
    }

    fn read(&mut self, events: &Events<Wide>, frame: &Frame, most: usize) {
        let missed_before = self.reader.missed();
        let unread = events.read(&mut self.reader, frame);
        let (len, seen) = (unread.len() as u64, Vec::from_iter(unread.take(most)));
        let missed = self.reader.missed() - missed_before;
        assert_eq!(self.next + missed + len, events.sent());
        if missed != 0 {
            assert!(len >= self.backlog && frame.number() > self.caught_up + 1);
        }
        self.next += missed;
        assert_eq!(seen.len(), most.min(len as usize));
        for event in seen {
            assert_eq!(event, [self.next; 16]);
            self.next += 1;
        }
        if self.next == events.sent() {
            self.caught_up = frame.number();
        }
    }
}

/// 0 reads in updates, 1 in ticks, 2 in both and in parts, and 3 seldom.
impl<const N: usize> Subsystem<Frame> for Actor<N> {
    type Needs<'a> = &'a mut Events<Wide>;

    fn tick(&mut self, events: &mut Events<Wide>, frame: &Frame) {
        self.act(events, frame, N == 1 || N == 2);
    }

    fn update(&mut self, events: &mut Events<Wide>, frame: &Frame) {
        self.act(events, frame, N == 0 || N == 2 || (N == 3 && frame.number().is_multiple_of(17)));
    }
}

fn add_actor<const N: usize>(
    game: EngineBuilder,
    backlog: usize,
    random: Rc<RefCell<Random>>,
) -> EngineBuilder {
    game.add::<Actor<N>>(move |events, _| {
        let (reader, next, random) = (events.reader(), events.sent(), random.clone());
        Ok(Actor { reader, next, caught_up: 0, backlog: backlog as u64, random })
    })
}

#[test]
fn each_reader_sees_each_event_once_in_any_order_with_any_ticks_pauses_and_restarts() {
    let frames = if cfg!(miri) { 6 } else { 120 };
    let backlogs = [0, 1, 5, 8, 30, 100, 20_000, 20_000, 20_000].into_iter().enumerate();
    for (case, backlog) in backlogs.step_by(if cfg!(miri) { 5 } else { 1 }) {
        let shared = Rc::new(RefCell::new(Random::new(seed(case as u64))));
        let mut random = Random::new(seed(100 + case as u64));
        let mut adders = vec![add_actor::<0>, add_actor::<1>, add_actor::<2>, add_actor::<3>];
        let mut game = game().add_events_with_backlog::<Wide>(backlog).on_warning(|_| ());
        while let Some(index) = random.pick(&adders) {
            game = adders.swap_remove(index)(game, backlog, shared.clone());
        }
        let mut engine = game.start().unwrap();
        for _ in 0..frames {
            match random.below(40) {
                0..3 => engine.frame().set_paused(!engine.frame().is_paused()),
                3 => engine.restart::<Actor<3>>().unwrap(),
                4 if random.one_in(4) => engine.restart::<Events<Wide>>().unwrap(),
                5..15 => engine.send([engine.get::<Events<Wide>>().unwrap().sent(); 16]),
                _ => {}
            }
            engine.run_frame_with(STEP * [0, 1, 1, 3, 4, 20][random.below(6)] / 4);
        }
        let [updating, ticking] =
            [&engine.get::<Actor<0>>().unwrap().reader, &engine.get::<Actor<1>>().unwrap().reader];
        assert_eq!(updating.missed(), 0);
        assert!(backlog < 20_000 || ticking.missed() == 0);
    }
}

struct Counter<E: 'static>(EventReader<E>, usize);

impl<E: engine_facade::Event> Subsystem<Frame> for Counter<E> {
    type Needs<'a> = &'a Events<E>;

    fn tick(&mut self, events: &Events<E>, frame: &Frame) {
        self.1 += events.read(&mut self.0, frame).count();
    }
}

fn counting<E: engine_facade::Event>(game: EngineBuilder) -> Engine {
    let game = game.add_events::<E>().add_events::<E>();
    game.add::<Counter<E>>(|events, _| Ok(Counter(events.reader(), 0))).start().unwrap()
}

#[test]
#[cfg_attr(miri, ignore = "too slow")]
fn events_wait_out_a_long_pause_with_no_heap_call_and_no_growth_of_frame_memory() {
    fn check<E: engine_facade::Event>(event: E) {
        let mut engine = counting::<E>(game());
        engine.run_frame();
        engine.frame().set_paused(true);
        let calls = heap_calls();
        for _ in 0..300 {
            (0..20).for_each(|_| engine.send(event));
            engine.run_frame_with(STEP);
        }
        engine.frame().set_paused(false);
        engine.run_frame_with(STEP);
        assert_eq!((heap_calls() - calls, engine.get::<Counter<E>>().unwrap().1), (0, 6000));
        assert!((1..4096).contains(&engine.frame().stats().peak));
    }
    check(());
    check(7u8);
    check::<Wide>([7; 16]);
}

#[test]
fn a_reader_that_stops_reading_keeps_only_the_backlog_and_counts_the_rest() {
    let (warned, warnings) = std::sync::mpsc::channel();
    let game = game().on_warning(move |warning| warned.send(warning.to_string()).unwrap());
    let mut engine = counting::<Wide>(game.add_events_with_backlog::<Wide>(50));
    (0..201).for_each(|number| engine.send::<Wide>([number; 16]));
    (0..3).for_each(|_| engine.run_frame());
    engine.run_frame_with(STEP);
    let Counter(reader, count) = engine.get::<Counter<Wide>>().unwrap();
    // The last event has not made a batch yet.
    assert_eq!((reader.missed(), *count), (150, 51));

    // A reader that keeps up again brings no more.
    for number in 0..if cfg!(miri) { 4 } else { 100 } {
        engine.send::<Wide>([number; 16]);
        engine.run_frame_with(STEP);
    }
    let [warning] = &Vec::from_iter(warnings.try_iter())[..] else { panic!("one is expected") };
    assert!(warning.starts_with("150 events of type [u64; 16] did not fit"), "{warning}");
}

#[test]
fn a_full_frame_gives_the_event_back_and_loses_no_other() {
    let mut engine = counting::<Wide>(game().frame_budget(1500).strict_frame_budget(true));
    let refused = (0..).find_map(|number| engine.try_send::<Wide>([number; 16]).err()).unwrap();
    assert_eq!(refused.into_value(), [16; 16]);
    engine.run_frame_with(STEP);
    assert_eq!(engine.get::<Counter<Wide>>().unwrap().1, 16);
}

#[test]
fn events_that_are_not_registered_or_cannot_be_had_are_named() {
    let game = || game().add::<Counter<u8>>(|events, _| Ok(Counter(events.reader(), 0)));
    let error = game().start().unwrap_err().to_string();
    assert_eq!(error, "Counter<u8> needs Events<u8>, which is not registered");
    let error = game().add_events_with_backlog::<u8>(usize::MAX).start().unwrap_err().to_string();
    assert!(error.starts_with("Events<u8> failed to start: "), "{error}");
}

#[test]
#[should_panic = "this reader is from another `Events`"]
#[cfg_attr(panic = "abort", ignore = "needs unwinding")]
fn a_reader_of_other_events_is_refused() {
    let [first, second] = [(); 2].map(|()| game().add_events::<u8>().start().unwrap());
    let mut reader = first.get::<Events<u8>>().unwrap().reader();
    _ = second.get::<Events<u8>>().unwrap().read(&mut reader, second.frame());
}
