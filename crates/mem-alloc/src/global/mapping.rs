//! A large block in a reservation of its own: one that has been remapped, or that the heap had no
//! room for, as under `ulimit -v`.
//!
//! Invariant:
//! 1. The block is a whole reservation, of its size rounded up to pages and of its alignment.

use core::alloc::Layout;
use core::ptr::NonNull;

use super::{UNIT, units_of};
use crate::os::{Mapping, PageRange};
use crate::pages::step::Step;
use crate::pages::{self, Owner, huge};
use crate::{align_down, os};

/// The length and alignment of the reservation. A `Layout` is too small for an overflow.
fn len_and_align(layout: Layout) -> (usize, usize) {
    let page = os::page_size();
    (layout.size().next_multiple_of(page), layout.align().max(page))
}

fn count(old: usize, new: usize) {
    pages::count(Owner::GLOBAL_HEAP, old, new);
}

/// A block of zeroes.
#[cold]
pub(super) fn map(layout: Layout) -> Option<NonNull<u8>> {
    let (len, align) = len_and_align(layout);
    isize::try_from(len).ok()?;
    pages::make_way_for(len);
    // Near a limit, what is refused may be what freed blocks still hold.
    let may_help = || len <= os::address_limit() && pages::release_abandoned();
    let try_map = || Mapping::for_block(len, align);
    let mapping = try_map().or_else(|| may_help().then(try_map)?)?;
    huge::apply_switch(mapping.pages(), len);
    count(0, len);
    Some(mapping.leak())
}

/// # Safety
///
/// `block` is from [`map`] with this layout, and is not used again.
#[cold]
pub(super) unsafe fn unmap(block: NonNull<u8>, layout: Layout) {
    let (len, align) = len_and_align(layout);
    count(len, 0);
    // SAFETY: the caller's promise and invariant 1.
    pages::release_later(unsafe { Mapping::from_raw(block, len, align) });
}

/// Resizes a block by moving its pages, where the OS can.
///
/// # Safety
///
/// `block` has a mapping of its own, with the layout `old`. On success the result replaces it.
pub(super) unsafe fn remap(block: NonNull<u8>, old: Layout, new: usize) -> Option<NonNull<u8>> {
    let (len, align) = len_and_align(old);
    // The OS moves pages to any address that starts one.
    if align > os::page_size() {
        return None;
    }
    let new_len = new.next_multiple_of(os::page_size());
    if os::RELEASES_PARTS && len.saturating_sub(new_len) > Step::TURN_BYTES {
        count(len, new_len);
        // Shrinking the mapping would free all these pages in this call.
        // SAFETY: the caller gives up the tail, which such a system lets be a reservation of its own.
        pages::release_later(unsafe {
            Mapping::from_raw(block.add(new_len), len - new_len, align)
        });
        return Some(block);
    }
    pages::make_way_for(new_len.saturating_sub(len));
    // SAFETY: the caller's promise, and the block is its whole reservation (1).
    unsafe { os::remap(PageRange::new(block, len), new_len, false) }
        .inspect(|_| count(len, new_len))
}

/// Moves a block out of the heap's reservation, into a mapping of `new` bytes, and says how many
/// bytes went as whole pages. Where those were stays mapped, and is zero. The rest is copied.
///
/// # Safety
///
/// `block` is a live run of units with the layout `old`, and its pointer covers all of them. `new`
/// is a greater size. On success the result replaces it.
#[cold]
pub(super) unsafe fn adopt(
    block: NonNull<u8>,
    old: Layout,
    new: usize,
) -> Option<(NonNull<u8>, usize)> {
    let page = os::page_size();
    if old.align() > page || !block.addr().get().is_multiple_of(page) {
        return None;
    }
    // The heap loses the block's pages, and will take new ones for the next.
    pages::make_way_for(new);
    let whole = align_down(units_of(old.size()) * UNIT, page);
    // SAFETY: the pages are the block's alone. If they cannot grow, their bytes go back.
    unsafe {
        let moved = os::remap(PageRange::new(block, whole), whole, true)?;
        let Some(grown) =
            os::remap(PageRange::new(moved, whole), new.next_multiple_of(page), false)
        else {
            block.copy_from_nonoverlapping(moved, whole);
            drop(Mapping::from_raw(moved, whole, page));
            return None;
        };
        grown
            .add(whole)
            .copy_from_nonoverlapping(block.add(whole), old.size().saturating_sub(whole));
        count(0, new.next_multiple_of(page));
        Some((grown, whole))
    }
}
