//! Errors and panics at each stage, and what is reported.

use crate::probe::Call::{Start, Stop, Tick, Update};
use crate::probe::Fault::{Error, Panic};
use crate::probe::*;

#[test]
fn failed_start_stops_those_before_it_and_reports_both_errors() {
    let log = Log::default();
    let builder = log.builder(&[DISK, CLOCK.with(Error(Stop)), NET.with(Error(Start)), INPUT]);
    assert_eq!(
        builder.start().unwrap_err().to_string(),
        "Net failed to start: broken; then Clock failed to stop: broken"
    );
    assert_eq!(log.of(Start), ["Disk", "Clock", "Net"]);
    assert_eq!(log.of(Stop), ["Clock", "Disk"]);
    assert!(log.reports().is_empty());
}

#[test]
fn every_stop_error_is_returned() {
    let log = Log::default();
    let builder = log.builder(&[DISK.with(Error(Stop)), CLOCK, NET.with(Error(Stop))]);
    let error = builder.start().unwrap().stop().unwrap_err();
    assert_eq!(error.to_string(), "Net failed to stop: broken; Disk failed to stop: broken");
    assert_eq!(log.of(Stop), ["Net", "Clock", "Disk"]);
    assert!(log.reports().is_empty());
}

#[test]
fn failed_update_ends_all_later_calls_and_comes_first_in_the_error() {
    let log = Log::default();
    let builder = log.builder(&[DISK.with(Error(Stop)), CLOCK.with(Error(Update)), NET]);
    let mut running = builder.start().unwrap();
    for _ in 0..2 {
        running.tick(&());
        running.update(&());
    }
    assert_eq!(log.of(Tick), ["Disk", "Clock", "Net"]);
    assert_eq!(log.of(Update), ["Disk", "Clock"]);
    assert!(running.quit_requested());
    assert_eq!(running.fatal_failure().unwrap().subsystem, "Clock");
    let error = running.stop().unwrap_err();
    assert_eq!(error.to_string(), "Clock failed to update: broken; Disk failed to stop: broken");
    assert_eq!(log.of(Stop), ["Net", "Clock", "Disk"]);
    assert!(log.reports().is_empty());
}

#[test]
fn failed_tick_is_reported_on_drop() {
    let log = Log::default();
    log.builder(&[DISK, CLOCK.with(Error(Tick))]).start().unwrap().tick(&());
    assert_eq!(log.of(Stop), ["Clock", "Disk"]);
    assert_eq!(log.reports(), ["Clock failed to tick: broken"]);
}

#[test]
#[cfg(all(feature = "std", not(target_family = "wasm")))]
fn ticks_are_timed_apart_from_updates() {
    let mut running = Log::default().builder(&[DISK]).time_updates(true).start().unwrap();
    running.tick(&());
    let timing = running.timings()[0];
    assert!(timing.tick.is_some() && timing.worst_tick == timing.tick && timing.update.is_none());
}

#[test]
fn drop_stops_in_reverse_and_reports_errors() {
    let log = Log::default();
    drop(log.builder(&[DISK, CLOCK.with(Error(Stop))]).start().unwrap());
    assert_eq!(log.of(Stop), ["Clock", "Disk"]);
    assert_eq!(log.reports(), ["Clock failed to stop: broken"]);
}

#[test]
#[cfg_attr(panic = "abort", ignore = "needs unwinding")]
fn panicking_stop_loses_no_error_on_drop() {
    let log = Log::default();
    let all = [DISK.with(Error(Stop)), CLOCK.with(Panic(Stop)), NET.with(Error(Stop))];
    let running = log.builder(&all).start().unwrap();
    assert_eq!(panic_from(|| drop(running)), Some("Clock"));
    assert_eq!(log.of(Stop), ["Net", "Clock", "Disk"]);
    let [report] = &log.reports()[..] else { panic!("expected one report") };
    assert!(report.starts_with("Net failed to stop: broken; "), "{report}");
    assert!(report.ends_with("; Disk failed to stop: broken"), "{report}");
}

#[test]
#[cfg_attr(panic = "abort", ignore = "needs unwinding")]
fn start_error_survives_a_panic_in_its_roll_back() {
    let log = Log::default();
    let builder = log.builder(&[DISK, CLOCK.with(Panic(Stop)), NET.with(Error(Start))]);
    assert_eq!(panic_from(|| drop(builder.start())), Some("Clock"));
    assert_eq!(log.of(Stop), ["Clock", "Disk"]);
    assert!(log.reports()[0].starts_with("Net failed to start: broken"));
}

#[test]
#[cfg_attr(panic = "abort", ignore = "needs unwinding")]
fn caught_update_panic_leaves_everything_running() {
    let log = Log::default();
    let mut running = log.builder(&[DISK, CLOCK.with(Panic(Update)), NET]).start().unwrap();
    assert_eq!(panic_from(|| running.update(&())), Some("Clock"));
    assert_eq!(log.of(Update), ["Disk", "Clock"]);
    assert!(running.names().eq(["Disk", "Clock", "Net"]));
}

#[test]
#[cfg(feature = "std")]
#[cfg_attr(panic = "abort", ignore = "needs unwinding")]
fn stop_that_panics_during_unwinding_is_reported() {
    let log = Log::default();
    let builder = log.builder(&[DISK, CLOCK.with(Panic(Stop)), NET.with(Panic(Start))]);
    assert_eq!(panic_from(|| drop(builder.start())), Some("Net"));
    assert_eq!(log.of(Stop), ["Clock", "Disk"]);
    assert_eq!(log.reports(), ["Clock failed to stop: panicked: Clock"]);
}
