//! What each tag may hold with no leak. Engines that run at once share their tags, and so share this.

use std::sync::PoisonError;

use super::Tag;
use super::state::{Baselines, baselines};
use super::thread::as_tools;
use super::usage::Baseline;

fn with<R>(work: impl FnOnce(&mut Baselines) -> R) -> R {
    as_tools(|| work(&mut baselines().lock().unwrap_or_else(PoisonError::into_inner)))
}

/// A subsystem is about to start.
pub fn join(tag: Tag) {
    let first = || Baseline { users: 0, bytes: tag.usage().live };
    with(|all| all.entry(tag).or_insert_with(first).users += 1);
}

/// An error or a panic has taken away memory of this tag, and there is no telling how much.
pub fn excuse(tag: Tag) {
    with(|all| all.get_mut(&tag).into_iter().for_each(|baseline| baseline.bytes = usize::MAX));
}

/// A subsystem has stopped, and left `on_mem` bytes on its `Mem`. If it was its tag's last, gives
/// what the tag has gained beyond what they all left on their `Mem`s.
pub fn leave(tag: Tag, on_mem: usize) -> usize {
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
