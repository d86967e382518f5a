//! Who takes part.

mod allocator;
mod arenas;
mod global;
pub(super) mod jemalloc;
mod moving;

use std::alloc::System;

use bumpalo::Bump;
use mem_alloc::{FrameRing, GlobalHeap, Tlsf};
use mimalloc::MiMalloc;

use self::allocator::Shared;
pub(super) use self::arenas::{Arena, Rlsf, Talc};
pub(super) use self::global::Global;
use super::heap::{FrameHeap, Heap, NoFrame};
use super::plan::Plan;
use super::wire::Run;
use super::worker::{self, Mode};

/// Every contender, in the order of the table.
pub static CONTENDERS: &[Contender] = &[
    Contender::keel::<Shared<Tlsf>, NoFrame>("keel-tlsf"),
    Contender::keel::<Global<GlobalHeap>, NoFrame>("keel-global"),
    Contender::keel::<mem_defrag::Heap, NoFrame<_>>("keel-heap"),
    Contender::peer::<Global<Talc>, NoFrame>("talc"),
    Contender::peer::<Rlsf, NoFrame>("rlsf"),
    Contender::peer::<Global<MiMalloc>, NoFrame>("mimalloc"),
    Contender::peer::<Global<System>, NoFrame>("system"),
    Contender::keel::<Shared<Tlsf>, Shared<FrameRing<1>>>("keel-frame+tlsf"),
    Contender::peer::<Global<Talc>, Shared<Bump>>("bumpalo+talc"),
];

/// An allocator, or a heap together with a frame allocator.
#[derive(Debug)]
pub struct Contender {
    /// Its name in the table and for `--only`.
    pub name: &'static str,
    /// False for a peer.
    pub is_keel: bool,
    /// Whether it is told which blocks die within their frame.
    pub knows_lifetimes: bool,
    /// Whether it moves blocks at the end of each frame.
    pub moves_blocks: bool,
    /// The one indirect call of a run: the loop behind it is compiled for this contender.
    pub(super) run: fn(&Plan, Mode) -> Result<Run, String>,
}

impl Contender {
    /// The contender of exactly this name.
    pub fn named(name: &str) -> Option<&'static Self> {
        CONTENDERS.iter().find(|contender| contender.name == name)
    }

    const fn peer<H: Heap, F: FrameHeap<Block = H::Block>>(name: &'static str) -> Self {
        Self {
            name,
            is_keel: false,
            knows_lifetimes: F::USED,
            moves_blocks: H::MOVES,
            run: worker::run::<H, F>,
        }
    }

    const fn keel<H: Heap, F: FrameHeap<Block = H::Block>>(name: &'static str) -> Self {
        Self { is_keel: true, ..Self::peer::<H, F>(name) }
    }
}
