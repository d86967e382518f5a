//! `lanes`: two threads each take a local allocator, fill it, and the frame ends.

use blink_alloc::{Blink, SyncBlinkAlloc};
use bump_scope::alloc::Global;
use bump_scope::settings::BumpSettings;
use mem_alloc::FrameRing;

use super::{CAPACITY, VALUES, put_mixed};
use crate::board::{Case, Row, Timed};
use crate::rows::second_thread::SecondThread;

pub(super) fn row() -> Row {
    macro_rules! pool {
        ($min_align:literal, $up:literal) => {
            || {
                let mut pool = bump_scope::BumpPool::<Global, BumpSettings<$min_align, $up>>::new();
                frames(move |threads| {
                    threads.on_both(&|| {
                        let bump = pool.get_with_size(CAPACITY / 2);
                        let scope = &*bump;
                        put_mixed!(|value| scope.alloc(value).into_mut());
                    });
                    pool.reset();
                })
            }
        };
    }
    Row::new("lanes", 1.4).case(
        Case::new("2 threads, 10,000 mixed values each")
            .keel("Lane", lanes)
            .peer("blink-alloc", blink_locals)
            .peer("bump-scope", pool!(1, true))
            .peer("bump-scope, 8-aligned", pool!(8, true))
            .peer("bump-scope, down", pool!(1, false))
            .peer("bump-scope, down, 8-aligned", pool!(8, false)),
    )
}

fn frames(mut frame: impl FnMut(&mut SecondThread) + 'static) -> Timed {
    let mut threads = SecondThread::start();
    Timed::new(2 * VALUES, move || frame(&mut threads))
}

/// One frame's memory, as the peers have.
fn lanes() -> Timed {
    let mut ring = FrameRing::<1>::with_capacity(CAPACITY);
    frames(move |threads| {
        let lanes = ring.lanes();
        threads.on_both(&|| {
            let lane = lanes.lane();
            put_mixed!(|value| lane.alloc(value));
        });
        ring.flip();
    })
}

/// It learns its chunk sizes in the first frames.
fn blink_locals() -> Timed {
    let mut shared = SyncBlinkAlloc::new();
    frames(move |threads| {
        threads.on_both(&|| {
            let blink = Blink::new_in(shared.local());
            put_mixed!(|value| blink.put_no_drop(value));
        });
        shared.reset();
    })
}
