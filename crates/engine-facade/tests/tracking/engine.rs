//! What an engine tags, and what it lists at shut-down.

use std::cell::RefCell;
use std::rc::Rc;

use engine_facade::collections::Array;
use engine_facade::{BoxedError, Engine, EngineBuilder, Frame, NoAlloc, Options, Subsystem, Tag};

use crate::{block, own_the_frames};

fn engine() -> (EngineBuilder, Rc<RefCell<Vec<String>>>) {
    let warnings = Rc::new(RefCell::new(Vec::new()));
    let list = Rc::clone(&warnings);
    (
        Engine::builder().on_warning(move |warning| list.borrow_mut().push(warning.to_string())),
        warnings,
    )
}

/// Hands each of its blocks to the test, which outlives the engine.
struct Keeper(Kept);
type Kept = std::sync::mpsc::SyncSender<Vec<u8>>;

impl Subsystem<Frame> for Keeper {
    type Needs<'a> = ();

    fn update(&mut self, (): (), _: &Frame) {
        self.0.try_send(block(10)).unwrap();
    }

    fn stop(self, (): ()) -> Result<(), BoxedError> {
        Ok(self.0.try_send(block(100))?)
    }
}

#[test]
fn starts_on_any_thread_updates_and_stops_are_tagged_and_only_this_engines_leaks_are_listed() {
    let (_frames, (kept, _test)) = (own_the_frames(), std::sync::mpsc::sync_channel(10));
    for parallel in [false, true] {
        let ((builder, warnings), kept) = (engine(), kept.clone());
        let start = move |(), _| Ok(kept.try_send(block(1)).map(|()| Keeper(kept.clone()))?);
        let builder = match parallel {
            true => builder.add_parallel::<Keeper>(Options::new(), start),
            false => builder.add::<Keeper>(start),
        };
        let mut engine = builder.start().unwrap();
        engine.run_frame();
        engine.run_frame();
        assert_eq!((Tag::new("Keeper").last_frame().calls, Tag::current()), (1, Tag::UNTAGGED));
        if parallel {
            drop(engine);
        } else {
            engine.stop().unwrap();
        }
        assert_eq!(warnings.take(), ["Keeper leaked 121 bytes"]);
    }
}

struct Shelf(Vec<Vec<u8>>);

impl Subsystem<Frame> for Shelf {
    type Needs<'a> = ();

    fn stop(self, (): ()) -> Result<(), BoxedError> {
        Err(format!("{} blocks were on the shelf", self.0.len()).into())
    }
}

struct Stocker;

impl Subsystem<Frame> for Stocker {
    type Needs<'a> = &'a mut Shelf;

    fn update(&mut self, shelf: &mut Shelf, frame: &Frame) {
        if frame.number() == 1 {
            shelf.0.push(block(50));
        }
    }
}

#[test]
fn what_another_subsystem_frees_and_errors_are_no_leaks_and_a_frame_makes_no_heap_call() {
    let (_frames, (builder, warnings)) = (own_the_frames(), engine());
    let builder = builder.add(|(), _| Ok(Shelf(Vec::new()))).add::<Stocker>(|_, _| Ok(Stocker));
    let mut running = builder.start().unwrap();
    running.run_frame();
    let guard = NoAlloc::begin();
    running.run_frame();
    guard.assert_no_calls();
    assert!(running.stop().is_err() && warnings.take().is_empty());

    let (builder, warnings) = engine();
    let failed = builder.add::<Shelf>(|(), _| Err(format!("no {}", "wood").into())).start();
    assert!(failed.is_err() && warnings.take().is_empty());
}

#[test]
fn two_subsystems_of_one_name_have_their_leak_listed_once() {
    struct Keeper;

    impl Subsystem<Frame> for Keeper {
        type Needs<'a> = ();
    }

    let (_frames, (builder, warnings)) = (own_the_frames(), engine());
    let (kept, _test) = std::sync::mpsc::sync_channel(1);
    let builder = builder.add(move |(), _| Ok(self::Keeper(kept.clone())));
    builder.add(|(), _| Ok(Keeper)).start().unwrap().stop().unwrap();
    assert_eq!(warnings.take(), ["Keeper leaked 100 bytes"]);
}

#[test]
fn what_std_and_keel_keep_from_their_first_use_is_no_leak() {
    struct Console;

    impl Subsystem<Frame> for Console {
        type Needs<'a> = ();

        fn update(&mut self, (): (), _: &Frame) {
            let _ = (std::io::stdin(), std::io::stdout(), std::thread::current());
            let (_sender, receiver) = std::sync::mpsc::channel::<()>();
            assert!(receiver.recv_timeout(std::time::Duration::from_millis(1)).is_err());
            // Without virtual memory a scratch's whole stack is on the heap, and is kept.
            if engine_facade::mem_alloc::Virtual::IS_PAGED {
                let _nested = [(); 5].map(|()| engine_facade::mem_alloc::scratch());
            }
        }
    }

    let (_frames, (builder, warnings)) = (own_the_frames(), engine());
    let mut running = builder.add(|(), _| Ok(Console)).start().unwrap();
    running.run_frame();
    running.stop().unwrap();
    assert_eq!(warnings.take(), [""; 0]);
}

/// Holds a block while it runs. Each test has its own `N`, and so its own tag.
struct Holder<const N: usize>(#[allow(dead_code, reason = "it is only held")] Vec<u8>);

impl<const N: usize> Subsystem<Frame> for Holder<N> {
    type Needs<'a> = ();
}

#[test]
fn what_another_running_engine_holds_is_no_leak() {
    let start = || {
        let (builder, warnings) = engine();
        (builder.add(|(), _| Ok(Holder::<0>(block(512)))).start().unwrap(), warnings)
    };
    let mut older = start();
    for _ in 0..3 {
        let (running, warnings) = std::mem::replace(&mut older, start());
        running.stop().unwrap();
        assert_eq!(warnings.take(), [""; 0]);
    }
    older.0.stop().unwrap();
    assert_eq!(older.1.take(), [""; 0]);
}

#[test]
fn engines_that_overlap_list_their_own_mems_and_the_last_lists_the_rest() {
    let kept = Rc::new(RefCell::new(Vec::with_capacity(2)));
    let engines = [1, 2].map(|bytes| {
        let ((builder, warnings), kept) = (engine(), Rc::clone(&kept));
        let builder = builder.add(move |(), mem| {
            kept.borrow_mut().push((Array::from_elem_in(0u8, bytes, mem), block(100 * bytes)));
            Ok(Holder::<1>(block(512)))
        });
        (builder.start().unwrap(), warnings)
    });
    let listed = engines.map(|(running, warnings)| running.stop().map(|()| warnings.take()));
    assert_eq!(
        listed.map(Result::unwrap),
        [["Holder<1> leaked 1 bytes"], ["Holder<1> leaked 302 bytes"]]
    );
}

#[test]
fn another_engines_failed_start_is_no_leak() {
    let (builder, warnings) = engine();
    let running = builder.add(|(), _| Ok(Holder::<2>(block(1)))).start().unwrap();
    let _error = engine().0.add::<Holder<2>>(|(), _| Err("no room".into())).start().unwrap_err();
    running.stop().unwrap();
    assert_eq!(warnings.take(), [""; 0]);
}

#[test]
fn the_error_of_a_restart_is_no_leak() {
    let ((builder, warnings), mut blocks) = (engine(), vec![block(1)]);
    let builder = builder.add(move |(), _| Ok(Holder::<3>(blocks.pop().ok_or("no device")?)));
    let _error = builder.start().unwrap().restart::<Holder<3>>().unwrap_err();
    assert_eq!(warnings.take(), [""; 0]);
}

#[test]
fn an_error_that_its_handler_keeps_is_no_leak() {
    struct Jammed;

    impl Subsystem<Frame> for Jammed {
        type Needs<'a> = ();

        fn stop(self, (): ()) -> Result<(), BoxedError> {
            Err("jammed".into())
        }
    }

    let ((builder, warnings), (keep, kept)) = (engine(), std::sync::mpsc::channel());
    let builder = builder.on_stop_error(move |error| keep.send(error).unwrap());
    drop(builder.add(|(), _| Ok(Jammed)).start().unwrap());
    assert_eq!((warnings.take(), kept.try_iter().count()), (vec![], 1));
}
