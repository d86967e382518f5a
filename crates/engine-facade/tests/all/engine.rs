//! The engine: order, frames and the frame budget.

use std::cell::RefCell;
use std::iter::repeat_n;
use std::rc::Rc;

use engine_facade::collections::Array;
use engine_facade::mem_alloc::{AllocErrorKind, FrameRef};
use engine_facade::mem_defrag::{Budget, SharedHeap};
use engine_facade::{BoxedError, Engine, EngineError, Frame, Mem, Subsystem, Warning};

type Log = Rc<RefCell<Vec<String>>>;

struct Events {
    latest: Option<FrameRef<[u64]>>,
    log: Log,
}

impl Subsystem<Frame> for Events {
    type Needs<'a> = ();

    fn stop(self, (): ()) -> Result<(), BoxedError> {
        self.log.borrow_mut().push("stop Events".into());
        Ok(())
    }
}

struct Counter(Array<u64, Mem>);

impl Subsystem<Frame> for Counter {
    type Needs<'a> = &'a mut Events;

    fn update(&mut self, events: &mut Events, frame: &Frame) {
        if let Some(latest) = events.latest {
            self.0.extend_from_slice(frame.get(latest).expect("kept in the last frame"));
        }
        let mut squares = frame.map();
        squares.insert(frame.number(), frame.number().pow(2));
        let mut next = frame.vec();
        next.extend(squares.into_values());
        events.latest = Some(next.freeze());
        if frame.number() == 4 {
            frame.quit();
        }
    }

    fn stop(self, events: &mut Events) -> Result<(), BoxedError> {
        events.log.borrow_mut().push(format!("stop Counter at {:?}", self.0));
        Ok(())
    }
}

fn counting_game(log: &Log) -> engine_facade::EngineBuilder {
    let log = log.clone();
    Engine::builder()
        .add::<Counter>(|_, mem| Ok(Counter(Array::with_capacity_in(10, mem))))
        .add::<Events>(move |(), _| Ok(Events { latest: None, log: log.clone() }))
}

/// Runs a closure as its update.
struct Script(Box<dyn FnMut(&Frame)>);

impl Subsystem<Frame> for Script {
    type Needs<'a> = ();

    fn update(&mut self, (): (), frame: &Frame) {
        self.0(frame);
    }
}

fn scripted(update: impl FnMut(&Frame) + Clone + 'static) -> engine_facade::EngineBuilder {
    Engine::builder().add::<Script>(move |(), _| Ok(Script(Box::new(update.clone()))))
}

#[test]
fn events_of_one_frame_are_read_in_the_next_and_shut_down_is_in_reverse() {
    let log = Log::default();
    counting_game(&log).start().unwrap().run().unwrap();
    assert_eq!(*log.borrow(), ["stop Counter at [1, 4, 9]", "stop Events"]);
}

#[test]
fn a_dropped_engine_stops_its_subsystems() {
    let log = Log::default();
    let engine = counting_game(&log).start().unwrap();
    assert!(engine.names().eq(["Events", "Counter"]));
    drop(engine);
    assert_eq!(*log.borrow(), ["stop Counter at []", "stop Events"]);
}

#[test]
fn a_quit_during_start_up_runs_no_frame() {
    let game = scripted(|_| panic!("a frame ran"));
    let quit = game.quit_handle();
    let log = Log::default();
    let seen = log.clone();
    let game = game.add::<Events>(move |(), _| {
        quit.request();
        Ok(Events { latest: None, log: log.clone() })
    });
    game.start().unwrap().run().unwrap();
    assert_eq!(*seen.borrow(), ["stop Events"]);
}

#[test]
fn each_subsystem_is_counted_under_its_own_name() {
    let engine = counting_game(&Log::default()).start().unwrap();
    let live: Vec<_> = engine.mems().map(|mem| (mem.name(), mem.usage().live)).collect();
    assert_eq!(live, [("Counter", 80), ("Events", 0)]);
}

#[test]
fn data_from_an_outer_loop_lasts_through_the_next_frame_only() {
    let mut engine = scripted(|_| ()).start().unwrap();
    let input = engine.frame().keep_str("jump");
    engine.run_frame();
    assert_eq!(engine.frame().get(input), Some("jump"));
    engine.run_frame();
    assert_eq!(engine.frame().get(input), None);
}

#[test]
fn memory_that_cannot_be_had_fails_before_any_subsystem_starts() {
    for strict in [false, true] {
        let game = Engine::builder().add::<Script>(|(), _| panic!("started"));
        let error = game.frame_budget(usize::MAX).strict_frame_budget(strict).start().unwrap_err();
        assert!(
            matches!(error, EngineError::Memory(error) if error.kind() == AllocErrorKind::SizeOverflow)
        );
    }
}

#[test]
fn a_frame_over_budget_carries_on_and_is_reported() {
    let log = Log::default();
    let seen = log.clone();
    let mut engine = scripted(|frame| {
        // Freed again before the frame ends, which must not hide it.
        frame.vec::<u8>().reserve_exact(if frame.number() == 2 { 5000 } else { 4096 });
    })
    .frame_budget(4096)
    .on_warning(move |warning: &Warning| log.borrow_mut().push(warning.to_string()))
    .start()
    .unwrap();
    (0..3).for_each(|_| engine.run_frame());
    assert_eq!(
        *seen.borrow(),
        ["frame 2 used 5000 bytes of frame memory, over its budget of 4096"]
    );
}

#[test]
fn a_strict_budget_refuses_the_request() {
    let game = scripted(|_| ()).frame_budget(1001).strict_frame_budget(true);
    let mut engine = game.start().unwrap();
    (0..3).for_each(|_| engine.run_frame());
    let message = "frame allocator \"engine\" is full: asked for 1002 bytes aligned to 1, \
                   1001 of 1001 left; frame 3 has a strict frame budget of 1001 bytes";
    assert_eq!(engine.frame().try_alloc([0u8; 1002]).unwrap_err().to_string(), message);
    let on_a_lane = engine.frame().lanes().lane().try_alloc([0u8; 1002]).unwrap_err();
    assert_eq!(on_a_lane.to_string(), message);
    assert_eq!(engine.frame().alloc([7u8; 1001])[1000], 7);
}

#[test]
#[cfg_attr(any(miri, target_family = "wasm", target_pointer_width = "32"), ignore = "needs pages")]
fn the_pages_of_a_spike_go_back_during_quiet_frames_and_then_stay_put() {
    test_support::alone(|| {
        const MIB: usize = 1 << 20;
        let mut engine = scripted(|frame| {
            let words = if frame.number() <= 2 { 50 * MIB / 8 } else { 100 };
            frame.alloc_iter(repeat_n(1u64, words));
        })
        .on_warning(|_| ())
        .start()
        .unwrap();
        let mut run_frame = || {
            engine.run_frame();
            engine.frame().stats().committed
        };
        // Frames take turns at the ring's two areas, and each has its own figure.
        let mut committed = std::iter::repeat_with(|| run_frame() + run_frame());
        assert!(committed.next().unwrap() >= 100 * MIB);
        // Upkeep goes by the clock, so the number of frames that this takes is not fixed.
        assert!(committed.by_ref().take(1_000_000).any(|bytes| bytes < 2 * MIB));
        let quiet = Vec::from_iter(committed.take(500));
        assert!(quiet.is_sorted_by(|earlier, later| earlier >= later), "{quiet:?}");
    });
}

#[test]
fn each_frame_spends_the_defragmentation_budget_on_the_heap() {
    let heap = SharedHeap::with_capacity(4096);
    let [first, second, third] = [1u8, 2, 3].map(|byte| heap.alloc([byte; 1024]));
    drop(first);
    let mut engine = scripted(|_| ()).heap(heap).defrag_budget(Budget::moves(0)).start().unwrap();
    engine.run_frame();
    assert_eq!(engine.last_defrag_step().moves, 0);
    assert!(engine.frame().heap().try_alloc_bytes(2048, 1).is_err());

    engine.set_defrag_budget(Budget::bytes(1024));
    engine.run_frame();
    assert_eq!(engine.last_defrag_step().bytes, 1024);
    assert!(engine.frame().heap().try_alloc_bytes(2048, 1).is_ok());
    drop(engine);
    assert_eq!((*second.read(), *third.read()), ([2; 1024], [3; 1024]));
}
