//! Random registrations and faults, against a model that searches for each next subsystem.

use core_lifecycle::{PlanError, StartError};
use proptest::prelude::*;

use crate::probe::Call::{Start, Stop, Update};
use crate::probe::Fault::{Error, Panic};
use crate::probe::*;

fn registrations() -> impl Strategy<Value = Vec<Registration>> {
    let all = vec![DISK, CLOCK, INPUT, ASSETS, AUDIO, NET, UI];
    let mut faults = vec![Error(Start), Error(Stop)];
    if cfg!(panic = "unwind") {
        faults.extend([Panic(Start), Panic(Update), Panic(Stop)]);
    }
    let settings = (-1..=1, prop::option::weighted(0.25, prop::sample::select(faults)));
    let chosen = prop::sample::subsequence(all.clone(), 0..=all.len()).prop_shuffle();
    (chosen, prop::collection::vec(settings, all.len())).prop_map(|(chosen, settings)| {
        let mut panicked = false;
        let apply = |(registration, (priority, mut fault)): (Registration, (_, Option<_>))| {
            // Without `std`, a second panic aborts.
            if !cfg!(feature = "std") && matches!(fault, Some(Panic(_))) {
                fault = fault.filter(|_| !panicked);
                panicked = true;
            }
            Registration { priority, fault, ..registration }
        };
        chosen.into_iter().zip(settings).map(apply).collect()
    })
}

fn model_order(mut waiting: Vec<Registration>) -> Vec<Registration> {
    let mut order = Vec::new();
    while !waiting.is_empty() {
        let ready = |one: &Registration| {
            !waiting.iter().any(|other| one.kind.needs.contains(&other.kind.name))
        };
        let best = waiting.iter().filter(|one| ready(one)).map(|one| one.priority).max();
        let next = waiting.iter().position(|one| ready(one) && Some(one.priority) == best);
        order.push(waiting.remove(next.unwrap()));
    }
    order
}

fn names<'a>(some: impl IntoIterator<Item = &'a Registration>) -> Vec<&'static str> {
    some.into_iter().map(|one| one.kind.name).collect()
}

/// Those before the first with one of `faults`, and those up to and including it.
fn until<'a>(all: &'a [Registration], faults: &[Fault]) -> [&'a [Registration]; 2] {
    let at = all.iter().position(|one| one.fault.is_some_and(|fault| faults.contains(&fault)));
    at.map_or([all, all], |at| [&all[..at], &all[..=at]])
}

proptest! {
    #![proptest_config(test_support::config(1000))]

    #[test]
    fn whatever_started_stops_once_in_reverse(all in registrations(), by_drop: bool) {
        let log = Log::default();
        let mut returned = None;
        let panic = panic_from(|| match log.builder(&all).start() {
            Ok(mut running) => {
                running.update(&());
                if !by_drop {
                    returned = running.stop().err().map(|error| error.to_string());
                }
            }
            Err(error) => returned = Some(error.to_string()),
        });

        if names(&all).contains(&"Assets") && !names(&all).contains(&"Disk") {
            let error = PlanError::MissingNeed { subsystem: "Assets", need: "Disk" };
            prop_assert_eq!(returned, Some(StartError::Plan(error).to_string()));
            prop_assert!(log.of(Start).is_empty());
            return Ok(());
        }
        let order = model_order(all);
        let [started, tried] = until(&order, &[Error(Start), Panic(Start)]);
        let updated =
            if started.len() == order.len() { until(&order, &[Panic(Update)])[1] } else { &[] };
        let stopped: Vec<_> = started.iter().rev().copied().collect();
        prop_assert_eq!(log.of(Start), names(tried));
        prop_assert_eq!(log.of(Update), names(updated));
        prop_assert_eq!(log.of(Stop), names(&stopped));

        let first_panic = [(Start, tried), (Update, updated), (Stop, &stopped)]
            .into_iter()
            .find_map(|(call, some)| some.iter().find(|one| one.fault == Some(Panic(call))));
        prop_assert_eq!(panic, first_panic.map(|one| one.kind.name));

        let told = returned.into_iter().chain(log.reports()).collect::<String>();
        let mut errors = 0;
        for (call, verb, some) in [(Start, "start", tried), (Stop, "stop", &stopped)] {
            for name in names(some.iter().filter(|one| one.fault == Some(Error(call)))) {
                let message = format!("{name} failed to {verb}: broken");
                prop_assert!(told.contains(&message), "{message:?} is not in {told:?}");
                errors += 1;
            }
        }
        prop_assert_eq!(told.matches("broken").count(), errors);
    }
}
