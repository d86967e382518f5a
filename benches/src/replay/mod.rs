//! The peers that `cargo xtask replay` adds to `keel-replay`, and other work on the same heaps.

mod arenas;
mod loads;
mod offsets;
pub mod sparse;
#[cfg(feature = "vma")]
pub(crate) mod vma;

use bumpalo::Bump;
use keel_replay::replay::contenders::{FrameSource, Global, Shared, SharedSource};
use keel_replay::replay::fit::complete;
use keel_replay::replay::heap::NoFrame;
use keel_replay::replay::{Contender, Entrant};
use mem_alloc::api::Allocator;

use self::arenas::{Rlsf, Talc};
pub use self::loads::fitting_loads;
use self::offsets::Offsets;
use crate::allocators::{Jemalloc, Mimalloc, MimallocPlainFree, Snmalloc};

/// Every contender, in the order of the table.
pub static CONTENDERS: &[Contender] = &[
    Contender::TLSF,
    Contender::GLOBAL,
    Contender::HEAP,
    Contender::peer::<Global<Talc>, NoFrame>("talc"),
    Contender::peer::<Rlsf, NoFrame>("rlsf"),
    Contender::global::<Mimalloc>(),
    Contender::global::<MimallocPlainFree>(),
    Contender::global::<Snmalloc>(),
    Contender::global::<Jemalloc>(),
    Contender::global::<Jemalloc>()
        .with_settings("jemalloc-huge", &[("_RJEM_MALLOC_CONF", "thp:always")]),
    Contender::SYSTEM,
    Contender::SYSTEM.with_settings("system-huge", &[("GLIBC_TUNABLES", "glibc.malloc.hugetlb=1")]),
    Contender::FRAME_AND_TLSF,
    Contender::peer::<Global<Talc>, Shared<Bumpalo>>("bumpalo+talc"),
    Contender::NOTHING,
];

/// Every allocator whose smallest heap can be found, in the order of the table.
pub static ENTRANTS: &[Entrant] = &[
    Entrant::KEEL,
    Entrant::peer("offset-allocator", |plan, size, _| {
        complete(Offsets::new(size, plan.slots)?, plan)
    }),
    #[cfg(feature = "vma")]
    Entrant::peer("vma", |plan, size, _| complete(vma::Vma::tightest(size as u64), plan)),
    Entrant::peer("rlsf", |plan, size, arena| {
        // SAFETY: `complete` drops the allocator before the arena is used again.
        complete(unsafe { Rlsf::over(arena.first(size)?) }?, plan)
    }),
    Entrant::peer("talc", |plan, size, arena| {
        // SAFETY: as above.
        complete(unsafe { Talc::over(arena.first(size)?) }?, plan)
    }),
    Entrant::KEEL_SPLIT,
];

struct Bumpalo(Bump);

impl SharedSource for Bumpalo {
    fn start(capacity: usize) -> Option<Self> {
        Bump::try_with_capacity(capacity).ok().map(Self)
    }

    #[inline(always)]
    fn get(&self) -> impl Allocator {
        &self.0
    }
}

impl FrameSource for Bumpalo {
    #[inline]
    fn reset(&mut self) {
        self.0.reset();
    }
}
