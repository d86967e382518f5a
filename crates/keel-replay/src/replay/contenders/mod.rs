//! Who takes part.

mod advised;
mod allocator;
mod global;
mod moving;
mod nothing;

use mem_alloc::{FrameRing, Tlsf};

pub(super) use self::advised::Advised;
pub use self::allocator::{FrameSource, Shared, SharedSource};
pub use self::global::{Global, GlobalSource};
use self::nothing::Nothing;
use super::heap::{FrameHeap, Heap, NoFrame};
use super::plan::Plan;
use super::watch::{self, Mode};
use super::wire::Run;
use crate::allocators::{Keel, Named, System};
use crate::replay::Role;

/// An allocator, or a heap together with a frame allocator.
#[derive(Debug)]
pub struct Contender {
    /// Its name in the table and for `--only`.
    pub name: &'static str,
    /// Its part in the ratios.
    pub role: Role,
    /// False for a peer that this build lacks.
    pub is_built: bool,
    /// Whether it can play a trace on the recorded threads.
    pub serves_threads: bool,
    /// Whether its blocks can be checked.
    pub keeps_contents: bool,
    /// Whether it is told which blocks die within their frame.
    pub knows_lifetimes: bool,
    /// Whether it moves blocks at the end of each frame.
    pub moves_blocks: bool,
    /// Variables of the environment that its process gets, and their values.
    pub(super) settings: &'static [(&'static str, &'static str)],
    /// The one indirect call of a run: the loop behind it is compiled for this contender.
    pub(super) run: fn(&Plan, Mode) -> Result<Run, String>,
}

impl Contender {
    /// The contenders that need no other crate, in the order of the table.
    pub const OWN: &[Self] =
        &[Self::TLSF, Self::GLOBAL, Self::HEAP, Self::SYSTEM, Self::FRAME_AND_TLSF, Self::NOTHING];
    /// `Tlsf`.
    pub const TLSF: Self = Self::keel::<Shared<Tlsf>, NoFrame>("keel-tlsf");
    /// `GlobalHeap`.
    pub const GLOBAL: Self = Self::keel::<Global<Keel>, NoFrame>("keel-global");
    /// The relocating heap.
    pub const HEAP: Self = Self::keel::<mem_defrag::Heap, NoFrame<_>>("keel-heap");
    /// The system's allocator.
    pub const SYSTEM: Self = Self::global::<System>();
    /// `Tlsf` beside a `FrameRing<1>`.
    pub const FRAME_AND_TLSF: Self =
        Self::keel::<Shared<Tlsf>, Shared<FrameRing<1>>>("keel-frame+tlsf");
    /// The player alone.
    pub const NOTHING: Self =
        Self { role: Role::Shown, ..Self::peer::<Nothing, NoFrame>("no-allocator") };

    /// A heap and a frame allocator that Keel is compared with.
    pub const fn peer<H: Heap, F: FrameHeap<Block = H::Block>>(name: &'static str) -> Self {
        Self {
            name,
            role: Role::Peer,
            is_built: H::BUILT,
            serves_threads: H::ANY_THREAD && F::ANY_THREAD,
            keeps_contents: H::KEEPS_CONTENTS,
            knows_lifetimes: F::USED,
            moves_blocks: H::MOVES,
            settings: &[],
            run: watch::run::<H, F>,
        }
    }

    /// A global allocator that Keel is compared with.
    pub const fn global<A: Named>() -> Self {
        Self::peer::<Global<A>, NoFrame>(A::NAME)
    }

    /// The same contender under another name, with settings that it reads from the environment.
    pub const fn with_settings(
        self,
        name: &'static str,
        settings: &'static [(&'static str, &'static str)],
    ) -> Self {
        Self { name, settings, ..self }
    }

    pub(super) const fn keel<H: Heap, F: FrameHeap<Block = H::Block>>(name: &'static str) -> Self {
        Self { role: Role::Keel, ..Self::peer::<H, F>(name) }
    }
}
