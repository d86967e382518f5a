//! How a step ended, and what that means for the run.

use std::fmt;
use std::time::{Duration, Instant};

#[derive(Debug)]
pub(crate) enum Outcome {
    /// With a note, if there is more than one way to run the step.
    Passed(Option<String>),
    Failed(String),
    NotRun(String),
}

/// The error of a step that cannot run: the reason, and how to install what is missing.
#[derive(Debug)]
pub(crate) struct NotRun(pub(crate) String);

impl NotRun {
    pub(crate) fn missing(what: &str, install: &str) -> Self {
        Self(format!("no {what}; install it with `{install}`"))
    }
}

impl fmt::Display for NotRun {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for NotRun {}

impl From<anyhow::Error> for Outcome {
    fn from(error: anyhow::Error) -> Self {
        match error.downcast() {
            Ok(NotRun(reason)) => Self::NotRun(reason),
            Err(error) => Self::Failed(format!("{error:#}")),
        }
    }
}

/// Runs a step, and says how it ended and how long it took.
pub(crate) fn timed(step: impl FnOnce() -> anyhow::Result<Outcome>) -> (Outcome, Duration) {
    let start = Instant::now();
    (step().unwrap_or_else(Outcome::from), start.elapsed())
}

/// One line of the summary.
pub(crate) struct Verdict {
    pub(crate) step: &'static str,
    pub(crate) required: bool,
    pub(crate) outcome: Outcome,
    pub(crate) took: Duration,
}

impl Verdict {
    pub(crate) fn fails(&self) -> bool {
        match self.outcome {
            Outcome::Passed(_) => false,
            Outcome::Failed(_) => true,
            Outcome::NotRun(_) => self.required,
        }
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:13}", self.step)?;
        let seconds = self.took.as_secs();
        match &self.outcome {
            Outcome::Passed(None) => write!(f, "passed in {seconds} s"),
            Outcome::Passed(Some(note)) => write!(f, "passed in {seconds} s: {note}"),
            Outcome::Failed(cause) => write!(f, "failed: {cause}"),
            Outcome::NotRun(why) if self.required => write!(f, "failed: required, not run: {why}"),
            Outcome::NotRun(why) => write!(f, "not run: {why}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn judge(error: anyhow::Error, required: bool) -> (bool, String) {
        let verdict =
            Verdict { step: "miri", required, outcome: error.into(), took: Duration::ZERO };
        (verdict.fails(), verdict.to_string())
    }

    #[test]
    fn a_step_that_cannot_run_fails_only_if_it_is_required() {
        let missing = || NotRun("no Miri".into()).into();
        assert_eq!(judge(missing(), false), (false, "miri         not run: no Miri".into()));
        let line = "miri         failed: required, not run: no Miri";
        assert_eq!(judge(missing(), true), (true, line.into()));
    }

    #[test]
    fn any_other_error_fails_the_run() {
        assert_eq!(
            judge(anyhow::anyhow!("a leak"), false),
            (true, "miri         failed: a leak".into())
        );
    }
}
