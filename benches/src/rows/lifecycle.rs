//! Parallel start beside the graph's critical path, which no schedule can beat.

use std::thread::sleep;
use std::time::{Duration, Instant};

use engine_facade::core_lifecycle::{Builder, Options, Subsystem};

use crate::board::{Case, Row, Sampled, Unit, rng};

const SUBSYSTEMS: usize = 50;

pub(super) fn rows() -> Vec<Row> {
    let case = |name, is_local: fn(usize) -> bool| {
        Case::new(name)
            .keel("Builder", move || sampled(move |waits| start(waits, is_local)))
            .peer("critical path", || sampled(critical_path))
            .shown("its waits in a row, on one thread", || sampled(sleep_through_critical_path))
    };
    vec![
        Row::guard("parallel-start", 0.95)
            .case(case("50 subsystems that wait 1 to 10 ms", |_| false))
            .case(case("the same, the first on the calling thread", |index| index == 0)),
    ]
}

/// Each turn draws new waits, the same for both sides.
fn sampled(time: impl Fn(&[Duration]) -> Duration + 'static) -> Sampled {
    let mut rng = rng();
    Sampled::new(Unit::Nanoseconds, move || {
        let waits = [(); SUBSYSTEMS].map(|()| Duration::from_micros(rng.u64(1_000..=10_000)));
        time(&waits).as_nanos() as f64
    })
}

/// Computed, not slept: whatever a sleep overshoots by counts against Keel.
fn critical_path(waits: &[Duration]) -> Duration {
    longest_chain(waits).into_iter().sum()
}

/// What the machine's timers allow, with no scheduling at all.
fn sleep_through_critical_path(waits: &[Duration]) -> Duration {
    let chain = longest_chain(waits);
    let began = Instant::now();
    chain.into_iter().for_each(sleep);
    began.elapsed()
}

/// The waits along the chain of needs that takes longest.
fn longest_chain(waits: &[Duration]) -> Vec<Duration> {
    let length = |chain: &&Vec<Duration>| chain.iter().sum::<Duration>();
    let mut chains = Vec::new();
    for (index, &wait) in waits.iter().enumerate() {
        let needs = (0..3).filter_map(|nth| chains.get(need(index, nth)));
        let mut chain = needs.max_by_key(length).cloned().unwrap_or_default();
        chain.push(wait);
        chains.push(chain);
    }
    chains.iter().max_by_key(length).cloned().unwrap_or_default()
}

/// A random earlier subsystem, or a third of the time one that is never registered.
/// Needs are types, so they are drawn at compile time, by a hash that can run then.
const fn need(index: usize, nth: usize) -> usize {
    let name = [index as u8, nth as u8];
    let Ok(name) = str::from_utf8(&name) else { panic!("there are at most 128 subsystems") };
    let random = collections::StringId::new(name).to_bits() as u32 as usize;
    if index == 0 || random.is_multiple_of(3) { SUBSYSTEMS } else { random / 3 % index }
}

struct Waiter<const INDEX: usize>;

macro_rules! waiters {
    ($($index:literal)*) => {
        $(impl Subsystem for Waiter<$index> {
            type Needs<'a> = (
                Option<&'a Waiter<{ need($index, 0) }>>,
                Option<&'a Waiter<{ need($index, 1) }>>,
                Option<&'a Waiter<{ need($index, 2) }>>,
            );
        })*

        /// Planning, and making and joining the threads, are on the clock.
        fn start(waits: &[Duration], is_local: fn(usize) -> bool) -> Duration {
            let mut builder = Builder::new();
            $(
                let wait = waits[$index];
                let make = move || {
                    sleep(wait);
                    Ok(Waiter::<$index>)
                };
                builder = if is_local($index) {
                    builder.add(move |_| make())
                } else {
                    builder.add_parallel(Options::new(), move |_| make())
                };
            )*
            let began = Instant::now();
            let running = builder.start().expect("every subsystem starts");
            let time = began.elapsed();
            assert_eq!(running.names().count(), SUBSYSTEMS);
            time
        }
    };
}

waiters!(
    0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24
    25 26 27 28 29 30 31 32 33 34 35 36 37 38 39 40 41 42 43 44 45 46 47 48 49
);
