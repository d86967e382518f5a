//! The thread that attaches and detaches the intake, and says why a recording stopped.
//!
//! A heap call can neither detach nor print, and the writing thread may be stuck just when that is due.

use std::io::{self, Write};
use std::sync::{Arc, Barrier};

use super::intake::Intake;
use super::session::Session;
use crate::watch::Watch;

pub(super) fn run(session: &Arc<Session>, started: &Barrier) {
    let watch = Watch::attach(Intake::new(Arc::clone(session)))
        .inspect_err(|&error| session.stop(Some(error.into())));
    started.wait();
    session.wait_for_stop();
    drop(watch);
    if let Some(why) = session.wait_for_outcome() {
        // Not `eprint!`, which panics if the write fails.
        let _ = io::stderr().write_all(format!("warning: recording stopped: {why}\n").as_bytes());
    }
}
