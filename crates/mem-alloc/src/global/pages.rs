//! Slabs and large blocks: one TLSF over one reservation.
//!
//! Invariants:
//! 1. The reservation is never released, and only `tlsf` uses it.
//! 2. No byte from `untouched` on has ever been written, so each is zero.

use core::alloc::Layout;
use core::mem::ManuallyDrop;
use core::ptr::NonNull;

use super::decay::Decay;
use crate::backing::Span;
use crate::backing::sealed::Sealed;
use crate::tlsf::RawTlsf;
use crate::{Stats, Tlsf, Virtual, debug_checks};

const LEAST_RESERVATION: usize = 1 << 20;
const RESERVATION: usize = if usize::BITS >= 64 { <Tlsf>::MAX_CAPACITY } else { 1 << 30 };
/// What one call gives back when it finds pages that have been idle for long.
const SLICE: usize = 256 << 10;

pub(super) struct Block {
    pub(super) start: NonNull<u8>,
    /// The bytes from here on are zero.
    pub(super) dirty: usize,
}

struct Reserved {
    span: Span,
    tlsf: RawTlsf,
    untouched: usize,
    decay: Decay,
}

/// Reserves on first use.
pub(super) struct Pages(Option<Reserved>);

impl Pages {
    pub(super) const UNRESERVED: Self = Self(None);

    #[cold]
    fn reserve(&mut self) -> Option<&mut Reserved> {
        let backing = Virtual::try_new(RESERVATION).or_else(|_| {
            // Under a limit, leave at least as much for stacks and for blocks that do not fit.
            let most = Virtual::try_between(LEAST_RESERVATION, RESERVATION)?.span().len();
            Virtual::try_new(most / 2)
        });
        let span = ManuallyDrop::new(backing.ok()?).span();
        // SAFETY: invariant 1.
        let tlsf = unsafe { RawTlsf::new(span) };
        let untouched = span.base().addr().get();
        Some(self.0.insert(Reserved { span, tlsf, untouched, decay: Decay::new() }))
    }

    /// Whether a block came from here.
    pub(super) fn holds(&self, block: NonNull<u8>) -> bool {
        let offset = |span: Span| block.addr().get().wrapping_sub(span.base().addr().get());
        self.0.as_ref().is_some_and(|heap| offset(heap.span) < heap.span.len())
    }

    /// A pointer with the provenance of every block.
    pub(super) fn base(&self) -> Option<NonNull<u8>> {
        Some(self.0.as_ref()?.span.base())
    }

    fn reserved(&mut self) -> Option<&mut Reserved> {
        if self.0.is_some() { self.0.as_mut() } else { self.reserve() }
    }

    /// As [`allocate`](Self::allocate), unless that takes room which slabs may need.
    pub(super) fn allocate_if_spare(&mut self, layout: Layout) -> Option<Block> {
        self.reserved()?.can_spare(layout.size()).then(|| self.allocate(layout))?
    }

    pub(super) fn allocate(&mut self, layout: Layout) -> Option<Block> {
        let heap = self.reserved()?;
        let start = heap.tlsf.allocate(layout)?;
        let dirty = heap.untouched.saturating_sub(start.addr().get()).min(layout.size());
        heap.note_use(start, layout.size());
        Some(Block { start, dirty: if debug_checks::ENABLED { layout.size() } else { dirty } })
    }

    /// # Safety
    ///
    /// `block` is a live block from here, of `size` bytes. It is not used again.
    pub(super) unsafe fn free(&mut self, block: NonNull<u8>, size: usize) {
        if let Some(heap) = &mut self.0 {
            // SAFETY: the caller's promise.
            unsafe { heap.tlsf.deallocate(block, size) };
            if heap.decay.is_time_to_look() {
                self.trim_idle(SLICE);
            }
        }
    }

    /// # Safety
    ///
    /// `block` is a live block from here, of `old` bytes. On success it is one of `new` bytes.
    pub(super) unsafe fn resize_in_place(
        &mut self,
        block: NonNull<u8>,
        old: usize,
        new: usize,
    ) -> Option<NonNull<u8>> {
        let heap = self.0.as_mut().filter(|heap| new <= old || heap.can_spare(new - old))?;
        // SAFETY: the caller's promise.
        let block = unsafe { heap.tlsf.resize_in_place(block, old, new) }?;
        heap.note_use(block, new);
        Some(block)
    }

    pub(super) fn trim(&mut self, max_bytes: usize) -> usize {
        let Some(heap) = &mut self.0 else { return 0 };
        let given_back = heap.tlsf.trim(max_bytes);
        heap.decay.gave_back(given_back, max_bytes, heap.tlsf.stats());
        given_back
    }

    pub(super) fn trim_idle(&mut self, max_bytes: usize) -> usize {
        match self.0.as_mut().map_or(0, |heap| heap.decay.idle(heap.tlsf.stats().used)) {
            0 => 0,
            idle => self.trim(idle.min(max_bytes)),
        }
    }

    pub(super) fn stats(&self) -> Stats {
        self.0.as_ref().map(|heap| heap.tlsf.stats()).unwrap_or_default()
    }
}

impl Reserved {
    /// Slabs can live nowhere else, so large blocks leave them half.
    fn can_spare(&self, bytes: usize) -> bool {
        self.tlsf.stats().used.saturating_add(bytes) <= self.span.len() / 2
    }

    fn note_use(&mut self, block: NonNull<u8>, size: usize) {
        /// The TLSF writes its tag within this many bytes after a block.
        const TAG_REACH: usize = 32;
        self.untouched = self.untouched.max(block.addr().get() + size + TAG_REACH);
        self.decay.note_use(self.tlsf.stats());
    }
}
