//! Checks the registrations and puts them in order, in O((V + E) log V) with no recursion.
//!
//! Nothing here is generic or runs a user's code. A *node* is a place in registration order, and
//! a *slot* is a place in start order.

use alloc::collections::{BTreeMap, BinaryHeap};
use alloc::vec;
use alloc::vec::Vec;
use core::any::TypeId;
use core::cmp::Reverse;

use crate::lend::Link;
use crate::needs::sealed::Declared;
use crate::{Options, PlanError};

/// A registration as the plan sees it.
pub(crate) struct Node {
    pub(crate) id: TypeId,
    pub(crate) name: &'static str,
    pub(crate) options: Options,
    pub(crate) needs: Vec<Declared>,
}

/// One subsystem's place in the plan.
pub(crate) struct Step {
    pub(crate) name: &'static str,
    /// Its registered needs, sorted by slot.
    pub(crate) links: Vec<Link>,
}

/// The start order, with every need resolved to a slot.
pub(crate) struct Plan {
    /// One for each slot.
    pub(crate) steps: Vec<Step>,
    pub(crate) slot_of: BTreeMap<TypeId, usize>,
}

/// A need that is registered.
struct Edge {
    node: usize,
    position: usize,
}

impl Plan {
    pub(crate) fn new(nodes: &[Node]) -> Result<Self, PlanError> {
        let node_of = index_by_type(nodes)?;
        let edges: Vec<_> =
            nodes.iter().map(|node| resolve(node, &node_of)).collect::<Result<_, _>>()?;
        let order = sort(nodes, &edges)?;

        let slot_of: BTreeMap<_, _> =
            order.iter().enumerate().map(|(slot, &node)| (nodes[node].id, slot)).collect();
        let link =
            |edge: &Edge| Link { slot: slot_of[&nodes[edge.node].id], position: edge.position };
        let step = |&node: &usize| {
            let mut links: Vec<_> = edges[node].iter().map(link).collect();
            links.sort_unstable_by_key(|link| link.slot);
            Step { name: nodes[node].name, links }
        };
        Ok(Self { steps: order.iter().map(step).collect(), slot_of })
    }
}

fn index_by_type(nodes: &[Node]) -> Result<BTreeMap<TypeId, usize>, PlanError> {
    let mut node_of = BTreeMap::new();
    for (index, node) in nodes.iter().enumerate() {
        if node_of.insert(node.id, index).is_some() {
            return Err(PlanError::Duplicate { subsystem: node.name });
        }
    }
    Ok(node_of)
}

fn resolve(node: &Node, node_of: &BTreeMap<TypeId, usize>) -> Result<Vec<Edge>, PlanError> {
    let subsystem = node.name;
    let mut edges = Vec::with_capacity(node.needs.len());
    for (position, need) in node.needs.iter().enumerate() {
        let conflicts = |other: &Declared| other.id == need.id && (other.mutable || need.mutable);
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
fn sort(nodes: &[Node], edges: &[Vec<Edge>]) -> Result<Vec<usize>, PlanError> {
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
        order.push(node);
        for &dependent in &dependents[node] {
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
