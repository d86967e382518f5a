//! Keeps each subsystem's `Mem`, reports what is left on them at shut-down as leaks, and has the
//! default handler for warnings.

use std::io::{self, Write};
use std::sync::mpsc;
use std::time::Duration;

use collections::Array;
use core_lifecycle::Failure;
use mem_alloc::internal::System;
use mem_alloc::internal::is_in_executable;
use mem_track::internal::{excuse_leaks, explain_leak, join_baseline, leave_baseline, sample_next};
use mem_track::{Mark, NotTracked, OwnedTag, Tag, Warning};

use crate::mem::Mem;

pub(super) type WarningHandler = Box<dyn FnMut(&Warning)>;

/// The tag of the engine's heap itself. Its blocks count under the tags that allocate them.
pub(super) const HEAP_TABLES: &str = "(relocating heap's tables)";

/// Makes a part of the engine under a tag of its own, or if there are too many under the current one.
pub(super) fn under<R>(name: &str, make: impl FnOnce() -> R) -> R {
    Tag::try_new(name).unwrap_or_else(|_| Tag::current()).scope(make)
}

/// How many blocks in a row have their sites noted, so that small leaks have one too. That takes a
/// millisecond or two, and covers what rayon allocates for some twenty threads.
const SURE_SAMPLES: u32 = 256;
/// At 60 frames a second, the samples that frames earn then cost about what a thread's own do.
const FRAMES_PER_SAMPLE: u64 = 4;

/// Has the sites of this thread's next blocks noted, for a subsystem's start or the first frame.
pub(super) fn watch_closely() {
    sample_next(SURE_SAMPLES, SURE_SAMPLES);
}

/// Reports leaks when it is dropped, which is after every subsystem and start closure.
pub(super) struct Accounts {
    pub(super) mems: Vec<Mem>,
    began: Mark,
    is_tracked: bool,
    is_abandoned: bool,
    pub(super) warn: WarningHandler,
}

impl Accounts {
    pub(super) fn open(mems: Vec<Mem>, warn: WarningHandler) -> Self {
        let is_tracked = NotTracked::check().is_ok();
        // In a library they would keep it loaded, or stay behind each time that it is unloaded.
        if is_in_executable() && is_tracked {
            make_lasting_blocks();
        }
        mems.iter().for_each(|mem| join_baseline(mem.tag()));
        Self { mems, began: Mark::now(), is_tracked, is_abandoned: false, warn }
    }

    /// A game that seldom allocates thus has the site of every block, and no game pays for more than
    /// one further sample in each [`FRAMES_PER_SAMPLE`].
    #[inline]
    pub(super) fn end_frame(&self, number: u64) {
        if self.is_tracked && number.is_multiple_of(FRAMES_PER_SAMPLE) {
            sample_next(1, SURE_SAMPLES);
        }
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
            explain_leak(tag, bytes, self.began).iter().for_each(&mut self.warn);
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
    let mut events_printed = Array::new_in(System);
    Box::new(move |warning| {
        let (amount, printed) = match *warning {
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
            Warning::EventsLost { event, lost, .. } => {
                let known = events_printed.iter().position(|&(name, _)| name == event);
                let (_, printed) = match known {
                    Some(index) => &mut events_printed[index],
                    None => events_printed.push_mut((event, None)),
                };
                (lost.try_into().unwrap_or(usize::MAX), printed)
            }
            Warning::Leak { bytes, .. } => (bytes, &mut None),
            _ => (0, &mut None),
        };
        if printed.is_none_or(|last: usize| amount.saturating_sub(last) > last / 8) {
            *printed = Some(amount);
            // Not `eprintln!`, which panics if the write fails.
            let _ = writeln!(io::stderr(), "warning: {warning}");
        }
    })
}
