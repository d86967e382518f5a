//! A row's definition. Nothing is built or measured here.

use std::any::{Any, TypeId};
use std::fmt;

use keel_replay::allocators::Named;

use super::{Error, Measure, Role, Stop, Timed};

/// One line of the scoreboard.
#[derive(Debug)]
pub struct Row {
    /// What a filter matches.
    pub name: &'static str,
    /// The ratio that every case must reach, unless it is a [detail](Case::detail).
    pub target: f64,
    /// The variants of the work.
    pub cases: Vec<Case>,
    /// Whether its input is only a part of what the published figure was measured on.
    pub is_sampled: bool,
    /// Whether it is a [guard](Self::guard).
    pub is_guard: bool,
    pub(super) needs: Vec<Need>,
}

/// Says why a row cannot run, if it cannot.
pub(super) struct Need(pub(super) Box<dyn Fn() -> Result<(), Stop>>);

impl fmt::Debug for Need {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Need")
    }
}

impl Row {
    /// A row with no cases yet.
    pub fn new(name: &'static str, target: f64) -> Self {
        Self {
            name,
            target,
            cases: Vec::new(),
            is_sampled: false,
            is_guard: false,
            needs: Vec::new(),
        }
    }

    /// A row that has no rival. It keeps a cost in bounds by comparing it with a baseline, such as
    /// `memcpy`, so it is reported apart and is not a win.
    pub fn guard(name: &'static str, target: f64) -> Self {
        Self { is_guard: true, ..Self::new(name, target) }
    }

    /// Adds a check that is made just before the row is measured. If it fails, the row is
    /// [not run](Error::NotRun), for the reason that it gives.
    #[must_use]
    pub fn needs(mut self, check: impl Fn() -> Result<(), Stop> + 'static) -> Self {
        self.needs.push(Need(Box::new(check)));
        self
    }

    /// Adds a case.
    #[must_use]
    pub fn case(mut self, case: Case) -> Self {
        self.cases.push(case);
        self
    }
}

/// One piece of work, done by Keel and by at least one peer.
#[derive(Debug)]
pub struct Case {
    /// The work, in a few words.
    pub name: String,
    /// Who does it.
    pub contenders: Vec<Contender>,
    pub(super) rounds: Option<usize>,
    pub(super) floor: Option<f64>,
    pub(super) not_run: Vec<&'static str>,
}

impl Case {
    /// A case with no contenders yet.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            contenders: Vec::new(),
            rounds: None,
            floor: None,
            not_run: Vec::new(),
        }
    }

    /// Gives the case one round, for figures that do not vary from run to run.
    #[must_use]
    pub fn once(self) -> Self {
        self.rounds(1)
    }

    /// Gives the case exactly this many rounds, for figures that were taken beforehand.
    #[must_use]
    pub fn rounds(self, rounds: usize) -> Self {
        Self { rounds: Some(rounds.max(1)), ..self }
    }

    /// Makes the case a detail of another, such as one term of a mean. It does not stand for the
    /// row, but the row misses its target if the case's ratio is below `floor`.
    #[must_use]
    pub fn detail(self, floor: f64) -> Self {
        Self { floor: Some(floor), ..self }
    }

    /// Names a peer that this build lacks.
    #[must_use]
    pub fn without(mut self, peer: &'static str) -> Self {
        self.not_run.push(peer);
        self
    }

    /// Says that the case is meant to have `A`, and names it if this build lacks it.
    #[must_use]
    pub fn wants<A: Named>(self) -> Self {
        if A::BUILT { self } else { self.without(A::NAME) }
    }

    /// Adds a contender that runs on `A`, or names `A` if this build lacks it.
    #[must_use]
    pub fn with_built<A: Named, M: Measure>(
        self,
        role: Role,
        name: &'static str,
        build: impl Fn() -> M + 'static,
    ) -> Self {
        if A::BUILT { self.with(role, name, build) } else { self.without(A::NAME) }
    }

    /// Adds Keel's contender. A case has exactly one.
    #[must_use]
    pub fn keel<M: Measure>(self, name: &'static str, build: impl Fn() -> M + 'static) -> Self {
        self.with(Role::Keel, name, build)
    }

    /// Adds a peer.
    #[must_use]
    pub fn peer<M: Measure>(self, name: &'static str, build: impl Fn() -> M + 'static) -> Self {
        self.with(Role::Peer, name, build)
    }

    /// Adds a contender that is measured and printed, but has no part in the ratio.
    #[must_use]
    pub fn shown<M: Measure>(self, name: &'static str, build: impl Fn() -> M + 'static) -> Self {
        self.with(Role::Shown, name, build)
    }

    /// Adds a contender in any role.
    #[must_use]
    pub fn with<M: Measure>(
        mut self,
        role: Role,
        name: &'static str,
        build: impl Fn() -> M + 'static,
    ) -> Self {
        let is_timed = TypeId::of::<M>() == TypeId::of::<Timed>();
        let build = Box::new(move || Box::new(build()) as Box<dyn Measure>);
        self.contenders.push(Contender { name, role, is_timed, build });
        self
    }
}

/// One implementation of a case's work, not yet built.
pub struct Contender {
    /// The library or type.
    pub name: &'static str,
    /// Its part in the ratio.
    pub role: Role,
    is_timed: bool,
    build: Box<dyn Fn() -> Box<dyn Measure>>,
}

impl Contender {
    pub(super) fn build(&self) -> Box<dyn Measure> {
        (self.build)()
    }

    /// The function that builds this contender, if its measure is [`Timed`].
    pub fn timed(&self) -> Option<impl Fn() -> Timed> {
        self.is_timed.then_some(|| {
            let measure: Box<dyn Any> = self.build();
            *measure.downcast().expect("the type was checked when the contender was added")
        })
    }
}

impl fmt::Debug for Contender {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({:?})", self.name, self.role)
    }
}

/// The rows whose name contains `filter`. It is an error if there are none.
pub fn select<'r>(rows: &'r [Row], filter: &str) -> Result<Vec<&'r Row>, Error> {
    let selected: Vec<_> = rows.iter().filter(|row| row.name.contains(filter)).collect();
    if selected.is_empty() {
        let rows = rows.iter().map(|row| row.name).collect();
        return Err(Error::NoSuchRow { filter: filter.to_owned(), rows });
    }
    Ok(selected)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_filter_is_part_of_a_name_and_a_miss_lists_the_rows() {
        let rows = [Row::new("pool-churn", 1.0), Row::new("stack-typed", 1.0)];
        let names: Vec<_> = select(&rows, "l-ch").unwrap().iter().map(|row| row.name).collect();
        assert_eq!(names, ["pool-churn"]);
        assert_eq!(
            select(&rows, "heap").unwrap_err().to_string(),
            "no row's name contains \"heap\"; the rows are:\n  pool-churn\n  stack-typed"
        );
    }
}
