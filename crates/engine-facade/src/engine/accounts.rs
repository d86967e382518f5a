//! Each subsystem's memory, and who is warned about it.

use std::io::{self, Write};
use std::sync::mpsc;
use std::time::Duration;

use core_lifecycle::Failure;

use super::{Warning, baseline};
use crate::{Mem, NotTracked, Tag};

pub(super) type WarningHandler = Box<dyn FnMut(&Warning)>;

/// Reports leaks when it is dropped, which is after every subsystem and start closure.
pub(super) struct Accounts {
    pub(super) mems: Vec<Mem>,
    is_abandoned: bool,
    pub(super) warn: WarningHandler,
}

impl Accounts {
    pub(super) fn open(mems: Vec<Mem>, warn: WarningHandler) -> Self {
        if NotTracked::check().is_ok() {
            make_lasting_blocks();
        }
        mems.iter().for_each(|mem| baseline::join(mem.tag()));
        Self { mems, is_abandoned: false, warn }
    }

    /// Without a start there is nothing to report, and the error is still live.
    pub(super) fn abandon(&mut self) {
        self.is_abandoned = true;
    }
}

/// Errors that are handed to the program may outlive the engine, and are no leaks.
pub(super) fn excuse<'a>(failures: impl IntoIterator<Item = &'a Failure>) {
    failures.into_iter().for_each(|failure| baseline::excuse(Tag::new(failure.subsystem)));
}

impl Drop for Accounts {
    fn drop(&mut self) {
        let is_quiet = self.is_abandoned || std::thread::panicking();
        // Every tag is left before the handler runs, since that may panic.
        let mut off_mems = [0; Tag::COUNT];
        for mem in &self.mems {
            if is_quiet {
                baseline::excuse(mem.tag());
            }
            off_mems[mem.tag().index()] = baseline::leave(mem);
        }
        if is_quiet {
            return;
        }
        let mut list = |subsystem, bytes| {
            if bytes != 0 {
                (self.warn)(&Warning::Leak { subsystem, bytes });
            }
        };
        for (index, mem) in self.mems.iter().enumerate() {
            let (name, tag) = (mem.name(), mem.tag());
            let is_namesake = |other: &&Mem| other.name() == name;
            if self.mems[..index].iter().any(|other| is_namesake(&other)) {
                continue;
            }
            let own: usize = self.mems.iter().filter(is_namesake).map(|mem| mem.usage().live).sum();
            let rest = std::mem::take(&mut off_mems[tag.index()]);
            if tag.name() == name {
                list(name, own + rest);
            } else {
                // Names beyond the last tag share one, so only their `Mem`s tell them apart.
                list(name, own);
                list(tag.name(), rest);
            }
        }
    }
}

/// These keep a block from their first use on, which would count as its subsystem's leak.
fn make_lasting_blocks() {
    let _ = (io::stdin(), io::stdout(), std::thread::current());
    // Bare wasm has no clock.
    if !cfg!(all(target_family = "wasm", target_os = "unknown")) {
        let (_sender, receiver) = mpsc::sync_channel::<()>(0);
        let _ = receiver.recv_timeout(Duration::ZERO);
    }
}

/// A budget that is too small breaks in every frame, and a line for each would be the next hitch.
/// So a line is printed only for an eighth more than the last.
pub(super) fn print_new_worst() -> WarningHandler {
    let (mut frame_printed, mut tags_printed) = (None, [None; Tag::COUNT]);
    Box::new(move |warning| {
        let (bytes, printed) = match *warning {
            Warning::FrameOverBudget { used, .. } => (used, &mut frame_printed),
            Warning::TagOverBudget { tag, peak, .. } => (peak, &mut tags_printed[tag.index()]),
            Warning::Leak { bytes, .. } => (bytes, &mut None),
        };
        if printed.is_none_or(|last: usize| bytes.saturating_sub(last) > last / 8) {
            *printed = Some(bytes);
            // Not `eprintln!`, which panics if the write fails.
            let _ = writeln!(io::stderr(), "warning: {warning}");
        }
    })
}
