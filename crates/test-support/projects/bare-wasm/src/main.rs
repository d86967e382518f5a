//! An engine on `wasm32-unknown-unknown`, where std panics if it is asked for the time, a sleep or
//! the process's number, and cannot start a thread. Any failed assertion is a trap.

use std::time::Duration;

use engine_facade::collections::Array;
use engine_facade::mem_defrag::{Budget, HeapBox};
use engine_facade::{
    BoxedError, Engine, Frame, GlobalHeap, Mem, NoAlloc, Options, Recorder, Report, Subsystem, Tag,
    Tracked,
};

#[global_allocator]
static HEAP: Tracked<GlobalHeap> = Tracked::new(GlobalHeap::new());

const BLOCK: usize = 4096;

struct Heights(Array<u64, Mem>);

impl Subsystem<Frame> for Heights {
    type Needs<'a> = ();
}

struct Climber;

impl Subsystem<Frame> for Climber {
    type Needs<'a> = &'a mut Heights;

    fn update(&mut self, Heights(heights): &mut Heights, frame: &Frame) {
        let mut seen = frame.map();
        seen.extend(heights.iter().map(|&height| (height, ())));
        heights.push(seen.len() as u64);
    }
}

fn main() -> Result<(), BoxedError> {
    #[cfg(all(target_family = "wasm", target_os = "unknown"))]
    print_panics();

    let mut report = Report::begin("wasm");
    let mut engine = Engine::builder()
        .time_updates(true)
        .time_frames(true)
        .frame_rate(60.0)
        .tick_rate(30.0)
        .defrag_budget(Budget::time(Duration::from_micros(20)))
        .on_warning(|warning| panic!("{warning}"))
        .add::<Climber>(|_, _| Ok(Climber))
        .add_parallel::<Heights>(Options::new(), |(), mem| Ok(Heights(Array::new_in(mem))))
        .start()?;
    let blocks = (0..200).map(|_| engine.frame().heap().alloc_bytes(BLOCK, 16));
    let mut blocks: Vec<HeapBox<[u8]>> = blocks.collect();
    blocks.iter_mut().zip(0..).for_each(|(block, mark)| block.write().fill(mark));
    blocks.retain(|block| block.read()[0] % 2 == 1);

    let mut moved = 0;
    for _ in 0..200 {
        engine.run_frame();
        engine.wait_for_next_frame();
        report.add_frame(Some(&engine));
        let step = engine.last_defrag_step();
        assert!(step.bytes <= 10 * BLOCK, "the time did not limit {step:?}");
        moved += step.bytes;
    }
    assert!(engine.frame().tick_number() >= 100);
    assert!(moved >= 10 * BLOCK && engine.last_defrag_step().settled);
    assert!(
        blocks.into_iter().zip((1..200).step_by(2)).all(|(b, mark)| *b.read() == [mark; BLOCK])
    );
    assert!(engine.get::<Heights>().is_some_and(|heights| heights.0.iter().copied().eq(0..200)));
    assert!(Tag::new("Heights").usage().live >= 200 * size_of::<u64>());
    engine.restart::<Heights>()?;
    engine.stop()?;

    let guard = NoAlloc::begin();
    drop(std::hint::black_box(Box::new(1)));
    assert_eq!(guard.end()?.total(), 2);

    let mut html = Vec::new();
    report.write_html(&mut html)?;
    assert!(String::from_utf8(html)?.contains(r#""name":"Heights""#));
    assert_eq!(Recorder::new(Vec::new()).is_err(), cfg!(target_family = "wasm"));
    Ok(())
}

#[cfg(all(target_family = "wasm", target_os = "unknown"))]
fn print_panics() {
    #[link(wasm_import_module = "env")]
    unsafe extern "C" {
        /// From `xtask/platforms/run_wasm.mjs`, which checks the range.
        safe fn print_error(start: *const u8, len: usize);
    }
    std::panic::set_hook(Box::new(|panic| {
        let text = panic.to_string();
        print_error(text.as_ptr(), text.len());
    }));
}
