//! Plays a trace on Keel's allocators and on their peers, and compares them.
//!
//! The trace is parsed once, into a [`Plan`]. Every run is then a fresh process, which is handed
//! the plan, plays it on one [`Contender`] and reports back. Contenders take turns.
//!
//! | Figure | From |
//! |---|---|
//! | Time per operation, peak memory | The median of the rounds, which read the clock once a frame. |
//! | Worst frame | Each frame's minimum over the first five rounds. The first frame is left out. |
//! | Worst operation | Each call's minimum over five further runs, which time the allocator alone. |
//!
//! With [`Plan::on_threads`], each recorded thread is a real one. They run one at a time, in the
//! recorded order, and the clock stops while one hands over to the next.
//!
//! [`Entrant::smallest_heap`] asks instead how small a heap the trace completes in.
//!
//! To add a contender, implement `Heap` for it in `contenders/`, and list it in
//! [`Contender::OWN`]. A peer from another crate belongs in the benchmarks.

pub mod advice;
mod check;
pub mod contenders;
pub mod fit;
pub mod heap;
mod memory;
mod plan;
mod player;
mod probe;
mod relay;
pub mod report;
mod setup;
mod standings;
mod terms;
mod watch;
mod wire;
pub mod worker;

pub use contenders::Contender;
pub use fit::{Entrant, Smallest, Traffic};
pub use memory::{available_bytes, resident_bytes};
pub use plan::{Plan, Workload};
pub use standings::{Figures, Runs, Standing, check, measure, median};
pub use terms::{FRESH_STARTS, Role, WorstTimes};
