//! Budgets that warn, and budgets that refuse.

use std::thread;

use engine_facade::{Limit, Tag, end_frame};

use crate::{block, own_the_frames};

fn warnings() -> Vec<String> {
    let mut warnings = Vec::new();
    end_frame(|warning| warnings.push(warning.to_string()));
    warnings
}

fn try_block(tag: Tag, bytes: usize) -> Option<Vec<u8>> {
    let mut block = block(0);
    tag.scope(|| block.try_reserve_exact(bytes)).ok().map(|()| std::hint::black_box(block))
}

#[test]
fn a_spike_within_a_frame_is_reported_at_its_end_and_only_then() {
    let (_frames, tag) = (own_the_frames(), Tag::new("warned"));
    tag.set_budget(Some(Limit::Warn(1000)));
    assert!(try_block(tag, 1000).is_some() && warnings().is_empty());
    assert!(try_block(tag, 1001).is_some());
    assert_eq!(warnings(), ["tag \"warned\" held 1001 bytes, over its budget of 1000"]);
    assert!(warnings().is_empty());

    tag.set_budget(None);
    assert!(try_block(tag, 5000).is_some() && warnings().is_empty());
}

#[test]
#[cfg_attr(target_family = "wasm", ignore = "needs threads")]
fn a_strict_budget_is_exact_and_a_refused_resize_loses_nothing() {
    let (_frames, tag) = (own_the_frames(), Tag::new("strict"));
    let mut early = tag.scope(|| vec![7u8; 600]);
    tag.set_budget(Some(Limit::Fail(1000)));
    // On another thread, which must count what this one has not settled.
    let elsewhere = thread::spawn(move || [401, 400].map(|size| try_block(tag, size).is_some()));
    assert_eq!(elsewhere.join().unwrap(), [false, true]);
    assert!(early.try_reserve_exact(401).is_err() && early == [7; 600]);
    assert!(early.try_reserve_exact(400).is_ok());
    assert_eq!(
        warnings(),
        ["tag \"strict\" held 1000 bytes, and its budget of 1000 refused 2 of its allocations"]
    );

    tag.set_budget(Some(Limit::Fail(10)));
    early.shrink_to_fit();
    assert_eq!(tag.usage().live, 600);
    drop(early);
    tag.set_budget(None);
}

#[test]
#[cfg_attr(target_family = "wasm", ignore = "needs threads")]
fn threads_that_race_fill_a_strict_budget_exactly() {
    let (_frames, tag) = (own_the_frames(), Tag::new("raced"));
    let blocks = if cfg!(miri) { 20 } else { 20_000 };
    tag.set_budget(Some(Limit::Fail(blocks * 24)));
    let fill = move || Vec::from_iter(std::iter::from_fn(|| try_block(tag, 24)));
    let kept = [(); 4].map(|()| thread::spawn(fill)).map(|thread| thread.join().unwrap());
    assert_eq!(kept.iter().map(Vec::len).sum::<usize>(), blocks);
    assert_eq!((tag.usage().peak, warnings().len()), (blocks * 24, 1));
}

#[test]
#[cfg_attr(panic = "abort", ignore = "needs unwinding")]
fn a_full_budget_does_not_turn_a_panic_into_an_abort() {
    let (_frames, tag) = (own_the_frames(), Tag::new("panicking"));
    tag.set_budget(Some(Limit::Fail(0)));
    assert!(std::panic::catch_unwind(|| tag.scope(|| panic!("under {tag}"))).is_err());
    tag.set_budget(None);
}

#[test]
fn a_budget_reads_back_as_it_was_set() {
    let (_frames, tag) = (own_the_frames(), Tag::new("read back"));
    for limit in [Some(Limit::Warn(0)), Some(Limit::Fail(0)), Some(Limit::Fail(1 << 30)), None] {
        tag.set_budget(limit);
        assert_eq!(tag.budget(), limit);
    }
    tag.set_budget(Some(Limit::Fail(usize::MAX)));
    assert!(try_block(tag, 100).is_some());
}

#[test]
#[cfg_attr(target_family = "wasm", ignore = "needs threads")]
fn what_an_idle_thread_counted_before_the_budget_neither_fakes_nor_hides_a_warning() {
    let (_frames, tag) = (own_the_frames(), Tag::new("set late"));
    let spike_elsewhere = |bytes| {
        warnings();
        thread::spawn(move || drop(try_block(tag, bytes))).join().unwrap();
        warnings()
    };
    drop(thread::spawn(move || try_block(tag, 20_000)).join());
    tag.set_budget(Some(Limit::Warn(1000)));
    assert_eq!(spike_elsewhere(100), [""; 0]);

    tag.set_budget(None);
    let _kept = try_block(tag, 30_900);
    tag.set_budget(Some(Limit::Warn(31_000)));
    assert_eq!(spike_elsewhere(500).len(), 1);
    tag.set_budget(None);
}

#[test]
fn a_strict_budget_does_not_refuse_the_tools() {
    let _frames = own_the_frames();
    let tools = Tag::all().find(|tag| tag.name() == "(tracking)").unwrap();
    tools.set_budget(Some(Limit::Fail(0)));
    let granted = try_block(tools, 100).is_some();
    tools.set_budget(None);
    assert!(granted);
}
