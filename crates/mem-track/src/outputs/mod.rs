//! The files that `KEEL_REPORT`, `KEEL_PROFILE` and `KEEL_RECORD` ask for.
//!
//! They are opened before `main`, and written at exit, after a panic and on request. Until the program
//! ends a frame, a thread ends one for the report at a steady rate.
#![deny(unsafe_code)]

#[cfg(all(target_os = "linux", target_env = "gnu", not(any(miri, loom))))]
#[allow(unsafe_code)]
mod in_library;
mod linked;
mod paths;
#[allow(unsafe_code)]
#[cfg_attr(not(all(target_os = "linux", target_env = "gnu", not(miri))), allow(dead_code))]
mod preloaded;
#[allow(unsafe_code)]
mod process;

use std::fmt::Display;
use std::fs::File;
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::Duration;
use std::{panic, thread};

#[cfg(all(target_os = "linux", target_env = "gnu", not(any(miri, loom))))]
pub use in_library::{finish_files, has_files};
#[cfg(all(target_os = "linux", target_env = "gnu", not(any(miri, loom))))]
pub(crate) use in_library::{has_others_frames, leave_frames_to_others, start_preloaded};
pub(crate) use linked::link;
use linked::linked;
pub(crate) use paths::any_is_asked_for;
use preloaded::Request;
use process::BeforeMain;

use crate::base::stderr;
use crate::current::{self, NotTracked, as_tools};
use crate::ledger;
use crate::record::Recorder;
use crate::report::Report;
use crate::sites::store::store;
use crate::warning::Warning;

/// How long a frame is in a program that marks none.
const UNMARKED_FRAME: Duration = Duration::from_micros(16_667);

#[allow(unsafe_code, reason = "the macro names a section for the loader")]
const _: () = {
    mem_alloc::internal::on_load!(|| {
        if any_is_asked_for() && !preloaded::has_the_files() {
            process::as_loaded(start_if_tracked);
        }
    });
};

/// A file that is written whole each time.
struct Output {
    variable: &'static str,
    path: PathBuf,
    file: File,
}

impl Output {
    fn open(variable: &'static str, path: PathBuf) -> Option<Self> {
        let file = File::create(&path).inspect_err(|why| warn(&failure(variable, &path, why)));
        Some(Self { variable, path, file: file.ok()? })
    }

    fn write(&mut self, make: impl FnOnce(&mut Vec<u8>) -> io::Result<()>) -> io::Result<()> {
        let mut bytes = Vec::new();
        let written = make(&mut bytes).and_then(|()| {
            // A pipe can do neither, and gets one copy after the other.
            let _ = self.file.rewind().and_then(|()| self.file.set_len(0));
            self.file.write_all(&bytes)
        });
        written.map_err(|why| failure(self.variable, &self.path, &why))
    }
}

fn failure(variable: &str, path: &Path, why: &io::Error) -> io::Error {
    io::Error::new(why.kind(), format!("{variable}: cannot write {}: {why}", path.display()))
}

fn warn(what: &dyn Display) {
    stderr::print(format_args!("warning: {what}\n"));
}

struct Outputs {
    report: Option<(Output, Report)>,
    profile: Option<Output>,
    recorder: Option<Recorder>,
    /// Whether the program has ended a frame.
    has_frames: bool,
    /// What the unmarked frames found, which the program hears at the end of its first.
    untold: Vec<Warning>,
}

/// With the ID of the process that they belong to.
static OUTPUTS: OnceLock<(u32, Mutex<Outputs>)> = OnceLock::new();

/// `None` if no file is asked for, in a forked child, and inside the tools, which may have the lock.
fn with<R>(work: impl FnOnce(&mut Outputs) -> R) -> Option<R> {
    let (_, outputs) = OUTPUTS.get().filter(|(owner, _)| *owner == std::process::id())?;
    let is_program = current::with(|thread| thread.is_some_and(|thread| !thread.in_tools.get()));
    is_program
        .then(|| as_tools(|| work(&mut outputs.lock().unwrap_or_else(PoisonError::into_inner))))
}

fn begin_report(remark: &str) -> Report {
    let program = std::env::current_exe().unwrap_or_default();
    Report::begin(&format!("{}{remark}", program.file_stem().unwrap_or_default().display()))
}

fn start_if_tracked(process: &BeforeMain) {
    as_tools(|| match NotTracked::check().and_then(|()| linked().ok_or(NotTracked)) {
        Ok(linked) => (linked.start)(process),
        Err(error) => warn(&format_args!("no report, profile or trace is written: {error}")),
    });
}

fn start(process: &BeforeMain) {
    as_tools(|| {
        let ([report, profile, record], names) = (paths::take(process), paths::VARIABLES);
        let report = report.and_then(|path| Output::open(names[0], path));
        let profile = profile.and_then(|path| Output::open(names[1], path));
        let recorder = record.and_then(|path| {
            Recorder::create(path)
                .inspect_err(|why| warn(&format_args!("{}: {why}", names[2])))
                .ok()
        });
        store().is_thorough.store(report.is_some() || profile.is_some(), Relaxed);
        let report = report.map(|output| (output, begin_report(" (in frames of 1/60 s)")));
        let has_report = report.is_some();
        let outputs = Outputs { report, profile, recorder, has_frames: false, untold: Vec::new() };
        OUTPUTS.get_or_init(|| (std::process::id(), Mutex::new(outputs)));

        process.at_exit(finish);
        let earlier = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            earlier(panic);
            write_files().unwrap_or_else(|why| warn(&why));
        }));
        if has_report {
            // Without it, the report has one frame for each time that it is written.
            let _ = thread::Builder::new().name("keel-report".into()).spawn(|| {
                while with(Outputs::end_unmarked_frame) == Some(true) {
                    thread::sleep(UNMARKED_FRAME);
                }
            });
        }
    });
}

extern "C" fn finish() {
    // A thread that the exit has ended may hold the lock.
    if !mem_alloc::internal::is_process_exiting() {
        write_files().unwrap_or_else(|why| warn(&why));
        // Other threads run on until the process is gone, and must not write half a file.
        with(|outputs| {
            (outputs.report, outputs.profile, outputs.recorder) = (None, None, None);
        });
    }
}

impl Outputs {
    /// False if the report needs no more of them.
    fn end_unmarked_frame(&mut self) -> bool {
        let Some((_, report)) = self.report.as_mut().filter(|_| !self.has_frames) else {
            return false;
        };
        store().frames.fetch_add(1, Relaxed);
        let tag_of = |warning: &Warning| match warning {
            Warning::TagOverBudget { tag, .. } => Some(*tag),
            _ => None,
        };
        ledger::end_frame(|warning| {
            if self.untold.iter().all(|other| tag_of(other) != tag_of(warning)) {
                self.untold.push(warning.clone());
            }
        });
        report.add_frame(None);
        true
    }

    fn write(&mut self) -> io::Result<()> {
        self.end_unmarked_frame();
        self.recorder.iter().for_each(Recorder::flush);
        // The report comes first, or its table of memory would have the profile's debug info in it.
        let report = self.report.as_mut();
        let report = report.map(|(output, report)| output.write(|bytes| report.write_html(bytes)));
        let profile = self.profile.as_mut().map(|output| output.write(write_profile));
        report.into_iter().chain(profile).collect()
    }
}

#[cfg(feature = "call-sites")]
fn write_profile(bytes: &mut Vec<u8>) -> io::Result<()> {
    crate::profile::Sites::now().write_pprof(bytes)
}

#[cfg(not(feature = "call-sites"))]
fn write_profile(_: &mut Vec<u8>) -> io::Result<()> {
    Err(io::Error::new(io::ErrorKind::Unsupported, "it needs Keel's feature `call-sites`"))
}

/// Brings the files that `KEEL_REPORT`, `KEEL_PROFILE` and `KEEL_RECORD` name up to date, in time that
/// grows with the number of call sites and with the debug info. The same happens by itself at exit and
/// after a panic. With none of those set it does nothing.
///
/// | If the program | Then |
/// |---|---|
/// | Exits | What `main` has dropped is no longer live in the files. |
/// | Never calls [`end_frame`](crate::end_frame) | A thread ends a frame for the report every 1/60 s. The program's first frame stops that, and starts the report afresh. |
/// | Starts another program on `Tracked` | That puts its process ID into each name. `KEEL_FILES_TAKEN` tells it which paths are its parent's. |
/// | Replaces itself with another program | That writes to the same paths. |
/// | Forks | The child writes nothing. |
/// | Sets a panic hook that does not call the earlier one, and panics abort | Call this in that hook. |
/// | Is killed, or on Windows calls `process::exit` | The report and the profile are as they were last written. |
///
/// # Errors
///
/// If the report or the profile cannot be written. The other is still tried.
pub fn write_files() -> io::Result<()> {
    preloaded::ask(Request::Write);
    with(Outputs::write).unwrap_or(Ok(()))
}

/// Call this as the program ends a frame, before the ledger does.
pub(crate) fn stop_unmarked_frames(warn: impl FnMut(&Warning)) {
    preloaded::ask(Request::StopOtherFrames);
    let untold = linked().map(|linked| (linked.stop_unmarked_frames)());
    untold.iter().flatten().for_each(warn);
}

/// Gives the warnings of those frames.
fn stop_own_unmarked_frames() -> Vec<Warning> {
    let untold = with(|outputs| {
        if !std::mem::replace(&mut outputs.has_frames, true) {
            outputs.report.iter_mut().for_each(|(_, report)| *report = begin_report(""));
        }
        std::mem::take(&mut outputs.untold)
    });
    untold.unwrap_or_default()
}

/// Adds a frame with no figures of an engine's to the report that `KEEL_REPORT` asks for.
pub(crate) fn add_plain_frame() {
    linked().inspect(|linked| (linked.add_frame)());
}

/// Call this once the ledger has ended a frame.
pub(crate) fn note_frame() {
    preloaded::ask(Request::AddFrame);
}

/// Lends the report that `KEEL_REPORT` asks for, if there is one.
pub fn with_asked_report(work: impl FnOnce(&mut Report)) {
    with(|outputs| outputs.report.as_mut().map(|(_, report)| work(report)));
}
