//! The thread that empties the tap into the user's writer.

use std::io::{self, ErrorKind, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::Duration;

use super::RecordError;
use super::intake::Intake;
use super::session::Session;
use crate::taps::message::{NAME_BYTES, receive};

/// The thread looks for work this often, so that no heap call has to wake it.
const INTERVAL: Duration = Duration::from_millis(5);
const BATCH_BYTES: usize = 64 << 10;

/// Is called last, with how many bytes of an unfinished line the writer took.
pub(super) type Close<W> = fn(&mut W, usize);

pub(super) fn run<W: Write>(session: &Session, mut writer: W, close: Close<W>) -> Option<W> {
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        let mut cut = 0;
        let result = write_trace(session, &mut writer, &mut cut);
        close(&mut writer, cut);
        result
    }));
    let is_whole = outcome.is_ok();
    // Before a broken writer is dropped, which may panic again or hang.
    session.end_writing(outcome.unwrap_or(Err(RecordError::WriterPanicked)).err());
    is_whole.then_some(writer)
}

fn write_trace(
    session: &Session,
    writer: &mut impl Write,
    cut: &mut usize,
) -> Result<(), RecordError> {
    let (ring, mut count, mut intake) = (&session.tap.ring, 0, Intake::new());
    let mut name = [0; NAME_BYTES];
    loop {
        // In this order, so that everything from before the stop is seen.
        let is_stopped = session.is_stopped();
        let (reserved, before) = (ring.reserved(), count);
        let mut fits = Ok(());
        while fits.is_ok()
            && count < reserved
            && intake.text.lines.len() < BATCH_BYTES
            && let Some(received) = receive(ring, &mut count, &mut name)
        {
            fits = intake.take(received);
        }
        let text = &mut intake.text;
        if !text.lines.is_empty() {
            write_lines(writer, &text.lines, cut)?;
            text.clear();
            session.operations.store(text.operations, Relaxed);
            session.frames.store(text.frames, Relaxed);
        }
        ring.release(count);
        fits?;
        match (count == reserved, is_stopped) {
            (true, true) => return Ok(()),
            (true, false) => thread::park_timeout(INTERVAL),
            // A heap call has reserved its words, and not yet written them.
            (false, _) if count == before => thread::park_timeout(INTERVAL / 50),
            (false, _) => {}
        }
    }
}

/// As `write_all`, which does not say how far it got.
fn write_lines(writer: &mut impl Write, lines: &[u8], cut: &mut usize) -> io::Result<()> {
    let mut done = 0;
    while done < lines.len() {
        match writer.write(&lines[done..]) {
            Ok(0) => return Err(io::Error::new(ErrorKind::WriteZero, "the writer is full")),
            Ok(taken) => done += taken,
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
        *cut = lines[..done].iter().rev().take_while(|&&byte| byte != b'\n').count();
    }
    writer.flush()
}
