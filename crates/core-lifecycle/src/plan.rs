//! Checks the registrations and puts them in order, in O((V + E) log V) with no recursion.
//!
//! Nothing here runs a user's code. A *node* is a place in registration order, and a *slot* is a
//! place in start order. An `Id` tells subsystems apart: tests number them, having too few types.

use alloc::collections::{BTreeMap, BinaryHeap};
use alloc::vec;
use alloc::vec::Vec;
use core::any::TypeId;
use core::cmp::Reverse;

use crate::lend::Link;
use crate::needs::sealed::Declared;
use crate::{Options, PlanError};

/// A registration as the plan sees it.
pub(crate) struct Node<Id = TypeId> {
    pub(crate) id: Id,
    pub(crate) name: &'static str,
    pub(crate) options: Options,
    pub(crate) needs: Vec<Declared<Id>>,
}

/// One subsystem's place in the plan.
pub(crate) struct Step {
    pub(crate) name: &'static str,
    pub(crate) optional: bool,
    /// Its registered needs, sorted by slot.
    pub(crate) links: Vec<Link>,
}

impl Step {
    /// The first need that this subsystem cannot do without and that is not up.
    pub(crate) fn unmet_need(&self, is_up: impl Fn(usize) -> bool) -> Option<usize> {
        self.links.iter().find(|link| !link.optional && !is_up(link.slot)).map(|link| link.slot)
    }

    /// Its links, grouped by the subsystem that they lead to.
    #[cfg(feature = "std")]
    pub(crate) fn links_by_need(&self) -> impl Iterator<Item = &[Link]> {
        self.links.chunk_by(|a, b| a.slot == b.slot)
    }
}

/// Marks one unit of ordering work, for the test of how that work grows.
#[inline]
pub(crate) fn count_work() {
    #[cfg(all(test, feature = "std"))]
    crate::tests::WORK.with(|work| work.set(work.get() + 1));
}

/// The start order, with every need resolved to a slot.
pub(crate) struct Plan<Id = TypeId> {
    /// One for each slot.
    pub(crate) steps: Vec<Step>,
    pub(crate) slot_of: BTreeMap<Id, usize>,
}

/// A need that is registered.
struct Edge {
    node: usize,
    position: usize,
}

impl<Id: Copy + Ord> Plan<Id> {
    pub(crate) fn new(nodes: &[Node<Id>]) -> Result<Self, PlanError> {
        let node_of = index_by_id(nodes)?;
        let edges: Vec<_> =
            nodes.iter().map(|node| resolve(node, &node_of)).collect::<Result<_, _>>()?;
        let order = sort(nodes, &edges)?;

        let slot_of: BTreeMap<_, _> =
            order.iter().enumerate().map(|(slot, &node)| (nodes[node].id, slot)).collect();
        let step = |&node: &usize| {
            let link = |&Edge { node: need, position }: &Edge| {
                let Declared { mutable, optional, .. } = nodes[node].needs[position];
                Link { slot: slot_of[&nodes[need].id], position, mutable, optional }
            };
            let mut links: Vec<_> = edges[node].iter().map(link).collect();
            links.sort_unstable_by_key(|link| link.slot);
            Step { name: nodes[node].name, optional: nodes[node].options.optional, links }
        };
        Ok(Self { steps: order.iter().map(step).collect(), slot_of })
    }

    /// Puts `items`, one for each node, in start order.
    pub(crate) fn arrange<T>(&self, nodes: &[Node<Id>], items: Vec<T>) -> Vec<T> {
        let mut items: Vec<_> = nodes.iter().zip(items).collect();
        items.sort_by_cached_key(|(node, _)| self.slot_of[&node.id]);
        items.into_iter().map(|(_, item)| item).collect()
    }
}

fn index_by_id<Id: Copy + Ord>(nodes: &[Node<Id>]) -> Result<BTreeMap<Id, usize>, PlanError> {
    let mut node_of = BTreeMap::new();
    for (index, node) in nodes.iter().enumerate() {
        if node_of.insert(node.id, index).is_some() {
            return Err(PlanError::Duplicate { subsystem: node.name });
        }
    }
    Ok(node_of)
}

fn resolve<Id: Ord>(
    node: &Node<Id>,
    node_of: &BTreeMap<Id, usize>,
) -> Result<Vec<Edge>, PlanError> {
    let subsystem = node.name;
    let mut edges = Vec::with_capacity(node.needs.len());
    for (position, need) in node.needs.iter().enumerate() {
        let conflicts =
            |other: &Declared<Id>| other.id == need.id && (other.mutable || need.mutable);
        if node.needs[..position].iter().any(conflicts) {
            return Err(PlanError::ConflictingNeed { subsystem, need: need.name });
        }
        match node_of.get(&need.id) {
            Some(&node) => edges.push(Edge { node, position }),
            None if need.optional => {}
            None => return Err(PlanError::MissingNeed { subsystem, need: need.name }),
        }
    }
    Ok(edges)
}

/// Kahn's algorithm, which takes the ready node of highest priority, then earliest registration.
fn sort<Id>(nodes: &[Node<Id>], edges: &[Vec<Edge>]) -> Result<Vec<usize>, PlanError> {
    let mut dependents = vec![Vec::new(); nodes.len()];
    for (node, needs) in edges.iter().enumerate() {
        for need in needs {
            dependents[need.node].push(node);
        }
    }
    let mut unmet: Vec<_> = edges.iter().map(Vec::len).collect();
    let rank = |node: usize| (nodes[node].options.priority, Reverse(node));
    let mut ready: BinaryHeap<_> =
        (0..nodes.len()).filter(|&node| unmet[node] == 0).map(rank).collect();

    let mut order = Vec::with_capacity(nodes.len());
    while let Some((_, Reverse(node))) = ready.pop() {
        count_work();
        order.push(node);
        for &dependent in &dependents[node] {
            count_work();
            unmet[dependent] -= 1;
            if unmet[dependent] == 0 {
                ready.push(rank(dependent));
            }
        }
    }
    match unmet.iter().position(|&count| count > 0) {
        None => Ok(order),
        Some(stuck) => {
            let cycle = find_cycle(stuck, edges, &unmet);
            Err(PlanError::Cycle { chain: cycle.iter().map(|&node| nodes[node].name).collect() })
        }
    }
}

/// Follows unmet needs from a stuck node until one repeats, and drops the path that led there.
fn find_cycle(mut node: usize, edges: &[Vec<Edge>], unmet: &[usize]) -> Vec<usize> {
    let mut place_in_path = vec![None; edges.len()];
    let mut path = Vec::new();
    loop {
        path.push(node);
        if let Some(first) = place_in_path[node].replace(path.len() - 1) {
            return path.split_off(first);
        }
        let next = edges[node].iter().find(|need| unmet[need.node] > 0);
        node = next.expect("a stuck node needs another stuck node").node;
    }
}
