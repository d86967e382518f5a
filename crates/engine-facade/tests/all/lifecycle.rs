//! Optional subsystems, parallel start, restart, timings and DOT, through the engine.

use std::thread::{self, ThreadId};

use engine_facade::collections::Array;
use engine_facade::{Engine, EngineBuilder, Frame, Mem, Options, Subsystem};

struct Gpu(u32);
impl Subsystem<Frame> for Gpu {
    type Needs<'a> = ();
}

struct Renderer {
    devices: Array<u32, Mem>,
    started_on: ThreadId,
}
impl Subsystem<Frame> for Renderer {
    type Needs<'a> = &'a Gpu;
}

struct Audio;
impl Subsystem<Frame> for Audio {
    type Needs<'a> = ();
}

fn game() -> EngineBuilder {
    let mut device = 0;
    Engine::builder()
        .add(move |(), _| {
            device += 1;
            Ok(Gpu(device))
        })
        .add_parallel::<Renderer>(Options::new(), |gpu, mem| {
            let mut devices = Array::with_capacity_in(100, mem);
            devices.push(gpu.0);
            Ok(Renderer { devices, started_on: thread::current().id() })
        })
        .add_with::<Audio>(Options::new().optional(), |(), _| Err("no device".into()))
}

#[test]
#[cfg_attr(target_family = "wasm", ignore = "needs threads")]
fn parallel_start_runs_on_a_worker_unless_there_are_none() {
    for (workers, here) in [(1, false), (0, true)] {
        let engine = game().max_workers(workers).start().unwrap();
        assert_eq!(engine.get::<Renderer>().unwrap().started_on == thread::current().id(), here);
    }
}

#[test]
fn restarted_subsystem_gets_the_new_need_and_its_old_mem() {
    let mut engine = game().start().unwrap();
    engine.restart::<Gpu>().unwrap();
    assert_eq!(engine.get::<Renderer>().unwrap().devices[..], [2]);
    let usage = engine.mems().find(|mem| mem.name() == "Renderer").unwrap().usage();
    assert_eq!((usage.live, usage.calls), (400, 2));
}

#[test]
fn engine_reports_failures_timings_and_the_graph() {
    assert!(game().dot().unwrap().contains("1 -> 0;"));
    let mut engine = game().time_updates(true).start().unwrap();
    engine.run_frame();
    assert!(engine.failures().map(|failure| failure.subsystem).eq(["Audio"]));
    assert_eq!(engine.failure_of::<Audio>().unwrap().error.to_string(), "no device");
    assert!(engine.dot().contains("gray"));
    assert!(engine.timings().iter().map(|it| it.update.is_some()).eq([true, true, false]));
    let (result, timings) = engine.stop_timed();
    result.unwrap();
    assert!(timings.iter().map(|it| it.stop.is_some()).eq([true, true, false]));
}
