//! Restarting a subsystem with its dependents.

use core_lifecycle::{BoxedError, Options, Subsystem};

use crate::probe::Call::{Start, Stop};
use crate::probe::Fault::{Error, Panic};
use crate::probe::*;

struct Gpu;
impl Subsystem for Gpu {
    type Needs<'a> = ();
}

struct Renderer;
impl Subsystem for Renderer {
    type Needs<'a> = (&'a Gpu, &'a Clock);
}

/// A start closure that fails on its nth call, from 1.
fn gpu_that_fails_at(nth: u32) -> impl FnMut(()) -> Result<Gpu, BoxedError> {
    let mut calls = 0;
    move |()| {
        calls += 1;
        if calls == nth { Err("lost".into()) } else { Ok(Gpu) }
    }
}

#[test]
fn restart_takes_in_dependents_only_and_outlasts_a_stop_error() {
    let log = Log::default();
    let all = [DISK, CLOCK, ASSETS.with(Error(Stop)), NET, AUDIO];
    let mut running = log.builder(&all).start().unwrap();
    let error = running.restart::<Disk>().unwrap_err();
    assert_eq!(error.to_string(), "restarted, but Assets failed to stop: broken");
    assert_eq!(log.of(Stop), ["Audio", "Assets", "Disk"]);
    assert_eq!(log.of(Start)[5..], ["Disk", "Assets", "Audio"]);
    let error = running.restart::<Gpu>().unwrap_err();
    assert_eq!(error.to_string(), "Gpu cannot restart: it is not registered");
}

#[test]
fn failed_restart_leaves_the_rest_running_and_can_be_retried() {
    let builder = Log::default().builder(&[CLOCK]).add::<Gpu>(gpu_that_fails_at(2));
    let mut running = builder.add::<Renderer>(|_| Ok(Renderer)).start().unwrap();
    assert_eq!(running.restart::<Gpu>().unwrap_err().to_string(), "Gpu failed to start: lost");
    running.restart::<Clock>().unwrap();
    assert!(running.names().eq(["Clock"]));
    running.restart::<Gpu>().unwrap();
    assert!(running.names().eq(["Clock", "Gpu", "Renderer"]));
}

#[test]
fn restart_revives_a_failed_optional_subsystem_and_those_skipped_for_it() {
    let optional = Options::new().optional();
    let builder = Log::default().builder(&[CLOCK]);
    let builder = builder.add_with::<Gpu>(optional.clone(), gpu_that_fails_at(1));
    let mut running = builder.add_with::<Renderer>(optional, |_| Ok(Renderer)).start().unwrap();
    assert_eq!(running.failures().count(), 2);
    running.restart::<Gpu>().unwrap();
    assert_eq!((running.failures().count(), running.names().count()), (0, 3));
}

#[test]
#[cfg_attr(panic = "abort", ignore = "needs unwinding")]
fn caught_panic_in_a_restart_leaves_the_rest_running() {
    let builder = Log::default().builder(&[DISK, CLOCK, ASSETS.with(Panic(Stop))]);
    let mut running = builder.start().unwrap();
    assert_eq!(panic_from(|| drop(running.restart::<Disk>())), Some("Assets"));
    assert!(running.names().eq(["Clock"]));
}
