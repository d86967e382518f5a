//! Stacks of return addresses, and a guard's count of the calls from each.

use std::alloc::System;

use collections::TreeMap;

use super::calls::CallSite;
use super::lines::Lines;
use super::walk;

/// Enough to get out of the allocator and of std's iterators in a debug build.
const DEPTH: usize = 64;
/// Recursion can make endless different stacks. Those beyond this many have no site.
const MOST_STACKS: usize = 1 << 14;

/// Return addresses, innermost first, and then zeroes.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Stack([usize; DEPTH]);

impl Stack {
    pub(crate) fn here() -> Self {
        let mut addresses = [0; DEPTH];
        walk::return_addresses(&mut addresses);
        Self(addresses)
    }

    pub(crate) fn addresses(&self) -> &[usize] {
        &self.0[..self.0.iter().position(|&address| address == 0).unwrap_or(DEPTH)]
    }
}

#[derive(Default)]
pub(crate) struct Stacks {
    calls: TreeMap<Stack, usize, System>,
    /// Those for whose stack there was no room.
    other_calls: usize,
}

impl Stacks {
    /// A full heap is the program's to handle, so this does not abort on one.
    pub(crate) fn add(&mut self, stack: &Stack) {
        if let Some(calls) = self.calls.get_mut(stack) {
            *calls += 1;
        } else if self.calls.len() == MOST_STACKS
            || self.calls.try_insert(stack.clone(), 1).is_err()
        {
            self.other_calls += 1;
        }
    }

    /// One for each line, the busiest first.
    pub(crate) fn into_sites(self) -> Vec<CallSite> {
        let mut lines = Lines::default();
        let others = (self.other_calls != 0).then_some((Stack([0; DEPTH]), self.other_calls));
        let stacks = self.calls.into_iter().chain(others);
        CallSite::merge(stacks.map(|(stack, calls)| (lines.caller(stack.addresses()), calls)))
    }
}
