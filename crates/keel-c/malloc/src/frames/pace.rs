//! Which swaps end a frame, and how much time the game has to spare after one.

use std::cell::Cell;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use mem_alloc::internal::malloc::keeping_errno;
use mem_alloc::internal::page_faults;
use mem_track::TimeSpent;
use mem_track::internal::malloc::{end_swapped_frame, is_counting};

use super::Watched;
use crate::thread;

/// A driver may pass a game's swap on from a thread of its own, by another function. Such a swap is not
/// counted if the game has made one within this time.
const ECHO: Duration = Duration::from_millis(250);
/// Upkeep takes one part in this many of the least that the last swaps have slept, within these bounds.
/// With less it takes the small share of any frame.
const SPARE_PARTS: u32 = 4;
const SPARE: (Duration, Duration) = (Duration::from_micros(300), Duration::from_millis(2));

struct LastFrame {
    function: Watched,
    thread: usize,
    ended: Instant,
    page_faults: Option<u32>,
    /// How long the last swaps slept, as they waited for the display or the GPU.
    slept: [Duration; 4],
}

static LAST: Mutex<Option<LastFrame>> = Mutex::new(None);

thread_local!(static IS_SWAPPING: Cell<bool> = const { Cell::new(false) });

/// Runs `swap`, and then ends the frame, unless this is inside another swap, as when SDL calls GLX.
pub(super) fn around_swap(function: Watched, swap: impl FnOnce() -> usize) -> usize {
    struct Leave;

    impl Drop for Leave {
        fn drop(&mut self) {
            IS_SWAPPING.set(false);
        }
    }

    if IS_SWAPPING.replace(true) {
        return swap();
    }
    let _leave = Leave;
    let (began, busy_before) = (Instant::now(), busy_time());
    let result = swap();
    let slept = began.elapsed().saturating_sub(busy_time().saturating_sub(busy_before));
    keeping_errno(|| end_frame(function, began, slept));
    result
}

/// The time that this thread has run.
fn busy_time() -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the call only fills `time`.
    unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &raw mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

fn end_frame(function: Watched, began: Instant, slept: Duration) {
    // Two threads that swap at the same moment end one frame.
    let Ok(mut last) = LAST.try_lock() else { return };
    let (thread, swapped) = (std::ptr::from_ref(thread::current()).addr(), Instant::now());
    let faults = || is_counting().then(page_faults).flatten();
    let first = || LastFrame {
        function,
        thread,
        ended: began,
        page_faults: faults(),
        slept: [Duration::ZERO; _],
    };
    let last = last.get_or_insert_with(first);
    if last.function != function && last.thread != thread && swapped - last.ended < ECHO {
        return;
    }
    let page_faults =
        faults().zip(last.page_faults).map(|(now, then)| now.wrapping_sub(then).into());
    last.slept.rotate_left(1);
    last.slept[0] = slept;
    let spare = last.slept.into_iter().min().map(|least| (least / SPARE_PARTS).min(SPARE.1));
    thread::current().end_frame(spare.filter(|&spare| spare >= SPARE.0));
    if is_counting() {
        let (updates, sleep) = (began.saturating_duration_since(last.ended), swapped - began);
        let upkeep = swapped.elapsed();
        end_swapped_frame(TimeSpent {
            updates,
            upkeep,
            sleep,
            page_faults,
            ..TimeSpent::default()
        });
    }
    *last = LastFrame { function, thread, ended: Instant::now(), page_faults: faults(), ..*last };
}
