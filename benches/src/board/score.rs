//! Runs the rounds and turns their figures into ratios.

use std::time::{Duration, Instant};

use super::{Case, Contender, Error, Figure, Quartiles, Role, Row, Unit};

const MIN_ROUNDS: usize = 7;
const MAX_ROUNDS: usize = 41;
/// A case gets more than the fewest rounds while it has taken less than this.
const CASE_TIME: Duration = Duration::from_millis(1500);
/// A ratio of at least this share of its target is level with it.
const LEVEL: f64 = 0.97;

/// A measured row.
#[derive(Debug)]
pub struct RowScore {
    /// The row's name.
    pub row: &'static str,
    /// The ratio to reach.
    pub target: f64,
    /// As [`Row::is_sampled`].
    pub is_sampled: bool,
    /// As [`Row::is_guard`].
    pub is_guard: bool,
    cases: Vec<CaseScore>,
}

/// A measured case.
#[derive(Debug)]
pub struct CaseScore {
    /// The case's name.
    pub case: String,
    /// What its figures count.
    pub unit: Unit,
    /// How many turns each contender took.
    pub rounds: usize,
    /// The best peer's figure divided by Keel's in the same round.
    pub ratio: Quartiles,
    /// Keel's contender.
    pub keel: Standing,
    /// The peer against which Keel's ratio is lowest.
    pub best_peer: Standing,
    /// Every contender, those two included.
    pub contenders: Vec<Standing>,
    /// The peers that this build lacks.
    pub not_run: Vec<&'static str>,
    /// For a [detail](Case::detail), the ratio that it must reach.
    pub floor: Option<f64>,
}

/// One contender's result.
#[derive(Clone, Copy, Debug)]
pub struct Standing {
    /// The contender's name.
    pub name: &'static str,
    /// Its part in the ratio.
    pub role: Role,
    /// The median of its figures.
    pub median: f64,
    /// For a worst operation, the longest time seen in any round.
    pub raw_max: Option<f64>,
}

impl RowScore {
    /// Measures the cases one after another; only one case's contenders exist at a time.
    pub fn measure(row: &Row) -> Result<Self, Error> {
        let ready = row.needs.iter().try_for_each(|need| need.0());
        ready.map_err(|cause| Error::NotRun { row: row.name, cause })?;
        let bad_row = |cause| Error::BadRow { row: row.name, cause };
        if row.cases.iter().all(|case| case.floor.is_some()) {
            return Err(bad_row("it has no case to stand for it".to_owned()));
        }
        let score = |case: &Case| {
            CaseScore::new(case, &take_turns(case))
                .map_err(|cause| bad_row(format!("case {:?}: {cause}", case.name)))
        };
        let cases = row.cases.iter().map(score).collect::<Result<_, _>>()?;
        let Row { name, target, is_sampled, is_guard, .. } = *row;
        Ok(Self { row: name, target, is_sampled, is_guard, cases })
    }

    /// Every case, in the order of definition.
    pub fn cases(&self) -> &[CaseScore] {
        &self.cases
    }

    /// The case with the lowest ratio, details apart, which stands for the row.
    pub fn worst_case(&self) -> &CaseScore {
        let cases = self.cases.iter().filter(|case| case.floor.is_none());
        let worst = cases.min_by(|a, b| a.ratio.median.total_cmp(&b.ratio.median));
        worst.expect("a measured row has a case")
    }

    /// Whether every case reaches the target, or its floor if it is a detail.
    pub fn met(&self) -> bool {
        self.reaches(1.0)
    }

    /// Whether every case comes within 3% of that, which is as close as two runs agree.
    pub fn is_level(&self) -> bool {
        self.reaches(LEVEL)
    }

    fn reaches(&self, share: f64) -> bool {
        self.cases.iter().all(|case| case.ratio.median >= share * case.floor.unwrap_or(self.target))
    }
}

/// Each contender's figures, by round.
fn take_turns(case: &Case) -> Vec<Vec<Figure>> {
    let mut measures: Vec<_> = case.contenders.iter().map(Contender::build).collect();
    let mut figures = vec![Vec::with_capacity(MAX_ROUNDS); measures.len()];
    let start = Instant::now();
    for round in 0..case.rounds.unwrap_or(MAX_ROUNDS) {
        if case.rounds.is_none() && round >= MIN_ROUNDS && start.elapsed() >= CASE_TIME {
            break;
        }
        for place in 0..measures.len() {
            let next = (round + place) % measures.len();
            figures[next].push(measures[next].turn());
        }
    }
    figures
}

impl CaseScore {
    fn new(case: &Case, figures: &[Vec<Figure>]) -> Result<Self, String> {
        let in_role = |role| (0..figures.len()).filter(move |&i| case.contenders[i].role == role);
        let [keel] = Vec::from_iter(in_role(Role::Keel))[..] else {
            return Err("it needs exactly one Keel contender".to_owned());
        };
        let unit = figures[keel][0].unit;
        let standing = |(contender, figures): (_, &Vec<_>)| Standing::new(contender, figures, unit);
        let contenders: Vec<_> =
            case.contenders.iter().zip(figures).map(standing).collect::<Result<_, _>>()?;

        // Dividing within a round cancels what the machine did to that whole round.
        let ratio_to = |peer: usize| {
            Quartiles::of(figures[peer].iter().zip(&figures[keel]).map(|(p, k)| p.value / k.value))
        };
        let (best_peer, ratio) = in_role(Role::Peer)
            .map(|peer| (contenders[peer], ratio_to(peer)))
            .min_by(|(_, a), (_, b)| a.median.total_cmp(&b.median))
            .ok_or("it needs a peer")?;
        let (rounds, keel) = (figures[keel].len(), contenders[keel]);
        let (not_run, floor, case) = (case.not_run.clone(), case.floor, case.name.clone());
        Ok(Self { case, unit, rounds, ratio, keel, best_peer, contenders, not_run, floor })
    }
}

impl Standing {
    fn new(contender: &Contender, figures: &[Figure], unit: Unit) -> Result<Self, String> {
        let (name, role) = (contender.name, contender.role);
        for &Figure { value, unit: given, .. } in figures {
            if given != unit {
                return Err(format!("{name} counts {given:?}, but Keel counts {unit:?}"));
            }
            if !(value.is_finite() && value > 0.0) {
                return Err(format!("{name} gave {value}; a figure must be finite and above 0"));
            }
        }
        let median = Quartiles::of(figures.iter().map(|figure| figure.value)).median;
        let raw_max = figures.iter().filter_map(|figure| figure.raw_max).reduce(f64::max);
        Ok(Self { name, role, median, raw_max })
    }
}

#[cfg(test)]
pub(super) mod tests {
    use super::super::Sampled;
    use super::*;

    /// A contender that reports these nanoseconds, over and over.
    pub(in super::super) fn reporting(values: &'static [f64]) -> impl Fn() -> Sampled {
        move || {
            let mut values = values.iter().cycle();
            Sampled::new(Unit::Nanoseconds, move || *values.next().unwrap())
        }
    }

    fn keel_at(values: &'static [f64]) -> Case {
        Case::new("work").keel("ours", reporting(values))
    }

    fn score(case: Case) -> Result<RowScore, Error> {
        RowScore::measure(&Row::new("row", 1.5).case(case))
    }

    #[test]
    fn the_ratio_is_to_the_best_peer_and_ignores_shown_contenders() {
        let case = keel_at(&[2.0])
            .peer("slow", reporting(&[9.0]))
            .peer("fast", reporting(&[3.0]))
            .shown("unchecked", reporting(&[1.0]));
        let score = score(case).unwrap();
        let case = score.worst_case();
        assert_eq!((case.best_peer.name, case.ratio.median, score.met()), ("fast", 1.5, true));
    }

    #[test]
    fn a_round_that_is_slow_for_all_does_not_widen_the_spread() {
        let score = score(keel_at(&[1.0, 10.0]).peer("peer", reporting(&[2.0, 20.0]))).unwrap();
        assert_eq!(score.worst_case().ratio, Quartiles { low: 2.0, median: 2.0, high: 2.0 });
    }

    #[test]
    fn the_worst_case_stands_for_the_row() {
        let against = |peer| keel_at(&[2.0]).peer("peer", reporting(peer));
        let row = Row::new("row", 1.5).case(against(&[8.0])).case(against(&[1.0]));
        let score = RowScore::measure(&row).unwrap();
        assert_eq!((score.worst_case().ratio.median, score.met()), (0.5, false));
    }

    #[test]
    fn a_detail_does_not_stand_for_the_row_but_must_reach_its_floor() {
        let against = |peer| keel_at(&[2.0]).peer("peer", reporting(peer));
        for (floor, met) in [(1.0, true), (1.1, false)] {
            let row =
                Row::new("row", 1.5).case(against(&[8.0])).case(against(&[2.0]).detail(floor));
            let score = RowScore::measure(&row).unwrap();
            assert_eq!((score.worst_case().ratio.median, score.met()), (4.0, met));
        }
    }

    #[test]
    fn the_order_of_turns_rotates() {
        let (log, turns) = std::sync::mpsc::channel();
        let case = ["a", "b", "c"].into_iter().fold(Case::new("work"), |case, name| {
            let log = log.clone();
            case.peer(name, move || {
                let log = log.clone();
                Sampled::new(Unit::Bytes, move || log.send(name).map(|()| 1.0).unwrap())
            })
        });
        take_turns(&case);
        let turns = String::from_iter(turns.try_iter());
        assert!(turns.starts_with("abcbcacababcbcacababc"), "{turns}");
    }

    #[test]
    fn a_case_that_cannot_give_a_ratio_is_refused_with_the_cause() {
        let bytes = || Sampled::new(Unit::Bytes, || 1.0);
        for (case, cause) in [
            (keel_at(&[1.0]), "needs a peer"),
            (Case::new("work").peer("peer", bytes), "exactly one Keel"),
            (keel_at(&[1.0]).peer("peer", bytes), "peer counts Bytes"),
            (keel_at(&[0.0]).peer("peer", reporting(&[1.0])), "ours gave 0"),
            (keel_at(&[1.0]).peer("peer", reporting(&[f64::NAN])), "peer gave NaN"),
        ] {
            let message = score(case).unwrap_err().to_string();
            assert!(message.contains(cause), "{message}");
        }
    }
}
