//! Names that come and go, and the limit on tags. These fill the process's table and have tags
//! forgotten, so they have a process of their own and take turns.

use std::alloc::System;
use std::collections::BTreeMap;
use std::hint::black_box;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError, mpsc};
use std::thread;

use engine_facade::collections::Array;
use engine_facade::{
    Level, Limit, Mem, OwnedTag, Recorder, Report, Tag, TagError, Tracked, Usage, end_frame,
};
use proptest::prelude::*;

#[global_allocator]
static HEAP: Tracked<System> = Tracked::new(System);

/// An idle tag is stale once this many more have been made.
const STALE_AFTER: usize = 1024;
/// Tags whose slots are this far apart take turns at one tally.
const TALLIES: usize = 256;

fn take_turn() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

fn block(tag: Tag, bytes: usize) -> Vec<u8> {
    tag.scope(|| black_box(Vec::with_capacity(bytes)))
}

fn figures(usage: Usage) -> [usize; 3] {
    [usage.live, usage.peak, usage.calls]
}

/// A tag whose name no other has had.
fn fresh() -> OwnedTag {
    static MADE: Mutex<usize> = Mutex::new(0);
    let mut made = MADE.lock().unwrap();
    *made += 1;
    OwnedTag::new(format!("fresh {made}"))
}

/// Makes and uses tags until `tag` is forgotten. It keeps them meanwhile, since the lowest stale slots
/// are taken first, and an earlier test may have left `tag` a high one.
fn outlast(tag: Tag) {
    let mut kept = Vec::new();
    while tag.to_string() != "(forgotten)" {
        let newest = fresh();
        drop(block(*newest, 1));
        kept.push(newest);
    }
}

/// In one test, since the first part can tell that the table does not grow only while it is short.
#[test]
#[cfg_attr(miri, ignore = "too slow")]
fn passing_names_take_no_room_and_only_names_in_use_reach_the_limit() {
    let _turn = take_turn();
    more_zones_than_the_limit_pass_through_a_level();
    let workers = if cfg!(target_family = "wasm") { 0 } else { 4 };
    with_parked_workers(workers, the_limit_is_exact_and_lifts_again);
}

fn more_zones_than_the_limit_pass_through_a_level() {
    let (level, books, before) = (Level::new(), Tag::new("books"), Tag::all().count());
    let mut zones = [const { None }; 8];
    let mut books_at = Vec::new();
    for number in 0..Tag::MAX_NAMES + 5000 {
        let mem = books.scope(|| level.mem(format!("zone {number}")));
        mem.tag().set_budget(Some(Limit::Warn(100)));
        zones[number % 8] = Some((block(mem.tag(), 7), Array::from_elem_in(0u8, 9, mem.clone())));
        assert_eq!(figures(mem.tag().usage()), [16, 16, 2]);
        if number % 10_000 == 5000 {
            end_frame(|warning| panic!("{warning}"));
            books_at.push(books.usage().live);
        }
    }
    assert!(Tag::all().count() <= before + 2 * STALE_AFTER, "{}", Tag::all().count());
    assert!(books_at.iter().all(|&bytes| bytes < 64 << 10), "{books_at:?}");
}

/// Runs `work` while each of `workers` threads sleeps, with all its tallies open for tags that
/// nobody uses any more. One of each worker's tags has a block that only its tally has counted.
fn with_parked_workers(workers: usize, work: impl FnOnce(usize)) {
    let (gate, (parked, has_parked)) = (Mutex::new(()), mpsc::channel());
    thread::scope(|scope| {
        let _closed = gate.lock().unwrap();
        for _ in 0..workers {
            scope.spawn(|| {
                let tags = Vec::from_iter((0..4 * TALLIES).map(|_| fresh()));
                tags.iter().for_each(|tag| drop(block(**tag, 1)));
                let (kept, _block) = (*tags[0], block(*tags[0], 5));
                drop(tags);
                parked.send(()).unwrap();
                drop(gate.lock());
                assert_eq!(kept.usage().live, 5);
            });
            has_parked.recv().unwrap();
        }
        work(workers);
    });
}

fn the_limit_is_exact_and_lifts_again(workers: usize) {
    let (level, mut owned) = (Level::with_capacity(64), Vec::new());
    drop(level.mem("idle holder"));
    let refusal = loop {
        match OwnedTag::try_new(format!("at once {}", owned.len())) {
            Ok(tag) => owned.push(tag),
            Err(refusal) => break refusal,
        }
    };
    assert_eq!(refusal, TagError::TooMany);
    // Other tests keep a few tags for good, and this one has "books" and the level's holder.
    let others = Tag::MAX_NAMES - owned.len() - workers;
    assert!((2..5).contains(&others), "{others} besides {}", owned.len());
    assert!(Tag::all().count() > Tag::MAX_NAMES + workers * TALLIES / 2);
    assert!(refusal.to_string().starts_with("too many tags: all 65533 are in use"));
    assert_eq!([Tag::try_new("late").err(), Mem::try_new("late").err()], [Some(refusal); 2]);
    if cfg!(panic = "unwind") {
        let panic = std::panic::catch_unwind(|| Tag::new("late")).unwrap_err();
        assert_eq!(panic.downcast_ref(), Some(&refusal.to_string()));
    }
    assert_eq!(*OwnedTag::new("at once 7"), *owned[7]);

    let size = |index: usize| 1 + index % 97;
    let blocks = owned.iter().enumerate().map(|(index, tag)| block(**tag, size(index)));
    let blocks = Vec::from_iter(blocks);
    end_frame(|warning| panic!("{warning}"));
    for (index, tag) in owned.iter().enumerate() {
        assert_eq!(figures(tag.last_frame()), [size(index), size(index), 1]);
    }
    drop(blocks);

    let last = level.try_mem("takes the idle holder's place").unwrap();
    assert_eq!(level.try_mem("late").err(), Some(refusal));
    // This thread's tally is all that still holds it.
    owned.pop();
    assert_eq!(figures(OwnedTag::new("late").usage()), [0; 3]);
    drop((last, owned));

    // The table is full of idle tags now, and the newest is not the one that makes room.
    let newest = *fresh();
    (0..100).for_each(|_| drop(block(*fresh(), 1)));
    assert!(newest.to_string().starts_with("fresh"), "{newest}");
}

#[test]
fn a_name_is_copied_and_no_two_share_a_budget() {
    let (_turn, level, mut name) = (take_turn(), Level::with_capacity(8192), String::new());
    let names = if cfg!(miri) { 3 } else { 2 * TALLIES };
    let mems = Vec::from_iter((0..names).map(|number| {
        name.replace_range(.., &format!("holder {number}"));
        level.mem(&name)
    }));
    mems[1].tag().set_budget(Some(Limit::Fail(0)));
    for (number, mem) in mems.into_iter().enumerate() {
        assert_eq!(mem.tag().to_string(), format!("holder {number}"));
        assert_eq!(Array::<u8, _>::new_in(mem).try_reserve(8).is_ok(), number != 1);
    }
    end_frame(|_| ());
}

#[test]
#[cfg_attr(miri, ignore = "too slow")]
fn only_a_tag_that_nothing_keeps_is_forgotten_and_its_copies_then_touch_no_other() {
    let _turn = take_turn();
    // An earlier test may have left the table full of tags that are not stale yet.
    (0..STALE_AFTER).for_each(|_| drop(fresh()));
    let (for_good, owned, with_block) = (Tag::new(fresh().name()), fresh(), *fresh());
    let (kept_block, gone) = (block(with_block, 5), *fresh());
    let (name, lasting) = (gone.to_string(), gone.name());
    gone.set_budget(Some(Limit::Warn(1)));
    (1..STALE_AFTER / 2).for_each(|_| drop(block(*fresh(), 1)));
    assert_eq!(gone.budget(), Some(Limit::Warn(1)), "it is remembered for a while");

    outlast(gone);
    assert!([for_good, *owned, with_block].iter().all(|tag| tag.to_string().starts_with("fresh")));
    assert_eq!((with_block.usage().live, lasting), (kept_block.capacity(), &*name));

    let calls = || Vec::from_iter(Tag::all().skip(2).map(|tag| (tag.usage().calls, tag.budget())));
    let (before, untagged) = (calls(), Tag::UNTAGGED.usage().live);
    gone.set_budget(Some(Limit::Fail(0)));
    let stray = block(gone, 10 << 20);
    assert!(Tag::UNTAGGED.usage().live > untagged + stray.capacity() / 2);
    assert!(calls() == before && gone.usage() == Usage::default() && gone.budget().is_none());
    let again = OwnedTag::new(&name);
    assert!(*again != gone && again.budget().is_none() && std::ptr::eq((*again).name(), lasting));
}

#[test]
#[cfg_attr(target_family = "wasm", ignore = "needs threads")]
fn threads_that_use_tags_as_they_are_forgotten_never_count_under_their_successors() {
    let (_turn, is_done) = (take_turn(), AtomicBool::new(false));
    let dropped = Mutex::new(vec![*fresh(); if cfg!(miri) { 4 } else { 2 * STALE_AFTER }]);
    thread::scope(|scope| {
        let stray = || {
            for turn in (0..).step_by(7).take_while(|_| !is_done.load(Relaxed)) {
                let tag = dropped.lock().map(|tags| tags[turn % tags.len()]).unwrap();
                drop((block(tag, 3), tag.to_string()));
                thread::yield_now();
            }
        };
        let strays = [scope.spawn(stray), scope.spawn(stray)];
        let is_untouched = |turn: usize| {
            let tag = fresh();
            let (_block, usage) = (block(*tag, 100), tag.usage());
            let mut tags = dropped.lock().unwrap();
            let index = turn % tags.len();
            tags[index] = *tag;
            figures(usage) == [100, 100, 1]
        };
        let were_untouched = (0..if cfg!(miri) { 8 } else { 8 * STALE_AFTER }).all(is_untouched);
        is_done.store(true, Relaxed);
        strays.into_iter().for_each(|stray| stray.join().unwrap());
        assert!(were_untouched);
    });
}

#[test]
#[cfg_attr(any(miri, target_family = "wasm"), ignore = "too slow, and needs threads")]
fn a_recording_and_a_report_name_tags_that_are_long_forgotten() {
    let _turn = take_turn();
    let (mut report, recorder) = (Report::begin("zones"), Recorder::new(Vec::new()).unwrap());
    // Each size is that of one zone's block, and of nothing that the test's harness allocates.
    let sizes = 100_001..100_001 + 3 * STALE_AFTER;
    for size in sizes.clone() {
        let zone = OwnedTag::new(format!("zöne\t{size}"));
        zone.set_budget((size == 102_000).then_some(Limit::Warn(1)));
        drop(block(*zone, size));
        if size % 100 == 0 || size + 1 == sizes.end {
            end_frame(|_| ());
            report.add_frame(None);
        }
    }
    let trace = String::from_utf8(recorder.finish().writer.unwrap()).unwrap();
    let (mut tag, mut seen) = ("", 0);
    for line in trace.lines() {
        tag = line.strip_prefix("# tag").unwrap_or(tag);
        let size = line.strip_prefix("a ").and_then(|rest| rest.split(' ').nth(1)?.parse().ok());
        if let Some(size) = size.filter(|size| sizes.contains(size)) {
            assert_eq!(tag, format!(" zöne\\t{size}"));
            seen += 1;
        }
    }
    assert_eq!(seen, sizes.len());

    let mut html = Vec::new();
    report.write_html(&mut html).unwrap();
    let html = String::from_utf8(html).unwrap();
    let is_listed = |size| html.contains(&format!(r#"{size}","peak":{size},"live":0,"calls":1,"#));
    assert_eq!([100_001, 102_000, sizes.end - 1].map(is_listed), [false, true, true]);
}

#[derive(Clone, Copy, Debug)]
enum Step {
    Allocate(usize),
    Resize(usize),
    Free,
    Budget(Option<usize>),
    EndFrame,
}

fn step() -> impl Strategy<Value = Step> {
    let size = || (0..17u32, any::<usize>()).prop_map(|(log, bits)| 1 + bits % (1 << log));
    prop_oneof![
        4 => size().prop_map(Step::Allocate),
        2 => size().prop_map(Step::Resize),
        3 => Just(Step::Free),
        1 => prop::option::of(size()).prop_map(Step::Budget),
        2 => Just(Step::EndFrame),
    ]
}

/// One tag's figures, by plain counting.
#[derive(Default)]
struct Plain {
    blocks: Vec<Vec<u8>>,
    budget: Option<usize>,
    /// Live, peak and calls.
    total: [usize; 3],
    frame: [usize; 3],
}

impl Plain {
    fn count(&mut self, calls: usize) {
        let live = self.blocks.iter().map(Vec::capacity).sum();
        for figures in [&mut self.total, &mut self.frame] {
            *figures = [live, figures[1].max(live), figures[2] + calls];
        }
    }
}

proptest! {
    #![proptest_config(test_support::config(12))]

    #[test]
    #[cfg_attr(miri, ignore = "too slow")]
    fn tags_that_take_turns_at_a_tally_have_the_figures_of_a_plain_count(
        steps in prop::collection::vec((0..6usize, step()), 0..300),
    ) {
        let _turn = take_turn();
        // The order of `Tag::all` is that of the slots, so these pick three tags for each of two tallies.
        let owned = BTreeMap::from_iter((0..4 * TALLIES).map(|_| fresh()).map(|tag| (*tag, tag)));
        let mut by_tally = vec![Vec::new(); TALLIES];
        for (slot, tag) in Tag::all().enumerate().filter(|(_, tag)| owned.contains_key(tag)) {
            by_tally[slot % TALLIES].push(tag);
        }
        by_tally.retain(|tags| tags.len() >= 3);
        let tags = [&by_tally[0][..3], &by_tally[1][..3]].concat();
        let mut model: [Plain; 6] = Default::default();
        for (index, step) in steps {
            let (tag, plain) = (tags[index], &mut model[index]);
            match step {
                Step::Allocate(size) => {
                    plain.blocks.push(block(tag, size));
                    plain.count(1);
                }
                Step::Resize(size) => {
                    let Some(last) = plain.blocks.last_mut().filter(|last| last.capacity() != size) else { continue };
                    last.reserve_exact(size);
                    last.shrink_to(size);
                    plain.count(1);
                }
                Step::Free => {
                    plain.blocks.pop();
                    plain.count(0);
                }
                Step::Budget(bytes) => {
                    tag.set_budget(bytes.map(Limit::Warn));
                    plain.budget = bytes;
                }
                Step::EndFrame => {
                    let mut warnings = Vec::new();
                    end_frame(|warning| warnings.push(warning.to_string()));
                    for (tag, plain) in tags.iter().zip(&mut model) {
                        let [live, peak, _] = plain.frame;
                        let is_warned = warnings.iter().any(|line| line.contains(&format!("\"{tag}\"")));
                        prop_assert_eq!(is_warned, plain.budget.is_some_and(|budget| peak > budget));
                        prop_assert_eq!(figures(tag.last_frame()), plain.frame);
                        plain.frame = [live, live, 0];
                    }
                }
            }
            prop_assert_eq!(figures(tag.usage()), model[index].total);
        }
        tags.iter().for_each(|tag| tag.set_budget(None));
    }
}
