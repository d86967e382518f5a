//! Keeps one `Mem` for each name that has asked a level for one, which is called a *holder*.
//! Holders that are no longer in use are dropped a few at a time, so a level does not grow with the
//! names that it has seen.
#![forbid(unsafe_code)]

use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::Arc;

use mem_track::{OwnedTag, Tag};

use super::Mem;

/// How many holders are looked at for each new one. With `n`, about `1 / n` of all are idle.
const LOOKS_PER_NEW: usize = 4;

struct Holder {
    mem: Mem,
    /// How many were added before it.
    order: u64,
}

impl Holder {
    /// Whether it has no block, and no `Mem` but the level's own.
    fn is_idle(&mut self) -> bool {
        // `get_mut` also orders other threads' last writes before a reset of the level.
        Arc::get_mut(&mut self.mem.0).is_some() && self.mem.usage().live == 0
    }
}

#[derive(Default)]
pub(super) struct Holders {
    by_tag: BTreeMap<Tag, Holder>,
    added: u64,
    last_looked_at: Option<Tag>,
}

impl Holders {
    /// Up to this many are kept even if they are idle, so that a level which is loaded again and
    /// again with the same names makes no heap call for them.
    pub(super) const KEPT: usize = 256;

    pub(super) fn find_or_add(&mut self, tag: OwnedTag, make: impl FnOnce(OwnedTag) -> Mem) -> Mem {
        if let Some(holder) = self.by_tag.get(&*tag) {
            return holder.mem.clone();
        }
        let mem = make(tag);
        self.by_tag.insert(mem.tag(), Holder { mem: mem.clone(), order: self.added });
        self.added += 1;
        for _ in 0..LOOKS_PER_NEW {
            if self.by_tag.len() > Self::KEPT {
                self.look_at_next();
            }
        }
        mem
    }

    fn look_at_next(&mut self) {
        let after = self.last_looked_at.map_or(Bound::Unbounded, Bound::Excluded);
        let next = self.by_tag.range_mut((after, Bound::Unbounded)).next();
        let next = next.map(|(&tag, holder)| (tag, holder.is_idle()));
        self.last_looked_at = next.map(|(tag, _)| tag);
        if let Some((tag, true)) = next {
            self.by_tag.remove(&tag);
        }
    }

    /// Drops idle holders until no more than `kept` holders are left, or no idle ones.
    pub(super) fn drop_idle(&mut self, kept: usize) {
        let excess = self.by_tag.len().saturating_sub(kept);
        self.by_tag.extract_if(.., |_, holder| holder.is_idle()).take(excess).for_each(drop);
    }

    /// The names of those that are not idle, in the order that they were added.
    pub(super) fn busy_names(&mut self) -> Vec<String> {
        let busy = self.by_tag.values_mut().filter_map(|holder| {
            (!holder.is_idle()).then(|| (holder.order, holder.mem.0.tag.name().to_owned()))
        });
        let mut busy = Vec::from_iter(busy);
        busy.sort_unstable();
        busy.into_iter().map(|(_, name)| name).collect()
    }
}
