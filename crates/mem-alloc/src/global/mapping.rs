//! A large block in a reservation of its own, as under `ulimit -v`.
//!
//! Invariant:
//! 1. A block aligned to a page or less starts its reservation. Any other has `align` spare bytes
//!    around it, and the reservation's base is in the word below it.

use core::alloc::Layout;
use core::ptr::NonNull;

use crate::os;

/// The spare bytes, and the length of the reservation. A `Layout` is too small for an overflow.
fn spare_and_len(layout: Layout) -> (usize, usize) {
    let page = os::page_size();
    let spare = if layout.align() > page { layout.align() } else { 0 };
    (spare, spare + layout.size().next_multiple_of(page))
}

/// A block of zeroes.
#[cold]
pub(super) fn map(layout: Layout) -> Option<NonNull<u8>> {
    let (spare, len) = spare_and_len(layout);
    isize::try_from(len).ok()?;
    let base = os::reserve(len)?;
    let (offset, below) = match spare {
        0 => (0, 0),
        _ => (spare - base.addr().get() % spare, os::page_size()),
    };
    // SAFETY: `below <= offset <= spare`, so these are whole pages of the new reservation.
    unsafe {
        let block = base.add(offset);
        if !os::commit(block.sub(below), below + len - spare) {
            os::release(base, len);
            return None;
        }
        if spare != 0 {
            block.cast::<NonNull<u8>>().sub(1).write(base);
            // `unmap` is given a pointer that may cover only the block.
            base.expose_provenance();
        }
        Some(block)
    }
}

/// # Safety
///
/// `block` is from [`map`] with this layout, and is not used again.
#[cold]
pub(super) unsafe fn unmap(block: NonNull<u8>, layout: Layout) {
    let (spare, len) = spare_and_len(layout);
    // SAFETY: the caller's promise and invariant 1.
    unsafe {
        let base = match spare {
            0 => block,
            _ => NonNull::<NonNull<u8>>::with_exposed_provenance(block.addr()).sub(1).read(),
        };
        os::release(base, len);
    }
}
