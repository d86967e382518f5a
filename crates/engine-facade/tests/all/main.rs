//! The integration tests that can share a process and need no `Tracked`, one module for each subject.

mod aliasing;
mod demo_lanes;
mod demo_parts;
mod demo_streaming;
mod edges;
mod engine;
mod errors;
mod events;
mod frame_loop;
mod lifecycle;
mod mem;
#[cfg(not(any(miri, target_family = "wasm")))]
mod parallel;
mod repeatable;
mod script;
#[cfg(not(any(miri, target_family = "wasm")))]
mod stream_folder;
mod unsize;
mod untracked;
#[cfg(not(target_family = "wasm"))]
mod upkeep;

#[path = "../../examples/demo/game/mod.rs"]
#[allow(dead_code, unused_imports, reason = "only parts of the demo are used")]
mod game;
#[path = "../../examples/demo/options.rs"]
#[allow(dead_code, reason = "nothing prints the help")]
mod options;
#[path = "../../examples/demo/streaming.rs"]
#[allow(dead_code, reason = "the tour uses the rest")]
mod streaming;
#[cfg(not(any(miri, target_family = "wasm")))]
#[path = "../../examples/stream_folder/walk.rs"]
mod walk;

#[cfg(not(any(miri, target_family = "wasm")))]
use streaming::loaders;

test_support::install!();
