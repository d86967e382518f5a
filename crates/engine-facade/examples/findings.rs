//! A game with no tags and no engine, whose worker threads have a leak and a needless allocation.
//! The report's first two findings name them.
//!
//! `cargo run --example findings -- report.html`

use std::hint::black_box;
use std::sync::Barrier;
use std::{env, fs, io, thread};

use engine_facade::{GlobalHeap, Report, Tracked, end_frame};

#[global_allocator]
static HEAP: Tracked<GlobalHeap> = Tracked::new(GlobalHeap::new());

const FRAMES: usize = 300;

fn load_level() -> Vec<Vec<u8>> {
    (0..8).map(|_| vec![1; 1 << 16]).collect()
}

/// Nothing ever takes a footprint off the list.
fn leave_footprint(footprints: &mut Vec<Box<[u8]>>) {
    footprints.push(black_box(Box::new([0; 700])));
}

/// The list could be kept from one call to the next.
fn find_path(steps: u32) -> u32 {
    black_box(Vec::from_iter(0..steps)).iter().sum()
}

/// The report of the game, as HTML.
pub(crate) fn play() -> io::Result<Vec<u8>> {
    let mut report = Report::begin("A leak and a churn");
    let (_level, turn) = (load_level(), Barrier::new(3));
    let each_frame = |job: &mut dyn FnMut()| {
        for _ in 0..FRAMES {
            turn.wait();
            job();
            turn.wait();
        }
        // The game is not over until its last frame is in the report.
        turn.wait();
    };
    thread::scope(|workers| {
        workers.spawn(|| {
            let mut footprints = Vec::with_capacity(FRAMES);
            each_frame(&mut || leave_footprint(&mut footprints));
        });
        workers.spawn(|| each_frame(&mut || (60..68).for_each(|steps| _ = find_path(steps))));
        for _ in 0..FRAMES {
            turn.wait();
            turn.wait();
            end_frame(|warning| eprintln!("{warning}"));
            report.add_frame(None);
        }
        turn.wait();
    });
    let mut html = Vec::new();
    report.write_html(&mut html)?;
    Ok(html)
}

fn main() -> io::Result<()> {
    let path = env::args_os().nth(1).unwrap_or_else(|| "report.html".into());
    fs::write(&path, play()?)?;
    println!("wrote {}", path.display());
    Ok(())
}
