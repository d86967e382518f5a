//! Tests on graphs that are made at run time, whose subsystems have numbers in place of types.

mod chain;
mod faults;

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::cell::Cell;
use core::cmp::Ordering;

use crate::entry::Entry;
use crate::lend::{Loan, Loans};
use crate::needs::sealed::Declared;
use crate::parcel::Passport;
use crate::plan::{Node, Plan, count_work};
use crate::running::Settings;
use crate::start::{ParallelStart, Start};
use crate::{BoxedError, Options, Running, StartError};

std::thread_local!(pub(crate) static WORK: Cell<usize> = const { Cell::new(0) });

/// A subsystem's number. Each comparison counts as ordering work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Id(usize);

impl Ord for Id {
    fn cmp(&self, other: &Self) -> Ordering {
        count_work();
        self.0.cmp(&other.0)
    }
}

impl PartialOrd for Id {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Call {
    Start,
    Update,
    Stop,
}

/// The one type of every subsystem here. It passes each call to its hook.
struct Probe {
    id: usize,
    /// Those that have had it mutably in their starts, in order.
    writers: Vec<usize>,
    hook: Hook,
}

type Hook =
    alloc::sync::Arc<dyn Fn(usize, Call, Loans<'_>) -> Result<(), BoxedError> + Send + Sync>;

impl Loan<'_> {
    fn probe(&self) -> Option<&Probe> {
        match self {
            Self::Absent => None,
            Self::Shared(value) => value.downcast_ref(),
            Self::Exclusive(value) => value.downcast_ref(),
        }
    }
}

#[derive(Clone, Debug)]
struct Spec {
    id: usize,
    needs: Vec<Declared<Id>>,
    options: Options,
    parallel: bool,
}

fn need(id: usize, mutable: bool, optional: bool) -> Declared<Id> {
    Declared { id: Id(id), name: "Probe", mutable, optional }
}

fn entry(spec: &Spec, hook: &Hook) -> Entry<()> {
    let (id, hook) = (spec.id, hook.clone());
    let make = move |loans: Loans<'_>| {
        hook(id, Call::Start, loans)?;
        Ok::<_, BoxedError>(Box::new(Probe { id, writers: Vec::new(), hook: hook.clone() }))
    };
    let passport = |need: &Declared<Id>| {
        if need.mutable { Passport::to_move::<Probe>() } else { Passport::to_share::<Probe>() }
    };
    Entry {
        around: spec.options.around.clone(),
        start: if spec.parallel {
            let passports = spec.needs.iter().map(passport).collect();
            Start::Parallel(ParallelStart {
                start: Box::new(move |loans| Ok(make(loans)?)),
                passports,
            })
        } else {
            Start::Local(Box::new(move |loans| Ok(make(loans)?)))
        },
        update: |value, lender, ()| {
            let probe: &Probe = value.downcast_ref().unwrap();
            (probe.hook)(probe.id, Call::Update, lender.loans())
        },
        tick: |_, _, ()| Ok(()),
        stop: |value, lender| {
            let probe: &Probe = value.downcast_ref().unwrap();
            (probe.hook)(probe.id, Call::Stop, lender.loans())
        },
    }
}

fn plan(specs: &[Spec]) -> Result<(Vec<Node<Id>>, Plan<Id>), StartError> {
    let node = |Spec { id, needs, options, .. }| Node { id: Id(id), name: "Probe", options, needs };
    let nodes: Vec<_> = specs.iter().cloned().map(node).collect();
    let plan = Plan::new(&nodes)?;
    Ok((nodes, plan))
}

/// What `Builder::start` does.
fn start(specs: &[Spec], hook: &Hook, settings: Settings) -> Result<Running, StartError> {
    let (nodes, plan) = plan(specs)?;
    let entries = plan.arrange(&nodes, specs.iter().map(|spec| entry(spec, hook)).collect());
    Running::start(Plan { steps: plan.steps, slot_of: Default::default() }, entries, settings)
}
