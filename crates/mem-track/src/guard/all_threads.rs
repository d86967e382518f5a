//! Guards over all threads. While there is one, each heap call adds to its site's counts, with no
//! lock. A guard finds the difference between the counts at its start and at its end.

use std::sync::atomic::Ordering::Relaxed;

use collections::Array;
use mem_alloc::internal::System;

use crate::sites::store::store;
use crate::sites::{Counts, Stack, Stacks};
use crate::tag::Tag;
use crate::threads::records;

#[inline]
pub(crate) fn is_on() -> bool {
    store().guards.load(Relaxed) != 0
}

pub(super) fn note(call: Counts, stack: &Stack) {
    store().guarded.add(call);
    let site = store().site(stack.addresses(), Tag::UNTAGGED);
    site.and_then(|site| store().entry(site)).inspect(|entry| entry.guarded.add(call));
}

/// The counts when a guard began.
#[derive(Debug)]
pub(super) struct Start {
    total: Counts,
    /// Of the sites that had any, in the order of their numbers.
    sites: Array<(u16, Counts), System>,
}

impl Start {
    pub(super) fn now() -> Self {
        let counts = store().entries().map(|(site, entry)| (site, entry.guarded.get()));
        let mut sites = Array::new_in(System);
        sites.extend(counts.filter(|&(_, counts)| counts != Counts::default()));
        let start = Self { total: store().guarded.get(), sites };
        store().guards.fetch_add(1, Relaxed);
        records().close_gates();
        start
    }

    pub(super) fn end(self) -> (Counts, Stacks) {
        store().guards.fetch_sub(1, Relaxed);
        let (total, mut stacks) = (store().guarded.get().since(self.total), Stacks::default());
        for (site, entry) in store().entries() {
            let before = self.sites.binary_search_by_key(&site, |&(site, _)| site);
            let counts =
                entry.guarded.get().since(before.map_or(Counts::default(), |at| self.sites[at].1));
            if counts != Counts::default() {
                stacks.add(&Stack::of(&entry.addresses), counts);
            }
        }
        (total, stacks)
    }
}
