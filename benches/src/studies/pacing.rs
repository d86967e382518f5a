//! How long after its deadline each frame begins: on `Engine`, on spin_sleep and on std's sleep.
//!
//! Invariants:
//! 1. The system fills a local struct of integers, for which zeroes are a valid value.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use engine_facade::Engine;

use crate::board::report::quantity;
use crate::board::{Unit, rng};

const ROUNDS: usize = 7;
const SECONDS_PER_ROUND: u32 = 1;
/// Each frame works for a random share of its period, up to this.
const MOST_WORK: f64 = 0.5;

/// Plays frames that work for the given times. Says how late each next one began.
type Pacer = fn(u32, &[Duration]) -> Result<Vec<Duration>>;

const PACERS: [(&str, Pacer); 3] = [
    ("Keel", on_engine),
    ("spin_sleep", |rate, work| Ok(by_hand(rate, work, spin_sleep::sleep_until))),
    ("std's sleep", |rate, work| {
        Ok(by_hand(rate, work, |end| thread::sleep(end.saturating_duration_since(Instant::now()))))
    }),
];

pub(super) fn run() -> Result<String> {
    let mut out = format!(
        "How long after its deadline a frame begins. Each works for up to half of its period.\n\
         The pacers take turns, in {ROUNDS} rounds of {SECONDS_PER_ROUND} s. \
         \"Busy\" is the share of the waiting that the thread spent on a core.\n\n"
    );
    for rate in [60, 240] {
        let (mut rng, period) = (rng(), Duration::from_secs(1) / rate);
        let frames = 0..rate * SECONDS_PER_ROUND;
        let work = Vec::from_iter(frames.map(|_| period.mul_f64(rng.f64() * MOST_WORK)));
        let mut results = PACERS.map(|_| (Vec::new(), Some(Duration::ZERO)));
        for _ in 0..ROUNDS {
            for ((_, pace), (lates, cpu)) in PACERS.iter().zip(&mut results) {
                let before = thread_time();
                lates.extend(pace(rate, &work)?);
                *cpu = (|| Some((*cpu)? + (thread_time()? - before?)))();
            }
        }
        let worked = work.iter().sum::<Duration>() * ROUNDS as u32;
        let waited = Duration::from_secs(SECONDS_PER_ROUND.into()) * ROUNDS as u32 - worked;
        for ((name, _), (mut lates, cpu)) in PACERS.into_iter().zip(results) {
            lates.sort_unstable();
            let [median, p90, p99, worst] = [50, 90, 99, 100].map(|percent| {
                let late = lates[(lates.len() - 1) * percent / 100];
                quantity(late.as_nanos() as f64, Unit::Nanoseconds)
            });
            let busy = cpu.map_or("unknown".into(), |cpu| {
                format!("{:.1}%", 100.0 * cpu.saturating_sub(worked).div_duration_f64(waited))
            });
            out += &format!(
                "{rate:3} Hz {name:12} median {median:>8}, 90% {p90:>8}, 99% {p99:>8}, \
                 worst {worst:>8}, busy {busy}\n"
            );
        }
    }
    Ok(out)
}

/// The wait includes the engine's upkeep. The deadline is noted one clock reading too early, which
/// counts against Keel.
fn on_engine(rate: u32, work: &[Duration]) -> Result<Vec<Duration>> {
    let mut engine = Engine::builder().frame_rate(rate.into()).start()?;
    let frame = |&time| {
        engine.run_frame();
        let deadline = Instant::now() + engine.time_to_next_frame().unwrap_or_default();
        work_for(time);
        engine.wait_for_next_frame();
        deadline.elapsed()
    };
    Ok(work.iter().map(frame).collect())
}

/// Like the engine, it moves its deadlines after a frame that is over a quarter of a period late.
fn by_hand(rate: u32, work: &[Duration], sleep_until: fn(Instant)) -> Vec<Duration> {
    let (period, mut deadline) = (Duration::from_secs(1) / rate, Instant::now());
    let frame = |&time| {
        deadline += period;
        work_for(time);
        sleep_until(deadline);
        let late = deadline.elapsed();
        if late > period / 4 {
            deadline += late;
        }
        late
    };
    work.iter().map(frame).collect()
}

/// It counts the thread's own time where it can, so that the rest of that time is the waiting's.
fn work_for(time: Duration) {
    let origin = Instant::now();
    let now = || thread_time().unwrap_or_else(|| origin.elapsed());
    let end = now() + time;
    while now() < end {}
}

/// The time that this thread has spent on a core.
#[cfg(unix)]
fn thread_time() -> Option<Duration> {
    // SAFETY: invariant 1.
    let (status, time) = unsafe {
        let mut time: libc::timespec = std::mem::zeroed();
        (libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &raw mut time), time)
    };
    (status == 0).then(|| Duration::new(time.tv_sec as u64, time.tv_nsec as u32))
}

#[cfg(not(unix))]
fn thread_time() -> Option<Duration> {
    None
}
