//! Random graphs, each run with an error and then a panic at every call of its life.

use alloc::string::String;
use alloc::sync::Arc;
use alloc::{format, vec};
use core::panic::AssertUnwindSafe;
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::panic::{catch_unwind, resume_unwind};
use std::sync::mpsc::channel;
use std::thread;

use proptest::prelude::*;

use super::*;
use crate::RestartError;

/// A subsystem's call, and whether it comes in or after the restart.
type Point = (usize, Call, bool);

#[derive(Clone, Debug, PartialEq)]
struct Event {
    point: Point,
    succeeded: bool,
    /// For each need, its number and its writers so far.
    lent: Vec<Option<(usize, Vec<usize>)>>,
}

fn graphs() -> impl Strategy<Value = Vec<Spec>> {
    let needs = prop::collection::vec(any::<(usize, bool, bool)>(), 0..4);
    let spec =
        |(id, (drawn, priority, optional, parallel)): (usize, (Vec<(usize, _, _)>, _, _, _))| {
            let mut needs: Vec<Declared<Id>> = Vec::new();
            for (pick, mutable, optional) in drawn {
                let Some(pick) = pick.checked_rem(id) else { break };
                if !needs.iter().any(|other| other.id.0 == pick && (other.mutable || mutable)) {
                    needs.push(need(pick, mutable, optional));
                }
            }
            Spec { id, needs, options: Options { priority, optional, ..Options::new() }, parallel }
        };
    let one = (needs, -1..=1, prop::bool::weighted(0.3), prop::bool::weighted(0.6));
    prop::collection::vec(one, 1..if cfg!(miri) { 4 } else { 9 })
        .prop_map(move |all| Vec::from_iter(all.into_iter().enumerate().map(spec)))
        .prop_shuffle()
}

/// Starts, updates, restarts `root`, updates and stops. Gives the calls, and whether none was fatal.
fn live(
    specs: &[Spec],
    root: usize,
    max_workers: usize,
    fault: Option<(Point, bool)>,
) -> (Vec<Event>, bool) {
    let (log, events) = channel();
    let late = Arc::new(AtomicBool::new(false));
    let (is_late, caller) = (Arc::clone(&late), thread::current().id());
    let all = specs.to_vec();
    let hook: Hook = Arc::new(move |id, call, mut loans| {
        let spec = all.iter().find(|spec| spec.id == id).unwrap();
        let on_worker = call == Call::Start && max_workers > 0 && spec.parallel;
        assert_eq!(thread::current().id() != caller, on_worker);
        let point = (id, call, is_late.load(Relaxed));
        let fault = fault.filter(|fault| fault.0 == point);
        let lent = loans.iter().map(|loan| loan.probe().map(|it| (it.id, it.writers.clone())));
        log.send(Event { point, succeeded: fault.is_none(), lent: lent.collect() }).unwrap();
        for (loan, need) in loans.iter_mut().zip(&spec.needs) {
            if let (Call::Start, true, Loan::Exclusive(value)) = (call, need.mutable, loan) {
                value.downcast_mut::<Probe>().unwrap().writers.push(id);
            }
        }
        match fault {
            None => Ok(()),
            // Unlike `panic!`, this skips the panic hook.
            Some((_, panics)) if panics || call == Call::Update => resume_unwind(Box::new(point)),
            Some(_) => Err("broken".into()),
        }
    });

    let mut told = String::new();
    let mut whole = true;
    let result = catch_unwind(AssertUnwindSafe(|| {
        let settings = Settings { max_workers, reporter: Box::new(drop), ..Settings::default() };
        let mut running = match start(specs, &hook, settings) {
            Ok(running) => running,
            Err(error) => return (told, whole) = (format!("{error}"), false),
        };
        told += &format!("{:?}", Vec::from_iter(running.failures()));
        running.update(&());
        late.store(true, Relaxed);
        let restarted = running.restart_slot(root);
        whole = !matches!(restarted, Err(RestartError::Failed { .. }));
        told += &format!("{restarted:?} {:?}", Vec::from_iter(running.failures()));
        running.update(&());
        told += &format!("{:?}", running.stop());
    }));

    let events = Vec::from_iter(events.try_iter());
    let hit = fault.filter(|_| events.iter().any(|event| !event.succeeded));
    let panic = hit.filter(|&(point, panics)| panics || point.1 == Call::Update).map(|hit| hit.0);
    let caught = result.err().map(|it| *it.downcast().unwrap_or_else(|other| resume_unwind(other)));
    assert_eq!(caught, panic);
    assert!(panic.is_some() || told.contains("broken") == hit.is_some(), "{told}");
    (events, whole && panic.is_none())
}

/// Replays the calls on a set of flags.
fn check(specs: &[Spec], events: &[Event]) {
    let mut up = vec![false; specs.len()];
    for event @ Event { point: (id, call, _), .. } in events {
        assert_eq!(up[*id], *call != Call::Start, "{event:?} in the wrong state");
        let spec = specs.iter().find(|spec| spec.id == *id).unwrap();
        for (need, lent) in spec.needs.iter().zip(&event.lent) {
            assert!(up[need.id.0] || need.optional, "{event:?} without a need");
            assert_eq!(lent.as_ref().map(|lent| lent.0), up[need.id.0].then_some(need.id.0));
        }
        let is_user = |spec: &Spec| up[spec.id] && spec.needs.iter().any(|it| it.id.0 == *id);
        assert!(*call == Call::Update || !specs.iter().any(is_user), "{event:?} under a user");
        up[*id] = *call == Call::Update || (*call == Call::Start && event.succeeded);
    }
    assert!(!up.contains(&true), "never stopped: {up:?}");
}

/// Starts may come in any order, so they are sorted; the other calls may not.
fn comparable(events: Vec<Event>) -> [Vec<Event>; 2] {
    let (mut starts, rest): (Vec<_>, _) =
        events.into_iter().partition(|it| it.point.1 == Call::Start);
    starts.sort_by_key(|event| event.point.0);
    [starts, rest]
}

proptest! {
    #![proptest_config(ProptestConfig { max_shrink_iters: 200, ..test_support::config(48) })]

    #[test]
    #[cfg_attr(panic = "abort", ignore = "needs unwinding")]
    fn whatever_started_stops_once_after_all_that_need_it(
        specs in graphs(),
        root: usize,
        workers in 1..5_usize,
    ) {
        let root = root % specs.len();
        let points = live(&specs, root, 0, None).0.into_iter().map(|event| event.point);
        let faults = points.flat_map(|point| [Some((point, false)), Some((point, true))]);
        for fault in faults.step_by(if cfg!(miri) { 7 } else { 1 }).chain([None]) {
            let [serial, parallel] = [0, workers].map(|workers| live(&specs, root, workers, fault));
            check(&specs, &serial.0);
            check(&specs, &parallel.0);
            prop_assert_eq!(serial.1, parallel.1);
            if serial.1 {
                prop_assert_eq!(comparable(serial.0), comparable(parallel.0));
            }
        }
    }
}
