//! Holds Keel to the two promises in `CONTRIBUTING.md`, with what release 0.1.0 (commit `a7262b5`)
//! showed and wrote.
//!
//! - `documented/` has its examples as they stood, under the name of the file that each came from.
//!   Change one only together with an upgrade step in `CHANGELOG.md`, and only by that step.
//! - `stored/` has files that its own code wrote. Never change them. A new format adds new files,
//!   as `fixed.*` are.

#[cfg(test)]
mod fixed;
#[cfg(test)]
mod save;
#[cfg(test)]
mod string_ids;
#[cfg(test)]
mod trace;

/// rustdoc compiles most of these as one program.
#[cfg(doctest)]
mod documented {
    #[doc = include_str!("../documented/collections.md")]
    struct Collections;
    #[doc = include_str!("../documented/core-lifecycle.md")]
    struct CoreLifecycle;
    #[doc = include_str!("../documented/engine-facade.md")]
    struct EngineFacade;
    #[doc = include_str!("../documented/engines.md")]
    struct Engines;
    #[doc = include_str!("../documented/guides.md")]
    struct Guides;
    #[doc = include_str!("../documented/keel-replay.md")]
    struct KeelReplay;
    #[doc = include_str!("../documented/mem-alloc.md")]
    struct MemAlloc;
    #[doc = include_str!("../documented/mem-defrag.md")]
    struct MemDefrag;
}
