//! What an engine tags, and what it lists at shut-down.

use std::cell::RefCell;
use std::rc::Rc;

use engine_facade::collections::Array;
use engine_facade::mem_alloc::Pool;
use engine_facade::mem_defrag::HeapBox;
use engine_facade::{
    BoxedError, Engine, EngineBuilder, Frame, NoAlloc, Options, Subsystem, Tag, Warning,
};

use crate::{block, own_the_frames};

/// The warnings are cut to their first lines.
fn engine() -> (EngineBuilder, Rc<RefCell<Vec<String>>>) {
    let warnings = Rc::new(RefCell::new(Vec::new()));
    let list = Rc::clone(&warnings);
    (
        Engine::builder().on_warning(move |warning| {
            list.borrow_mut().extend(warning.to_string().lines().next().map(str::to_owned));
        }),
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

#[test]
fn the_idle_holders_of_a_level_that_outlives_the_engine_are_no_leak() {
    struct Loader;
    impl Subsystem<Frame> for Loader {
        type Needs<'a> = ();
    }

    let (_frames, (builder, warnings)) = (own_the_frames(), engine());
    let level = Rc::new(engine_facade::Level::new());
    let shared = Rc::clone(&level);
    let start = move |(), _| {
        drop(Array::from_elem_in(0u8, 1000, shared.mem("Cliffs")));
        Ok(Loader)
    };
    builder.add::<Loader>(start).start().unwrap().stop().unwrap();
    assert_eq!(warnings.take(), [""; 0]);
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

/// Runs a function in each update. Each test has its own `N`, and so its own tag.
struct Doer<const N: usize>(fn(&Frame));

impl<const N: usize> Subsystem<Frame> for Doer<N> {
    type Needs<'a> = ();

    fn update(&mut self, (): (), frame: &Frame) {
        self.0(frame);
    }
}

fn warnings_of<const N: usize>(frames: usize, update: fn(&Frame)) -> Vec<Warning> {
    let (_frames, (warn, warnings)) = (own_the_frames(), std::sync::mpsc::channel());
    let builder = Engine::builder().on_warning(move |warning| warn.send(warning.clone()).unwrap());
    let mut running = builder.add(move |(), _| Ok(Doer::<N>(update))).start().unwrap();
    (0..frames).for_each(|_| running.run_frame());
    running.stop().unwrap();
    warnings.try_iter().filter(|warning| matches!(warning, Warning::Leak { .. })).collect()
}

#[test]
#[cfg_attr(any(miri, target_family = "wasm"), ignore = "needs stacks and virtual memory")]
fn a_leaked_heap_box_pool_and_small_block_are_listed_with_their_lines() {
    type Kept = (HeapBox<[u8]>, Pool<u8>, Vec<u8>);
    static KEPT: std::sync::Mutex<Option<Kept>> = std::sync::Mutex::new(None);
    const FIRST: u32 = line!() + 2;
    let warnings = warnings_of::<0>(1, |frame| {
        let asset = frame.heap().alloc_bytes(1 << 20, 16);
        let pool = Some(Pool::with_capacity(100)).map(|mut pool| (pool.insert(1), pool).1);
        let small = std::hint::black_box(Vec::with_capacity(24));
        *KEPT.lock().unwrap() = Some((asset, pool.unwrap(), small));
    });
    KEPT.lock().unwrap().take();
    let [Warning::Leak { bytes, sites, .. }] = &warnings[..] else { panic!("{warnings:?}") };
    let lines = Vec::from_iter(sites.iter().map(|site| site.line.line.unwrap() - FIRST));
    assert_eq!((lines, sites[0].bytes, sites[2].bytes), (vec![0, 1, 2], 1 << 20, 24), "{sites:?}");
    assert_eq!(sites.iter().map(|site| site.bytes).sum::<usize>(), *bytes);
    assert!(warnings[0].to_string().contains(&format!("engine.rs:{FIRST} ")), "{}", warnings[0]);
}

#[test]
#[cfg_attr(any(miri, target_family = "wasm"), ignore = "needs stacks and threads")]
fn rayons_own_pool_is_no_leak_and_hides_none() {
    static KEPT: std::sync::Mutex<Vec<u8>> = std::sync::Mutex::new(Vec::new());
    // No other test of this program uses rayon, so this makes its pool.
    let warnings = warnings_of::<1>(1, |_| {
        rayon::ThreadPoolBuilder::new().num_threads(3).build_global().unwrap();
        assert_eq!(rayon::join(|| 1, || 2), (1, 2));
        *KEPT.lock().unwrap() = block(40);
    });
    let [Warning::Leak { bytes: 40, .. }] = &warnings[..] else { panic!("{warnings:?}") };
    // Its queue of jobs takes a new block now and then.
    assert_eq!(warnings_of::<1>(70, |_| _ = rayon::join(|| 1, || 2)), []);
}
