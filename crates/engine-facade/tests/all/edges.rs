//! Containers on each kind of memory at the edges: pages that come and go beside live data, tiny
//! capacities, and types of no size or of huge alignment.

use std::alloc::Layout;
use std::sync::mpsc;

use engine_facade::collections::Array;
use engine_facade::mem_alloc::api::Allocator;
use engine_facade::mem_alloc::{BlockPool, Pool, Tlsf};
use engine_facade::{Engine, Frame, Level, Mem, NoAlloc, Subsystem};

const LARGE: usize = if cfg!(miri) { 1 << 10 } else { 1 << 20 };
const ALIGN: usize = 1 << 13;

#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(align(8192))]
struct Wide<T>(T);

/// Whatever `allocator` has room for is aligned and kept, and the rest is given back.
fn fill<T: Copy + PartialEq>(value: T, allocator: impl Allocator) {
    let mut array = Array::new_in(allocator);
    for _ in 0..3 {
        if let Err(error) = array.try_push(Wide(value)) {
            assert!(size_of::<T>() != 0 && error.into_value() == Wide(value));
        }
    }
    let len = array.len();
    let boxed = array.try_into_boxed_slice().expect("shrinking needs no room");
    assert_eq!((boxed.len(), boxed.as_ptr().addr() % ALIGN), (len, 0));
    assert!(boxed.iter().all(|kept| *kept == Wide(value)));
}

fn fill_every_kind<T: Copy + PartialEq>(value: T) {
    fill(value, Mem::new("wide"));
    let capacities = [0, 1, 31, 32, ALIGN, 2 * ALIGN, 8 * ALIGN];
    for bytes in capacities.into_iter().step_by(if cfg!(miri) { 5 } else { 1 }) {
        let mut level = Level::with_capacity(bytes);
        fill(value, level.mem("wide"));
        level.unload().unwrap();

        let tlsf = Tlsf::with_capacity(bytes);
        fill(value, &tlsf);
        assert_eq!(tlsf.stats().used, 0);

        let blocks = BlockPool::with_capacity(Layout::from_size_align(bytes, ALIGN).unwrap(), 1);
        fill(value, &blocks);
        assert_eq!((blocks.len(), blocks.capacity()), (0, 1));

        let builder = Engine::builder().frame_budget(bytes).strict_frame_budget(true);
        let mut engine = builder.start().unwrap();
        engine.run_frame();
        fill(value, engine.frame().allocator());
    }
    for capacity in 0..3 {
        let mut pool = Pool::with_capacity(capacity);
        while pool.try_insert(Wide(value)).is_ok() {}
        pool.prefault(usize::MAX).unwrap();
        pool.trim(usize::MAX);
        let is_whole = |kept: &&Wide<T>| {
            std::ptr::from_ref(*kept).addr().is_multiple_of(ALIGN) && **kept == Wide(value)
        };
        assert_eq!(pool.values().filter(is_whole).count(), capacity);
    }
}

#[test]
fn hugely_aligned_values_fit_or_come_back_at_any_capacity() {
    fill_every_kind(7u8);
}

#[test]
fn hugely_aligned_values_of_no_size_need_no_room() {
    fill_every_kind(());
}

#[test]
fn level_keeps_live_blocks_through_prefault_and_trim() {
    let mut level = Level::with_capacity(8 << 20);
    let mut kept = Vec::new();
    for len in [1, 4095, LARGE + 1] {
        kept.push(Array::from_elem_in(0xa5u8, len, level.mem("kept")));
        drop(Array::from_elem_in(1u8, LARGE, level.mem("brief")));
        level.trim(usize::MAX);
        level.prefault(usize::MAX).unwrap();
        level.trim(usize::MAX);
        kept.last_mut().unwrap().push(0xa5);
        assert!(kept.iter().all(|bytes| bytes[..] == vec![0xa5; bytes.len()]));
    }
}

#[test]
fn last_frames_data_survives_while_idle_pages_go_back() {
    let mut engine = Engine::builder().frame_budget(0).on_warning(|_| ()).start().unwrap();
    let mut last = None;
    for number in 0..if cfg!(miri) { 4 } else { 200u8 } {
        engine.run_frame();
        let frame = engine.frame();
        if let Some((kept, len)) = last {
            let bytes: &[u8] = frame.get(kept).unwrap();
            assert!(bytes == vec![number - 1; len]);
        }
        let len = if number % 190 < 2 { 2 * LARGE } else { usize::from(number % 3) * 3000 };
        last = Some((Array::from_elem_in(number, len, frame.allocator()).freeze(), len));
    }
}

#[test]
fn frame_budget_that_overflows_is_an_error() {
    for strict in [false, true] {
        let builder = Engine::builder().frame_budget(usize::MAX).strict_frame_budget(strict);
        assert!(matches!(builder.start(), Err(engine_facade::EngineError::Memory(_))));
    }
}

#[test]
#[cfg_attr(panic = "abort", ignore = "needs unwinding")]
fn without_tracking_a_guard_says_so_and_does_not_pass() {
    let error = NoAlloc::begin().end().unwrap_err();
    assert!(error.to_string().contains("make a `Tracked` the program's #[global_allocator]"));
    assert!(std::panic::catch_unwind(|| NoAlloc::begin().assert_no_calls()).is_err());
}

/// The warnings of an engine whose subsystem leaves `N` bytes on its `Mem`.
fn hoard<const N: usize>() -> Vec<String> {
    struct Hoarder<const N: usize>;
    impl<const N: usize> Subsystem<Frame> for Hoarder<N> {
        type Needs<'a> = ();
    }

    let ((keep, _kept), (warn, warnings)) = (mpsc::channel(), mpsc::channel());
    let builder =
        Engine::builder().on_warning(move |warning| warn.send(warning.to_string()).unwrap());
    let builder = builder.add(move |(), mem| {
        keep.send(Array::from_elem_in(0u8, N, mem)).unwrap();
        Ok(Hoarder::<N>)
    });
    builder.start().unwrap().stop().unwrap();
    warnings.try_iter().collect()
}

#[test]
fn without_tracking_a_leak_on_a_mem_is_still_listed() {
    assert_eq!(hoard::<33>(), ["Hoarder<33> leaked 33 bytes"]);
}
