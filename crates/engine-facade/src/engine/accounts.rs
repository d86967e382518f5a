//! Each subsystem's memory, and who is warned about it.

use std::alloc::System;
use std::io::{self, Write};
use std::sync::mpsc;
use std::time::Duration;

use collections::Array;
use core_lifecycle::Failure;
use mem_alloc::internal::is_in_executable;
use mem_track::internal::{excuse_leaks, join_baseline, leave_baseline};
use mem_track::{NotTracked, OwnedTag, Tag, Warning};

use crate::mem::Mem;

pub(super) type WarningHandler = Box<dyn FnMut(&Warning)>;

/// The tag of the engine's heap itself. Its blocks count under the tags that allocate them.
pub(super) const HEAP_TABLES: &str = "(relocating heap's tables)";

/// Makes a part of the engine under a tag of its own, or if there are too many under the current one.
pub(super) fn under<R>(name: &str, make: impl FnOnce() -> R) -> R {
    Tag::try_new(name).unwrap_or_else(|_| Tag::current()).scope(make)
}

/// Reports leaks when it is dropped, which is after every subsystem and start closure.
pub(super) struct Accounts {
    pub(super) mems: Vec<Mem>,
    is_abandoned: bool,
    pub(super) warn: WarningHandler,
}

impl Accounts {
    pub(super) fn open(mems: Vec<Mem>, warn: WarningHandler) -> Self {
        // In a library they would keep it loaded, or stay behind each time that it is unloaded.
        if is_in_executable() && NotTracked::check().is_ok() {
            make_lasting_blocks();
        }
        mems.iter().for_each(|mem| join_baseline(mem.tag()));
        Self { mems, is_abandoned: false, warn }
    }

    /// Without a start there is nothing to report, and the error is still live.
    pub(super) fn abandon(&mut self) {
        self.is_abandoned = true;
    }
}

/// Errors that are handed to the program may outlive the engine, and are no leaks.
pub(super) fn excuse<'a>(failures: impl IntoIterator<Item = &'a Failure>) {
    let tags = failures.into_iter().flat_map(|failure| OwnedTag::try_new(failure.subsystem));
    tags.for_each(|tag| excuse_leaks(*tag));
}

impl Drop for Accounts {
    fn drop(&mut self) {
        let is_quiet = self.is_abandoned || std::thread::panicking();
        // Every tag is left before the handler runs, since that may panic. The list is not on the
        // global allocator, where it could count as a leak itself.
        let mut leaks = Array::<(Tag, usize), _>::new_in(System);
        for mem in &self.mems {
            let (tag, on_mem) = (mem.tag(), mem.usage().live);
            if is_quiet {
                excuse_leaks(tag);
            }
            let bytes = on_mem + leave_baseline(tag, on_mem);
            match leaks.iter_mut().find(|leak| leak.0 == tag) {
                Some(namesake) => namesake.1 += bytes,
                None => leaks.push((tag, bytes)),
            }
        }
        for (tag, bytes) in leaks.into_iter().filter(|leak| leak.1 != 0 && !is_quiet) {
            (self.warn)(&Warning::leak(tag.name(), bytes));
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
    let (mut frame_printed, mut tags_printed) = (None, Array::new_in(System));
    Box::new(move |warning| {
        let (bytes, printed) = match *warning {
            Warning::FrameOverBudget { used, .. } => (used, &mut frame_printed),
            Warning::TagOverBudget { tag, peak, .. } => {
                if tags_printed.len() <= tag.index() {
                    tags_printed.resize(tag.index() + 1, (tag, None));
                }
                let (known, printed) = &mut tags_printed[tag.index()];
                // The index may have passed to another tag.
                if std::mem::replace(known, tag) != tag {
                    *printed = None;
                }
                (peak, printed)
            }
            Warning::Leak { bytes, .. } => (bytes, &mut None),
            _ => (0, &mut None),
        };
        if printed.is_none_or(|last: usize| bytes.saturating_sub(last) > last / 8) {
            *printed = Some(bytes);
            // Not `eprintln!`, which panics if the write fails.
            let _ = writeln!(io::stderr(), "warning: {warning}");
        }
    })
}
