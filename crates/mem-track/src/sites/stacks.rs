//! Stacks of return addresses, and a guard's count of the calls from each.

use collections::TreeMap;
use mem_alloc::internal::System;

use super::calls::CallSite;
use super::counts::Counts;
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

    pub(crate) fn of(addresses: &[usize]) -> Self {
        Self(std::array::from_fn(|at| addresses.get(at).copied().unwrap_or(0)))
    }

    pub(crate) fn addresses(&self) -> &[usize] {
        &self.0[..self.0.iter().position(|&address| address == 0).unwrap_or(DEPTH)]
    }
}

#[derive(Default)]
pub(crate) struct Stacks {
    calls: TreeMap<Stack, Counts, System>,
    /// Those for whose stack there was no room.
    other_calls: Counts,
}

impl Stacks {
    /// A full heap is the program's to handle, so this does not abort on one.
    pub(crate) fn add(&mut self, stack: &Stack, counts: Counts) {
        if let Some(calls) = self.calls.get_mut(stack) {
            calls.add(counts);
        } else if self.calls.len() == MOST_STACKS
            || self.calls.try_insert(stack.clone(), counts).is_err()
        {
            self.other_calls.add(counts);
        }
    }

    /// One for each line for which `calls` is above 0, the busiest first.
    pub(crate) fn into_sites(self, calls: fn(&Counts) -> usize) -> Vec<CallSite> {
        let wanted = self.calls.iter().filter(|(_, counts)| calls(counts) != 0);
        let mut lines = Lines::of(wanted.map(|(stack, _)| stack.addresses()));
        let stacks = self.calls.into_iter().chain([(Stack::of(&[]), self.other_calls)]);
        CallSite::merge(
            stacks.filter(|(_, counts)| calls(counts) != 0).map(|(stack, counts)| {
                (lines.caller(stack.addresses()), calls(&counts), counts.bytes)
            }),
        )
    }
}
