//! What a program is told at the end of a frame, or of shut-down.
#![forbid(unsafe_code)]

use std::fmt;

use crate::sites::CodeLine;
use crate::tag::Tag;

/// A line of code whose memory was still live when its engine stopped.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LeakSite {
    /// Where it was allocated. For a pool or a stack, that is the first line that made it grow.
    pub line: CodeLine,
    /// How much, as estimated from samples.
    pub bytes: usize,
}

/// Something that went wrong with memory without stopping the game.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Warning {
    /// A frame held more frame memory than its budget.
    #[non_exhaustive]
    FrameOverBudget {
        /// The frame's number, counted from 1.
        frame: u64,
        /// The most bytes that it held at once.
        used: usize,
        /// The bytes that it was meant to stay within.
        budget: usize,
    },
    /// During a frame, a tag went over its [budget](Tag::set_budget) or was refused memory by it.
    #[non_exhaustive]
    TagOverBudget {
        /// Whose budget it is.
        tag: Tag,
        /// The most bytes that it held in that frame.
        peak: usize,
        /// The bytes that it was meant to stay within.
        budget: usize,
        /// How many of its allocations failed for that reason.
        refused: usize,
    },
    /// A reader of events has fallen so far behind that the backlog overwrote some which it had not read.
    #[non_exhaustive]
    EventsLost {
        /// The name of their type.
        event: &'static str,
        /// How many of that type have been lost to some reader so far.
        lost: u64,
    },
    /// The engine has stopped, and memory that a subsystem allocated is still live.
    ///
    /// Its lines come from samples. An engine samples every one of the first 256 blocks of each start and of
    /// its frames, and earns one more with each fourth frame. So a small leak has its line unless its thread was
    /// allocating much at the time. Blocks of a `Level` or a `Tagged` have none.
    ///
    /// | Case | What is listed |
    /// |---|---|
    /// | rayon's pool, or the output that `cargo test` captures | Nothing, if a sample shows whose it is. That takes symbols, and the feature `call-sites`. |
    /// | A `Mem` or a level's holder that has no subsystem's name | Nothing of its blocks, which count under that name. Its `usage` shows them, and `Level::unload` names it. |
    /// | A library's cache | It counts against the subsystem that first fills it. So does std's debug info, after a caught panic has printed a backtrace. |
    /// | A subsystem's error reaches the program, from `stop`, `restart` or an `on_stop_error` handler | Only what is left on its `Mem`, since the error may still be live. |
    /// | The engine fails to start, or a panic drops it | Nothing. |
    /// | Engines that run at once have subsystems of the same name, as parallel tests do | Each lists what is left on its own `Mem`. The last to stop lists the rest for all of them, unless one had such an error or panic. |
    /// | The engine runs in a dynamic library | What std keeps from its first use counts too, such as the buffer of standard output. |
    /// | A block from before the start is freed | It hides as many leaked bytes of its tag. |
    #[non_exhaustive]
    Leak {
        /// The subsystem's name.
        subsystem: &'static str,
        /// How much is live.
        bytes: usize,
        /// The lines that hold the most of it, up to eight. Only [`Tracked`](crate::Tracked) finds any.
        sites: Vec<LeakSite>,
    },
}

/// For `engine-facade`, which finds these. Not part of the API.
#[doc(hidden)]
impl Warning {
    #[must_use]
    pub fn frame_over_budget(frame: u64, used: usize, budget: usize) -> Self {
        Self::FrameOverBudget { frame, used, budget }
    }

    #[must_use]
    pub fn events_lost(event: &'static str, lost: u64) -> Self {
        Self::EventsLost { event, lost }
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::FrameOverBudget { frame, used, budget } => write!(
                f,
                "frame {frame} used {used} bytes of frame memory, over its budget of {budget}"
            ),
            Self::TagOverBudget { tag, peak, budget, refused: 0 } => {
                write!(f, "tag \"{tag}\" held {peak} bytes, over its budget of {budget}")
            }
            Self::TagOverBudget { tag, peak, budget, refused } => write!(
                f,
                "tag \"{tag}\" held {peak} bytes, and its budget of {budget} refused {refused} of \
                 its allocations"
            ),
            Self::EventsLost { event, lost } => write!(
                f,
                "{lost} events of type {event} did not fit in their backlog: read them sooner, drop \
                 their reader, or make room with `add_events_with_backlog`"
            ),
            Self::Leak { subsystem, bytes, sites } => {
                write!(f, "{subsystem} leaked {bytes} bytes")?;
                sites.iter().try_for_each(|it| write!(f, "\n{:>12}  {}", it.bytes, it.line))?;
                if !sites.is_empty() && sites.iter().all(|site| site.line.line.is_none()) {
                    write!(f, "\n{}", CodeLine::NO_DEBUG_INFO)?;
                }
                Ok(())
            }
        }
    }
}
