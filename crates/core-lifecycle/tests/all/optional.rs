//! Subsystems that may fail to start.

use core_lifecycle::UnmetNeed;

use crate::probe::Call::{Start, Stop};
use crate::probe::Fault::{Error, Panic};
use crate::probe::*;

#[test]
fn optional_dependent_of_a_failed_one_is_skipped_and_the_rest_run() {
    let log = Log::default();
    let all = [DISK.optional().with(Error(Start)), ASSETS.optional(), AUDIO];
    let running = log.builder(&all).start().unwrap();
    assert!(running.failures().map(|failure| failure.subsystem).eq(["Disk", "Assets"]));
    let skipped = &running.failure_of::<Assets>().unwrap().error;
    assert_eq!(skipped.downcast_ref::<UnmetNeed>().unwrap().need, "Disk");
    assert!(running.failure_of::<Audio>().is_none());
    drop(running);
    assert_eq!(log.of(Start), ["Disk", "Audio"]);
    assert_eq!(log.of(Stop), ["Audio"]);
}

#[test]
fn required_dependent_of_a_failed_one_gives_a_named_error() {
    let log = Log::default();
    let builder = log.builder(&[CLOCK, DISK.optional().with(Error(Start)), ASSETS]);
    assert_eq!(
        builder.start().unwrap_err().to_string(),
        "Assets failed to start: it needs Disk, which is not running (Disk failed to start: broken)"
    );
    assert_eq!(log.of(Stop), ["Clock"]);
}

#[test]
#[cfg_attr(panic = "abort", ignore = "needs unwinding")]
fn panic_in_an_optional_start_is_not_excused() {
    let builder = Log::default().builder(&[DISK.optional().with(Panic(Start))]);
    assert_eq!(panic_from(|| drop(builder.start())), Some("Disk"));
}
