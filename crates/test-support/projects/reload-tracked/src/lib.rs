//! Stands for the reloadable code of a game that tracks its memory. A library has one global
//! allocator, so this cannot be the one in the package `reload`.

use std::alloc::System;
use std::hint::black_box;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use engine_facade::collections::Array;
use engine_facade::{
    Engine, Frame, Level, Limit, Mem, NoAlloc, OwnedTag, Recorder, Report, Subsystem, Tag, Tracked,
};

#[global_allocator]
static HEAP: Tracked<System> = Tracked::new(System);

struct Rocks(Array<u8, Mem>);

impl Subsystem<Frame> for Rocks {
    type Needs<'a> = ();

    fn update(&mut self, (): (), _: &Frame) {
        self.0.push(1);
    }
}

/// Uses each of the tools, and says how often this load was called.
#[unsafe(no_mangle)]
fn work() -> usize {
    static CALLS: AtomicUsize = AtomicUsize::new(0);
    let (guard, level) = (NoAlloc::begin(), Level::with_capacity(64));
    OwnedTag::new("work").scope(|| drop(black_box(vec![0u8; 100])));
    drop(level.mem("work").scope(|| Array::from_elem_in(0u8, 1, Mem::default())));
    assert_ne!(guard.end().unwrap().total(), 0);

    let engine = Engine::builder().frame_budget(4096).on_warning(|warning| panic!("{warning}"));
    let mut engine = engine.add(|(), mem| Ok(Rocks(Array::new_in(mem)))).start().unwrap();
    let mut report = Report::begin("work");
    engine.run_frame();
    report.add_frame(Some(&engine));
    CALLS.fetch_add(1, Relaxed) + 1
}

/// Apart from `work`, since each copy of std that starts a thread keeps a thread key for good.
#[unsafe(no_mangle)]
fn record_and_work() -> usize {
    let recorder = Recorder::with_buffer(1 << 16, std::io::sink()).unwrap();
    let calls = work();
    recorder.finish().result.unwrap();
    calls
}

#[unsafe(no_mangle)]
fn tag_with_budget() -> Tag {
    let tag = Tag::new("made by the library");
    tag.set_budget(Some(Limit::Fail(1000)));
    tag
}

#[unsafe(no_mangle)]
fn name_of(tag: Tag) -> &'static str {
    tag.name()
}

#[unsafe(no_mangle)]
fn try_grow(block: &mut Vec<u8>, capacity: usize) -> bool {
    block.try_reserve_exact(capacity).is_ok()
}

#[unsafe(no_mangle)]
fn drop_block(block: Vec<u8>) {
    drop(block);
}

#[unsafe(no_mangle)]
fn level_with_walls() -> (Level, Array<u8, Mem>) {
    let level = Level::with_capacity(4096);
    let walls = Array::from_elem_in(7, 100, level.mem("the library's walls"));
    (level, walls)
}

#[unsafe(no_mangle)]
fn default_mem() -> Mem {
    Mem::default()
}

#[unsafe(no_mangle)]
fn begin_guard() -> NoAlloc {
    NoAlloc::with_call_sites()
}

#[unsafe(no_mangle)]
fn begin_report() -> Report {
    Report::begin("the library's")
}
