//! `tracking`: the work of `global-churn`, with every block counted under one of eight tags.

use std::alloc::{GlobalAlloc, Layout};
use std::ptr::NonNull;

use engine_facade::{GlobalHeap, Tag, Tracked};

use super::churn::Global;
use crate::allocators::{Keel, MiMalloc, Mimalloc, Named, System};
use crate::board::{Case, Row};
use crate::rows::tlsf::{Heap, WORK, churn};

const NAMES: [&str; 8] = ["ai", "audio", "input", "net", "physics", "render", "script", "ui"];

pub(super) fn row() -> Row {
    let case = Case::new(WORK).keel("Tracked<GlobalHeap>", churn::<Tagging<GlobalHeap>>);
    let case = if Mimalloc::BUILT {
        case.peer(Mimalloc::NAME, churn::<Global<Mimalloc>>)
            .shown("Tracked<mimalloc>", churn::<Tagging<MiMalloc>>)
    } else {
        case.peer(System::NAME, churn::<Global<System>>).without(Mimalloc::NAME)
    };
    let case = case.shown(Keel::NAME, churn::<Global<Keel>>);
    Row::new("tracking", 1.3).case(case)
}

/// Enters the next tag for each allocation, so a free's owner is as good as random.
struct Tagging<A> {
    heap: Tracked<A>,
    tags: [Tag; NAMES.len()],
    turn: usize,
}

impl<A: GlobalAlloc + Default + 'static> Heap for Tagging<A> {
    fn touched() -> Self {
        Self { heap: Tracked::default(), tags: NAMES.map(Tag::new), turn: 0 }
    }

    #[inline(always)]
    fn allocate(&mut self, layout: Layout) -> Option<NonNull<u8>> {
        self.turn = (self.turn + 1) % NAMES.len();
        let _entered = self.tags[self.turn].enter();
        // SAFETY: no size in this work is zero.
        NonNull::new(unsafe { self.heap.alloc(layout) })
    }

    #[inline(always)]
    unsafe fn free(&mut self, block: NonNull<u8>, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { self.heap.dealloc(block.as_ptr(), layout) }
    }
}
