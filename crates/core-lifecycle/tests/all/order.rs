//! Start order, and registrations that have none.

use core_lifecycle::{PlanError, StartError};

use crate::probe::*;

fn order(registrations: &[Registration]) -> Vec<&'static str> {
    let log = Log::default();
    let running = log.builder(registrations).start().unwrap();
    assert!(running.names().eq(log.of(Call::Start)));
    log.of(Call::Start)
}

fn refusal(registrations: &[Registration]) -> PlanError {
    let log = Log::default();
    let Err(StartError::Plan(error)) = log.builder(registrations).start() else {
        panic!("the registrations were accepted");
    };
    assert!(log.of(Call::Start).is_empty());
    error
}

#[test]
fn registration_order_is_the_default() {
    assert_eq!(order(&[INPUT, DISK, CLOCK]), ["Input", "Disk", "Clock"]);
}

#[test]
fn priority_outranks_registration() {
    let registrations = [NET.priority(i32::MIN), INPUT, DISK.priority(7), AUDIO.priority(7)];
    assert_eq!(order(&registrations), ["Disk", "Audio", "Input", "Net"]);
}

#[test]
fn needs_outrank_priority() {
    assert_eq!(order(&[ASSETS.priority(9), DISK.priority(-1), CLOCK]), ["Clock", "Disk", "Assets"]);
}

#[test]
fn optional_need_starts_first_when_registered() {
    assert_eq!(order(&[NET, CLOCK]), ["Clock", "Net"]);
}

#[test]
fn duplicate_from_two_routes_is_refused() {
    let (graphics, sound) = ([DISK, ASSETS], [CLOCK, DISK.priority(1), AUDIO]);
    let error = refusal(&[&graphics[..], &sound].concat());
    assert_eq!(error.to_string(), "Disk is registered twice");
}

#[test]
fn missing_need_is_refused() {
    assert_eq!(refusal(&[CLOCK, ASSETS]).to_string(), "Assets needs Disk, which is not registered");
}

#[test]
fn conflicting_need_is_refused_in_either_order() {
    let error = refusal(&[DISK, GREEDY]);
    assert_eq!(error.to_string(), "Greedy needs Disk twice, at least once mutably");
    let error = refusal(&[DISK, HASTY]);
    assert_eq!(error, PlanError::ConflictingNeed { subsystem: "Hasty", need: "Disk" });
}

#[test]
fn cycle_names_only_its_members() {
    let error = refusal(&[FARM, DISK, NEST, EGG, HEN]);
    assert_eq!(error.to_string(), "needs form a cycle: Hen -> Egg -> Nest -> Hen");
}

#[test]
fn needing_oneself_is_a_cycle() {
    assert_eq!(refusal(&[MIRROR]), PlanError::Cycle { chain: vec!["Mirror", "Mirror"] });
}
