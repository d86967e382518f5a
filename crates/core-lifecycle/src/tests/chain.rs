//! A very long chain: no recursion, and no quadratic step.

use alloc::sync::Arc;
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::*;
use crate::PlanError;

const LONG: usize = if cfg!(miri) { 14 } else { 100_000 };

/// Each needs the one before, and they are registered last first. The first ten are never parallel.
fn chain(length: usize, parallel: bool) -> Vec<Spec> {
    let spec = |id: usize| Spec {
        id,
        needs: id.checked_sub(1).map(|before| need(before, true, false)).into_iter().collect(),
        options: Options::new().optional(),
        parallel: parallel && id >= 10,
    };
    (0..length).rev().map(spec).collect()
}

fn on_small_stack<T: Send + 'static>(run: impl FnOnce() -> T + Send + 'static) -> T {
    // wasm has no threads, and its one stack is small too.
    if cfg!(target_family = "wasm") {
        return run();
    }
    std::thread::Builder::new().stack_size(128 << 10).spawn(run).unwrap().join().unwrap()
}

/// Starts, updates, restarts and stops a chain, and gives the ordering work that it took.
fn work_of_a_life(length: usize, parallel: bool) -> usize {
    let calls = Arc::new(AtomicUsize::new(0));
    let counter = Arc::clone(&calls);
    let hook: Hook = Arc::new(move |id, call, loans| {
        let nth = counter.fetch_add(1, Relaxed);
        let phase = [Call::Start, Call::Update, Call::Stop, Call::Start, Call::Stop][nth / length];
        let place = if call == Call::Stop { length - 1 - id } else { id };
        assert_eq!((call, place), (phase, nth % length));
        assert_eq!(loans[0].probe().map(|probe| probe.id), id.checked_sub(1));
        Ok(())
    });
    let work = on_small_stack(move || {
        WORK.set(0);
        let mut running = start(&chain(length, parallel), &hook, Settings::default()).unwrap();
        running.update(&());
        running.restart_slot(0).unwrap();
        running.stop().unwrap();
        WORK.get()
    });
    assert_eq!(calls.load(Relaxed), 5 * length);
    work
}

#[test]
fn long_chain_lives_on_a_small_stack_with_about_linear_ordering_work() {
    if cfg!(miri) {
        // So short a chain cannot show how the work grows, but the order of its calls is checked.
        work_of_a_life(LONG, true);
        return;
    }
    for (long, parallel) in [(LONG, false), (LONG / 10, true)] {
        let [tenth, whole] = [long / 10, long].map(|length| work_of_a_life(length, parallel));
        // Ten times the length is 100 times the work if a step is quadratic.
        assert!((9 * tenth..15 * tenth).contains(&whole), "{tenth}, then {whole}");
    }
}

#[test]
fn long_cycle_is_reported_on_a_small_stack() {
    let mut specs = chain(LONG, false);
    specs[LONG - 1].needs.push(need(LONG - 1, false, false));
    let error = on_small_stack(move || plan(&specs).err());
    let Some(StartError::Plan(PlanError::Cycle { chain })) = error else { panic!("no cycle") };
    assert_eq!(chain.len(), LONG + 1);
}

#[test]
fn failure_at_the_root_of_a_long_chain_gives_short_messages() {
    let last = on_small_stack(|| {
        let hook: Hook = Arc::new(|_, _, _| Err("broken".into()));
        let running = start(&chain(LONG, true), &hook, Settings::default()).unwrap();
        assert_eq!(running.failures().count(), LONG);
        alloc::format!("{}", running.failures().last().unwrap().error)
    });
    assert_eq!(last, "it needs Probe, which is not running (Probe failed to start: broken)");
}
