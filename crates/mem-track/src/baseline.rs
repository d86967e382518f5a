//! What each tag may hold with no leak. Engines that run at once share their tags, and so share this.
#![forbid(unsafe_code)]

use std::sync::{Mutex, PoisonError};

use collections::TreeMap;
use mem_alloc::internal::ProcessWide;
use mem_alloc::internal::System;

use crate::base::process_wide;
use crate::current::as_tools;
use crate::tag::Tag;

/// What a tag may hold with no leak.
struct Baseline {
    /// How many subsystems of running engines have the tag.
    users: usize,
    /// What it held before the first of them, and what has been accounted for since.
    bytes: usize,
}

/// One for each tag that a running engine checks for leaks.
#[derive(Default)]
struct Baselines(Mutex<TreeMap<Tag, Baseline, System>>);

fn with<R>(work: impl FnOnce(&mut TreeMap<Tag, Baseline, System>) -> R) -> R {
    static BASELINES: ProcessWide<Baselines> = process_wide(Baselines::default);
    as_tools(|| work(&mut BASELINES.get().0.lock().unwrap_or_else(PoisonError::into_inner)))
}

/// A subsystem is about to start.
pub fn join_baseline(tag: Tag) {
    let first = || Baseline { users: 0, bytes: tag.usage().live };
    with(|all| all.entry(tag).or_insert_with(first).users += 1);
}

/// An error or a panic has taken away memory of this tag, and there is no telling how much.
pub fn excuse_leaks(tag: Tag) {
    with(|all| all.get_mut(&tag).into_iter().for_each(|baseline| baseline.bytes = usize::MAX));
}

/// A subsystem has stopped, and left `on_mem` bytes on its `Mem`. If it was its tag's last, gives
/// what the tag has gained beyond what they all left on their `Mem`s.
pub fn leave_baseline(tag: Tag, on_mem: usize) -> usize {
    with(|all| {
        let baseline = all.get_mut(&tag).expect("the subsystem has joined");
        baseline.users -= 1;
        baseline.bytes = baseline.bytes.saturating_add(on_mem);
        if baseline.users != 0 {
            return 0;
        }
        all.remove(&tag).map_or(0, |baseline| tag.usage().live.saturating_sub(baseline.bytes))
    })
}
