//! The report: one HTML file that shows a program's memory over time.
//!
//! ```text
//! live  -----> history --> stacks    what each call site did, at some moments      --.--> findings
//! live  --.--> roster --> timeline   time, memory, calls and a heap map, by frame  --+--> page
//! trace --'--> lifetimes             how many blocks of each size lived how long   --'
//! ```
//!
//! Every part has a fixed greatest size, so the file has one too.
#![forbid(unsafe_code)]

mod findings;
mod history;
mod json;
mod lifetimes;
mod live;
mod map;
mod page;
mod roster;
mod stacks;
#[cfg(test)]
mod tests;
mod timeline;
mod times;
mod trace;

pub use live::{FRAME_MEMORY, FrameFigures, Report};
pub use times::TimeSpent;
pub use trace::{TraceBlock, TraceReport};

/// Cuts a name or a note to `most` characters, so that no input decides the file's size.
fn clip(text: &str, most: usize) -> String {
    match text.char_indices().nth(most) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// The most characters of a name or a title.
const LONGEST_NAME: usize = 200;
