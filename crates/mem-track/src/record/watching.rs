//! The thread that plugs the tap in and out, and says why a recording stopped.
//!
//! A heap call can neither do that nor print, and the writing thread may be stuck just when that is due.

use std::io::{self, Write};
use std::sync::{Arc, Barrier};

use super::session::Session;
use crate::fork;
use crate::taps::Plug;

pub(super) fn run(session: &Arc<Session>, started: &Barrier) {
    fork::prepare();
    let plug = Plug::new(&session.tap);
    if plug.is_none() {
        session.stop(Some(io::Error::from(io::ErrorKind::OutOfMemory).into()));
    }
    started.wait();
    session.wait_for_stop();
    drop(plug);
    if let Some(why) = session.wait_for_outcome() {
        // Not `eprint!`, which panics if the write fails.
        let _ = io::stderr().write_all(format!("warning: recording stopped: {why}\n").as_bytes());
    }
}
