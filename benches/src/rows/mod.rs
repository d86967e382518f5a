//! The scoreboard's rows, one file to a group. [`board`](crate::board) shows how to write one.

mod array;
mod chained_map;
mod defrag;
mod demo;
mod deque;
mod fixed_map;
mod frame_vectors;
mod global;
mod lifecycle;
mod list;
mod lru;
mod pool;
mod priority_queue;
mod rollback;
mod second_thread;
#[path = "../../programs/src/sources.rs"]
mod sources;
mod sparse;
mod stack;
mod streaming;
mod sync_pool;
mod tlsf;
mod trace_files;
mod tree_map;

use std::path::{Path, PathBuf};

pub(crate) use global::frame_times;

use crate::board::Row;

/// Each group's `rows` function, in the order of the scoreboard.
const GROUPS: &[fn() -> Vec<Row>] = &[
    // One line to a group.
    stack::rows,
    pool::rows,
    sync_pool::rows,
    rollback::rows,
    tlsf::rows,
    frame_vectors::rows,
    demo::rows,
    lifecycle::rows,
    streaming::rows,
    sparse::rows,
    defrag::rows,
    tree_map::rows,
    fixed_map::rows,
    chained_map::rows,
    list::rows,
    lru::rows,
    array::rows,
    deque::rows,
    priority_queue::rows,
    global::rows,
];

/// Every row. Listing them builds no contender.
pub fn all() -> Vec<Row> {
    GROUPS.iter().flat_map(|rows| rows()).collect()
}

/// Every file that a row may read: the traces, and the sources that `global-programs` parses.
pub fn inputs() -> Vec<PathBuf> {
    let crates = Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("crates");
    // The row itself reports sources that cannot be listed.
    [trace_files::all(), sources::find(&crates).unwrap_or_default()].concat()
}
