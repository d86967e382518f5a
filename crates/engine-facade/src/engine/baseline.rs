//! What each tag may hold with no leak. Engines that run at once share their tags, and so share this.

use std::sync::{Mutex, PoisonError};

use crate::{Mem, Tag};

#[derive(Clone, Copy)]
struct Baseline {
    /// How many subsystems of running engines have the tag.
    users: usize,
    /// What it held before the first of them, and what has been accounted for since.
    bytes: usize,
}

fn with<R>(tag: Tag, work: impl FnOnce(&mut Baseline) -> R) -> R {
    static ALL: Mutex<[Baseline; Tag::COUNT]> =
        Mutex::new([Baseline { users: 0, bytes: 0 }; Tag::COUNT]);
    work(&mut ALL.lock().unwrap_or_else(PoisonError::into_inner)[tag.index()])
}

/// A subsystem is about to start.
pub(super) fn join(tag: Tag) {
    with(tag, |baseline| {
        if baseline.users == 0 {
            baseline.bytes = tag.usage().live;
        }
        baseline.users += 1;
    });
}

/// An error or a panic has taken away memory of this tag, and there is no telling how much.
pub(super) fn excuse(tag: Tag) {
    with(tag, |baseline| baseline.bytes = usize::MAX);
}

/// The subsystem of `mem` has stopped. If it was its tag's last, gives what the tag has gained
/// beyond what they all left on their `Mem`s.
pub(super) fn leave(mem: &Mem) -> usize {
    with(mem.tag(), |baseline| {
        baseline.users -= 1;
        baseline.bytes = baseline.bytes.saturating_add(mem.usage().live);
        if baseline.users == 0 { mem.tag().usage().live.saturating_sub(baseline.bytes) } else { 0 }
    })
}
