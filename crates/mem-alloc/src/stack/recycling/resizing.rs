//! Growing and shrinking a block of a [`RecyclingStack`]. The invariants are the parent module's.

use core::ptr::NonNull;

use super::{BlockResult, RecyclingStack, class, len_of, padded};
use crate::api::{Allocator, Layout, Refused};
use crate::debug_checks;

impl RecyclingStack {
    /// Resizes the last block, or a large one that has a hole after it or can leave one.
    ///
    /// # Safety
    ///
    /// `block` is live with the layout `old`, and is aligned for `new`. Neither size is 0.
    unsafe fn try_in_place(&self, block: NonNull<u8>, old: Layout, new: Layout) -> BlockResult {
        let (is_small, old, new) = (class(old).is_some(), padded(old), padded(new));
        // SAFETY: the caller's promise, and (1). A change of alignment can reverse the order of two
        // sizes, so it is the padded ones that are compared. What a hole gives up is nobody's (3).
        unsafe {
            if self.is_last(block, old) {
                return match new.size() < old.size() {
                    true => (&self.stack).shrink(block, old, new),
                    false => (&self.stack).grow(block, old, new),
                };
            }
            let start = block.addr().get();
            let mark = || _ = debug_checks::resize(block, old.size(), new.size());
            let end = start.checked_add(len_of(new)).filter(|_| !is_small);
            let old_end = start + len_of(old);
            let end =
                end.filter(|&end| self.holes().move_end(old_end, end, mark)).ok_or(Refused)?;
            if end > old_end {
                self.scraps.note_taken(end - old_end);
                self.retake(old_end..end);
            } else if let Some(hole) = self.holes().starting_at(end) {
                self.scraps.note_freed(old_end - end);
                self.leave(hole, end..old_end);
            }
            Ok(NonNull::slice_from_raw_parts(block, new.size()))
        }
    }

    /// Moves the block if a freed one suits it. Otherwise one size's list could grow while its
    /// blocks were always made from another's.
    ///
    /// # Safety
    ///
    /// `block` is live with the layout `old`.
    pub(super) unsafe fn resize(
        &self,
        block: NonNull<u8>,
        old: Layout,
        new: Layout,
    ) -> BlockResult {
        let (block, size) = (self.whole(block.addr()), padded(new).size());
        let can_stay = old.size() != 0 && block.addr().get().is_multiple_of(padded(new).align());
        let freed = self.take_freed(new);
        // SAFETY: the caller's promise. Two live blocks do not overlap, and the caller gives up
        // the old one.
        unsafe {
            let in_place = || match can_stay && size != 0 {
                true => self.try_in_place(block, old, new),
                false => Err(Refused),
            };
            if freed.is_none()
                && let Ok(kept) = in_place()
            {
                return Ok(kept);
            }
            match freed.map_or_else(|| self.allocate_new(new), Ok) {
                Ok(moved) => {
                    moved.cast::<u8>().copy_from_nonoverlapping(block, old.size().min(new.size()));
                    (&self).deallocate(block, old);
                    Ok(moved)
                }
                // A full stack can still shrink a block.
                Err(_) if can_stay && size <= padded(old).size() => {
                    let [start, end] = [new, old].map(|it| block.addr().get() + len_of(padded(it)));
                    let was_last = self.is_last(block, padded(old));
                    let shrunk = (&self.stack).shrink(block, padded(old), padded(new))?;
                    if !was_last {
                        self.free_range(start..end);
                    }
                    Ok(shrunk)
                }
                // The blocks that waited behind this one are holes now.
                Err(_) => in_place(),
            }
        }
    }
}
